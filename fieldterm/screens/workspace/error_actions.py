"""What the user can do about a box's error: go to its line, install a package, connect a box."""

from collections.abc import Mapping, Sequence

from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol
from fieldterm.engine.protocol import Box, BoxFrame, Entry, Failure
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.graph import ancestors
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Picker, Prompt
from fieldterm.screens.workspace.error_lines import frame_label


def last_failure(entries: Sequence[Entry]) -> Failure | None:
    return next((entry.failure for entry in reversed(entries) if entry.failure), None)


def fix_label(failure: Failure | None, box: Box | None, boxes: Mapping[str, Box]) -> str:
    """Return the footer's words for the fix that this error has, or "" if it has none."""
    if failure is None or box is None:
        return ""
    if failure.package:
        return f"install {one_line(failure.package, 20)}"
    definers = _unconnected_definers(failure, box, boxes)
    if len(definers) == 1:
        return f"connect {one_line(definers[0].name, 20)}"
    return "connect" if definers else ""


async def choose_package(app: BaseApp, failure: Failure, python: str) -> str | None:
    """Let the user confirm or correct the package's name, which is a guess from the module's."""
    target = python or "fieldterm's own Python"
    prompt = Prompt(f"Install with pip into {target}", "a package", failure.package)
    return await app.push_screen_wait(prompt)


async def connect_definer(
    app: BaseApp, failure: Failure, box: Box, boxes: Mapping[str, Box]
) -> bool:
    """Make the box that defines the missing name a parent. Returns False if the user cancels."""
    choices = [Choice(other.id, other.name) for other in _unconnected_definers(failure, box, boxes)]
    parent: str | None = choices[0].value
    if len(choices) > 1:
        parent = await app.push_screen_wait(Picker(f"Take {failure.name} from", choices))
    if parent:
        await app.services.engine.call(protocol.Connect(parent, box.id))
    return bool(parent)


async def choose_line(
    app: BaseApp, failure: Failure, box: Box, boxes: Mapping[str, Box]
) -> tuple[str, int] | None:
    """Return the id of a box and a line in it. If the error has several, the user chooses."""
    frame: BoxFrame | None = failure.frames[-1]
    if len(failure.frames) > 1:
        choices = [Choice(each, frame_label(each), each.code) for each in reversed(failure.frames)]
        frame = await app.push_screen_wait(Picker("Go to", choices))
    if frame is None:
        return None
    lineage = [box, *(boxes[other] for other in reversed(ancestors(boxes, box.id)))]
    named = [other for other in [*lineage, *boxes.values()] if other.name == frame.box_name]
    for other in [*named, *lineage]:  # The box may have been renamed since.
        if line := _find_line(other.code, frame):
            return other.id, line
    if not named:
        raise FieldtermError(f"There is no longer a box named '{frame.box_name}'.")
    return named[0].id, frame.line


def _find_line(code: str, frame: BoxFrame) -> int | None:
    """Return the nearest line with the frame's text, since an edit may have moved it."""
    lines = enumerate(code.split("\n"), start=1)
    numbers = [number for number, line in lines if line.strip() == frame.code]
    return min(numbers, key=lambda number: abs(number - frame.line), default=None)


def _unconnected_definers(failure: Failure, box: Box, boxes: Mapping[str, Box]) -> list[Box]:
    return [
        boxes[other] for other in failure.defined_by if other in boxes and other not in box.parents
    ]
