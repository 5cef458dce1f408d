"""Running programs in a scratch home folder, and timing them from outside."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

FIELDTERM = str(Path(sys.executable).with_name("fieldterm"))
MB = 1e6


def environment(home: Path) -> dict[str, str]:
    """Bare, so that no program can find a real home folder or a key."""
    kept = {
        name: os.environ[name] for name in ("PATH", "PYTHONPYCACHEPREFIX") if name in os.environ
    }
    return kept | {"HOME": str(home), "LANG": "C.UTF-8", "TERM": "xterm-256color"}


@dataclass
class Run:
    seconds: float
    output: str
    peak_mb: float = 0.0


def timed(home: Path, *command: object) -> Run:
    start = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)),
        env=environment(home),
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        raise SystemExit(f"{command} failed: {done.stderr.decode()}")
    return Run(time.perf_counter() - start, done.stdout.decode())


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def watched(home: Path, *command: object) -> Run:
    """Also the peak of the summed resident memory of the process and its children."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), env=environment(home), stdout=subprocess.PIPE)
    assert process.stdout
    members, polls = [], 0
    while not select.select([process.stdout], [], [], 0.05)[0]:
        with suppress(psutil.NoSuchProcess):
            members = family(process) if polls % 10 == 0 else members
            peak = max(peak, sum(member.memory_info().rss for member in members))
        polls += 1
    output = process.communicate()[0]
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return Run(time.perf_counter() - start, output.decode(), peak / MB)


def folder_mb(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / MB


class Terminal:
    """A program on a real pseudo-terminal of 80 by 24."""

    def __init__(self, home: Path, *command: object) -> None:
        self._pty, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
        self._since = time.perf_counter()
        self.process = psutil.Popen(
            list(map(str, command)),
            env=environment(home),
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for member in family(self.process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.process.wait()
        os.close(self._pty)

    def send(self, keys: str) -> None:
        self._since = time.perf_counter()
        os.write(self._pty, keys.encode())

    def seconds_until(self, text: str, patience: float = 120) -> float:
        """From the start, or the last `send`, until the program writes this text."""
        seen = b""
        while not seen or text.encode() not in seen:
            if not select.select([self._pty], [], [], patience)[0]:
                raise SystemExit(f"'{text}' never appeared after {seen[-500:]!r}")
            seen = seen[-200:] + os.read(self._pty, 1 << 16)
        return time.perf_counter() - self._since

    def drain(self, quiet: float) -> int:
        """Read until nothing has come for `quiet` seconds. Returns how many bytes came."""
        size = 0
        while select.select([self._pty], [], [], quiet)[0]:
            size += len(os.read(self._pty, 1 << 16))
        return size

    def cpu_seconds(self) -> float:
        return sum(sum(member.cpu_times()[:2]) for member in family(self.process))

    def memory_mb(self) -> float:
        return sum(member.memory_info().rss for member in family(self.process)) / MB


class Table:
    """Prints each result as a Markdown row as soon as it is known."""

    def __init__(self) -> None:
        self.missed = 0
        print("| Work | Measured | Result | Target | |\n|---|---|---|---|---|", flush=True)

    def row(
        self,
        work: str,
        measured: str,
        value: float,
        unit: str,
        target: float,
        at_least: bool = False,
    ) -> None:
        met = value >= target if at_least else value <= target
        self.missed += not met
        result = f"{value:.0f}" if value >= 20 else f"{value:.2f}"
        wanted = f"{'≥' if at_least else '≤'} {target:g} {unit}"
        verdict = "met" if met else "**missed**"
        print(f"| {work} | {measured} | {result} {unit} | {wanted} | {verdict} |", flush=True)
