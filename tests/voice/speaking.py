"""Voices for tests: Piper's, and a command that writes down what it is given."""

import shlex
from pathlib import Path

from fieldterm.voice.piper_voice import has_piper
from tests.requirements import require

_VOICE = (
    Path(__file__).parents[2] / ".models/piper/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
)


def piper_voice():
    require(has_piper() and _VOICE.is_file(), "Piper and its voice, which .ci/fetch-voice gets")
    return _VOICE


class WritingVoice:
    """A `speech_command`. If it is `held`, a sentence lasts until `release` is called."""

    def __init__(self, folder, held=False):
        self._said = folder / "said"
        self._said.touch()
        self._released = folder / "released"
        self._pid = folder / "pid"
        self._released.write_text("0" if held else "9999")
        script = (
            'echo $$ > "$2"; cat >> "$0";'
            ' until [ "$(wc -l < "$0")" -le "$(cat "$1")" ]; do sleep 0.02; done'
        )
        files = map(str, (self._said, self._released, self._pid))
        self.command = shlex.join(["sh", "-c", script, *files])

    @property
    def said(self):
        return self._said.read_text().splitlines()

    @property
    def pid(self):
        return int(self._pid.read_text())

    def release(self):
        self._released.write_text(str(len(self.said)))
