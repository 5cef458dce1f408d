"""Shows who pushed a chat to the team's archive."""

from collections.abc import Iterable

from rich.cells import cell_len
from rich.text import Text

from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.text import one_line
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fit_width

MAX_NAME_WIDTH = 12


def person_prefix(person: str | None, theme: ThemeStyles, column_width: int = 0) -> Text:
    """The name to put before a chat's title. A chat in the user's own archive has none."""
    if not person:
        return Text()
    name = Text(one_line(person, MAX_NAME_WIDTH), theme.lens)
    return Text.assemble(fit_width(name, column_width) if column_width else name, "  ")


def with_person(title: Text, person: str | None, theme: ThemeStyles) -> Text:
    return Text.assemble(person_prefix(person, theme), title) if person else title


def speaker_name(person: str | None) -> str:
    return one_line(person or "you", MAX_NAME_WIDTH)


def speaker_label(block: Block, person: str) -> str:
    """Who typed a block, or an empty string if it was not typed."""
    if block.kind == "queued":
        return f"{speaker_name(person)}, queued"
    return speaker_name(person) if block.kind == "user" else ""


def name_column_width(chats: Iterable[ChatInfo]) -> int:
    people = {chat.person for chat in chats}
    return min(MAX_NAME_WIDTH, max(map(cell_len, people), default=0))
