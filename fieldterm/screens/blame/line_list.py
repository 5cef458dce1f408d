"""A file's lines, with a margin that names the chat behind each."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text

from fieldterm.chatlog.attribution.model import BlamedLine
from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fit_width
from fieldterm.screens.widgets.grouped_list import GroupedList
from fieldterm.screens.widgets.markdown import highlight_syntax

_MAX_HIGHLIGHTED_CHARS = 300_000
_MAX_MARGIN_WIDTH = 40
_SCROLL_COLUMNS = 16


class LineList(GroupedList[BlamedLine]):
    def __init__(self, *, id: str) -> None:
        super().__init__(self._line, lambda line: line.chat, id=id)
        self.highlighted: Sequence[Text] = ()
        """The text of each line in colour, once that has been worked out."""
        self._chat_numbers: dict[str, int] = {}
        self._first_column = 0

    @property
    def chat_count(self) -> int:
        return len(self._chat_numbers)

    def show(self, items: Sequence[BlamedLine], index: int = 0) -> None:
        chats = dict.fromkeys(line.chat for line in items if line.chat)
        self._chat_numbers = {chat: number for number, chat in enumerate(chats)}
        self.highlighted = ()
        super().show(items)
        self._jump_to(index)

    def move_to_next_run(self, direction: int) -> None:
        """Go to the start of a chat's lines: below if `direction` is 1, and above if it is -1."""
        stop = len(self.items) if direction > 0 else -1
        for index in range(self.index + direction, stop, direction):
            if self.items[index].chat and self.starts_group(self.items[index]):
                self._jump_to(index)
                self.announce_move()
                return

    def _jump_to(self, index: int) -> None:
        """Select a line, and scroll so that it has some lines above it and more below."""
        self._top = max(0, index - self.size.height // 4)
        self.select(index)

    def scroll_sideways(self, direction: int) -> None:
        longest = max((len(line.text.expandtabs(4)) for line in self.items), default=0)
        column = self._first_column + direction * _SCROLL_COLUMNS
        if 0 <= column < longest:
            self._first_column = column
            self.redraw()

    def chat_style(self, chat: str, theme: ThemeStyles) -> Style:
        styles = (theme.user, theme.lens, theme.reply, theme.code)
        return styles[self._chat_numbers[chat] % len(styles)]

    def _line(self, line: BlamedLine, is_first: bool, width: int, theme: ThemeStyles) -> Text:
        margin_width = min(_MAX_MARGIN_WIDTH, width // 4)
        if line.chat:
            style = self.chat_style(line.chat, theme)
            label = Text(one_line(line.title or "", 200), style)
            rule = Text("┃", style)
        else:
            label = Text("no chat", theme.faint)
            rule = Text("│", theme.faint)
        number = Text(str(line.line).rjust(len(str(len(self.items)))), theme.faint)
        code = self.highlighted[line.line - 1] if self.highlighted else Text(_printable(line))
        return Text(" ").join(
            [
                fit_width(label if is_first else Text(), margin_width),
                rule,
                number,
                code[self._first_column : self._first_column + width],
            ]
        )


def highlight_file(lines: Sequence[BlamedLine], path: str, theme: ThemeStyles) -> list[Text]:
    """Colour each line. A very long file, or one in an unknown language, gives no lines."""
    from pygments.lexers import find_lexer_class_for_filename

    lexer = find_lexer_class_for_filename(path)
    code = "\n".join(map(_printable, lines))
    if not (lexer and lexer.aliases) or len(code) > _MAX_HIGHLIGHTED_CHARS:
        return []
    highlighted = list(highlight_syntax(code, lexer.aliases[0], theme).split(allow_blank=True))
    return highlighted if len(highlighted) == len(lines) else []


def _printable(line: BlamedLine) -> str:
    return escape_controls(line.text).replace("\n", " ").expandtabs(4)
