"""The pane beside the chat: the document's boxes, and the code and output of one of them."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.strip import Strip

from fieldterm.chatlog.text import escape_controls, format_count
from fieldterm.engine import protocol
from fieldterm.engine.protocol import Box
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.widgets.bars import Bar
from fieldterm.screens.widgets.canvas import Canvas, fit_width, to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.markdown import highlight_syntax
from fieldterm.screens.workspace.box_tree import BoxTree
from fieldterm.screens.workspace.format import code_heading, output_heading
from fieldterm.screens.workspace.output_view import OutputView

_MAX_LIST_SHARE = 0.25
_MAX_CODE_SHARE = 0.3
_MAX_LINE_CHARS = 300
_FLOOD_PAUSE_SECONDS = 0.05


class _CodePreview(Canvas):
    """The first lines of a box's code, and how many more there are."""

    code_lines: Sequence[str] = ()

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        theme = self.theme_styles
        shown = self.code_lines
        if len(shown) > height:
            shown = shown[: height - 1]
        code = escape_controls("\n".join(line[:_MAX_LINE_CHARS].expandtabs(4) for line in shown))
        for line in highlight_syntax(code, "python", theme).split(allow_blank=True):
            yield to_strip(fit_width(Text.assemble("  ", line), width - 1))
        if hidden := len(self.code_lines) - len(shown):
            yield to_strip(Text(f"  … {format_count(hidden, 'more line')}", theme.faint))


class BoxesPane(Vertical):
    """It selects whichever box was last edited or run, unless the person is in the pane."""

    app: BaseApp

    class Changed(Message):
        """The pane has been given the document's boxes anew."""

    def __init__(self, first_box: str, *, show_pictures: bool, id: str) -> None:
        super().__init__(id=id)
        self.boxes = BoxTree(id="box-list")
        self.output = OutputView(show_pictures=show_pictures, id="box-output")
        self._code = _CodePreview(id="box-code")
        self._first_box = first_box
        self._output_refresher = Refresher(self, self._load_output)

    @property
    def box(self) -> Box | None:
        return self.boxes.selected.box if self.boxes.selected else None

    def compose(self) -> ComposeResult:
        yield self.boxes
        yield Bar(
            lambda theme: code_heading(self.box, self.boxes.by_id, False, theme), id="box-name"
        )
        yield self._code
        yield Bar(lambda theme: output_heading(self.box, theme), id="box-state")
        yield self.output

    def on_mount(self) -> None:
        self.app.services.engine_events.subscribe(self, self._on_engine_event)

    def on_resize(self) -> None:
        self._show_selected_box()

    def on_show(self) -> None:
        self._show_selected_box()

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        if event.widget is self.boxes:
            self._show_selected_box()

    async def load(self) -> None:
        workspace = await self.app.services.engine.call(protocol.ListBoxes())
        self._show_boxes(workspace.boxes)

    def _on_engine_event(self, event: protocol.Event | None) -> None:
        if not self.screen.is_current:
            return  # The screen loads the boxes when it is shown again.
        if isinstance(event, protocol.BoxesChanged):
            self._show_boxes(event.workspace.boxes)
        elif isinstance(event, protocol.OutputChanged) and self.output.box_id in event.boxes:
            self._request_output()

    def _show_boxes(self, boxes: list[Box]) -> None:
        if not self.boxes.by_id:
            select_id = self._first_box
        elif self.has_focus_within:
            select_id = ""
        else:
            select_id = box_to_follow(self.boxes.by_id, boxes)
        self.boxes.show_boxes(boxes, select_id)
        self._show_selected_box()
        self.post_message(self.Changed())

    def _show_selected_box(self) -> None:
        box = self.box
        if box is None:
            return
        max_list_height = max(3, int(self.size.height * _MAX_LIST_SHARE))
        max_code_height = max(2, int(self.size.height * _MAX_CODE_SHARE))
        self._code.code_lines = box.code.rstrip().split("\n")
        self.boxes.styles.height = min(len(self.boxes.items), max_list_height)
        self._code.styles.height = min(len(self._code.code_lines), max_code_height)
        if self.output.box_id != box.id:
            self.output.switch_to_box(box.id)
        for canvas in self.query(Canvas):
            canvas.redraw()
        self._request_output()

    def _request_output(self) -> None:
        if self.display and self.app.services.engine.is_connected:
            self._output_refresher.request()

    async def _load_output(self) -> None:
        request = protocol.ReadOutput(self.output.box_id, self.output.version)
        with suppress(protocol.EngineError, protocol.EngineGoneError):  # The box or engine is gone.
            output = await self.app.services.engine.call(request)
            if (request.box, request.after) == (self.output.box_id, self.output.version):
                self.output.apply_update(output)
            if output.dropped_chars:  # A flood of output must not keep the UI busy.
                await asyncio.sleep(_FLOOD_PAUSE_SECONDS)


def box_to_follow(before: Mapping[str, Box], boxes: Sequence[Box]) -> str:
    """Return the id of the last box that is new, edited or has run, or "" if there is none."""
    for box in reversed(boxes):
        old = before.get(box.id)
        if old is None or old.revision != box.revision:
            return box.id
        has_run = (old.state, old.seconds) != (box.state, box.seconds)
        if has_run and box.state not in ("idle", "queued", "stopped"):
            return box.id
    return ""
