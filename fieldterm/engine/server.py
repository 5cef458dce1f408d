"""The engine's socket: its clients, their requests, the events they watch, and when to stop."""

import asyncio
import signal
import time
import traceback
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from fieldterm.engine import protocol as p
from fieldterm.engine.code_version import installed_version
from fieldterm.engine.operations import Operations
from fieldterm.errors import FieldtermError, describe
from fieldterm.notebook.documents.document import Document, RevisionConflictError
from fieldterm.notebook.locations import socket_path, waits_path
from fieldterm.processes import peer_is_in_sessions

if TYPE_CHECKING:
    from fieldterm.engine.chats.service import ChatService

_EVENT_DELAY = 0.04
_TICK = 0.5
_MOST_UNSENT_BYTES = 64 << 20
_UPGRADED = (
    "fieldterm was upgraded while this document's engine ran, so the engine cannot do that."
    " Close fieldterm and open it again, or run `fieldterm engine stop`."
)
_CALL = msgspec.json.Decoder(p.Call)
_REQUEST = msgspec.json.Decoder(p.AnyRequest)


@dataclass(eq=False)
class _Connection:
    writer: asyncio.StreamWriter
    hello: p.Hello | None = None
    is_a_person: bool = False
    """It is not box code, nor anything that box code started."""

    def send(self, message: p.Answer | p.Event) -> None:
        if self.writer.transport.get_write_buffer_size() > _MOST_UNSENT_BYTES:
            self.writer.transport.abort()  # It has stopped reading. It can attach again.
        elif not self.writer.is_closing():
            self.writer.write(msgspec.json.encode(message) + b"\n")


class Server:
    def __init__(self, document: Document, idle_seconds: float) -> None:
        self._operations = Operations(
            document,
            self._boxes_changed,
            self._output_changed,
            self._announce,
            self._studies_changed,
        )
        self._folder, self._idle_seconds = document.folder, idle_seconds
        self._version = installed_version()
        self._inode = document.folder.stat().st_ino
        self._connections: set[_Connection] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopping = asyncio.Event()
        self._last_used = time.monotonic()
        self._boxes_are_new, self._new_output = False, set[str]()
        self._studies_are_new = False
        self._chats: ChatService | None = None
        self._new_in_chats: set[str] = set()
        self._flushing: asyncio.TimerHandle | None = None
        self._unheard: list[str] = []
        self._last_trouble = ""

    async def serve(self, on_ready: Callable[[], None]) -> None:
        path, loop = socket_path(self._folder), asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._stopping.set)
        loop.add_signal_handler(signal.SIGHUP, lambda: None)
        path.unlink(missing_ok=True)  # We hold the document's lock, so this one is stale.
        listener = await asyncio.start_unix_server(self._attend, path, limit=p.MAX_MESSAGE_BYTES)
        path.chmod(0o600)
        on_ready()
        self._spawn(self._keep_house())
        await self._stopping.wait()
        listener.close()
        path.unlink(missing_ok=True)
        # The chats first, so that none is woken by the end of its builds.
        await asyncio.gather(
            *([self._chats.close()] if self._chats else []), self._operations.close()
        )
        if self._has_its_folder():
            self._operations.outputs.save()
        for _ in range(10):  # The runs and turns that this ended get their answers.
            await asyncio.sleep(0)

    def _busy(self) -> list[str]:
        return [*self._operations.busy(), *(self._chats.busy() if self._chats else ())]

    def _has_its_folder(self) -> bool:
        """Not if it was removed, even if another now stands in its place."""
        return self._folder.is_dir() and self._folder.stat().st_ino == self._inode

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _keep_house(self) -> None:
        path = socket_path(self._folder)
        while True:
            await asyncio.sleep(_TICK)
            if self._connections or self._busy():
                self._last_used = time.monotonic()
            unused = time.monotonic() - self._last_used
            # With its socket gone, nobody could reach it, or start another.
            lost = not self._has_its_folder() or not (path.exists() or self._connections)
            if lost or unused > self._idle_seconds:
                self._stopping.set()
                return
            try:
                self._operations.outputs.save()
                if self._connections:
                    await self._operations.sync_from_disk()
                self._last_trouble = ""
            except (FieldtermError, OSError) as error:
                if self._last_trouble != (trouble := describe(error)):
                    self._last_trouble = trouble
                    self._announce(trouble)

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(connection := _Connection(writer))
        try:
            while (line := await reader.readline()).endswith(b"\n"):
                self._spawn(self._answer(connection, line))
        except ValueError:
            limit = f"A message is over the limit of {p.MAX_MESSAGE_BYTES >> 20} MB."
            connection.send(p.Answer(0, error=limit))
        except ConnectionError:
            pass
        finally:
            self._connections.remove(connection)
            self._last_used = time.monotonic()
            writer.close()

    async def _answer(self, connection: _Connection, line: bytes) -> None:
        answer = p.Answer(0)
        try:
            try:
                answer.id = (call := _CALL.decode(line)).id
                request = _REQUEST.decode(call.request)
            except (ValueError, msgspec.DecodeError, RecursionError) as error:
                raise FieldtermError(f"That is not a request of this engine: {error}") from None
            answer.result = msgspec.Raw(
                msgspec.json.encode(await self._perform(connection, request))
            )
        except Exception as error:  # One request's failure is not the engine's.
            answer.error = describe(error).encode(errors="replace").decode()
            if not isinstance(error, FieldtermError | OSError):
                traceback.print_exc()
                if installed_version() != self._version:  # A late import has met the new files.
                    answer.error = _UPGRADED
            answer.kind = "conflict" if isinstance(error, RevisionConflictError) else "refused"
        connection.send(answer)

    async def _perform(self, connection: _Connection, request: p.Request[Any]) -> object:
        if isinstance(request, p.Quit):  # In any version, so that an upgrade can end an old engine.
            return self._quit(connection, request)
        if isinstance(request, p.ReadVersion):
            return self._version
        if not self._has_its_folder():
            self._stopping.set()
        if self._stopping.is_set():
            connection.writer.close()
            return None
        if isinstance(request, p.Hello):
            self._greet(connection, request)
        if (hello := connection.hello) is None:
            raise FieldtermError("The first request must be `hello`.")
        if hello.read_only and isinstance(request, p.WriteRequest):
            raise FieldtermError("The document is open read-only: nothing can be changed or run.")
        if isinstance(request, p.DecideReview | p.Approve) and not connection.is_a_person:
            raise FieldtermError("Refused: only a person may decide this, and box code has asked.")
        if isinstance(request, p.ChatRequest):
            return await self._open_chats().perform(request)
        return await self._operations.perform(request, hello.who[:80], connection.is_a_person)

    def _open_chats(self) -> "ChatService":
        if self._chats is None:
            from fieldterm.engine.chats.service import ChatService

            self._chats = ChatService(
                self._operations,
                self._chat_changed,
                self._announce,
                self._broadcast,
                lambda: bool(self._watchers()),
            )
        return self._chats

    def _greet(self, connection: _Connection, hello: p.Hello) -> None:
        if hello.version != p.VERSION:
            raise FieldtermError(
                f"The running engine speaks protocol {p.VERSION}, and this client {hello.version}."
                " Run `fieldterm engine stop`, and try again."
            )
        if not hello.read_only:
            self._operations.allow_writing()
            if self._chats or waits_path(self._folder).exists():
                self._open_chats().resume_waits()
        connection.hello = hello
        sessions = self._operations.runner.kernel.session, *self._operations.studies.builds.sessions
        peer = connection.writer.get_extra_info("socket")
        connection.is_a_person = not (hello.from_box or peer_is_in_sessions(peer, sessions))
        if hello.watch:
            unheard, self._unheard = self._unheard, []
            for text in unheard:
                connection.send(p.Announcement(text))
            self._studies_changed()
            self._chat_changed(*self._chats.asking() if self._chats else ())

    def _quit(self, connection: _Connection, request: p.Quit) -> list[str]:
        busy = self._busy()
        only_looking = connection.hello is not None and connection.hello.read_only
        if (len(self._connections) > 1 and not request.even_if_shared) or (only_looking and busy):
            return []
        if busy and not request.even_if_busy:
            return busy
        self._stopping.set()
        return []

    def _watchers(self) -> list[_Connection]:
        return [c for c in self._connections if c.hello and c.hello.watch]

    def _announce(self, text: str) -> None:
        if not (watchers := self._watchers()):
            self._unheard = [*self._unheard[-4:], text]
        for watcher in watchers:
            watcher.send(p.Announcement(text))

    def _broadcast(self, event: p.Event) -> None:
        for watcher in self._watchers():
            watcher.send(event)

    def _boxes_changed(self) -> None:
        self._boxes_are_new = True
        self._flush_soon()

    def _output_changed(self, box: str) -> None:
        self._new_output.add(box)
        self._flush_soon()

    def _chat_changed(self, *keys: str) -> None:
        self._new_in_chats.update(keys)
        self._flush_soon()

    def _studies_changed(self) -> None:
        self._studies_are_new = True
        self._flush_soon()

    def _flush_soon(self) -> None:
        if self._flushing is None:
            self._flushing = asyncio.get_running_loop().call_later(_EVENT_DELAY, self._flush)

    def _flush(self) -> None:
        events: list[p.Event] = []
        if self._boxes_are_new and self._watchers():
            events.append(p.BoxesChanged(self._operations.workspace()))
        if self._new_output:
            events.append(p.OutputChanged(sorted(self._new_output)))
        if self._studies_are_new and self._watchers():
            events.append(self._operations.studies.summary())
            self._studies_are_new = False
        if self._new_in_chats and self._chats:
            events.append(p.ChatChanged(sorted(self._new_in_chats), self._chats.asking()))
            self._new_in_chats = set()
        self._flushing, self._boxes_are_new, self._new_output = None, False, set()
        for event in events:
            self._broadcast(event)
