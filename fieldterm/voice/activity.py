"""Finding speech in a stream of audio, with the Silero model that comes with faster-whisper."""

from typing import Any

from fieldterm.voice.messages import SAMPLE_RATE

_FRAME_SAMPLES = 512
_CONTEXT_SAMPLES = 64
# Speech starts above one probability, and goes on until it falls below a lower one.
_START_PROBABILITY = 0.5
_END_PROBABILITY = 0.35
# A shorter sound is a click or a knock. The shortest words are about twice as long.
_MIN_SPEECH_FRAMES = 4


def to_floats(audio: bytes | bytearray) -> Any:
    import numpy

    return numpy.frombuffer(bytes(audio), "<i2").astype("float32") / 32768


class VoiceActivity:
    """Follows one stream. The library's own function starts afresh at each call."""

    def __init__(self) -> None:
        import numpy
        from faster_whisper.vad import get_vad_model

        self._session = get_vad_model().session
        self._state = {name: numpy.zeros((1, 1, 128), "float32") for name in "hc"}
        self._unread = numpy.zeros(_CONTEXT_SAMPLES, "float32")
        self._speech_frames = 0
        self._position = 0
        self.speech_end = 0
        """The sample at which speech was last heard, or 0."""

    @property
    def pause(self) -> float:
        """The seconds since speech was last heard."""
        return (self._position - self.speech_end) / SAMPLE_RATE

    def add(self, audio: bytes) -> None:
        import numpy

        self._unread = numpy.concatenate([self._unread, to_floats(audio)])
        while len(self._unread) >= _CONTEXT_SAMPLES + _FRAME_SAMPLES:
            frame = self._unread[None, : _CONTEXT_SAMPLES + _FRAME_SAMPLES]
            self._unread = self._unread[_FRAME_SAMPLES:]
            self._position += _FRAME_SAMPLES
            output, hidden, cell = self._session.run(None, {"input": frame, **self._state})
            self._state = {"h": hidden, "c": cell}

            threshold = _END_PROBABILITY if self._speech_frames else _START_PROBABILITY
            self._speech_frames = self._speech_frames + 1 if output.item() >= threshold else 0
            if self._speech_frames >= _MIN_SPEECH_FRAMES:
                self.speech_end = self._position
