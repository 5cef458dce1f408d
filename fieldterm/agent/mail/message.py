"""A message, as it is stored in an inbox and sent between engines."""

import secrets
from time import time as now
from typing import Annotated

from msgspec import Meta, Struct, field

from fieldterm.chatlog.sources.own.records import SenderKind
from fieldterm.errors import FieldtermError

VERSION = 1
MAX_TEXT_CHARS = 20_000
MAX_HOPS = 16


def new_message_id() -> str:
    return secrets.token_hex(12)


def check_text(text: str) -> None:
    if not text.strip():
        raise FieldtermError("The message is empty.")
    if len(text) > MAX_TEXT_CHARS:
        raise FieldtermError(
            f"The message has {len(text):,} characters, and the limit is {MAX_TEXT_CHARS:,}."
            " Put the text in a file, and send its path."
        )


class Message(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    id: Annotated[str, Meta(min_length=1, max_length=200)] = field(default_factory=new_message_id)
    """A chat takes each id once, so sending a message again is always safe."""
    kind: SenderKind = "agent"
    sender: str = ""
    """The address for a reply, or a child's id."""
    sender_name: str = ""
    to: str = ""
    text: str
    time: float = field(default_factory=now)
    hops: Annotated[int, Meta(ge=0)] = 0
    """How many messages between agents have led to this one since a person spoke."""
    from_archive: bool = False
    """The text may quote the archive, so a remote model gets it only with consent."""
    wakes: bool = True
    """It starts a turn in an idle chat. Otherwise it waits for the next turn."""

    @property
    def is_from_outside(self) -> bool:
        """Whether it comes from neither this chat nor its parent or children."""
        return self.kind in ("agent", "person")
