"""The panel between the agent's transcript and the message field. It shows a card."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.strip import Strip

from fieldterm.chatlog.sources.own.diffs import Diff
from fieldterm.chatlog.text import escape_controls
from fieldterm.screens.dialogs import Choice, choice_row
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import Canvas, fit_width, left_and_right, to_strip
from fieldterm.screens.widgets.markdown import code_lines, plain_lines
from fieldterm.screens.widgets.row_list import RowList
from fieldterm.screens.widgets.work_lines import Folders, WorkFormatter

_MAX_VISIBLE_CHOICES = 6
_MAX_SHARE_OF_HEIGHT = 0.42
_MIN_LINES_OUTSIDE = 7
"""For the bars, the message field, and three lines of the chat or of a notification."""
_MAX_CODE_CHARS = 20_000


class Card(NamedTuple):
    """A question or a notice, with any choices that answer it."""

    text: str = ""
    choices: Sequence[Choice[str]] = ()
    heading: str = ""
    approval_id: str = ""
    """Set if the card asks for an approval. Its text is then highlighted as Python."""
    is_table: bool = False
    """Whether long lines are cut instead of wrapped."""
    diffs: Sequence[Diff] = ()
    """Edits to show above the text."""


class _CardText(Canvas):
    """A horizontal rule with the card's heading, above the visible part of the card's text."""

    heading = Text()
    text_lines: Sequence[Text] = ()
    top = 0

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        theme = self.theme_styles
        bottom = self.top + height - 1
        total = len(self.text_lines)
        rule = Text.assemble(("─", theme.faint), self.heading, ("─" * width, theme.faint))
        rule_width = width
        scroll_hint = Text()
        if total >= height:
            hint = f" {self.top + 1}–{bottom} of {total} lines · pgup pgdn "
            scroll_hint = Text(hint, theme.muted)
            rule_width -= scroll_hint.cell_len + 1
        rule.truncate(max(1, rule_width))
        yield to_strip(left_and_right(rule, scroll_hint, width))
        for line in self.text_lines[self.top : bottom]:
            yield to_strip(fit_width(Text.assemble("  ", line), width))


class ChatPanel(Vertical):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.choices: RowList[Choice[str]] = RowList(choice_row, id="choices")
        self.choices.can_focus = False
        self.choices.looks_focused = True
        self._card = Card()
        self._card_text = _CardText()
        self._text_height = 0
        self._layout_key: object = None

    def compose(self) -> ComposeResult:
        yield self._card_text
        yield self.choices

    @property
    def can_scroll_text(self) -> bool:
        return len(self._card_text.text_lines) > self._text_height

    def show(self, card: Card) -> None:
        """Show a card. Showing the same card again keeps the selection and the scroll position."""
        card_text = self._card_text
        theme = card_text.theme_styles
        screen_size = self.app.size
        if card != self._card:
            self._card = card
            card_text.top = 0
            self.choices.show(card.choices)
        elif self._layout_key == (screen_size, theme):
            return
        self._layout_key = screen_size, theme

        card_text.text_lines = _card_lines(card, max(8, screen_size.width - 4), theme)
        heading_style = theme.strong + theme.warning if card.approval_id else theme.strong
        card_text.heading = Text(f" {card.heading} " if card.heading else "", heading_style)

        choices_height = min(len(card.choices), _MAX_VISIBLE_CHOICES)
        room = screen_size.height - _MIN_LINES_OUTSIDE - choices_height - 2  # A rule and a gap.
        max_text_height = max(1, min(room, int(screen_size.height * _MAX_SHARE_OF_HEIGHT)))
        self._text_height = min(len(card_text.text_lines), max_text_height)
        gap = 1 if choices_height and self._text_height else 0
        card_text.styles.height = 1 + self._text_height  # The rule takes one line.
        card_text.styles.margin = 0, 0, gap, 0
        self.choices.styles.height = choices_height
        self.styles.height = 1 + self._text_height + gap + choices_height
        self.scroll_text(0)

    def scroll_text(self, direction: int, by_page: bool = False) -> None:
        card_text = self._card_text
        step = max(1, self._text_height - 1) if by_page else 1
        max_top = len(card_text.text_lines) - self._text_height
        card_text.top = max(0, min(card_text.top + direction * step, max_top))
        card_text.redraw()


def _card_lines(card: Card, width: int, theme: ThemeStyles) -> list[Text]:
    lines = _text_lines(card, width, theme)
    if not card.diffs:
        return lines
    # What changed in an existing box is easy to miss, so it comes before any box that is new.
    edits = sorted(
        (diff.as_edit() for diff in card.diffs), key=lambda edit: edit.action == "create"
    )
    formatter = WorkFormatter(width, theme, Folders())
    if not (card.text and any(diff.is_box for diff in card.diffs)):  # No code is about to run.
        return list(formatter.edit_lines(edits, expanded=True))
    return [
        *formatter.edit_lines(edits, expanded=True),
        Text(),
        Text("All the code that may run:", theme.muted),
        *lines,
    ]


def _text_lines(card: Card, width: int, theme: ThemeStyles) -> list[Text]:
    text = escape_controls(card.text)
    if card.approval_id and len(text) < _MAX_CODE_CHARS:
        return code_lines(text, "python", width, theme)
    if card.is_table:
        return [Text(line) for line in text.splitlines()]
    return plain_lines(text, width) if text else []
