"""`python -m fieldterm.engine DOCUMENT [--read-only]`: start an engine in the background.

It prints one word when it is listening, or why it is not, and then closes its output.
"""

import asyncio
import fcntl
import os
import sys
from pathlib import Path

from fieldterm.engine.server import Server
from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import make_private
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.locations import socket_path
from fieldterm.settings import load_settings


def _report(word: str) -> None:
    print(word, flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def _main(folder: Path, read_only: bool) -> None:
    if read_only and not folder.is_dir():
        raise FieldtermError(f"There is no document at {folder}")
    # Locks end with the process, so none is ever stale. These handles stay open until then.
    try:
        fcntl.flock(os.open(make_private(folder), os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        _report("taken")
        return
    record = os.open(socket_path(folder).with_suffix(".pid"), os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(record, fcntl.LOCK_EX)
    os.ftruncate(record, 0)
    os.write(record, str(os.getpid()).encode())
    server = Server(Document(folder, read_only), 60 * load_settings().engine_idle_minutes)
    loop = asyncio.new_event_loop()
    loop.run_until_complete(server.serve(on_ready=lambda: _report("ready")))


if __name__ == "__main__":
    if os.fork() == 0:  # So that no client has a child to wait for, or to take down with it.
        try:
            _main(Path(sys.argv[1]), "--read-only" in sys.argv[2:])
        except (FieldtermError, OSError) as error:
            _report(describe(error))
    os._exit(0)  # Not waiting for a thread that is busy on behalf of a box.
