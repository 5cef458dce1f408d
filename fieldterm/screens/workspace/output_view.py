"""The pane that shows a box's numbered output entries."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.binding import BindingType
from textual.strip import Strip

from fieldterm.diagrams.model import Drawing, Source
from fieldterm.engine.format import format_dropped_output
from fieldterm.engine.protocol import Entry, Output
from fieldterm.screens.keys import key
from fieldterm.screens.widgets.canvas import CONSOLE, fit_width, scrollbar_thumb, to_strip
from fieldterm.screens.widgets.pictures import Picture, PictureSource, picture_hint
from fieldterm.screens.widgets.viewport import Viewport
from fieldterm.screens.workspace.output_lines import PLOT_HEIGHT, Line, entry_lines
from fieldterm.screens.workspace.table_canvas import TableCanvas
from fieldterm.screens.workspace.table_view import FRAME_LINES, TableView

_GUTTER_WIDTH = 5
_MAX_MEASURED_ENTRIES = 10


class _FormattedEntry(NamedTuple):
    entry: Entry
    lines: Sequence[Line]


class OutputView(TableCanvas, PictureSource):
    """It scrolls to new output, unless the user has scrolled away from the end."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("right_square_bracket", "output.next_entry", "Go to the next entry of the output"),
        key("left_square_bracket", "output.previous_entry", "Go to the previous entry"),
    ]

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
        self._viewport = Viewport(lambda: len(self.entries), self._row_height)
        self._formatted: dict[int, _FormattedEntry] = {}
        self._loading_pictures: set[int] = set()
        self._layout_key: object = None
        self._follows_end = True
        self._read_to_end = 0
        """The number of the last entry, if the user has scrolled to its last line."""

    def switch_to_box(self, box_id: str) -> None:
        """Clear the pane, ready for another box's output."""
        self.box_id = box_id
        self.version = 0
        self.entries = []
        self._run_number = 0
        self._formatted = {}
        self.keep_tables([])
        self.redraw()

    def apply_update(self, output: Output) -> None:
        """Merge the engine's new and changed entries with those that are shown."""
        top_number = 0
        if self._viewport.row < len(self.entries):
            top_number = abs(self.entries[self._viewport.row].number)
        if output.run != self._run_number:
            self.entries = []
            self._follows_end = True
            self._read_to_end = 0
            self.keep_tables([])
        self._run_number = output.run
        self.version = output.version
        self.entries = _merge_entries(self.entries, output)
        self.keep_tables(self.entries)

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
        for row, entry in enumerate(self.entries):
            if entry.chart and entry.chart.kind != "bar":  # It shrinks to fit the present pane.
                height += PLOT_HEIGHT + 1
            elif entry.image and self._show_pictures:  # It grows to fill any pane.
                return limit
            else:
                height += self._row_height(row)
            if height >= limit:
                return limit
        return height

    def pictures_in_view(self) -> list[Picture]:
        """If all of the output's pictures are scrolled out of view, return them all."""
        entries = [entry for entry in self.entries if entry.image]
        if len(entries) > 1:
            rows = {row for row, _ in self._viewport.visible_lines(self.size.height)}
            visible = [self.entries[row] for row in sorted(rows) if self.entries[row].image]
            entries = visible or entries
        return [Picture(entry.text, Path(entry.image).read_bytes) for entry in entries]

    def move_by_lines(self, lines: int) -> None:
        height = self.size.height
        self._viewport.scroll(lines, height)
        has_more_below = len(list(self._viewport.visible_lines(height + 1))) > height
        self._follows_end = False
        if not has_more_below:
            self.move_to_end()

    def move_to_start(self) -> None:
        self._follows_end = False
        self._viewport.reset()

    def move_to_end(self) -> None:
        self._follows_end = True
        self._read_to_end = self.entries[-1].number if self.entries else 0

    def move_to_table_row(self, table: TableView, table_row: int) -> None:
        for row, entry in enumerate(self.entries):
            if self.table_of(entry) is table:
                # Stay inside the table, so that its last rows are not left above the view.
                last_line = max(0, len(table) - self.size.height)
                self._put_at_top(row, min(table_row, last_line))

    def action_next_entry(self) -> None:
        if self._viewport.row + 1 < len(self.entries):
            self._put_at_top(self._viewport.row + 1, 0)

    def action_previous_entry(self) -> None:
        row = self._viewport.row
        self._put_at_top(row if self._viewport.line else max(0, row - 1), 0)

    def _put_at_top(self, row: int, line: int) -> None:
        self._viewport.scroll_to(row, line, 0, self.size.height)
        self.move_by_lines(0)
        self.announce_move()

    @property
    def text_width(self) -> int:
        return max(8, self.size.width - _GUTTER_WIDTH - 2)

    @property
    def page_height(self) -> int:
        if self.tables_in_view:  # Their header and status line take the place of rows.
            return max(1, self.size.height - FRAME_LINES)
        return super().page_height

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        theme = self.theme_styles
        if not self.entries:
            self.show_tables([])
            for text in Text(self.empty_text, theme.faint).wrap(CONSOLE, max(1, width - 2)):
                yield to_strip(Text.assemble(" ", text))
            return
        if self._follows_end:
            self._scroll_to_last_entry(height)
        self._viewport.clamp(height)

        visible_lines = list(self._viewport.visible_lines(height))
        texts = self._visible_texts(visible_lines)
        thumb = self._scrollbar_thumb(visible_lines, height)
        kind_styles = {"stderr": theme.warning, "error": theme.error, "note": theme.lens}
        gutter_style = theme.user if self.has_focus else theme.faint
        for y, (row, line) in enumerate(visible_lines):
            entry = self.entries[row]
            shows_number = entry.number > 0 and (line == 0 or y == 0)
            number = str(entry.number) if shows_number else ""
            gutter = Text(f"{number} ".rjust(_GUTTER_WIDTH), gutter_style)
            text = Text.assemble(texts[y], style=kind_styles.get(entry.kind, ""))
            scrollbar = ("▕" if y in thumb else " ", theme.faint)
            text_width = width - len(gutter) - 1
            yield to_strip(Text.assemble(gutter, fit_width(text, text_width), scrollbar))

    def _visible_texts(self, visible_lines: list[tuple[int, int]]) -> list[Line]:
        texts: list[Line] = []
        tables = []
        for row, group in groupby(visible_lines, key=lambda position: position[0]):
            lines = [line for _, line in group]
            table = self.table_of(self.entries[row])
            if table is None:
                texts += [self._row_lines(row)[line] for line in lines]
            else:
                table.has_focus = self.has_focus
                table.hint = "" if self.has_focus else self.unfocused_hint
                texts += table.lines(lines[0], len(lines), self.text_width, self.theme_styles)
                tables.append(table)
        self.show_tables(tables)
        return texts

    def _scrollbar_thumb(self, visible_lines: list[tuple[int, int]], height: int) -> range:
        """Count in lines, or in entries if there are too many to lay out."""
        top = self._viewport
        if len(self.entries) > _MAX_MEASURED_ENTRIES:
            visible_row_count = len({row for row, _ in visible_lines})
            return scrollbar_thumb(height, top.row, visible_row_count, len(self.entries))
        heights = [self._row_height(row) for row in range(len(self.entries))]
        return scrollbar_thumb(height, sum(heights[: top.row]) + top.line, height, sum(heights))

    def _row_height(self, row: int) -> int:
        table = self.table_of(self.entries[row])
        return len(self._row_lines(row) if table is None else table)

    def _scroll_to_last_entry(self, height: int) -> None:
        row = len(self.entries) - 1
        entry = self.entries[row]
        is_read_from_top = entry.table or entry.chart or entry.image or entry.failure
        line = self._row_height(row) - 1
        if is_read_from_top and entry.number != self._read_to_end:
            line = 0
        self._viewport.scroll_to(row, line, 0, height)

    def _row_lines(self, row: int) -> Sequence[Line]:
        theme = self.theme_styles
        if self._layout_key != (self.size, theme):
            self._layout_key = self.size, theme
            self._formatted = {}
        entry = self.entries[row]
        formatted = self._formatted.get(entry.number)
        if formatted is None or formatted.entry is not entry:
            width = self.text_width
            last_frame: Sequence[Line] = []  # It stays until the next is drawn, to avoid flicker.
            if formatted and formatted.entry.image and entry.channel:
                last_frame = formatted.lines[1:]
            formatted = _FormattedEntry(
                entry, entry_lines(entry, width, theme, self.size.height, self._drawing) or [""]
            )
            if entry.image:
                caption = Text.assemble(formatted.lines[0], (picture_hint(self.app), theme.faint))
                formatted = _FormattedEntry(entry, [caption, *last_frame])
            self._formatted[entry.number] = formatted
            is_drawn = entry.image and self._show_pictures and not theme.colourless
            if is_drawn and entry.number not in self._loading_pictures:
                self._loading_pictures.add(entry.number)
                self.app.start_worker(self, lambda: self._load_picture(entry.number))
        return formatted.lines

    def _drawing(self, source: Source) -> Drawing | None:
        return self.app.drawings.get(source, self._show_new_drawings)

    def _show_new_drawings(self) -> None:
        if self.is_attached:
            for entry in self.entries:
                if entry.form == "markdown":
                    self._formatted.pop(entry.number, None)
            self.redraw()

    async def _load_picture(self, number: int) -> None:
        """Draw an entry's picture in a thread, and add it under the entry's caption.

        Of the frames that arrive meanwhile, only the newest is drawn next.
        """
        try:
            while (asked := self._formatted.get(number)) and asked.entry.image:
                run = self.box_id, self._run_number
                read = Path(asked.entry.image).read_bytes
                height = max(4, self.size.height - 1)
                lines = await self.app.draw_picture(read, self.text_width, height)
                newest = self._formatted.get(number)
                is_same_run = run == (self.box_id, self._run_number)
                if lines and newest and newest.entry.image and is_same_run:
                    self._formatted[number] = newest._replace(lines=[newest.lines[0], *lines])
                    self.redraw()
                if newest is asked:
                    return
        finally:
            self._loading_pictures.discard(number)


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
