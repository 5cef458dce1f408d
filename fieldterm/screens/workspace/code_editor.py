"""The editor for a box's Python code, with completion and signature hints."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual.binding import BindingType
from textual.message import Message
from textual.widgets.text_area import Selection, TextAreaTheme

from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.engine.protocol import Suggestions
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import BarText
from fieldterm.screens.workspace.comments import toggle_comments
from fieldterm.screens.workspace.fast_text_area import FastTextArea

_DEBOUNCE_SECONDS = 0.2
_INDENT = "    "
_MAX_VISIBLE_COMPLETIONS = 30
_MAX_CHARS_BEFORE_PARAMETER = 40
# Text that ends in a name, such as `os.pa`, or in an attribute of an expression, such as `f().x`.
_ENDS_IN_NAME = re.compile(r"(?<![\w.])[^\W\d][\w.]*$|[)\]'\"]\.\w*$")


class CodeEditor(FastTextArea):
    app: BaseApp
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab", "code.complete", "Complete the name, again for the next; or indent", "complete"),
        key("shift+tab", "code.dedent", "Dedent the selected lines, or this one"),
        # Most terminals send Ctrl+/ as Ctrl+_.
        key("ctrl+slash,ctrl+underscore", "code.comment", "Comment or uncomment the lines"),
        key("enter", "code.new_line", "Begin a line, indented as needed"),
    ]

    class HintChanged(Message):
        """The result of `hint_bar` has changed."""

    def __init__(
        self, get_suggestions: Callable[[str, int, int], Awaitable[Suggestions]], *, id: str
    ) -> None:
        """`get_suggestions` takes the code, the cursor's line (from 1) and its column (from 0)."""
        super().__init__(show_line_numbers=True, highlight_cursor_line=False, id=id)
        self.cursor_blink = False
        self._get_suggestions = get_suggestions
        self._suggestions = Suggestions()
        self._is_waiting_for_completions = False
        self._is_looking = False
        self._marked_pattern: re.Pattern[str] | None = None
        self._completion_index = -1
        """The completion that Tab last inserted, or -1."""
        self._state_after_completion: object = None
        """While the editor stays in this state, Tab moves on to the next completion."""

    def on_mount(self) -> None:
        self._apply_app_theme()
        self.app.theme_changed_signal.subscribe(self, lambda theme: self._apply_app_theme())

    def on_focus(self) -> None:
        # jedi takes seconds to analyse a large library the first time, so start before any typing.
        self.app.start_worker(self, self._update_suggestions, group="suggestions")

    def on_text_area_changed(self) -> None:
        async def update_after_pause() -> None:
            await asyncio.sleep(_DEBOUNCE_SECONDS)
            await self._update_suggestions()

        if self._state_after_completion == self._text_and_cursor():
            return
        if self.has_focus:
            self._set_suggestions(Suggestions(signature=self._suggestions.signature))
            self.app.start_worker(self, update_after_pause, group="suggestions")
        else:
            self._set_suggestions(Suggestions())

    def get_line(self, line_index: int) -> Text:
        """Show each control character as one symbol, so that columns still match the text."""
        line = self.document.get_line(line_index)
        text = Text(escape_controls(line), end="", no_wrap=True)
        if self._marked_pattern:
            for match in self._marked_pattern.finditer(line):
                is_current = self.selection.end == (line_index, match.end())
                style = Style(reverse=True) if is_current else Style(underline=True, bold=True)
                text.stylize(style, *match.span())
        return text

    def mark_matches(self, pattern: re.Pattern[str] | None) -> None:
        self._marked_pattern = pattern
        self.redraw_text()

    @contextmanager
    def looking(self) -> Iterator[None]:
        """Say under the editor that something is being looked up."""
        self._is_looking = True
        self.post_message(self.HintChanged())
        try:
            yield
        finally:
            self._is_looking = False
            self.post_message(self.HintChanged())

    def go_to_line(self, line: int) -> None:
        """Put the cursor before the first word of a line, which counts from 1."""
        row = max(0, min(line, self.document.line_count) - 1)
        text = self.document.get_line(row)
        self.move_cursor((row, len(text) - len(text.lstrip())), center=True)

    def hint_bar(self, theme: ThemeStyles) -> BarText:
        """Return the line under the editor: the completions, or else the call's signature."""
        hint = Text()
        if not self.has_focus:
            return hint, Text()
        if self._suggestions.completions:
            hint = self._completions_text(theme)
        elif self._is_waiting_for_completions or self._is_looking:
            hint = Text("looking…", theme.muted)
        elif self._suggestions.signature:
            hint = _signature_text(self._suggestions, theme)
        return hint, Text()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "dedent":  # With nothing to dedent, the key moves to the next pane instead.
            row, _ = self.cursor_location
            is_indented = self.document.get_line(row).startswith((" ", "\t"))
            return is_indented or not self.selection.is_empty
        return super().check_action(action, parameters)

    def action_dedent(self) -> None:
        self._change_selected_lines(_dedent)

    def action_comment(self) -> None:
        self._change_selected_lines(toggle_comments)

    def action_new_line(self) -> None:
        before = self._line_before_cursor()
        indent = before.removesuffix(before.lstrip())
        if before.rstrip().endswith(":"):
            indent += _INDENT
        self._type_text(f"\n{indent}")

    def action_complete(self) -> None:
        completions = self._suggestions.completions
        if not self.selection.is_empty:
            self._change_selected_lines(_indent)
        elif completions and self._state_after_completion == self._text_and_cursor():
            previous = completions[self._completion_index]
            next_index = (self._completion_index + 1) % len(completions)
            self._insert_completion(next_index, replace_chars=len(previous.name))
        elif _ENDS_IN_NAME.search(self._line_before_cursor()):
            self._is_waiting_for_completions = True
            self.post_message(self.HintChanged())
            self.app.start_worker(self, self._complete_name, group="suggestions")
        else:
            _, column = self.cursor_location
            self._type_text(_INDENT[column % len(_INDENT) :])

    async def _complete_name(self) -> None:
        """Insert the prefix that all completions share or, if it adds nothing, the first one."""
        is_current = await self._update_suggestions()
        completions = self._suggestions.completions
        if not (is_current and completions):
            return
        typed_chars = completions[0].typed
        names = [completion.name for completion in completions]
        shared_prefix = os.path.commonprefix(names)  # noqa: RUF071 (not paths)
        if len(shared_prefix) > typed_chars:
            self._type_text(shared_prefix, replace_chars=typed_chars)
        else:
            self._insert_completion(0, replace_chars=typed_chars)

    def _insert_completion(self, index: int, replace_chars: int) -> None:
        self._type_text(self._suggestions.completions[index].name, replace_chars)
        self._completion_index = index
        self._state_after_completion = self._text_and_cursor()
        self.post_message(self.HintChanged())

    def _completions_text(self, theme: ThemeStyles) -> Text:
        first = max(0, self._completion_index - 2)
        visible = self._suggestions.completions[first : first + _MAX_VISIBLE_COMPLETIONS]
        text = Text()
        for index, completion in enumerate(visible, first):
            style = theme.match if index == self._completion_index else theme.code
            text.append(one_line(completion.name, 40), style)
            text.append("  ")
        return text

    async def _update_suggestions(self) -> bool:
        """Fetch suggestions. Returns False if the text or the cursor changed in the meantime."""
        state = self._text_and_cursor()
        row, column = self.cursor_location
        suggestions = await self._get_suggestions(self.text, row + 1, column)
        if state != self._text_and_cursor():
            return False
        if not _ENDS_IN_NAME.search(self._line_before_cursor()):
            suggestions.completions = []
        self._set_suggestions(suggestions)
        return True

    def _set_suggestions(self, suggestions: Suggestions) -> None:
        self._suggestions = suggestions
        self._completion_index = -1
        self._state_after_completion = None
        self._is_waiting_for_completions = False
        self.post_message(self.HintChanged())

    def _type_text(self, text: str, replace_chars: int = 0) -> None:
        """Replace the selection, and this many characters before it, with `text`."""
        if not self.read_only:
            (row, column), end = sorted(self.selection)
            self.replace(text, (row, column - replace_chars), end, maintain_selection_offset=False)

    def _change_selected_lines(self, change: Callable[[list[str]], list[str]]) -> None:
        """Apply `change` to the selected lines as one undo step, and keep the selection."""
        if self.read_only:
            return
        selection = self.selection
        (first_row, _), (last_row, end_column) = sorted(selection)
        if last_row > first_row and end_column == 0:  # No character of that line is selected.
            last_row -= 1
        old = {row: self.document.get_line(row) for row in range(first_row, last_row + 1)}
        new = dict(zip(old, change(list(old.values())), strict=True))

        def shifted(row: int, column: int) -> tuple[int, int]:
            if row not in old or column == 0:
                return row, column
            return row, max(0, column + len(new[row]) - len(old[row]))

        if new != old:
            self.history.checkpoint()
            self.replace("\n".join(new.values()), (first_row, 0), (last_row, len(old[last_row])))
            self.selection = Selection(shifted(*selection.start), shifted(*selection.end))

    def _text_and_cursor(self) -> tuple[str, tuple[int, int]]:
        return self.text, self.cursor_location

    def _line_before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document.get_line(row)[:column]

    def _apply_app_theme(self) -> None:
        name = f"fieldterm-{self.app.theme}"
        self.register_theme(_editor_theme(name, self.app.theme_styles))
        self.theme = name


def _indent(lines: list[str]) -> list[str]:
    return [_INDENT + line if line.strip() else line for line in lines]


def _dedent(lines: list[str]) -> list[str]:
    return [re.sub(r"^(?: {1,4}|\t)", "", line) for line in lines]


def _signature_text(suggestions: Suggestions, theme: ThemeStyles) -> Text:
    """Format a call's signature so that the parameter being typed is highlighted and in view."""
    name, bracket, parameters = one_line(suggestions.signature, 400).partition("(")
    current = suggestions.parameter
    start = parameters.find(current) if current else -1
    head = name + bracket
    if start > _MAX_CHARS_BEFORE_PARAMETER:
        head += "…"
        parameters = parameters[start:]
        start = 0
    text = Text(head + parameters, theme.muted)
    if start >= 0:
        offset = len(head) + start
        text.stylize(theme.lens + theme.strong, offset, offset + len(current))
    return text


def _editor_theme(name: str, theme: ThemeStyles) -> TextAreaTheme:
    captures_by_style = [
        (theme.code, "keyword keyword.function keyword.return keyword.operator"),
        (theme.code, "conditional repeat include exception"),
        (theme.reply, "string"),
        (theme.warning, "number float boolean constant.builtin"),
        (theme.muted, "comment"),
        (theme.user, "function function.builtin function.call method method.call"),
    ]
    return TextAreaTheme(
        name,
        base_style=theme.page,
        gutter_style=theme.page + theme.faint,
        cursor_line_gutter_style=theme.page + theme.muted,
        cursor_style=theme.page + Style(reverse=True),
        bracket_matching_style=Style(underline=True),
        selection_style=Style(reverse=True) if theme.colourless else theme.cursor,
        syntax_styles={
            capture: style for style, captures in captures_by_style for capture in captures.split()
        },
    )
