"""One recording on its way to text: when to transcribe it, and when the person has finished.

A draft is made at every short pause, so the text is usually ready when the pause turns out to be
the end. All times are measured in audio, so a slow machine reaches the same decisions later.
"""

import re
from typing import Any, NamedTuple, Protocol

from fieldterm.voice.activity import VoiceActivity, to_floats
from fieldterm.voice.messages import BYTES_PER_SECOND, SAMPLE_RATE
from fieldterm.voice.own_voice import is_echo

# The pauses, in seconds, after which a draft is made, a doubtful draft is made again with more
# care, a finished sentence ends an utterance, and anything ends it.
_DRAFT_PAUSE = 0.09
_CHECK_PAUSE = 0.3
_SENTENCE_PAUSE = 0.45
_LONGEST_PAUSE = 1.3
_PARTIAL_INTERVAL_SAMPLES = SAMPLE_RATE
_LEAD_BYTES = BYTES_PER_SECOND * 6 // 10
# The next word may have begun in this much of a pause, without having been detected yet.
_ONSET_SAMPLES = SAMPLE_RATE // 5
# Long speech is transcribed in segments while it goes on, so that a draft stays quick.
_MIN_SEGMENT_SECONDS = 6
_MAX_SEGMENT_SECONDS = 28
# Whisper puts a full stop after almost anything, so the last word has to be judged too.
_UNFINISHED = re.compile(
    r"(\b(a|an|and|because|but|for|from|if|in|into|my|of|or|so|the|then|to|uh|um|when|with)\W*"
    r"|\.\.\.|[^.?!。？！])$",
    re.IGNORECASE,
)


class Draft(NamedTuple):
    text: str
    is_sure: bool


class SpeechModel(Protocol):
    def draft(self, audio: Any, hints: list[str]) -> Draft: ...

    def transcribe(self, audio: Any, hints: list[str]) -> str: ...


def sounds_finished(text: str) -> bool:
    return not _UNFINISHED.search(text)


def cut_point(audio: Any) -> int:
    """Return the sample at which to end a segment of this audio, or 0 to wait for more."""
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    seconds = len(audio) / SAMPLE_RATE
    if seconds < 8:
        return 0
    # As the segment nears its limit, a shorter pause is enough to end it.
    pause_ms = 100 if seconds >= 20 else 350
    window = audio[: _MAX_SEGMENT_SECONDS * SAMPLE_RATE]
    options = VadOptions(min_silence_duration_ms=pause_ms, speech_pad_ms=0)
    speech = get_speech_timestamps(window, options)
    if not speech:
        return len(window) - SAMPLE_RATE

    # Cut in the middle of the last pause that is long enough.
    pause_end = len(window)
    for span in reversed(speech):
        pause_start = span["end"]
        is_long_enough = pause_end - pause_start >= pause_ms * SAMPLE_RATE // 1000
        if is_long_enough and pause_end > _MIN_SEGMENT_SECONDS * SAMPLE_RATE:
            return int((pause_start + pause_end) // 2)
        pause_end = span["start"]
    return len(window) if seconds >= _MAX_SEGMENT_SECONDS else 0


class Clip:
    def __init__(self, model: SpeechModel, partials: bool, silence: float | None) -> None:
        """With `silence`, the clip ends by itself: after an utterance, or that long without one."""
        self._model = model
        self.partials = partials
        self._silence = silence
        self._activity = VoiceActivity()
        self._audio = bytearray()
        """The audio that is not yet in `_segments`."""
        self._offset = 0
        """The sample of the recording at which `_audio` starts."""
        self._segments: list[str] = []
        self._draft = Draft("", is_sure=False)
        self._draft_end = 0
        """The sample up to which the draft was made."""
        self._own_sentences: list[str] = []
        """What we said aloud during the speech in `_audio`."""
        self._silent_seconds = 0.0
        self._has_ended = False
        self.is_done = False

    @property
    def text(self) -> str:
        return " ".join(filter(None, [*self._segments, self._draft_text]))

    @property
    def is_person_speaking(self) -> bool:
        """Whether an utterance has begun. Over our own voice, only other words show that."""
        if self._silence is None:
            return False
        return bool(self.text) or (self._has_speech and not self._own_sentences)

    @property
    def wants_audio(self) -> bool:
        """False once `advance` has to look at the clip, however much more audio is waiting."""
        if self._has_ended or self._is_segment_complete:
            return False
        if self._silence is None:
            return True
        if self._has_speech or self._segments:
            return self._activity.pause < _LONGEST_PAUSE
        return self._silent_seconds < self._silence

    def add(self, audio: bytes, own_sentences: list[str]) -> None:
        """Add audio. `own_sentences` are what we were saying aloud while it was recorded."""
        self._audio += audio
        self._activity.add(audio)
        if own_sentences:
            self._silent_seconds = 0
        else:
            self._silent_seconds += len(audio) / BYTES_PER_SECOND
        if not self._has_speech:
            self._own_sentences = []
            self._drop_audio(max(0, len(self._audio) - _LEAD_BYTES) // 2)
        self._own_sentences += [each for each in own_sentences if each not in self._own_sentences]

    def end(self) -> None:
        self._has_ended = True

    def advance(self, hints: list[str]) -> None:
        """Do the transcribing that the audio so far calls for."""
        earlier_draft = self._draft
        if self._has_speech and not self._is_segment_complete:
            self._cut_long_speech(hints)
        if self._has_speech:
            self._update_draft(hints)

        pause = self._activity.pause
        if self._has_ended:
            self.is_done = True
        elif self._silence is not None and self.text:
            needed_pause = _SENTENCE_PAUSE if sounds_finished(self.text) else _LONGEST_PAUSE
            # While the model ran, the person may have gone on. That audio is looked at first.
            is_up_to_date = self._draft is earlier_draft or pause >= _LONGEST_PAUSE
            self.is_done = pause >= needed_pause and is_up_to_date
        elif self._silence is not None and not self._has_speech:
            self.is_done = self._silent_seconds >= self._silence
        if self._is_segment_complete:
            self._end_segment(len(self._audio) // 2 - _ONSET_SAMPLES)

    @property
    def _is_segment_complete(self) -> bool:
        is_long = len(self._audio) >= _MIN_SEGMENT_SECONDS * BYTES_PER_SECOND
        needed_pause = _CHECK_PAUSE if is_long else _LONGEST_PAUSE
        return self._has_speech and self._activity.pause >= needed_pause

    @property
    def _has_speech(self) -> bool:
        return self._activity.speech_end > self._offset

    @property
    def _is_draft_current(self) -> bool:
        return self._draft_end >= self._activity.speech_end + _DRAFT_PAUSE * SAMPLE_RATE

    @property
    def _draft_text(self) -> str:
        if self._own_sentences and is_echo(self._draft.text, self._own_sentences):
            return ""
        return self._draft.text

    def _cut_long_speech(self, hints: list[str]) -> None:
        while not self._is_draft_current and (samples := cut_point(to_floats(self._audio))):
            audio = to_floats(self._audio[: 2 * samples])
            self._draft = self._model.draft(audio, hints)
            self._check_draft(audio, hints)
            self._end_segment(samples)

    def _update_draft(self, hints: list[str]) -> None:
        pause = self._activity.pause
        end = self._offset + len(self._audio) // 2
        new_samples = end - max(self._draft_end, self._offset)
        is_partial_due = self.partials and new_samples >= _PARTIAL_INTERVAL_SAMPLES
        is_due = self._has_ended or pause >= _DRAFT_PAUSE or is_partial_due
        if is_due and not self._is_draft_current:
            self._draft = self._model.draft(to_floats(self._audio), hints)
            self._draft_end = end
        if self._has_ended or pause >= _CHECK_PAUSE:
            self._check_draft(to_floats(self._audio), hints)

    def _check_draft(self, audio: Any, hints: list[str]) -> None:
        if not self._draft.is_sure:
            self._draft = Draft(self._model.transcribe(audio, hints), is_sure=True)

    def _end_segment(self, samples: int) -> None:
        if self._draft_text:
            self._segments.append(self._draft_text)
        self._draft = Draft("", is_sure=False)
        self._draft_end = 0
        self._drop_audio(samples)

    def _drop_audio(self, samples: int) -> None:
        del self._audio[: 2 * samples]
        self._offset += samples
