"""A document, an archive and an engine that last for one task."""

import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldterm.engine.client import Client
from fieldterm.engine.shutdown import stop_engine
from fieldterm.folders import make_private
from fieldterm.notebook.locations import socket_path

_ENDING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


@dataclass
class Scratch:
    document: Path
    archive: Path
    client: Client


@contextmanager
def scratch_engine(furnish: Callable[[Path, Path], None]) -> Iterator[Scratch]:
    """`furnish` is given the folders of the document and the archive before the engine starts."""
    undo = ExitStack()
    with _on_signals(_interrupt):
        try:
            with _undisturbed():
                made = tempfile.TemporaryDirectory(None, "fieldterm-task-", None, True)
                root = Path(undo.enter_context(made)).resolve()
            furnish(document := make_private(root / "task"), archive := root / "archive")
            # An engine that was left half started would make its folder again.
            with _undisturbed():
                undo.callback(_end_engine, document)
                client = undo.enter_context(Client.connect(document, "task", demo_archive=archive))
            yield Scratch(document, archive, client)
        finally:
            with _undisturbed():
                undo.close()


def _end_engine(document: Path) -> None:
    stop_engine(document)
    for suffix in (".sock", ".pid", ".log"):
        socket_path(document).with_suffix(suffix).unlink(missing_ok=True)


def _interrupt() -> None:
    raise KeyboardInterrupt


@contextmanager
def _undisturbed() -> Iterator[None]:
    heard = threading.Event()
    try:
        with _on_signals(heard.set):
            yield
    finally:
        if heard.is_set():
            _interrupt()


@contextmanager
def _on_signals(handle: Callable[[], None]) -> Iterator[None]:
    earlier: dict[int, Any] = {}
    for number in _ENDING_SIGNALS if threading.current_thread() is threading.main_thread() else ():
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            earlier[number] = signal.signal(number, lambda number, frame: handle())
    try:
        yield
    finally:
        for signalled, handler in earlier.items():
            signal.signal(signalled, handler)
