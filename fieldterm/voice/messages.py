"""The messages between the program that wants text and the machine that has the microphone.

They never carry audio. A clip is one recording. Over SSH the two ends may be different releases,
so messages and fields may be added but never changed.
"""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

SAMPLE_RATE = 16_000
BYTES_PER_SECOND = 2 * SAMPLE_RATE


class _Message(Struct, tag_field="type", omit_defaults=True):
    pass


class Start(_Message, tag="start"):
    """Start recording a clip."""

    clip: int
    """A number that the sender chooses. Every event about this recording has it."""
    partials: bool = False
    """Whether to send `Partial` events."""


class Listen(_Message, tag="listen"):
    """Record one utterance, which ends when the person stops speaking.

    While our own voice plays, the microphone waits, unless the person wears headphones.
    """

    clip: int
    silence: float = 10.0
    """After this many seconds in which nobody speaks, the clip ends with an empty `Heard`."""


class EndConversation(_Message, tag="end_conversation"):
    """Do what `Discard` does. Through the relay, the next `Listen` needs a key again."""


class Hints(_Message, tag="hints"):
    """Set the names that the transcriber should expect to hear."""

    words: list[str]


class Stop(_Message, tag="stop"):
    """End the recording, and transcribe it."""


class Discard(_Message, tag="discard"):
    """Drop the recording, and any clips that are waiting to be transcribed."""


class Copy(_Message, tag="copy"):
    """Put text on the clipboard of the machine that has the microphone."""

    text: str


class OpenPicture(_Message, tag="open_picture"):
    """Open or save a picture on the machine that has the microphone."""

    png: bytes


class PictureOpened(_Message, tag="picture_opened"):
    """The answer to `OpenPicture`."""

    message: str
    failed: bool = False


Command = Start | Listen | EndConversation | Hints | Stop | Discard | Copy | OpenPicture


class Level(_Message, tag="level"):
    """The loudness and length of the recording so far."""

    clip: int
    level: float
    """The loudness, from 0 to 1."""
    seconds: float
    limit: float


class SpeechStarted(_Message, tag="speech_started"):
    """The person has begun to speak, in a clip that `Listen` started."""

    clip: int


class Partial(_Message, tag="partial"):
    """All the words of a clip so far. Later events may correct them."""

    clip: int
    text: str


class Closed(_Message, tag="closed"):
    """The microphone has closed. `Heard` or `Failed` follows, unless the clip was discarded."""

    clip: int
    at_limit: bool = False
    """Whether the time limit ended the recording."""


class Heard(_Message, tag="heard"):
    """The text of a clip."""

    clip: int
    text: str


class Failed(_Message, tag="failed"):
    """A clip could not be recorded or transcribed."""

    clip: int
    message: str
    missing_model: str = ""
    """The model that would have to be downloaded."""


Event = Level | SpeechStarted | Partial | Closed | Heard | Failed
Emit = Callable[[Event], None]


class Dictation(Protocol):
    """A microphone and its transcriber, on this machine or across the relay."""

    def send(self, command: Command) -> None: ...

    async def close(self) -> None: ...
