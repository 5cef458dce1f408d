"""`python -m fieldterm.engine DOCUMENT [--read-only]` starts an engine in the background.

The engine prints one line and then closes its output. The line is `ready` once it is listening,
`taken` if another engine has the document, or else the reason that it could not start.
"""

import asyncio
import os
import sys
from pathlib import Path

from fieldterm import keychain
from fieldterm.engine.protocol import STARTUP_READY, STARTUP_TAKEN
from fieldterm.engine.server import Server
from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import make_private
from fieldterm.locks import try_lock, wait_for_lock
from fieldterm.logs import logger
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.locations import pid_path
from fieldterm.settings import load_settings

_KEYCHAIN_WAIT_SECONDS = 5


def _report_startup(status: str) -> None:
    print(status, flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Closes the pipe that the client reads.


def _write_pid_file(document: Path) -> None:
    pid_file = os.open(pid_path(document), os.O_RDWR | os.O_CREAT, 0o600)
    wait_for_lock(pid_file)
    os.ftruncate(pid_file, 0)
    os.write(pid_file, str(os.getpid()).encode())


def _run(folder: Path, read_only: bool) -> None:
    if read_only and not folder.is_dir():
        raise FieldtermError(f"There is no document at {folder}")
    # The folder and the pid file are never closed, so their locks last as long as this process.
    if not try_lock(os.open(make_private(folder), os.O_RDONLY)):
        _report_startup(STARTUP_TAKEN)
        return
    _write_pid_file(folder)
    keychain.READINGS.max_wait_seconds = _KEYCHAIN_WAIT_SECONDS  # No person may be there to answer.
    idle_seconds = 60 * load_settings().engine_idle_minutes
    server = Server(Document(folder, read_only), idle_seconds)
    loop = asyncio.new_event_loop()
    loop.run_until_complete(server.serve(on_ready=lambda: _report_startup(STARTUP_READY)))


if __name__ == "__main__":
    if os.fork() == 0:  # The engine is no client's child, so it outlives the one that started it.
        try:
            _run(Path(sys.argv[1]), read_only="--read-only" in sys.argv[2:])
        except (FieldtermError, OSError) as error:
            logger().exception("The engine failed")
            _report_startup(describe(error))
    os._exit(0)  # A normal exit would wait for any thread that is still working for a box.
