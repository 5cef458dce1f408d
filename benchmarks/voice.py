"""The wait for text after 30 s of speech, against the wait after 5 s, in the same run.

python benchmarks/voice.py MODEL_FOLDER

espeak-ng speaks, and a recorder gives its audio at the pace of speech to a warm transcriber. The
key is pressed 0.3 s after the last word.
"""

import asyncio
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measurement import Table, environment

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
PACED = """
import sys, time
audio, start = open(sys.argv[1], "rb"), time.monotonic()
for tick in range(1, 10_000):
    time.sleep(max(0, start + tick / 10 - time.monotonic()))
    sys.stdout.buffer.write(audio.read(3200).ljust(3200, bytes(1)))
    sys.stdout.flush()
"""


def speech(folder: Path, seconds: float, dice: random.Random) -> tuple[bytes, list[str]]:
    """At least so long, in whole sentences with half-second pauses; and a word of each."""
    import numpy
    from faster_whisper import decode_audio

    audio, words = b"", []
    while len(audio) < seconds * 32_000:
        words.append(dice.choice([word for word in SENTENCES if word not in words[-3:]]))
        wav = folder / "sentence.wav"
        subprocess.run(["espeak-ng", "-v", "en-us", "-s", "150", "-w", wav, SENTENCES[words[-1]]])
        samples = numpy.trim_zeros((decode_audio(str(wav)) * 32767).astype("<i2"))
        audio += bytes(16_000) * bool(audio) + samples.tobytes()
    return audio, words


async def main(home: Path, model: Path) -> int:
    bare = environment(home)
    os.environ.clear()
    os.environ.update(bare)
    from fieldterm.settings import Settings
    from fieldterm.voice import messages as m
    from fieldterm.voice.local_dictation import LocalDictation

    recorder = shlex.join([sys.executable, "-c", PACED, str(home / "audio")])
    events: asyncio.Queue[m.Event] = asyncio.Queue()
    dictator = LocalDictation(
        Settings(voice_model=str(model), voice_recorder=recorder), events.put_nowait
    )
    dice, waits, lengths = random.Random(1), {5: [], 30: []}, {5: [], 30: []}
    for clip, seconds in enumerate([5, *[5, 30] * ROUNDS]):
        audio = b""
        while abs(len(audio) / m.BYTES_PER_SECOND - seconds) > 0.6:
            audio, words = speech(home, seconds - 0.6, dice)
        (home / "audio").write_bytes(audio)
        dictator.send(m.Start(clip))
        while (await events.get()).seconds < len(audio) / m.BYTES_PER_SECOND + 0.3:
            pass
        dictator.send(m.Stop())
        start = time.perf_counter()
        while not isinstance(answer := await events.get(), m.Heard | m.Failed):
            pass
        if sum(word in getattr(answer, "text", "") for word in words) < 0.5 * len(words):
            raise SystemExit(f"wrong text for {words}: {answer}")
        if clip:  # The first loads the model.
            waits[seconds].append(time.perf_counter() - start)
            lengths[seconds].append(len(audio) / m.BYTES_PER_SECOND)
    await dictator.close()
    measured = "; ".join(
        f"{median(waits[s]):.2f} s (worst {max(waits[s]):.2f}) after {median(lengths[s]):.0f} s"
        for s in (30, 5)
    )
    table = Table()
    table.row("The wait for text", measured, median(waits[30]) / median(waits[5]), "×", 1.5)
    return 1 if table.missed else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(Path(scratch), Path(sys.argv[1]).absolute())))
