"""What this process is saying aloud, so that the microphone never takes it for the person's words.

The speaker and the microphone are always driven by one process, on the person's own machine.
"""

import re
import time
from collections import deque
from collections.abc import Callable
from difflib import SequenceMatcher

# Sound goes on after the player has ended: in its buffer, the room, and the recorder's buffer.
ECHO_SECONDS = 0.5
_REMEMBERED_SENTENCES = 4
_ECHO_SHARE = 0.6


class OwnVoice:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self.is_playing = False
        self._quiet_from = 0.0
        self._sentences: deque[str] = deque(maxlen=_REMEMBERED_SENTENCES)

    def started(self, sentence: str) -> None:
        """Call this just before each sentence is played."""
        self.is_playing = True
        self._sentences.append(sentence)

    def stopped(self) -> None:
        """Call this when the sound has ended or was cut off."""
        if self.is_playing:
            self.is_playing = False
            self._quiet_from = self.clock() + ECHO_SECONDS

    @property
    def is_audible(self) -> bool:
        return self.is_playing or self.clock() < self._quiet_from

    @property
    def recent_sentences(self) -> list[str]:
        return list(self._sentences)


def is_echo(heard: str, spoken: list[str]) -> bool:
    """Whether most of the words that were heard are among those spoken, in the same order."""
    words = _words(heard)
    matcher = SequenceMatcher(None, words, _words(" ".join(spoken)), autojunk=False)
    shared = sum(block.size for block in matcher.get_matching_blocks())
    return shared >= _ECHO_SHARE * len(words)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


OWN_VOICE = OwnVoice()
