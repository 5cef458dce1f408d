"""The pane that shows a box's numbered output entries."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rich.text import Text
from textual.strip import Strip

from fieldterm.engine.format import format_dropped_output
from fieldterm.engine.protocol import Entry, Output
from fieldterm.screens.widgets.canvas import CONSOLE, fit_width, scrollbar_thumb, to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.pictures import picture_lines
from fieldterm.screens.widgets.viewport import Viewport
from fieldterm.screens.workspace.output_lines import Line, entry_lines

_GUTTER_WIDTH = 5


class _FormattedEntry(NamedTuple):
    entry: Entry
    lines: Sequence[Line]


class OutputView(CursorCanvas):
    """It scrolls to new output, unless the user has scrolled away from the end."""

    def __init__(self, *, show_pictures: bool, id: str) -> None:
        super().__init__(id=id)
        self.box_id = ""
        self.version = 0
        """The version of the box's output that is shown. The engine sends only what is newer."""
        self.entries: list[Entry] = []
        """A note that stands for dropped output has the next entry's number, negated."""
        self.empty_text = ""
        self._show_pictures = show_pictures
        self._run_number = 0
        self._viewport = Viewport(lambda: len(self.entries), lambda row: len(self._row_lines(row)))
        self._formatted: dict[int, _FormattedEntry] = {}
        self._layout_key: object = None
        self._follows_end = True

    def switch_to_box(self, box_id: str) -> None:
        """Clear the pane, ready for another box's output."""
        self.box_id = box_id
        self.version = 0
        self.entries = []
        self._run_number = 0
        self._formatted = {}
        self.redraw()

    def apply_update(self, output: Output) -> None:
        """Merge the engine's new and changed entries with those that are shown."""
        top_number = 0
        if self._viewport.row < len(self.entries):
            top_number = abs(self.entries[self._viewport.row].number)
        if output.run != self._run_number:
            self.entries = []
            self._follows_end = True
        self._run_number = output.run
        self.version = output.version
        self.entries = _merge_entries(self.entries, output)

        self._formatted = {
            entry.number: self._formatted[entry.number]
            for entry in self.entries
            if entry.number in self._formatted
        }
        # Entries above may have been dropped, so find the one that was at the top of the view.
        rows = (row for row, entry in enumerate(self.entries) if abs(entry.number) >= top_number)
        self._viewport.row = next(rows, 0)
        self.redraw()

    def content_height(self, limit: int) -> int:
        """Return the number of lines that the whole output needs, or `limit` if that is less."""
        height = 0
        for row in range(len(self.entries)):
            height += len(self._row_lines(row))
            if height >= limit:
                return limit
        return height

    def move_by_lines(self, lines: int) -> None:
        height = self.size.height
        self._viewport.scroll(lines, height)
        has_more_below = len(list(self._viewport.visible_lines(height + 1))) > height
        self._follows_end = not has_more_below

    def move_to_start(self) -> None:
        self._follows_end = False
        self._viewport.reset()

    def move_to_end(self) -> None:
        self._follows_end = True

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        theme = self.theme_styles
        if not self.entries:
            for text in Text(self.empty_text, theme.faint).wrap(CONSOLE, max(1, width - 2)):
                yield to_strip(Text.assemble(" ", text))
            return
        if self._follows_end:
            self._scroll_to_last_entry(height)
        self._viewport.clamp(height)

        visible_lines = list(self._viewport.visible_lines(height))
        visible_row_count = len({row for row, _ in visible_lines})
        thumb = scrollbar_thumb(height, self._viewport.row, visible_row_count, len(self.entries))
        kind_styles = {"stderr": theme.warning, "error": theme.error, "note": theme.lens}
        gutter_style = theme.user if self.has_focus else theme.faint
        for y, (row, line) in enumerate(visible_lines):
            entry = self.entries[row]
            shows_number = entry.number > 0 and (line == 0 or y == 0)
            number = str(entry.number) if shows_number else ""
            gutter = Text(f"{number} ".rjust(_GUTTER_WIDTH), gutter_style)
            text = Text.assemble(self._row_lines(row)[line], style=kind_styles.get(entry.kind, ""))
            scrollbar = ("▕" if y in thumb else " ", theme.faint)
            text_width = width - len(gutter) - 1
            yield to_strip(Text.assemble(gutter, fit_width(text, text_width), scrollbar))

    def _scroll_to_last_entry(self, height: int) -> None:
        row = len(self.entries) - 1
        entry = self.entries[row]
        is_read_from_top = entry.table or entry.chart or entry.image
        line = 0 if is_read_from_top else len(self._row_lines(row)) - 1
        self._viewport.scroll_to(row, line, 0, height)

    def _row_lines(self, row: int) -> Sequence[Line]:
        theme = self.theme_styles
        if self._layout_key != (self.size, theme):
            self._layout_key = self.size, theme
            self._formatted = {}
        entry = self.entries[row]
        formatted = self._formatted.get(entry.number)
        if formatted is None or formatted.entry is not entry:
            width = max(8, self.size.width - _GUTTER_WIDTH - 2)
            formatted = _FormattedEntry(entry, entry_lines(entry, width, theme) or [""])
            self._formatted[entry.number] = formatted
            if entry.image and self._show_pictures and not theme.colourless:
                self.app.start_worker(self, lambda: self._load_picture(entry, width))
        return formatted.lines

    async def _load_picture(self, entry: Entry, width: int) -> None:
        """Draw an entry's picture in a thread, and add it under the entry's caption."""
        caption = self._formatted.get(entry.number)
        background = self.theme_styles.palette.background
        height = max(4, self.size.height - 1)

        def draw_picture() -> list[Text]:
            try:
                return picture_lines(Path(entry.image).read_bytes(), width, height, background)
            except OSError:  # The box has already replaced this picture with a newer one.
                return []

        lines = await self.app.run_in_thread(draw_picture)
        if caption and caption is self._formatted.get(entry.number):
            self._formatted[entry.number] = _FormattedEntry(entry, [*caption.lines, *lines])
            self.redraw()


def _merge_entries(old_entries: list[Entry], output: Output) -> list[Entry]:
    """Return the entries that the engine still has, with a note wherever some were dropped."""
    by_number = {entry.number: entry for entry in [*old_entries, *output.entries]}
    entries: list[Entry] = []
    for number in output.numbers:
        if number not in by_number:
            continue
        if entries and number > entries[-1].number + 1:
            entries.append(Entry("note", format_dropped_output(output), number=-number))
        entries.append(by_number[number])
    return entries
