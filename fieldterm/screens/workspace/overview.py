"""The pane that shows the code and output of every box, one after another, as a notebook does."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rich.text import Text
from textual import events
from textual.strip import Strip

from fieldterm.chatlog.text import escape_controls, format_count, one_line
from fieldterm.engine import protocol
from fieldterm.engine.format import format_box_status
from fieldterm.engine.protocol import Box, Entry
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import Canvas, fit_width, left_and_right, to_strip
from fieldterm.screens.widgets.markdown import highlight_syntax
from fieldterm.screens.widgets.viewport import Viewport
from fieldterm.screens.workspace.box_tree import state_style
from fieldterm.screens.workspace.output_lines import entry_lines
from fieldterm.screens.workspace.table_view import TableView

_MIN_PART_LINES = 6
_LINES_PER_WHEEL_STEP = 3
_PAUSE_SECONDS = 0.1


class Overview(Canvas):
    """It follows the list's cursor, and reads only the output of the boxes that are in view."""

    def __init__(self, select: Callable[[str], None]) -> None:
        """`select` is called with the id of a box that is clicked."""
        super().__init__(id="overview")
        self.display = False
        self._select = select
        self._boxes: list[Box] = []
        self._selected = 0
        self._follows_selection = True
        self._entries: dict[str, list[Entry]] = {}
        self._up_to_date: set[str] = set()
        """The boxes whose output has not changed since it was read."""
        self._formatted: dict[str, list[Text]] = {}
        self._pictures: dict[str, list[Text]] = {}
        self._layout_key: object = None
        self._viewport = Viewport(lambda: len(self._boxes), lambda row: len(self._box_lines(row)))
        self._reader = Refresher(self, self._read_outputs)

    def show(self, boxes: list[Box], selected: int) -> None:
        if boxes != self._boxes:
            self._formatted = {}
        if selected != self._selected:
            self._follows_selection = True
        self._boxes = boxes
        self._selected = selected
        self.redraw()

    def output_changed(self, box_ids: Sequence[str]) -> None:
        self._up_to_date.difference_update(box_ids)
        if self.display:
            self._reader.request()

    def on_show(self) -> None:
        self._reader.request()

    def on_mouse_scroll_down(self) -> None:
        self._scroll_by(_LINES_PER_WHEEL_STEP)

    def on_mouse_scroll_up(self) -> None:
        self._scroll_by(-_LINES_PER_WHEEL_STEP)

    def on_click(self, event: events.Click) -> None:
        lines = list(self._viewport.visible_lines(self.size.height))
        if event.y < len(lines):
            row, _ = lines[event.y]
            self._select(self._boxes[row].id)

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        theme = self.theme_styles
        if self._layout_key != (self.size, theme):
            self._layout_key = self.size, theme
            self._formatted = {}
            self._pictures = {}
        self._viewport.clamp(height)
        if self._boxes and self._follows_selection:
            self._viewport.bring_into_view(self._selected, height)
        for row, line in self._viewport.visible_lines(height):
            mark = Text("▎" if row == self._selected else " ", theme.user)
            yield to_strip(Text.assemble(mark, fit_width(self._box_lines(row)[line], width - 2)))
        if self._unread_boxes():
            self._reader.request()

    def _scroll_by(self, lines: int) -> None:
        self._follows_selection = False
        self._viewport.scroll(lines, self.size.height)
        self.redraw()

    def _unread_boxes(self) -> set[str]:
        rows = {row for row, _ in self._viewport.visible_lines(self.size.height)}
        return {self._boxes[row].id for row in rows} - self._up_to_date

    async def _read_outputs(self) -> None:
        engine = self.app.services.engine
        if not engine.is_connected or not (unread := self._unread_boxes()):
            return
        for box_id in unread:
            self._up_to_date.add(box_id)
            with suppress(protocol.EngineError):  # The box has just been deleted.
                self._entries[box_id] = (await engine.call(protocol.ReadOutput(box_id))).entries
            self._formatted.pop(box_id, None)
        paths = {entry.image for entries in self._entries.values() for entry in entries}
        self._pictures = {path: lines for path, lines in self._pictures.items() if path in paths}
        self.redraw()
        await asyncio.sleep(_PAUSE_SECONDS)  # A box may be flooding its output.

    def _box_lines(self, row: int) -> list[Text]:
        box = self._boxes[row]
        if box.id not in self._formatted:
            theme = self.theme_styles
            width = max(10, self.size.width - 2)
            limit = max(_MIN_PART_LINES, self.size.height // 3)
            name = Text(one_line(box.name, 80), theme.strong + theme.user)
            status = Text(format_box_status(box), state_style(box, theme))
            output = self._output_lines(self._entries.get(box.id, []), width - 2, limit)
            self._formatted[box.id] = [
                left_and_right(name, status, width),
                *(Text.assemble(("│ ", theme.faint), line) for line in _code(box, limit, theme)),
                *(Text.assemble("  ", line) for line in output),
                Text(),
            ]
        return self._formatted[box.id]

    def _output_lines(self, entries: list[Entry], width: int, limit: int) -> list[Text]:
        """Format the last entry, and as many before it as fit."""
        theme = self.theme_styles
        result: list[Text] = []
        for index, entry in reversed(list(enumerate(entries))):
            lines = _shortened_lines(entry, width, limit, theme)
            if result and len(result) + len(lines) > limit:
                earlier = format_count(index + 1, "earlier entry", "earlier entries")
                return [_omission(earlier, theme), *result]
            if entry.image:
                lines += self._picture_lines(entry.image, width, limit)
            result = lines + result
        return result

    def _picture_lines(self, path: str, width: int, height: int) -> list[Text]:
        """Return a picture's lines. There are none until a worker has drawn it."""

        async def draw_picture() -> None:
            lines.extend(await self.app.draw_picture(Path(path).read_bytes, width, height))
            self._formatted = {}
            self.redraw()

        if path not in self._pictures:
            lines: list[Text] = []
            self._pictures[path] = lines
            if self.app.services.settings.images and not self.theme_styles.colourless:
                self.app.start_worker(self, draw_picture)
        return self._pictures[path]


def _code(box: Box, limit: int, theme: ThemeStyles) -> list[Text]:
    lines = box.code.rstrip().splitlines()
    shown = lines if len(lines) <= limit else lines[: limit - 1]
    code = escape_controls("\n".join(line[:500] for line in shown)).expandtabs(4)
    result = list(highlight_syntax(code, "python", theme).split(allow_blank=True))
    if hidden := len(lines) - len(shown):
        result.append(_omission(format_count(hidden, "more line"), theme))
    return result


def _shortened_lines(entry: Entry, width: int, limit: int, theme: ThemeStyles) -> list[Text]:
    if entry.table:
        return TableView(entry.table).lines(0, limit, width, theme)
    is_plot = entry.chart is not None and entry.chart.kind != "bar"
    lines = list(entry_lines(entry, width, theme))
    if len(lines) > limit and not is_plot:
        hidden = _omission(format_count(len(lines) - limit + 1, "more line"), theme)
        lines = [*lines[: limit - 3], hidden, *lines[-2:]]
    styles = {"stderr": theme.warning, "error": theme.error, "note": theme.lens}
    return [Text.assemble(line, style=styles.get(entry.kind, "")) for line in lines]


def _omission(what: str, theme: ThemeStyles) -> Text:
    return Text(f"⋯ {what}", theme.muted)
