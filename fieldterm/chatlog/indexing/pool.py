"""Reading many files on several cores.

Each worker is a subprocess that takes a list of paths on each line of its input and writes to the
archive itself, so no chat text crosses a pipe. It ends when its input does, even after `kill -9`.
"""

import gc
import json
import os
import selectors
import signal
import sqlite3
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fieldterm.chatlog.indexing.ingest import ingest
from fieldterm.chatlog.indexing.scan import ChangedFile
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.sqlite.chats import ConflictError
from fieldterm.errors import FieldtermError

TASK_BYTES = 8 << 20
# Writers take turns, so a third would mostly wait, and each may hold a very long line.
MAX_WORKERS = 2
_ALONE_FROM_BYTES = 512 << 20
Task = list[ChangedFile]


def read_files(archive: Archive, files: list[ChangedFile], on_bytes: Callable[[int], None]) -> None:
    """`on_bytes` hears how many of the files' bytes are done."""
    tasks = _tasks(files)
    # The memory that a log needs grows with its records, so two huge ones never run at once.
    shared = [task for task in tasks if _size(task) < _ALONE_FROM_BYTES]
    if len(shared) > 1 and (os.cpu_count() or 1) > 1:
        huge = [task for task in tasks if _size(task) >= _ALONE_FROM_BYTES]
        tasks = _read_in_workers(archive, shared, on_bytes) + huge
    done = sum(file.size for file in files) - sum(map(_size, tasks))
    for task in tasks:
        ingest(archive, [file.path for file in task], _after(done, on_bytes))
        on_bytes(done := done + _size(task))


def _after(done: int, on_bytes: Callable[[int], None]) -> Callable[[int], None]:
    return lambda more: on_bytes(done + more)


def _size(task: Task) -> int:
    return sum(file.size for file in task)


def _tasks(files: list[ChangedFile]) -> list[Task]:
    tasks: list[Task] = []
    room, left = 0, _size(files)
    for file in files:
        if not tasks or file.size > room:
            tasks.append([])
            # Large tasks mean few commits; small ones at the end let the workers finish together.
            room = min(max(left // 6, TASK_BYTES), 8 * TASK_BYTES)
        tasks[-1].append(file)
        room, left = room - file.size, left - file.size
    return tasks


def _read_in_workers(
    archive: Archive, tasks: list[Task], on_bytes: Callable[[int], None]
) -> list[Task]:
    """Returns the tasks that failed. Done again in this process, they succeed or say why not."""
    command = [sys.executable, "-P", "-m", __name__, str(archive.folder)]
    pipe, waiting, failed = subprocess.PIPE, tasks[::-1], []
    # Or glibc hands each batch's memory back to the system, to fault it in again for the next.
    environment = os.environ | {
        "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
        "MALLOC_MMAP_THRESHOLD_": str(8 << 20),
    }
    workers = [
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, bufsize=0, env=environment
        )
        for _ in range(MAX_WORKERS)
    ]
    selector = selectors.DefaultSelector()
    done, partly = 0, {}

    def give_work(worker: subprocess.Popen[bytes]) -> None:
        assert worker.stdin and worker.stdout
        if waiting:
            task = waiting.pop()
            with suppress(BrokenPipeError):
                worker.stdin.write(json.dumps([file.path for file in task]).encode() + b"\n")
            selector.register(worker.stdout, selectors.EVENT_READ, (worker, task))

    try:
        for worker in workers:
            give_work(worker)
        while selector.get_map():
            for key, _ in selector.select():
                worker, task = key.data
                answer = worker.stdout.readline().strip()
                partly[worker] = int(answer) if answer.isdigit() else 0
                if not answer.isdigit():
                    selector.unregister(key.fileobj)
                    if answer == b"done":
                        done += _size(task)
                    else:
                        failed.append(task)
                    if answer:
                        give_work(worker)
                on_bytes(done + sum(partly.values()))
    finally:
        for worker in workers:
            worker.kill()  # What it has not committed is read again next time.
            worker.communicate()
        selector.close()
    return failed + waiting


def _work(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(100_000)  # Reading makes many objects and next to no cycles.
    with Archive.open(folder) as archive:
        archive.db.execute("PRAGMA wal_autocheckpoint = 8000")
        archive.db.execute("PRAGMA journal_size_limit = -1")
        for line in sys.stdin:
            try:
                ingest(archive, json.loads(line), lambda done: print(done, flush=True))
                print("done", flush=True)
            except (ConflictError, FieldtermError, sqlite3.Error, OSError):
                print("failed", flush=True)


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
