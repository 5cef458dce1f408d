"""Ending a document's engine, whatever state it is in."""

import fcntl
import os
import signal
from contextlib import suppress
from pathlib import Path

from fieldterm.engine.client import Client, connect_to_socket
from fieldterm.engine.protocol import EngineGoneError, Quit
from fieldterm.notebook.locations import socket_path

_PATIENCE = 8.0


def stop_engine(document: Path) -> bool:
    """Returns once it has gone. False if none was running."""
    try:
        record = socket_path(document).with_suffix(".pid").open()
    except FileNotFoundError:
        return False
    with record:
        try:
            # The engine keeps this file locked, so the number in it is never another process's.
            fcntl.flock(record, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return False
        except BlockingIOError:
            pid = record.read()
        stopped = False
        if connection := connect_to_socket(document):
            with Client(connection) as client, suppress(EngineGoneError):
                client.request(Quit(even_if_busy=True, even_if_shared=True))
                stopped = client.closed.wait(_PATIENCE)
        if not stopped and pid:
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        fcntl.flock(record, fcntl.LOCK_SH)
    return True
