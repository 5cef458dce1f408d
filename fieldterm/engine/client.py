"""The client of a document's engine. Connecting starts the engine if it is not running."""

import itertools
import os
import random
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from fieldterm.engine import protocol as p
from fieldterm.engine.code_version import installed_version
from fieldterm.files import open_to_append
from fieldterm.notebook.locations import (
    DEMO_ARCHIVE_VARIABLE,
    IN_BOX_VARIABLE,
    TASK_SANDBOX_VARIABLE,
    socket_path,
    stderr_path,
)
from fieldterm.processes import module_command

Result = TypeVar("Result")
EventHandler = Callable[[p.Event | None], None]
"""Called in the client's own thread with each event, and with None when the engine goes away."""

_CONNECT_TIMEOUT_SECONDS = 15.0
_MAX_ATTEMPTS_TO_REPLACE = 4
_MESSAGE_DECODER = msgspec.json.Decoder(p.Answer | p.Event)
# An outdated engine's agent may still be asked to show or to end what it is doing.
_ALLOWED_WHEN_OUTDATED = (
    p.ReadChat,
    p.StopTurn,
    p.Approve,
    p.CancelJob,
    p.ListChildren,
    p.CancelChild,
)
_accepted_versions: set[str] = set()
"""The engine versions that this process has worked with, and still can after an upgrade on disk."""


class Client:
    """A connection to an engine. It is safe to share between threads.

    `call` blocks until the answer arrives. In a coroutine, await `asyncio.wrap_future(request(…))`.
    """

    workspace: p.Workspace
    """The document as it was at the time of connecting."""
    outdated = ""
    """A message for the user, if the engine runs another version and could not be replaced."""

    def __init__(self, connection: socket.socket, on_event: EventHandler | None = None) -> None:
        self._socket = connection
        self._on_event = on_event
        self._request_ids = itertools.count(1)
        self._pending: dict[int, tuple[Future[Any], p.Request[Any]]] = {}
        self._send_lock = threading.Lock()
        self.closed = threading.Event()
        threading.Thread(target=self._read_messages, daemon=True).start()

    @classmethod
    def connect(
        cls,
        document: Path,
        who: str,
        *,
        read_only: bool = False,
        on_event: EventHandler | None = None,
        demo_archive: Path | None = None,
        task_sandbox: str = "",
    ) -> Self:
        """Connect to the document's engine, blocking while one starts if need be.

        `who` is recorded with this client's edits. An idle engine that runs another version of
        fieldterm is replaced.
        """
        hello = p.Hello(
            version=p.VERSION,
            who=who,
            read_only=read_only,
            watch=on_event is not None,
            from_box=IN_BOX_VARIABLE in os.environ,
        )
        deadline = time.monotonic() + _CONNECT_TIMEOUT_SECONDS
        we_started_it = False
        attempts_to_replace = 0
        while time.monotonic() < deadline:
            connection = connect_to_socket(document)
            if connection is None:
                we_started_it = _start_engine(document, read_only, demo_archive, task_sandbox)
                if not we_started_it:
                    time.sleep(0.05)
                continue

            client = cls(connection)
            try:
                if not client._engine_is_current(we_started_it):
                    attempts_to_replace += 1
                    busy = client.request(p.Quit()).result(_CONNECT_TIMEOUT_SECONDS)
                    if not busy and attempts_to_replace < _MAX_ATTEMPTS_TO_REPLACE:
                        # It is stopping, or it has another client, which may be asking it to stop
                        # too. The random pause lets one of us find it alone, and grows for the
                        # sake of a slow machine.
                        client.close()
                        time.sleep(random.uniform(0.02, 0.2 * attempts_to_replace))
                        continue
                    client.outdated = _outdated_message(busy)
                client._say_hello(hello, on_event)
                return client
            except (p.EngineGoneError, TimeoutError):
                client.close()  # The engine was stopping just as we connected.
            except BaseException:
                client.close()
                raise
        raise p.EngineGoneError(
            f"An engine holds {document} but does not answer. `fieldterm engine stop` ends it;"
            " if it was started with another home folder, run that there."
        )

    def _engine_is_current(self, we_started_it: bool) -> bool:
        try:
            version = self.request(p.ReadVersion()).result(_CONNECT_TIMEOUT_SECONDS)
        except p.EngineError:  # The first release does not know this request.
            return we_started_it
        if we_started_it or version in _accepted_versions or version == installed_version():
            _accepted_versions.add(version)
            return True
        return False

    def _say_hello(self, hello: p.Hello, on_event: EventHandler | None) -> None:
        self._on_event = on_event
        self.workspace = self.request(hello).result(_CONNECT_TIMEOUT_SECONDS)
        if self.outdated and on_event:
            on_event(p.Announcement(self.outdated))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect. Whatever the engine is running goes on."""
        self._on_event = None
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def request(self, request: p.Request[Result]) -> Future[Result]:
        """Send a request, and return the future of its answer."""
        future: Future[Result] = Future()
        if self._needs_outdated_agent(request) and not isinstance(request, _ALLOWED_WHEN_OUTDATED):
            future.set_exception(p.EngineError(self.outdated))
            return future
        request_id = next(self._request_ids)
        line = _encode_request(request_id, request)
        self._pending[request_id] = (future, request)
        with self._send_lock, suppress(OSError):  # The reading thread notices a lost connection.
            self._socket.sendall(line)
        if self.closed.is_set():
            self._fail_pending_requests()
        return future

    def call(self, request: p.Request[Result]) -> Result:
        """Send a request, and wait for its answer."""
        return self.request(request).result()

    def _needs_outdated_agent(self, request: p.Request[Any]) -> bool:
        """An engine imports its agent late, so an outdated one would mix old code with new."""
        return bool(self.outdated) and isinstance(request, p.ChatRequest)

    def _read_messages(self) -> None:
        try:
            with suppress(OSError), self._socket, self._socket.makefile("rb") as lines:
                for line in lines:
                    # Skip a message that was cut off, or that a later release has added.
                    with suppress(msgspec.DecodeError):
                        self._on_message(_MESSAGE_DECODER.decode(line))
        finally:
            self.closed.set()
            self._fail_pending_requests()
            self._emit(None)

    def _on_message(self, message: p.Answer | p.Event) -> None:
        if not isinstance(message, p.Answer):
            self._emit(message)
        elif message.id in self._pending:
            future, request = self._pending.pop(message.id)
            with suppress(InvalidStateError):  # The caller has cancelled the future.
                try:
                    future.set_result(self._decode_answer(request, message))
                except p.EngineError as error:
                    future.set_exception(error)

    def _decode_answer(self, request: p.Request[Any], answer: p.Answer) -> object:
        if answer.error:
            text = self.outdated if self._needs_outdated_agent(request) else answer.error
            if answer.kind == "conflict":
                raise p.EditConflictError(text)
            raise p.EngineError(text)
        try:
            return msgspec.json.decode(answer.result, type=request.result_type())
        except msgspec.DecodeError as error:
            raise p.EngineError(f"The engine's answer cannot be read: {error}") from None

    def _emit(self, event: p.Event | None) -> None:
        on_event = self._on_event  # Read once, since another thread may clear it.
        if on_event:
            on_event(event)

    def _fail_pending_requests(self) -> None:
        for request_id in list(self._pending):
            with suppress(KeyError, InvalidStateError):  # Another thread has dealt with it.
                future, _ = self._pending.pop(request_id)
                future.set_exception(p.EngineGoneError("The engine stopped."))


def connect_to_socket(document: Path) -> socket.socket | None:
    """Return a socket connected to the document's engine, or None if none is listening."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(socket_path(document)))
    except (FileNotFoundError, ConnectionError):
        connection.close()
        return None
    return connection


def _encode_request(request_id: int, request: p.Request[Any]) -> bytes:
    try:
        line = msgspec.json.encode({"id": request_id, "request": request}) + b"\n"
    except UnicodeEncodeError:
        raise p.EngineError("That text is not UTF-8.") from None
    if len(line) > p.MAX_MESSAGE_BYTES:
        raise p.EngineError(f"That is over the limit of {p.MAX_MESSAGE_BYTES >> 20} MB.")
    return line


def _start_engine(
    document: Path, read_only: bool, demo_archive: Path | None, task_sandbox: str = ""
) -> bool:
    """Start an engine. Return False if another, which is starting or stopping, has the document."""
    command = module_command("fieldterm.engine", str(document))
    if read_only:
        command.append("--read-only")
    variables = {
        DEMO_ARCHIVE_VARIABLE: str(demo_archive or ""),
        TASK_SANDBOX_VARIABLE: task_sandbox,
    }
    with open(open_to_append(stderr_path(document)), "ab") as stderr:
        # This returns as soon as the engine has forked, printed its status and closed its output.
        launcher = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | variables,
            start_new_session=True,
            check=False,
        )
    status = launcher.stdout.decode(errors="replace").strip()
    if status not in (p.STARTUP_READY, p.STARTUP_TAKEN):
        raise p.EngineGoneError(status or f"The engine did not start; see {stderr_path(document)}.")
    return status == p.STARTUP_READY


def _outdated_message(busy: list[str]) -> str:
    """Explain why an outdated engine was not replaced: it is busy, or else it has other clients."""
    if busy:
        reason = f"it is busy with {', '.join(busy)}. It is replaced once that has ended"
    else:
        reason = "it is open in another fieldterm. It is replaced once that is closed"
    return (
        f"This document's engine runs another version of fieldterm, and {reason}; until then the"
        " agent is unavailable. `fieldterm engine stop` ends it now, with all that it runs."
    )
