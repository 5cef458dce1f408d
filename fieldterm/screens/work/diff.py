"""The screen that shows a chat's whole change, beside the list of its files."""

from bisect import bisect_left, bisect_right
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from fieldterm.chatlog.text import format_count, one_line
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.saved_state.model import Location
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar, tabs
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.diff_lines import (
    file_label,
    file_row,
    format_diff_line,
    hunk_separator,
    line_counts,
    path_text,
)
from fieldterm.screens.widgets.row_list import RowList
from fieldterm.screens.widgets.row_view import RowView
from fieldterm.screens.work.diff_rows import ChatDiff, DiffRow, FileSection

_ROWS_ABOVE_HUNK = 4


class DiffView(RowView[DiffRow]):
    def __init__(self, diff: ChatDiff, *, id: str) -> None:
        super().__init__(id=id)
        self._files = diff.files
        self.show_rows(diff.rows)

    def format_row(self, row: DiffRow, width: int) -> list[Text]:
        theme = self.theme_styles
        section = self._files[row.file]
        if row.line:
            return format_diff_line(row.line, section.digits, width, theme)
        if row.is_heading:
            return [_file_heading(section, width, theme)]
        if row.hunk is None:
            return [Text()]
        separator = hunk_separator(section.digits, theme)
        return [separator.append(" and later") if row.starts_patch else separator]

    def is_selectable(self, row: DiffRow) -> bool:
        return row.is_heading or row.line is not None


class DiffScreen(BaseScreen[None]):
    ABOUT = (
        "This is what the chat's current branch and its sub-agents changed, file by file. A file's"
        " edits are joined into one diff where the log allows it, and are otherwise shown edit by"
        " edit. Failed edits are left out, and so is anything that a shell command changed."
    )
    CSS_PATH = "diff.tcss"
    AUTO_FOCUS = "#lines"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "diff.open", "Open the edit that made this line; in the list, read", "edit"),
        key("right_square_bracket,J", "diff.next_hunk", "Go to the next hunk", "next hunk"),
        key("left_square_bracket,K", "diff.previous_hunk", "Go to the previous hunk"),
        key("n", "diff.next_file", "Go to the next file", "next file"),
        key("N", "diff.previous_file", "Go to the previous file"),
        key("tab,shift+tab", "diff.switch_pane", "Switch between diff and files", "files"),
        key("left,h", "diff.to_files", "Go to the list of files"),
        key("right,l", "diff.to_lines", "Go to the diff"),
        key("y", "diff.copy", "Copy this file's diff"),
        key("escape,q", "screen.back", "Go back", "back"),
    ]

    def __init__(self, diff: ChatDiff, path: str | None) -> None:
        """The cursor starts on the file at `path`, or else on the first. There must be a file."""
        super().__init__()
        self._diff = diff
        self.view = DiffView(diff, id="lines")
        self.files = RowList(_file_row, id="files")
        starts = (index for index, file in enumerate(diff.files) if file.diff.path == path)
        self.files.show(diff.files, next(starts, 0))
        self.view.jump_to(diff.files[self.files.index].first_row)

    def location(self) -> Location:
        path = self._diff.files[self.files.index].diff.path
        return Location("diff", self._diff.info.id, path)

    def compose(self) -> ComposeResult:
        self.files.display = not self.is_narrow
        yield Bar(self._title_bar, id="title")
        with Horizontal(id="panes"):
            yield self.files
            yield self.view
        yield Bar(self._status_bar, id="status", shaded=False)
        yield KeyBar(self.key_hint_for)

    def on_resize(self) -> None:
        self._focus_pane(files=self.focused is self.files)

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        if event.widget is self.files:
            self._go_to_file(self.files.index)
        else:
            self._follow_cursor()

    def action_open(self) -> None:
        if self.focused is self.files:
            self._focus_pane(files=False)
        else:
            self.start_worker(self._open_edit, group="open")

    def action_next_hunk(self) -> None:
        self._go_to_hunk(bisect_right(self._diff.hunk_rows, self.view.cursor))

    def action_previous_hunk(self) -> None:
        self._go_to_hunk(bisect_left(self._diff.hunk_rows, self.view.cursor) - 1)

    def action_next_file(self) -> None:
        self._go_to_file(self.files.index + 1)

    def action_previous_file(self) -> None:
        self._go_to_file(max(0, self.files.index - 1))

    def action_switch_pane(self) -> None:
        self._focus_pane(files=self.focused is not self.files)

    def action_to_files(self) -> None:
        self._focus_pane(files=True)

    def action_to_lines(self) -> None:
        self._focus_pane(files=False)

    def action_copy(self) -> None:
        diff = self._diff.files[self.files.index].diff
        self.app.copy_to_clipboard(diff.text, f"the diff of {one_line(diff.path, 100)}.")

    async def _open_edit(self) -> None:
        place = await self.app.run_in_thread(self._diff.edit_of, self.view.cursor)
        await self.app.navigator.open_chat(place.chat, place.address)

    def _go_to_hunk(self, index: int) -> None:
        if 0 <= index < len(self._diff.hunk_rows):
            self.view.jump_to(self._diff.hunk_rows[index], _ROWS_ABOVE_HUNK)
            self._follow_cursor()

    def _go_to_file(self, index: int) -> None:
        if index < len(self._diff.files):
            self.view.jump_to(self._diff.files[index].first_row)
            self._follow_cursor()

    def _follow_cursor(self) -> None:
        self.files.select(self._diff.rows[self.view.cursor].file)
        self.redraw_bars()

    def _focus_pane(self, files: bool) -> None:
        """Focus the list of files or the diff. A narrow screen shows only that pane."""
        self.set_class(self.is_narrow, "-narrow")
        self.files.display = files or not self.is_narrow
        self.view.display = not (files and self.is_narrow)
        self.set_focus(self.files if files else self.view)
        self.key_hints = {"diff.open": "read", "diff.switch_pane": "diff"} if files else {}
        self.refresh_bindings()
        self.redraw_bars()

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        title = one_line(self._diff.info.labelled_title, 200)
        left = Text.assemble(("diff", theme.strong), (f"  {title}", theme.muted))
        if self.is_narrow:
            return left, tabs(["Files", "Diff"], 0 if self.focused is self.files else 1, theme)
        return left, Text(one_line(self._diff.info.name, 40), theme.muted)

    def _status_bar(self, theme: ThemeStyles) -> BarText:
        diffs = [file.diff for file in self._diff.files]
        added, removed = sum(diff.added for diff in diffs), sum(diff.removed for diff in diffs)
        position = f"{self.files.index + 1:,} of {format_count(len(diffs), 'file')}  "
        totals = Text.assemble((position, theme.muted), line_counts(added, removed, theme))
        width = self.size.width - totals.cell_len - 4
        return path_text(diffs[self.files.index].path, width, theme), totals


def _file_heading(section: FileSection, width: int, theme: ThemeStyles) -> Text:
    diff = section.diff
    parts = [line_counts(diff.added, diff.removed, theme), Text(section.note, theme.muted)]
    heading = file_label(diff.path, Text(" ").join(part for part in parts if part), width, theme)
    heading.stylize(theme.strong)
    return heading.append(" " + "─" * (width - heading.cell_len - 1), theme.faint)


def _file_row(section: FileSection, width: int, theme: ThemeStyles) -> list[Text]:
    counts = line_counts(section.diff.added, section.diff.removed, theme)
    return [file_row(section.diff.path, counts, width - 1, theme)]
