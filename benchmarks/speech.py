"""Measures how soon speech starts after a reply's first sentence, and stops after a key.

python benchmarks/speech.py VOICE.onnx

Piper plays into a private PulseAudio server's null sink, and the times are those at which a
recorder on that sink receives the sound. The key goes to a real app, without a terminal.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from array import array
from pathlib import Path
from statistics import median

from measurement import Table, use_bare_environment

SENTENCES = [
    "The tests pass now, and the tide table is correct again.",
    "I found the cause in the function that rounds the hours.",
    "Midnight was counted as a part of the day before.",
    "Two of the three harbours were missing from the report, so I added them.",
    "Nothing else in the project uses that setting.",
]
ROUNDS = 3
RECORDER = "parec -d out.monitor --format=s16le --rate=16000 --channels=1 --latency-msec=5"


class Recorder:
    """Notes when the sink was first and last heard to play anything but digital silence."""

    def __init__(self) -> None:
        self.first_sound = 0.0
        self.last_sound = 0.0

    async def run(self, stream: asyncio.StreamReader) -> None:
        while True:
            if any(array("h", await stream.readexactly(160))):
                self.last_sound = time.perf_counter()
                self.first_sound = self.first_sound or self.last_sound


def start_pulseaudio(home: Path) -> subprocess.Popen[bytes]:
    os.environ.update(PULSE_SERVER=f"unix:{home}/socket", XDG_RUNTIME_DIR=str(home))
    server = subprocess.Popen(
        [
            *("pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--disable-shm"),
            *("--use-pid-file=no", "--log-target=file:/dev/null"),
            *("-L", f"module-native-protocol-unix socket={home}/socket auth-anonymous=1"),
            *("-L", "module-null-sink sink_name=out norewinds=1"),
        ]
    )
    while server.poll() is None and not (home / "socket").exists():
        time.sleep(0.05)
    return server


async def measure(home: Path, voice_file: Path, recorder: Recorder) -> int:
    from piper import PiperVoice
    from textual import events

    from fieldterm.chatlog.store import Archive
    from fieldterm.screens.app import FieldtermApp
    from fieldterm.settings import Settings

    voice = PiperVoice.load(voice_file)
    list(voice.synthesize("Ready."))
    own_times, starts, stops = [], [], []
    with Archive.open(home / "archive") as archive:
        app = FieldtermApp(archive, Settings(speech_voice=str(voice_file)), demo=True)
        async with app.run_test():
            narrator = app.speech.narrator
            narrator.say("Ready.")
            if not await narrator.wait():
                raise SystemExit("the voice did not speak")
            for sentence in SENTENCES * ROUNDS:
                began = time.perf_counter()
                list(voice.synthesize(sentence))
                own_times.append(time.perf_counter() - began)
                await asyncio.sleep(0.3)

                recorder.first_sound = 0
                began = time.perf_counter()
                narrator.feed(f"{sentence} And")
                async with asyncio.timeout(30):
                    while not recorder.first_sound:
                        await asyncio.sleep(0.01)
                starts.append(recorder.first_sound - began)

                await asyncio.sleep(0.5)
                began = time.perf_counter()
                app.post_message(events.Key("f11", None))
                await asyncio.sleep(0.6)
                stops.append(recorder.last_sound - began)

    table = Table()
    measured = f"{median(starts):.2f} s; Piper alone takes {median(own_times):.2f} s"
    table.add_row("First sentence to sound", measured, median(starts) / median(own_times), "×", 1.3)
    measured = f"{1000 * max(stops):.0f} ms at worst"
    table.add_row("Key to silence", measured, 1000 * median(stops), "ms", 150)
    return table.exit_code


async def main(home: Path, voice_file: Path) -> int:
    use_bare_environment(home)
    import fieldterm  # noqa: F401  (It turns off onnxruntime's telemetry.)

    server = start_pulseaudio(home)
    parec = await asyncio.create_subprocess_exec(*RECORDER.split(), stdout=subprocess.PIPE)
    recorder = Recorder()
    recording = asyncio.create_task(recorder.run(parec.stdout))
    try:
        return await measure(home, voice_file, recorder)
    finally:
        recording.cancel()
        parec.terminate()
        await parec.wait()
        server.terminate()
        server.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(Path(scratch), Path(sys.argv[1]).absolute())))
