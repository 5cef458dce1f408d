"""A temporary document, archive and engine for one task. They are removed even after Ctrl-C."""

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
from fieldterm.sandbox.profile_files import load_profile, user_choice

_TERMINATING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


@dataclass
class ScratchEngine:
    document: Path
    archive: Path
    client: Client


@contextmanager
def scratch_engine(
    populate: Callable[[Path, Path], None], sandbox: str = ""
) -> Iterator[ScratchEngine]:
    """Start an engine, after calling `populate` with the document's and the archive's folders.

    `sandbox` is the profile for its kernel, in place of the one in the settings.
    """
    sandbox = load_profile(sandbox or user_choice("box_sandbox", "off")).name
    cleanup = ExitStack()
    with _handle_signals(_raise_interrupt):
        try:
            with _defer_signals():
                temporary = tempfile.TemporaryDirectory(
                    prefix="fieldterm-task-", ignore_cleanup_errors=True
                )
                root = Path(cleanup.enter_context(temporary)).resolve()
            document = make_private(root / "task")
            archive = root / "archive"
            populate(document, archive)
            # An engine that was left half started would create its folder again.
            with _defer_signals():
                cleanup.callback(_remove_engine, document)
                client = Client.connect(
                    document, "task", demo_archive=archive, task_sandbox=sandbox
                )
                cleanup.enter_context(client)
            yield ScratchEngine(document, archive, client)
        finally:
            with _defer_signals():
                cleanup.close()


def _remove_engine(document: Path) -> None:
    stop_engine(document)
    for suffix in (".sock", ".pid", ".log"):
        socket_path(document).with_suffix(suffix).unlink(missing_ok=True)


def _raise_interrupt() -> None:
    raise KeyboardInterrupt


@contextmanager
def _defer_signals() -> Iterator[None]:
    """Let the block finish, and only then raise KeyboardInterrupt if a signal arrived."""
    received = threading.Event()
    try:
        with _handle_signals(received.set):
            yield
    finally:
        if received.is_set():
            raise KeyboardInterrupt


@contextmanager
def _handle_signals(handler: Callable[[], None]) -> Iterator[None]:
    """Call the handler for each terminating signal that is not ignored, as it is under nohup."""
    previous_handlers: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        for number in _TERMINATING_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                previous_handlers[number] = signal.signal(number, lambda *_: handler())
    try:
        yield
    finally:
        for signal_number, previous in previous_handlers.items():
            signal.signal(signal_number, previous)
