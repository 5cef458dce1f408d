"""All that passes between whoever wants text and the machine with the microphone. Never audio.

Over SSH the two ends may be different releases, so messages and fields are only ever added.
"""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

SAMPLE_RATE = 16_000
BYTES_PER_SECOND = 2 * SAMPLE_RATE


class _Message(Struct, tag_field="type", omit_defaults=True):
    pass


class Start(_Message, tag="start"):
    clip: int
    """Chosen by the asker, and quoted in all that concerns this recording."""


class Hints(_Message, tag="hints"):
    words: list[str]


class Stop(_Message, tag="stop"):
    """End the recording, and transcribe it."""


class Discard(_Message, tag="discard"):
    """Drop the recording, and any clips that wait for their text."""


class Copy(_Message, tag="copy"):
    text: str


Command = Start | Hints | Stop | Discard | Copy


class Level(_Message, tag="level"):
    clip: int
    level: float
    """From 0 to 1."""
    seconds: float
    limit: float


class Closed(_Message, tag="closed"):
    """The microphone is shut. `Heard` or `Failed` follows, unless the clip was discarded."""

    clip: int
    at_limit: bool = False


class Heard(_Message, tag="heard"):
    clip: int
    text: str


class Failed(_Message, tag="failed"):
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
