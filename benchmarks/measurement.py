"""Runs programs in a scratch home folder, measures them from outside, and prints results."""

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

from fieldterm import OFFLINE_VARIABLES

FIELDTERM = str(Path(sys.executable).with_name("fieldterm"))
MB = 1e6


def bare_environment(home: Path) -> dict[str, str]:
    """An environment in which no program can find a real home folder or a key."""
    environment = {"HOME": str(home), "LANG": "C.UTF-8", "TERM": "xterm-256color"}
    for name in ("PATH", "PYTHONPYCACHEPREFIX"):
        if name in os.environ:
            environment[name] = os.environ[name]
    return environment


def use_bare_environment(home: Path) -> None:
    """Give this process a bare environment, for a benchmark that calls fieldterm directly."""
    environment = bare_environment(home)
    os.environ.clear()
    os.environ.update(environment | OFFLINE_VARIABLES)


@dataclass
class Run:
    seconds: float
    output: str
    peak_mb: float = 0.0


def run_timed(home: Path, *command: object) -> Run:
    """Run a command to its end. The benchmark stops if it fails."""
    start = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)),
        env=bare_environment(home),
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        raise SystemExit(f"{command} failed: {done.stderr.decode()}")
    return Run(time.perf_counter() - start, done.stdout.decode())


def process_tree(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def run_with_peak_memory(home: Path, *command: object) -> Run:
    """Like `run_timed`, and also samples the resident memory of the process and its children."""
    start = time.perf_counter()
    peak = 0
    process = psutil.Popen(
        list(map(str, command)), env=bare_environment(home), stdout=subprocess.PIPE
    )
    assert process.stdout
    members, polls = [], 0
    while not select.select([process.stdout], [], [], 0.05)[0]:
        with suppress(psutil.NoSuchProcess):
            if polls % 10 == 0:  # Listing children is slow.
                members = process_tree(process)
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
        self._pty, program_end = pty.openpty()
        fcntl.ioctl(program_end, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
        self._started = time.perf_counter()
        self.process = psutil.Popen(
            list(map(str, command)),
            env=bare_environment(home),
            stdin=program_end,
            stdout=program_end,
            stderr=program_end,
            start_new_session=True,
        )
        os.close(program_end)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for member in process_tree(self.process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.process.wait()
        os.close(self._pty)

    def send(self, keys: str) -> None:
        self._started = time.perf_counter()
        os.write(self._pty, keys.encode())

    def seconds_until(self, text: str, timeout: float = 120) -> float:
        """The time from the start, or from the last `send`, until the program writes this text."""
        seen = b""
        while not seen or text.encode() not in seen:
            if not select.select([self._pty], [], [], timeout)[0]:
                raise SystemExit(f"'{text}' never appeared after {seen[-500:]!r}")
            seen = seen[-200:] + os.read(self._pty, 1 << 16)
        return time.perf_counter() - self._started

    def drain(self, quiet_seconds: float) -> int:
        """Read until the program has written nothing for a while. Returns the bytes read."""
        size = 0
        while select.select([self._pty], [], [], quiet_seconds)[0]:
            size += len(os.read(self._pty, 1 << 16))
        return size

    def cpu_seconds(self) -> float:
        return sum(sum(member.cpu_times()[:2]) for member in process_tree(self.process))

    def memory_mb(self) -> float:
        return sum(member.memory_info().rss for member in process_tree(self.process)) / MB


class Table:
    """Prints each result as a Markdown row as soon as it is known."""

    def __init__(self) -> None:
        self.exit_code = 0
        """Becomes 1 once any target is missed."""
        print("| Work | Measured | Result | Target | |\n|---|---|---|---|---|", flush=True)

    def add_row(
        self,
        work: str,
        measured: str,
        value: float,
        unit: str,
        target: float,
        at_least: bool = False,
    ) -> None:
        """`value` must be at most `target`, or with `at_least`, no less."""
        met = value >= target if at_least else value <= target
        if not met:
            self.exit_code = 1
        result = f"{value:.0f}" if value >= 20 else f"{value:.2f}"
        wanted = f"{'≥' if at_least else '≤'} {target:g} {unit}"
        verdict = "met" if met else "**missed**"
        print(f"| {work} | {measured} | {result} {unit} | {wanted} | {verdict} |", flush=True)
