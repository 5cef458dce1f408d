"""Measures the wait for text after 30 s of speech, against the wait after 5 s.

python benchmarks/voice.py MODEL_FOLDER

espeak-ng speaks, and a recorder gives its audio at the pace of speech to a warm transcriber. The
key is pressed 0.3 s after the last word.
"""

import asyncio
import random
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measurement import Table, use_bare_environment

ROUNDS = 5
SENTENCES = {
    "settings": "Open the settings and show me the latest messages.",
    "number": "Draw a chart of the number of requests in each week.",
    "yesterday": "Find the conversation that we had yesterday afternoon.",
    "again": "Please run all of the tests again.",
    "because": "Go back two requests, because that answer was wrong.",
    "important": "Write down the most important decisions, and the reasons for them.",
    "problem": "What was the problem with the database?",
}
# A recorder that plays a file at the pace of speech, and then silence.
RECORDER = """
import sys, time
audio, start = open(sys.argv[1], "rb"), time.monotonic()
for tick in range(1, 10_000):
    time.sleep(max(0, start + tick / 10 - time.monotonic()))
    sys.stdout.buffer.write(audio.read(3200).ljust(3200, bytes(1)))
    sys.stdout.flush()
"""


def speech(folder: Path, seconds: float, rng: random.Random) -> tuple[bytes, list[str]]:
    """Returns whole sentences of at least this length, with pauses, and a key word of each."""
    import numpy
    from faster_whisper import decode_audio

    audio, words = b"", []
    while len(audio) < seconds * 32_000:
        words.append(rng.choice([word for word in SENTENCES if word not in words[-3:]]))
        wav = folder / "sentence.wav"
        subprocess.run(["espeak-ng", "-v", "en-us", "-s", "150", "-w", wav, SENTENCES[words[-1]]])
        samples = numpy.trim_zeros((decode_audio(str(wav)) * 32767).astype("<i2"))
        if audio:
            audio += bytes(16_000)  # Half a second of silence.
        audio += samples.tobytes()
    return audio, words


async def main(home: Path, model: Path) -> int:
    use_bare_environment(home)
    from fieldterm.settings import Settings
    from fieldterm.voice import messages
    from fieldterm.voice.local_dictation import LocalDictation

    recorder = shlex.join([sys.executable, "-c", RECORDER, str(home / "audio")])
    events: asyncio.Queue[messages.Event] = asyncio.Queue()
    dictation = LocalDictation(
        Settings(voice_model=str(model), voice_recorder=recorder), events.put_nowait
    )
    rng = random.Random(1)
    waits = {5: [], 30: []}
    lengths = {5: [], 30: []}
    for clip, seconds in enumerate([5, *[5, 30] * ROUNDS]):
        audio = b""
        while abs(len(audio) / messages.BYTES_PER_SECOND - seconds) > 0.6:
            audio, words = speech(home, seconds - 0.6, rng)
        (home / "audio").write_bytes(audio)
        dictation.send(messages.Start(clip))
        while (await events.get()).seconds < len(audio) / messages.BYTES_PER_SECOND + 0.3:
            pass
        dictation.send(messages.Stop())
        start = time.perf_counter()
        while not isinstance(answer := await events.get(), messages.Heard | messages.Failed):
            pass
        recognised = [word for word in words if word in getattr(answer, "text", "")]
        if len(recognised) < 0.5 * len(words):
            raise SystemExit(f"wrong text for {words}: {answer}")
        if clip > 0:  # The first clip loads the model.
            waits[seconds].append(time.perf_counter() - start)
            lengths[seconds].append(len(audio) / messages.BYTES_PER_SECOND)
    await dictation.close()
    measured = "; ".join(
        f"{median(waits[s]):.2f} s (worst {max(waits[s]):.2f}) after {median(lengths[s]):.0f} s"
        for s in (30, 5)
    )
    table = Table()
    table.add_row("The wait for text", measured, median(waits[30]) / median(waits[5]), "×", 1.5)
    return table.exit_code


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(Path(scratch), Path(sys.argv[1]).absolute())))
