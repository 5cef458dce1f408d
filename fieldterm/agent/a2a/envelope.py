"""Mail as it travels between machines, in the metadata of an A2A message."""

from typing import Annotated

from msgspec import Meta, Struct, field

MAIL_EXTENSION = "urn:fieldterm:mail:1"
"""An agent whose card lists this takes mail. It is also the key of the metadata."""


class Envelope(Struct, kw_only=True):
    id: Annotated[str, Meta(min_length=1, max_length=200)]
    sender: Annotated[str, Meta(pattern=r"\A[^@\s]{1,80}@[^@\s]{1,80}\Z")] = field(name="from")
    """It must name a machine, so that it cannot pass for a chat on this one."""
    to: Annotated[str, Meta(min_length=1, max_length=400)]
    text: str
    time: float
    hops: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    from_archive: bool = False
