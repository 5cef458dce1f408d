"""Measures listening without a key: the wait for text, word errors, and false alarms.

python benchmarks/listening.py WHISPER_FOLDER PIPER_VOICE.onnx [wait|alarms]

The wait: Piper and espeak-ng speak in turn, and a recorder gives the audio at the pace of speech to
a warm transcriber. The baseline is dictation without drafts: the key is pressed at the very end of
the speech, 0.2 s more is recorded, and the model runs on its full window.

False alarms: ten minutes of audio go through the real recorder pipe and transcriber, faster than
real time. A third is silence, a third noise, and a third our own voice, which asks for approval.
"""

import asyncio
import io
import re
import shlex
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path
from statistics import median

from measurement import Table, use_bare_environment
from voice import RECORDER

SENTENCES = [
    "Rename the parser and run the tests again.",
    "Yes, go ahead.",
    "Show me what changed in the billing module since Monday.",
    "No, because that folder is shared.",
    "Why did the second build fail?",
    "Undo that.",
    "Write a short summary of this branch for the release notes.",
    "Read that again.",
    "Find the chat where we chose the database.",
    "Add a column for the average price in each region.",
    "Keep the old function and mark it as deprecated.",
    "How many requests timed out last night?",
]
OWN_SENTENCES = [
    "May I run the tests in this folder? Say yes or no.",
    "Yes, that worked, and I have changed three files.",
    "Go ahead and check the chart, and tell me if I should stop.",
]
HINTS = ["harbour", "read_box", "patch_box", "tide_table.py", "Savings", "LogTree", "run_box"]
SECOND = 32_000


class Voices:
    def __init__(self, piper_voice: Path) -> None:
        from piper import PiperVoice

        self._piper = PiperVoice.load(piper_voice)

    def piper(self, text: str) -> bytes:
        file = io.BytesIO()
        with wave.open(file, "wb") as wav:
            self._piper.synthesize_wav(text, wav)
        return self._samples(file.getvalue())

    def espeak(self, text: str) -> bytes:
        command = ["espeak-ng", "-v", "en-us", "-s", "150", "--stdout", text]
        return self._samples(subprocess.run(command, capture_output=True, check=True).stdout)

    def _samples(self, wav: bytes) -> bytes:
        """Returns the audio up to its last audible sample."""
        from faster_whisper import decode_audio

        audio = decode_audio(io.BytesIO(wav))
        end = (abs(audio) > 0.01).nonzero()[0][-1]
        return (audio[:end] * 32767).astype("<i2").tobytes()


def word_errors(said: str, heard: str) -> int:
    """Returns the edit distance in words."""
    expected, found = (re.findall(r"[\w']+", text.lower()) for text in (said, heard))
    row = list(range(len(found) + 1))
    for i, word in enumerate(expected, 1):
        previous, row = row, [i]
        for j, other in enumerate(found, 1):
            row.append(min(previous[j] + 1, row[-1] + 1, previous[j - 1] + (word != other)))
    return row[-1]


def noise(rng) -> bytes:
    """Returns 200 s of hiss, rumble, hum, typing and beeps, each quiet and loud."""
    import numpy

    count = 20 * 16_000
    seconds = numpy.arange(count) / 16_000
    hiss = rng.normal(0, 0.3, count)
    rumble = numpy.convolve(hiss, numpy.ones(64) / 8, "same")
    hum = sum(numpy.sin(2 * numpy.pi * 50 * n * seconds) / (2 * n) for n in range(1, 6))
    typing = 2 * hiss * numpy.convolve(rng.random(count) < 4e-4, 0.99 ** numpy.arange(400), "same")
    beeps = numpy.sin(2 * numpy.pi * 660 * seconds) * (seconds % 1 < 0.3)
    kinds = [kind * gain for kind in (hiss, rumble, hum, typing, beeps) for gain in (0.05, 0.5)]
    return (numpy.concatenate(kinds).clip(-1, 1) * 32767).astype("<i2").tobytes()


async def measure_wait(table: Table, home: Path, model: Path, voices: Voices) -> None:
    from fieldterm.settings import Settings
    from fieldterm.voice import messages as m
    from fieldterm.voice.activity import to_floats
    from fieldterm.voice.local_dictation import LocalDictation
    from fieldterm.voice.speech_model import Whisper

    recorder = shlex.join([sys.executable, "-c", RECORDER, str(home / "audio")])
    settings = Settings(voice_model=str(model), voice_recorder=recorder)
    events = asyncio.Queue()
    dictation = LocalDictation(settings, lambda e: events.put_nowait((time.perf_counter(), e)))
    dictation.send(m.Hints(HINTS))
    whisper = Whisper(model, settings)
    waits, old_waits, errors, old_errors = [], [], 0, 0
    for clip, sentence in enumerate([SENTENCES[1], *SENTENCES]):
        audio = bytes(SECOND // 2) + (voices.piper if clip % 2 else voices.espeak)(sentence)
        (home / "audio").write_bytes(audio)
        dictation.send(m.Listen(clip))
        starts = []
        while True:
            now, event = await events.get()
            if isinstance(event, m.Level):
                starts.append(now - event.seconds)
            elif isinstance(event, m.Failed):
                raise SystemExit(event.message)
            elif isinstance(event, m.Heard):
                break
        dictation.send(m.Discard())  # The next clip starts the recorder afresh.
        await asyncio.sleep(0.05)
        start = time.perf_counter()
        old_text = whisper.transcribe(to_floats(audio + bytes(SECOND // 5)), HINTS)
        if clip > 0:  # The first clip loads the models.
            old_waits.append(0.2 + time.perf_counter() - start)
            waits.append(now - min(starts) - len(audio) / SECOND)
            errors += word_errors(sentence, event.text)
            old_errors += word_errors(sentence, old_text)
            print(f"{waits[-1]:.2f} s {event.text!r}; {old_waits[-1]:.2f} s {old_text!r}")
    await dictation.close()
    wait, old_wait = median(waits), median(old_waits)
    measured = f"{wait:.2f} s (worst {max(waits):.2f}) against {old_wait:.2f} s"
    table.add_row("From the end of speech to the text", measured, wait / old_wait, "×", 0.5)
    measured = f"{errors} against {old_errors} in {len(' '.join(SENTENCES).split())} words"
    table.add_row("More word errors", measured, errors - old_errors, "", 0)


async def measure_alarms(table: Table, home: Path, model: Path, voices: Voices) -> None:
    import numpy

    from fieldterm.settings import Settings
    from fieldterm.voice import messages as m
    from fieldterm.voice.local_dictation import LocalDictation
    from fieldterm.voice.own_voice import OWN_VOICE

    recorder = shlex.join(["cat", str(home / "audio")])
    settings = Settings(voice_model=str(model), voice_recorder=recorder, voice_seconds=600)
    events = asyncio.Queue()

    async def hear(audio: bytes, spoken: str = "") -> str:
        def on_microphone(is_open: bool) -> None:
            if is_open and spoken:
                OWN_VOICE.started(spoken)
            else:
                OWN_VOICE.stopped()

        nonlocal listener
        listener = on_microphone
        (home / "audio").write_bytes(audio)
        dictation.send(m.Listen(1, silence=600))
        while not isinstance(event := await events.get(), m.Heard | m.Failed):
            pass
        dictation.send(m.Discard())
        return event.text if isinstance(event, m.Heard) else sys.exit(event.message)

    listener = None
    dictation = LocalDictation(settings, events.put_nowait, lambda is_open: listener(is_open))
    dictation.send(m.Hints(HINTS))
    heard = [await hear(bytes(200 * SECOND)), await hear(noise(numpy.random.default_rng(1)))]
    seconds = 0.0
    while seconds < 200:
        # Half of the time the setting claims headphones, though the microphone hears everything.
        settings.voice_headphones = seconds >= 100
        for sentence in OWN_SENTENCES:
            audio = voices.piper(sentence) + bytes(SECOND // 2)
            heard.append(await hear(audio, sentence))
            seconds += len(audio) / SECOND
    if "parser" not in await hear(voices.piper(SENTENCES[0]) + bytes(SECOND)):
        raise SystemExit("The listener does not hear a person either.")
    await dictation.close()
    alarms = [text for text in heard if text]
    table.add_row("Utterances heard", f"{alarms} in {400 + seconds:.0f} s", len(alarms), "", 0)


async def main(home: Path, model: Path, piper_voice: Path, parts: list[str]) -> int:
    use_bare_environment(home)
    import fieldterm  # noqa: F401  (It turns off the libraries' telemetry.)

    voices = Voices(piper_voice)
    table = Table()
    if "wait" in parts:
        await measure_wait(table, home, model, voices)
    if "alarms" in parts:
        await measure_alarms(table, home, model, voices)
    return table.exit_code


if __name__ == "__main__":
    paths = [Path(argument).absolute() for argument in sys.argv[1:3]]
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(Path(scratch), *paths, sys.argv[3:] or ["wait", "alarms"])))
