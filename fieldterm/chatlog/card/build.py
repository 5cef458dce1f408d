"""Putting a card together."""

from fieldterm.chatlog.card.model import Card
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import one_line


def make_card(archive: Archive, chat: Chat, redactor: Redactor | None = None) -> Card:
    """Make the card of a chat's current branch. Give a redactor if it may leave the machine."""
    info = redactor.info(chat.info) if redactor else chat.info
    card = Card(chat=info.id, name=info.name, title=info.title, source=info.source)
    for block in chat.branch():
        if block.kind == "reply" or (block.kind == "user" and not card.goal):
            text = one_line(redactor.text(block.text) if redactor else block.text, 240)
            if block.kind == "user":
                card.goal, card.goal_address = text, block.address
            else:
                card.ending, card.ending_address = text, block.address
    return card
