"""The actions that run several boxes at once."""

from collections.abc import Callable

from fieldterm.chatlog.text import format_count
from fieldterm.engine import protocol
from fieldterm.engine.protocol import Box
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.workspace.input_bar import ANSWERED_BY_APP


async def run_boxes(
    app: BaseApp, choose: Callable[[list[Box]], list[Box]], width: int, if_none: str
) -> None:
    """Run the boxes that `choose` picks from the document's, and say how it went."""
    engine = app.services.engine
    boxes = choose((await engine.call(protocol.ListBoxes())).boxes)
    if not boxes:
        app.show_message(if_none)
        return
    box_ids = [box.id for box in boxes]
    outcomes = await engine.call(protocol.RunBoxes(box_ids, width, answered_by=ANSWERED_BY_APP))
    for index, (box, outcome) in enumerate(zip(boxes, outcomes, strict=True)):
        if outcome.reason:
            message = f"'{box.name}' {outcome.reason}"
            if later := len(boxes) - index - 1:
                message += f"\n{format_count(later, 'box', 'boxes')} after it did not run."
            app.show_message(message, "warning")
            return
    app.show_message(f"Ran {format_count(len(boxes), 'box', 'boxes')}.")
