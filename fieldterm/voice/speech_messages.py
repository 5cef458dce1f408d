"""The messages between the program that has something to say and the machine that has the speaker.

They never carry audio. An utterance is one sentence or so. Over SSH the two ends may be different
releases, so messages and fields may be added but never changed.
"""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

MAX_UTTERANCE_CHARS = 600


class _Message(Struct, tag_field="type", omit_defaults=True):
    pass


class LoadVoice(_Message, tag="load_voice"):
    """Load the voice now, so that the first sentence does not wait for it."""


class Say(_Message, tag="say"):
    """Speak plain text, after the utterances that were sent before it."""

    utterance: int
    """A number that the sender chooses. Every event about this text has it."""
    text: str


class StopSpeech(_Message, tag="stop_speech"):
    """Fall silent, and drop the utterances that are waiting."""


Command = LoadVoice | Say | StopSpeech


class Speaking(_Message, tag="speaking"):
    """An utterance has begun to play."""

    utterance: int


class Spoken(_Message, tag="spoken"):
    """An utterance has played to its end."""

    utterance: int


class SpeechStopped(_Message, tag="speech_stopped"):
    """This utterance and all before it were stopped or dropped."""

    utterance: int


class SpeechFailed(_Message, tag="speech_failed"):
    """This utterance and all before it that had not been spoken cannot be."""

    utterance: int
    message: str
    missing_voice: str = ""
    """The voice that would have to be downloaded."""


Event = Speaking | Spoken | SpeechStopped | SpeechFailed
Emit = Callable[[Event], None]


class Speaker(Protocol):
    """A voice and its loudspeaker, on this machine or across the relay."""

    def send(self, command: Command) -> None: ...

    async def close(self) -> None: ...
