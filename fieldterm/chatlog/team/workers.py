"""Pushes many chats on several cores, since redaction takes most of the time.

A worker is a subprocess with a connection of its own. It reads a family from each line of its
input, and answers with a line when it has committed that family. It stops
as soon as its input ends, which happens even if its parent is killed.
"""

import gc
import os
import queue
import selectors
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team.connection import open_team_archive
from fieldterm.chatlog.team.sending import ChatToSend, Sent, send_family
from fieldterm.logs import logger
from fieldterm.processes import module_command

MIN_CHARS_FOR_WORKERS = 8 << 20
_WORKERS = 2


def send_families(
    local: Archive, team: Archive, families: list[list[ChatToSend]]
) -> Generator[list[Sent], None, None]:
    """Yield the result for each family, in the order in which they are finished."""
    waiting = deque(families)
    chars = sum(chat.chars for family in families for chat in family if chat.is_new)
    if len(families) > 1 and chars >= MIN_CHARS_FOR_WORKERS and (os.cpu_count() or 1) > 1:
        yield from _send_in_workers(local.folder, waiting)
    for family in waiting:  # In this process, what a worker failed to send succeeds or says why.
        yield send_family(local, team, family)


class _Worker:
    """A worker's process, as its parent sees it."""

    def __init__(self, folder: Path) -> None:
        self.process = subprocess.Popen(
            module_command(__name__, str(folder)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self.process.stdin and self.process.stdout
        self._input = self.process.stdin
        self.output = self.process.stdout
        self.family: list[ChatToSend] = []

    def start(self, family: list[ChatToSend]) -> None:
        self.family = family
        with suppress(BrokenPipeError):  # If it has died, its output ends.
            self._input.write(msgspec.json.encode(family) + b"\n")
            self._input.flush()


def _send_in_workers(folder: Path, waiting: deque[list[ChatToSend]]) -> Iterator[list[Sent]]:
    """Take families from `waiting`, and put back those of a worker that fails."""
    workers = [_Worker(folder) for _ in range(_WORKERS)]
    failed = []
    try:
        with selectors.DefaultSelector() as selector:
            for worker in workers:
                worker.start(waiting.popleft())
                selector.register(worker.output, selectors.EVENT_READ, worker)
            while selector.get_map():
                for key, _ in selector.select():
                    worker = key.data
                    line = worker.output.readline()
                    if not line.endswith(b"\n"):
                        failed.append(worker.family)
                        selector.unregister(worker.output)
                        continue
                    if waiting:
                        worker.start(waiting.popleft())
                    else:
                        selector.unregister(worker.output)
                    yield msgspec.json.decode(line, type=list[Sent])
    finally:
        for worker in workers:
            worker.process.kill()
            worker.process.communicate()
    waiting.extendleft(failed)


def _read_input(lines: "queue.SimpleQueue[bytes]") -> None:
    with open(0, "rb", closefd=False) as file:
        for line in file:
            lines.put(line)
    os.kill(os.getpid(), signal.SIGKILL)


def _run_worker(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(100_000)  # Redaction makes many objects and next to no cycles.
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_input, args=(lines,), daemon=True).start()
    try:
        with Archive.open(folder) as local, open_team_archive(folder) as team:
            team.store.tune_for_bulk_writes()
            while True:
                family = msgspec.json.decode(lines.get(), type=list[ChatToSend])
                sent = send_family(local, team, family)
                sys.stdout.buffer.write(msgspec.json.encode(sent) + b"\n")
                sys.stdout.buffer.flush()
    except Exception as error:
        logger().warning("A worker of a push failed with %s", type(error).__name__)


if __name__ == "__main__":
    _run_worker(Path(sys.argv[1]))
