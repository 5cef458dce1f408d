"""Under `fieldterm ssh`, the host may open the microphone only after a key on this machine."""

import math
import re
import time
from collections import deque
from collections.abc import Callable

from fieldterm.settings import Settings
from fieldterm.voice import messages as m

_TALK_KEY = ("app.talk", "ctrl+t")
_CONVERSATION_KEY = ("app.converse", "f9")
# A key crosses the link, and its request comes back. ssh gives up on a link after this long.
_KEY_VALID_SECONDS = 12
# The host may take its time to greet the person, or to ask them for a download.
_CONVERSATION_START_SECONDS = 60
_CONVERSATION_IDLE_SECONDS = 15 * 60
# The modifier is 5 for Ctrl, and Caps Lock and Num Lock add 64 and 128 in kitty's protocol.
_CONTROL_LETTER = r"{byte}|\x1b\[{code}[:\d]*;(?:5|69|133|197)(?:;\d*)?u|\x1b\[27;5;{code}~"


def key_pattern(keys: str) -> re.Pattern[str]:
    """Match what terminals send for these keys, which are named as in the settings.

    Other input does not count, because the host can make a terminal send it, by asking a question.
    """
    from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES

    patterns = []
    for key in map(str.strip, keys.split(",")):
        if re.fullmatch(r"ctrl\+[a-z]", key):
            code = ord(key[-1])
            patterns.append(_CONTROL_LETTER.format(byte=re.escape(chr(code & 0x1F)), code=code))
        else:
            name = key.replace("ctrl+", "c-").replace("shift+", "s-").replace("space", "@")
            patterns += [re.escape(sent) for sent, each in ANSI_SEQUENCES.items() if each == name]
    return re.compile("|".join(patterns) or "(?!)")


class MicrophonePermission:
    """The talk key permits one recording. The conversation key permits `Listen` until it ends."""

    def __init__(self, settings: Settings, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._talk_keys = settings.keys.get(*_TALK_KEY)
        self.conversation_keys = settings.keys.get(*_CONVERSATION_KEY)
        self._talk_pattern = key_pattern(self._talk_keys)
        self._conversation_pattern = key_pattern(self.conversation_keys)
        # Two, because the keys that end one recording and start the next may both be under way.
        self._talk_presses: deque[float] = deque(maxlen=2)
        self._conversation_deadline = -math.inf
        self._has_listened = False
        self._was_ended_by_key = False
        self.close_microphone: Callable[[], None] = lambda: None
        """Called when a key ends the conversation, so that this does not depend on the host."""

    def on_input(self, data: bytes) -> None:
        text = data.decode("latin-1")
        self._talk_presses.extend(self._clock() for _ in self._talk_pattern.finditer(text))
        for _ in self._conversation_pattern.finditer(text):
            if self.is_in_conversation and self._has_listened:
                self._end_conversation()
                self._was_ended_by_key = True
                self.close_microphone()
            else:
                self._conversation_deadline = self._clock() + _CONVERSATION_START_SECONDS
                self._has_listened = False

    def on_event(self, event: object) -> None:
        if isinstance(event, m.Heard) and event.text and self.is_in_conversation:
            self._conversation_deadline = self._clock() + _CONVERSATION_IDLE_SECONDS

    def refusal(self, command: object) -> m.Failed | None:
        """Take note of a command from the host. Returns the answer to one that is not permitted."""
        if isinstance(command, m.EndConversation):
            # If a key ended it here first, another key may have begun the next one by now.
            if not self._was_ended_by_key:
                self._end_conversation()
            self._was_ended_by_key = False
        elif isinstance(command, m.Stop):
            self._use_talk_press()
        elif isinstance(command, m.Listen) and self.is_in_conversation:
            if not self._has_listened:
                self._has_listened = True
                self._was_ended_by_key = False
                self._conversation_deadline = self._clock() + _CONVERSATION_IDLE_SECONDS
        elif isinstance(command, m.Start | m.Listen) and not self._use_talk_press():
            keys = self._talk_keys if isinstance(command, m.Start) else self.conversation_keys
            return m.Failed(
                command.clip,
                f"Your own machine opens its microphone only after you press {keys}."
                " To use another key, set it under [keys] on both machines.",
            )
        return None

    @property
    def is_in_conversation(self) -> bool:
        return self._clock() < self._conversation_deadline

    def _end_conversation(self) -> None:
        self._conversation_deadline = -math.inf

    def _use_talk_press(self) -> bool:
        while self._talk_presses:
            if self._clock() - self._talk_presses.popleft() < _KEY_VALID_SECONDS:
                return True
        return False
