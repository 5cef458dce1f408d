"""A box's numbered output. It stays at the end as more comes, unless scrolled away from there."""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text
from textual.strip import Strip

from fieldterm.engine.format import format_dropped_output
from fieldterm.engine.protocol import EngineError, Entry, Output, ReadOutput
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.widgets.canvas import CONSOLE, fitted, scroll_marks, to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.pictures import picture_lines
from fieldterm.screens.widgets.viewport import Viewport
from fieldterm.screens.workspace.output_lines import Line, entry_lines

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

_GUTTER = 5
_BETWEEN_READINGS = 0.05


class OutputView(CursorCanvas):
    app: "FieldtermApp"

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.box = self.when_empty = ""
        self.version = self._run = 0
        self.entries: list[Entry] = []
        self._view = Viewport(lambda: len(self.entries), lambda row: len(self._lines_of(row)))
        self._lines: dict[int, tuple[Entry, Sequence[Line]]] = {}
        self._laid_out_for: object = None
        self._at_end = True
        self._reading = Refresher(self, self._read)

    def begin(self, box: str) -> None:
        self.box, self.version, self._run = box, 0, 0
        self.entries, self._lines = [], {}
        self.redraw()

    def catch_up(self) -> None:
        if self.app.engine.is_attached:
            self._reading.request()

    async def _read(self) -> None:
        """Only what is new: a flood costs a few readings a second."""
        if not (box := self.box):
            return
        asked_at = self.version
        try:
            output = await self.app.engine.call(ReadOutput(box, asked_at))
        except EngineError:
            return  # The box has just been deleted.
        if (box, asked_at) == (self.box, self.version):
            self.take(output)
        await asyncio.sleep(_BETWEEN_READINGS if output.dropped_chars else 0)

    def take(self, output: Output) -> None:
        top = self.entries[self._view.row].number if self._view.row < len(self.entries) else 0
        known = {entry.number: entry for entry in self.entries}
        if output.run != self._run:
            known, self._at_end = {}, True
        known |= {entry.number: entry for entry in output.entries}
        self._run, self.version, self.entries = output.run, output.version, []
        for number in filter(known.__contains__, output.numbers):
            if self.entries and number > self.entries[-1].number + 1:
                self.entries.append(Entry("note", format_dropped_output(output), number=-number))
            self.entries.append(known[number])
        self._lines = {
            e.number: self._lines[e.number] for e in self.entries if e.number in self._lines
        }
        rows = (row for row, entry in enumerate(self.entries) if abs(entry.number) >= abs(top))
        self._view.row = next(rows, 0)
        self.redraw()

    def page(self, lines: int) -> None:
        self._view.scroll(lines, self.size.height)
        height = self.size.height
        self._at_end = sum(1 for _ in self._view.visible(height + 1)) <= height

    def jump(self, to_end: bool) -> None:
        self._at_end, self._view.row, self._view.line = to_end, 0, 0

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        if not self.entries:
            for words in Text(self.when_empty, self.ink.faint).wrap(CONSOLE, max(1, width - 2)):
                yield to_strip(Text.assemble(" ", words))
            return
        ink, last = self.ink, len(self.entries) - 1
        if self._at_end:
            lines = len(self._lines_of(last))
            # A table, a chart or a picture is read from its top.
            drawn = (entry := self.entries[last]).table or entry.chart or entry.image
            self._view.place(last, 0 if drawn else lines - 1, 0, height)
        self._view.scroll(0, height)
        shown = list(self._view.visible(height))
        thumb = scroll_marks(height, self._view.row, len({row for row, _ in shown}), last + 1)
        styles = {"stderr": ink.warning, "error": ink.error, "note": ink.lens}
        for y, (row, at) in enumerate(shown):
            entry, line = self.entries[row], self._lines_of(row)[at]
            number = str(entry.number) if entry.number > 0 and (at == 0 or y == 0) else ""
            gutter = Text(f"{number:>{_GUTTER - 1}} ", ink.user if self.has_focus else ink.faint)
            text = Text.assemble(line, style=styles.get(entry.kind, ""))
            end = "▕" if y in thumb else " ", ink.faint
            yield to_strip(Text.assemble(gutter, fitted(text, width - len(gutter) - 1), end))

    def _lines_of(self, row: int) -> Sequence[Line]:
        width, entry = max(8, self.size.width - _GUTTER - 2), self.entries[row]
        if self._laid_out_for != (self.size, self.ink):
            self._laid_out_for, self._lines = (self.size, self.ink), {}
        if entry.number not in self._lines or self._lines[entry.number][0] is not entry:
            self._lines[entry.number] = entry, entry_lines(entry, width, self.ink) or [""]
            if entry.image and self.app.settings.images and not self.ink.colourless:
                self.app.attempt(self, lambda: self._add_picture(entry, width))
        return self._lines[entry.number][1]

    async def _add_picture(self, entry: Entry, width: int) -> None:
        caption, ground = self._lines.get(entry.number), self.ink.palette.background
        rows = max(4, self.size.height - 1)

        def paint() -> list[Text]:
            try:
                return picture_lines(Path(entry.image).read_bytes(), width, rows, ground)
            except OSError:  # Replaced on its channel since.
                return []

        lines = await self.app.in_thread(paint)
        if caption and caption is self._lines.get(entry.number):
            self._lines[entry.number] = entry, [*caption[1], *lines]
            self.redraw()
