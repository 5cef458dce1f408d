"""Talking to a document's engine, which is started if need be."""

import itertools
import os
import random
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from fieldterm.engine import protocol
from fieldterm.engine.code_version import installed_version, outdated_message
from fieldterm.engine.protocol import (
    Announcement,
    Answer,
    EditConflictError,
    EngineError,
    EngineGoneError,
    Event,
    Hello,
    Quit,
    ReadVersion,
    Request,
    Workspace,
)
from fieldterm.notebook.locations import DEMO_ARCHIVE_VARIABLE, IN_A_BOX, socket_path

Result = TypeVar("Result")
TAKEN = "taken"
"""What a new engine reports when another holds the document."""
_START_PATIENCE = 15.0
_MESSAGES = msgspec.json.Decoder(Answer | Event)
_TRIES_TO_REPLACE = 4
# What may still be asked of an outdated engine's agent: to show or end what it is doing.
_WINDING_DOWN = (protocol.ReadChat, protocol.StopTurn, protocol.Approve, protocol.CancelJob)
_accepted_versions: set[str] = set()
"""Those that this process has worked with. An upgrade on disk changes neither side of that."""


class Client:
    """Safe to share between threads. In a coroutine, await `asyncio.wrap_future(request(…))`."""

    workspace: Workspace
    """As it was on connecting."""
    outdated = ""
    """If the engine runs other code than is installed and could not be replaced: why, in words."""

    def __init__(
        self, connection: socket.socket, on_event: Callable[[Event | None], None] | None = None
    ) -> None:
        self._socket, self._on_event = connection, on_event
        self._ids = itertools.count(1)
        self._waiting: dict[int, tuple[Future[Any], Request[Any]]] = {}
        self._sending = threading.Lock()
        self.closed = threading.Event()
        threading.Thread(target=self._listen, daemon=True).start()

    @classmethod
    def connect(
        cls,
        document: Path,
        who: str,
        *,
        read_only: bool = False,
        on_event: Callable[[Event | None], None] | None = None,
        demo_archive: Path | None = None,
    ) -> Self:
        """Blocks while the engine starts. `on_event` is called in a thread, last with None.

        An idle engine that was started from another version is replaced.
        """
        deadline = time.monotonic() + _START_PATIENCE
        started_it, tries = False, 0
        while time.monotonic() < deadline:
            if connection := connect_to_socket(document):
                client = cls(connection)
                watch, from_box = on_event is not None, IN_A_BOX in os.environ
                hello = Hello(protocol.VERSION, who, read_only, watch, from_box)
                try:
                    if not client._engine_is_current(started_it):
                        tries += 1
                        busy = client.request(Quit()).result(_START_PATIENCE)
                        if not busy and tries < _TRIES_TO_REPLACE:
                            # It is stopping, or it has another client, which may be asking it to
                            # stop too. The random pause lets one of us find it alone.
                            client.close()
                            time.sleep(random.uniform(0.02, 0.2))
                            continue
                        client.outdated = outdated_message(busy)
                    client._on_event = on_event
                    client.workspace = client.request(hello).result(_START_PATIENCE)
                    if client.outdated and on_event:
                        on_event(Announcement(client.outdated))
                    return client
                except (EngineGoneError, TimeoutError):
                    client.close()  # It was stopping just as we came.
                except BaseException:
                    client.close()
                    raise
            else:
                started_it = _start_engine(document, read_only, demo_archive)
                if not started_it:
                    time.sleep(0.05)
        raise EngineGoneError(
            f"An engine holds {document} but does not answer. `fieldterm engine stop` ends it;"
            " if it was started with another home folder, run that there."
        )

    def _engine_is_current(self, started_it: bool) -> bool:
        try:
            version = self.request(ReadVersion()).result(_START_PATIENCE)
        except EngineError:  # The first release does not know this request.
            return started_it
        if started_it or version in _accepted_versions or version == installed_version():
            _accepted_versions.add(version)
            return True
        return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Detach. Whatever is running goes on."""
        self._on_event = None
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def request(self, request: Request[Result]) -> Future[Result]:
        future: Future[Result] = Future()
        if self._needs_outdated_agent(request) and not isinstance(request, _WINDING_DOWN):
            future.set_exception(EngineError(self.outdated))
            return future
        number = next(self._ids)
        try:
            line = msgspec.json.encode({"id": number, "request": request}) + b"\n"
        except UnicodeEncodeError:
            raise EngineError("That text is not UTF-8.") from None
        if len(line) > protocol.MAX_MESSAGE_BYTES:
            raise EngineError(f"That is over the limit of {protocol.MAX_MESSAGE_BYTES >> 20} MB.")
        self._waiting[number] = future, request
        with self._sending, suppress(OSError):
            self._socket.sendall(line)
        if self.closed.is_set():
            self._fail_waiting()
        return future

    def call(self, request: Request[Result]) -> Result:
        return self.request(request).result()

    def _needs_outdated_agent(self, request: Request[Any]) -> bool:
        """An engine imports its agent late, so an outdated one would mix old code with new."""
        return bool(self.outdated) and isinstance(request, protocol.ChatRequest)

    def _listen(self) -> None:
        try:
            with suppress(OSError), self._socket, self._socket.makefile("rb") as lines:
                for line in lines:
                    with suppress(msgspec.DecodeError):  # Cut off, or added by a later release.
                        self._hear(_MESSAGES.decode(line))
        finally:
            self.closed.set()
            self._fail_waiting()
            if on_event := self._on_event:
                on_event(None)

    def _hear(self, message: Answer | Event) -> None:
        if not isinstance(message, Answer):
            if on_event := self._on_event:
                on_event(message)
        elif message.id in self._waiting:
            future, request = self._waiting.pop(message.id)
            with suppress(InvalidStateError):  # The caller has stopped waiting.
                if message.error:
                    kind = EditConflictError if message.kind == "conflict" else EngineError
                    is_outdated = self._needs_outdated_agent(request)
                    future.set_exception(kind(self.outdated if is_outdated else message.error))
                    return
                result_type = request.result_type()
                try:
                    future.set_result(msgspec.json.decode(message.result, type=result_type))
                except msgspec.DecodeError as error:
                    future.set_exception(EngineError(f"The engine's answer is unclear: {error}"))

    def _fail_waiting(self) -> None:
        for number in list(self._waiting):
            with suppress(KeyError, InvalidStateError):
                self._waiting.pop(number)[0].set_exception(EngineGoneError("The engine stopped."))


def connect_to_socket(document: Path) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(socket_path(document)))
    except (FileNotFoundError, ConnectionError):
        connection.close()
        return None
    return connection


def _start_engine(document: Path, read_only: bool, demo_archive: Path | None) -> bool:
    """False if another engine has the document: one that is starting, or stopping."""
    command = [sys.executable, "-P", "-m", "fieldterm.engine", str(document)]
    log = socket_path(document).with_suffix(".log")
    with open(log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as errors:
        # It forks away, and says on this pipe whether it is listening.
        started = subprocess.run(
            command + ["--read-only"] * read_only,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | {DEMO_ARCHIVE_VARIABLE: str(demo_archive or "")},
            start_new_session=True,
            check=False,
        )
    report = started.stdout.decode(errors="replace").strip()
    if report not in ("ready", TAKEN):
        raise EngineGoneError(report or f"The engine did not start; see {log}.")
    return report == "ready"
