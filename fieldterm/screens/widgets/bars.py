"""One-line widgets: title and status bars, and the footer that shows keys."""

from collections.abc import Callable, Iterator

from rich.style import Style
from rich.text import Text
from textual.binding import Binding
from textual.strip import Strip
from textual.widgets import Input, TextArea

from fieldterm.chatlog.text import one_line
from fieldterm.screens.keys import active_keys, key_name
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import Canvas, left_and_right, to_strip

BarText = tuple[Text, Text]
"""The texts at the left and the right end of a bar."""

_EXIT_KEY_IDS = ("screen.back", "workspace.leave", "code_find.close", "help.close")


class Bar(Canvas):
    """A line with text at both ends. It calls `get_text` each time it is redrawn."""

    def __init__(
        self, get_text: Callable[[ThemeStyles], BarText], *, id: str | None, shaded: bool = True
    ) -> None:
        super().__init__(id=id)
        self._get_text = get_text
        self._is_shaded = shaded

    @property
    def base_style(self) -> Style:
        return self.theme_styles.bar if self._is_shaded else self.theme_styles.page

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        left, right = self._get_text(self.theme_styles)
        if right:
            right = Text.assemble(" ", right)
        yield to_strip(Text.assemble(" ", left_and_right(left, right, width - 2)))


class KeyBar(Canvas):
    """The footer. It shows as many of the active keys as fit, and always a way to leave."""

    def __init__(self, label_for: Callable[[Binding], str]) -> None:
        """`label_for` returns the label of a key, or an empty string to hide the key."""
        super().__init__()
        self._label_for = label_for

    @property
    def base_style(self) -> Style:
        return self.theme_styles.bar

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda screen: self.redraw())

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        hints = self._hints_by_id()
        if not isinstance(self.screen.focused, Input | TextArea):
            hints.pop("app.talk", None)
        help_hint = hints.pop("app.help", Text())
        exit_hint = hints.pop("app.switch_room", Text())
        for binding_id in _EXIT_KEY_IDS:
            if binding_id in hints:
                exit_hint = hints.pop(binding_id)
                break

        free_width = width - exit_hint.cell_len - help_hint.cell_len
        line = self._agent_mark() + self._waiting_mark()
        for hint in hints.values():
            if line.cell_len + hint.cell_len < free_width:
                line += hint
        if free_width <= 0:
            help_hint = Text()
        yield to_strip(left_and_right(line + exit_hint, help_hint, width))

    def _agent_mark(self) -> Text:
        label = self.app.agent_notice
        if not label:
            return Text()
        name = self.app.key_label("app.attend", "f12")
        return Text(f" ● {name} {label} ", self.theme_styles.warning + Style(reverse=True))

    def _waiting_mark(self) -> Text:
        team = self.app.services.shown_team
        if not (team and team.is_slow):
            return Text()
        return Text(" waiting for the team's archive… ", self.theme_styles.warning)

    def _hints_by_id(self) -> dict[str, Text]:
        hints = {}
        for binding_id, keys in active_keys(self.screen).items():
            binding = keys[0].binding
            if label := self._label_for(binding):
                hints[binding_id] = key_hint(key_name(binding.key), label, self.theme_styles)
        return hints


def key_hint(name: str, label: str, theme: ThemeStyles) -> Text:
    return Text.assemble(" ", (name, theme.key), (f" {label} ", theme.muted))


def tabs(names: list[str], active_index: int, theme: ThemeStyles, separator: str = "  ") -> Text:
    active_style = theme.user + Style(bold=True, underline=True)
    return Text(separator, theme.faint).join(
        Text(name, active_style if index == active_index else theme.muted)
        for index, name in enumerate(names)
    )


def document_title(heading: str, subject: str, read_only: bool, theme: ThemeStyles) -> Text:
    """Return the title of one of a document's screens, such as "builds  tides"."""
    title = Text.assemble((heading, theme.strong), (f"  {one_line(subject, 60)}", theme.muted))
    if read_only:
        title.append("  read-only", theme.warning)
    return title
