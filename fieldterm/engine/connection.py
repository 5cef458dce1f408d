"""The server's side of one client's connection."""

import asyncio
from dataclasses import dataclass

import msgspec

from fieldterm.engine import protocol as p

_MAX_UNSENT_BYTES = 64 << 20


@dataclass(eq=False)
class Connection:
    writer: asyncio.StreamWriter
    hello: p.Hello | None = None
    """How the client introduced itself. None until it has."""
    is_a_person: bool = False
    """False for box code and the processes that it starts, which may not approve anything."""

    def send(self, message: p.Answer | p.Event) -> None:
        if self.writer.transport.get_write_buffer_size() > _MAX_UNSENT_BYTES:
            self.writer.transport.abort()  # The client has stopped reading. It can connect again.
        elif not self.writer.is_closing():
            self.writer.write(msgspec.json.encode(message) + b"\n")
