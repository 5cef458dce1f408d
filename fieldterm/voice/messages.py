"""All that passes between whoever wants text and the machine with the microphone. Never audio.

Over SSH the two ends may be different releases, so messages and fields are only ever added.
"""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

RATE = 16_000
BYTES_A_SECOND = 2 * RATE


class _Message(Struct, tag_field="type", tag=str.lower, omit_defaults=True):
    pass


class Start(_Message):
    clip: int
    """Chosen by the asker, and quoted in all that concerns this recording."""


class Hints(_Message):
    words: list[str]


class Stop(_Message):
    """End the recording, and transcribe it."""


class Discard(_Message):
    """Drop the recording, and any clips that wait for their text."""


class Copy(_Message):
    text: str


Command = Start | Hints | Stop | Discard | Copy


class Level(_Message):
    clip: int
    level: float
    """From 0 to 1."""
    seconds: float
    limit: float


class Closed(_Message):
    """The microphone is shut. `Heard` or `Failed` follows, unless the clip was discarded."""

    clip: int
    at_limit: bool = False


class Heard(_Message):
    clip: int
    text: str


class Failed(_Message):
    clip: int
    message: str
    missing_model: str = ""
    """The model that would have to be downloaded."""


Event = Level | Closed | Heard | Failed
Emit = Callable[[Event], None]


class Dictation(Protocol):
    """A microphone with its transcriber, here or at the far end of the relay."""

    def send(self, command: Command) -> None: ...

    async def close(self) -> None: ...
