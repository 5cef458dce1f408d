"""Stops a document's engine, even if it no longer answers."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from fieldterm.engine.client import Client, connect_to_socket
from fieldterm.engine.protocol import EngineGoneError, Quit
from fieldterm.locks import try_lock, wait_for_lock
from fieldterm.logs import logger
from fieldterm.notebook.locations import pid_path

_QUIT_TIMEOUT_SECONDS = 8.0


def stop_engine(document: Path) -> bool:
    """Stop the engine, and wait until it has exited. Return False if none was running."""
    try:
        pid_file = pid_path(document).open()
    except FileNotFoundError:
        return False
    with pid_file:
        # A running engine keeps this file locked, so a locked file never holds an outdated id.
        if try_lock(pid_file, shared=True):
            return False
        pid = pid_file.read()
        if not _ask_to_quit(document) and pid:
            logger().warning("Killing an engine that did not quit when asked")
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        wait_for_lock(pid_file, shared=True)
    return True


def _ask_to_quit(document: Path) -> bool:
    """Return whether the engine closed the connection in time."""
    connection = connect_to_socket(document)
    if connection is None:
        return False
    with Client(connection) as client, suppress(EngineGoneError):
        client.request(Quit(even_if_busy=True, even_if_shared=True))
        return client.closed.wait(_QUIT_TIMEOUT_SECONDS)
    return False
