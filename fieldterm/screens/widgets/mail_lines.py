"""Formats a message that reached a chat from outside: mail, a sub-agent's result or a note."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rich.text import Text

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.own.records import Mail
from fieldterm.chatlog.sources.own.senders import read_mail, sender_label
from fieldterm.chatlog.text import escape_controls, format_count
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.markdown import plain_lines

_FOLDED_LINES = 6


@dataclass(frozen=True)
class MailFinder:
    known: Mapping[str, Mail] = field(default_factory=dict)
    """What a live chat's log says, by address."""
    is_own_chat: bool = False
    """Another program's `context` is never mail, whatever it says."""

    def find(self, block: Block) -> Mail | None:
        if mail := self.known.get(block.address):
            return mail
        return read_mail(block.text) if self.is_own_chat and block.kind == "context" else None


def mail_heading(mail: Mail, theme: ThemeStyles) -> Text:
    style = theme.user if mail.kind == "person" else theme.lens
    return Text(sender_label(mail), style + theme.strong)


def mail_body(mail: Mail, is_expanded: bool, width: int, theme: ThemeStyles) -> list[Text]:
    """An agent's words are drawn behind a bar, so that they cannot pass for the chat's own."""
    text = escape_controls(mail.text)
    if mail.kind == "person":
        return plain_lines(text, width)
    lines = plain_lines(text, max(2, width - 2))
    hidden = len(lines) - _FOLDED_LINES
    if hidden > 1 and not is_expanded:
        note = Text(f"▸ {format_count(hidden, 'more line')}", theme.muted)
        lines = [*lines[:_FOLDED_LINES], note]
    return [Text.assemble(("│ ", theme.lens), line) for line in lines]
