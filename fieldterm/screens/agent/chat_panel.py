"""What stands between a live chat and its input: a question or a notice, and choices."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.strip import Strip

from fieldterm.chatlog.text import escape_controls
from fieldterm.screens.dialogs import Choice, choice_line
from fieldterm.screens.widgets.canvas import Canvas, fitted, spread, to_strip
from fieldterm.screens.widgets.markdown import code_lines, plain_lines
from fieldterm.screens.widgets.row_list import RowList

_CHOICES_SHOWN = 5
_SHARE_OF_THE_SCREEN = 0.42
_HIGHLIGHTED_CHARS = 20_000


class Card(NamedTuple):
    words: str = ""
    choices: Sequence[Choice[str]] = ()
    heading: str = ""
    approval: str = ""
    """The id of the approval that it asks for. Its words are then code."""
    is_table: bool = False
    """Its lines are cut rather than wrapped."""


class _Words(Canvas):
    """A rule that carries the heading, over lines that can be scrolled."""

    heading = Text()
    text: Sequence[Text] = ()
    top = 0

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        ink, last = self.ink, self.top + height - 1
        place = f" {self.top + 1}–{last} of {len(self.text)} lines · pgup pgdn "
        right = Text(place * (len(self.text) >= height), ink.muted)
        rule = Text.assemble(("─", ink.faint), self.heading, ("─" * width, ink.faint))
        rule.truncate(max(1, width - right.cell_len - bool(right)))
        yield to_strip(spread(rule, right, width))
        for line in self.text[self.top : last]:
            yield to_strip(fitted(Text.assemble("  ", line), width))


class ChatPanel(Vertical):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._words = _Words()
        self.choices: RowList[Choice[str]] = RowList(choice_line, id="choices")
        self.choices.can_focus, self.choices.steered = False, True
        self._card, self._laid_out_for = Card(), object()
        self._room = 0

    def compose(self) -> ComposeResult:
        yield self._words
        yield self.choices

    def show(self, card: Card) -> None:
        """The selection stays where it is for as long as the card stays the same."""
        words, size, ink = self._words, self.app.size, self._words.ink
        if card != self._card:
            self._card, words.top = card, 0
            self.choices.show(card.choices)
        elif self._laid_out_for == (size, ink):
            return
        self._laid_out_for, text, width = (
            (size, ink),
            escape_controls(card.words),
            max(8, size.width - 4),
        )
        if card.approval and len(text) < _HIGHLIGHTED_CHARS:
            words.text = code_lines(text, "python", width, ink)
        elif card.is_table:
            words.text = [Text(line) for line in text.splitlines()]
        else:
            words.text = plain_lines(text, width) if text else []
        style = ink.strong + (ink.warning if card.approval else ink.strong)
        words.heading = Text(card.heading and f" {card.heading} ", style)
        self._room = min(len(words.text), max(1, int(size.height * _SHARE_OF_THE_SCREEN)))
        listed = min(len(card.choices), _CHOICES_SHOWN)
        words.styles.height, self.choices.styles.height = self._room + 1, listed
        words.styles.margin = 0, 0, (gap := int(bool(listed and self._room))), 0
        self.styles.height = self._room + 1 + gap + listed
        self.scroll_words(0)

    def scroll_words(self, direction: int, by_page: bool = False) -> bool:
        """False if they all fit."""
        words, hidden = self._words, len(self._words.text) - self._room
        step = direction * (max(1, self._room - 1) if by_page else 1)
        words.top = max(0, min(words.top + step, hidden))
        words.redraw()
        return hidden > 0
