"""A Python editor, with completions and the call's signature on a line below it."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, ClassVar

from rich.style import Style
from rich.text import Text
from textual.binding import BindingType
from textual.message import Message
from textual.widgets import TextArea
from textual.widgets.text_area import Selection, TextAreaTheme

from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.engine.protocol import Suggestions
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

_PAUSE_SECONDS = 0.2
_INDENT = "    "
_IN_A_NAME = re.compile(r"(?<![\w.])[^\W\d][\w.]*$|[)\]'\"]\.\w*$")


class CodeEditor(TextArea):
    app: "FieldtermApp"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab", "code.complete", "Complete the name, again for the next; or indent", "complete"),
        key("shift+tab", "code.dedent", "Dedent the selected lines, or this one"),
        key("enter", "code.new_line", "Begin a line, indented as needed"),
    ]

    class Hinted(Message):
        """What `hint` gives has changed."""

    def __init__(
        self, suggest: Callable[[str, int, int], Awaitable[Suggestions]], *, id: str
    ) -> None:
        super().__init__(
            language="python", show_line_numbers=True, highlight_cursor_line=False, id=id
        )
        self.cursor_blink = False
        self._suggest = suggest
        self.suggestions = Suggestions()
        self._chosen, self._completing = -1, False
        self._left_by_tab: object = None

    def on_mount(self) -> None:
        self._take_colours()
        self.app.theme_changed_signal.subscribe(self, lambda theme: self._take_colours())

    def get_line(self, line_index: int) -> Text:
        """A file can hold escapes. Each shows as one symbol, so that columns stay true."""
        return Text(escape_controls(self.document.get_line(line_index)), end="", no_wrap=True)

    def hint(self, ink: ThemeStyles) -> tuple[Text, Text]:
        found, line = self.suggestions, Text()
        if not self.has_focus:
            return line, line
        first = max(0, self._chosen - 2)
        for number, completion in enumerate(found.completions[first : first + 30], first):
            style = ink.match if number == self._chosen else ink.code
            line += Text.assemble((one_line(completion.name, 40), style), "  ")
        if self._completing and not line:
            line = Text("looking…", ink.muted)
        if not line and found.signature:
            name, bracket, parameters = one_line(found.signature, 400).partition("(")
            at = parameters.find(found.parameter) if found.parameter else -1
            cut = at if at > 40 else 0  # The parameter that is being typed must be in view.
            line = Text(f"{name}{bracket}{'…' * bool(cut)}", ink.muted)
            rest = Text(parameters[cut:], ink.muted)
            if at >= 0:
                rest.stylize(ink.lens + ink.strong, at - cut, at - cut + len(found.parameter))
            line += rest
        return line, Text()

    def on_focus(self) -> None:
        """jedi's first look at a large library takes seconds, so it starts before the typing."""
        self.app.attempt(self, self._look, group="suggest")

    def on_text_area_changed(self) -> None:
        async def after_a_pause() -> None:
            await asyncio.sleep(_PAUSE_SECONDS)
            await self._look()

        if self._left_by_tab != self._place():
            self._show(Suggestions(signature=self.suggestions.signature if self.has_focus else ""))
            if self.has_focus:
                self.app.attempt(self, after_a_pause, group="suggest")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "dedent":  # With nothing to dedent, the key goes on to the next pane.
            line = self.document.get_line(self.cursor_location[0])
            return not self.selection.is_empty or line.startswith((" ", "\t"))
        return super().check_action(action, parameters)

    def action_dedent(self) -> None:
        self._change_lines(lambda line: re.sub(r"^(?: {1,4}|\t)", "", line))

    def action_new_line(self) -> None:
        before = self._before_cursor()
        indent = before[: len(before) - len(before.lstrip())]
        self._type(f"\n{indent}{_INDENT if before.rstrip().endswith(':') else ''}")

    def action_complete(self) -> None:
        async def complete() -> None:
            if await self._look() and (found := self.suggestions.completions):
                shared = found[0].name
                while not all(completion.name.startswith(shared) for completion in found):
                    shared = shared[:-1]
                if len(shared) > found[0].typed:
                    self._type(shared, replacing=found[0].typed)
                else:
                    self._choose(0, found[0].typed)

        if not self.selection.is_empty:
            self._change_lines(lambda line: _INDENT + line if line.strip() else line)
        elif self._left_by_tab == self._place() and (found := self.suggestions.completions):
            self._choose((self._chosen + 1) % len(found), len(found[self._chosen].name))
        elif _IN_A_NAME.search(self._before_cursor()):
            self._completing = True
            self.post_message(self.Hinted())
            self.app.attempt(self, complete, group="suggest")
        else:
            self._type(" " * (4 - self.cursor_location[1] % 4))

    def _change_lines(self, change: Callable[[str], str]) -> None:
        """Change how the selected lines begin, in one edit, and keep them selected."""
        if self.read_only:
            return
        selection = self.selection
        (first, _), (last, end_column) = sorted(selection)
        if last > first and end_column == 0:  # None of that line is selected.
            last -= 1
        old = {row: self.document.get_line(row) for row in range(first, last + 1)}
        new = {row: change(line) for row, line in old.items()}

        def moved(row: int, column: int) -> tuple[int, int]:
            if row not in old or column == 0:
                return row, column
            return row, max(0, column + len(new[row]) - len(old[row]))

        if new != old:
            self.history.checkpoint()
            self.replace("\n".join(new.values()), (first, 0), (last, len(old[last])))
            self.selection = Selection(moved(*selection.start), moved(*selection.end))

    def _choose(self, number: int, replacing: int) -> None:
        self._type(self.suggestions.completions[number].name, replacing)
        self._chosen, self._left_by_tab = number, self._place()
        self.post_message(self.Hinted())

    def _type(self, text: str, replacing: int = 0) -> None:
        if not self.read_only:
            (row, column), end = sorted(self.selection)
            self.replace(text, (row, column - replacing), end, maintain_selection_offset=False)

    async def _look(self) -> bool:
        """False if the text or the cursor moved on meanwhile."""
        place, (row, column) = self._place(), self.cursor_location
        found = await self._suggest(self.text, row + 1, column)
        if place != self._place():
            return False
        if not _IN_A_NAME.search(self._before_cursor()):
            found.completions = []
        self._show(found)
        return True

    def _show(self, suggestions: Suggestions) -> None:
        self.suggestions, self._chosen, self._left_by_tab = suggestions, -1, None
        self._completing = False
        self.post_message(self.Hinted())

    def _place(self) -> tuple[str, tuple[int, int]]:
        return self.text, self.cursor_location

    def _before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document.get_line(row)[:column]

    def _take_colours(self) -> None:
        ink, name = self.app.ink, f"fieldterm-{self.app.theme}"
        groups = {
            ink.code: "keyword keyword.function keyword.return keyword.operator conditional"
            " repeat include exception",
            ink.reply: "string",
            ink.warning: "number float boolean constant.builtin",
            ink.muted: "comment",
            ink.user: "function function.builtin function.call method method.call",
        }
        theme = TextAreaTheme(
            name,
            base_style=ink.page,
            gutter_style=ink.page + ink.faint,
            cursor_line_gutter_style=ink.page + ink.muted,
            cursor_style=ink.page + Style(reverse=True),
            bracket_matching_style=Style(underline=True),
            selection_style=Style(reverse=True) if ink.colourless else ink.cursor,
            syntax_styles={
                part: style for style, parts in groups.items() for part in parts.split()
            },
        )
        self.register_theme(theme)
        self.theme = name
