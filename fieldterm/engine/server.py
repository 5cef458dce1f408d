"""The engine's server: it accepts clients, routes their requests, and stops when it is idle."""

import asyncio
import signal
import time
from collections.abc import Callable, Coroutine, Iterator
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from fieldterm.chatlog.text import format_count
from fieldterm.engine import protocol as p
from fieldterm.engine.code_version import installed_version
from fieldterm.engine.connection import Connection
from fieldterm.engine.events import EventPublisher, PendingChanges
from fieldterm.engine.operations import Operations
from fieldterm.engine.study_requests import studies_changed_event
from fieldterm.errors import FieldtermError, describe
from fieldterm.logs import logger
from fieldterm.notebook.documents.document import Document, RevisionConflictError
from fieldterm.notebook.locations import schedule_folder, socket_path, waits_path
from fieldterm.processes import command_sessions, peer_is_in_sessions
from fieldterm.text import clean_text

if TYPE_CHECKING:
    from fieldterm.engine.chats.service import ChatService

_HOUSEKEEPING_INTERVAL_SECONDS = 0.5
_MAX_WHO_CHARS = 80
_UPGRADED_MESSAGE = (
    "fieldterm was upgraded while this document's engine ran, so the engine cannot do that."
    " Close fieldterm and open it again, or run `fieldterm engine stop`."
)
_CALL_DECODER = msgspec.json.Decoder(p.Call)
_REQUEST_DECODER = msgspec.json.Decoder(p.AnyRequest)


class Server:
    """Serves one document. The caller must hold the lock on the document's folder."""

    def __init__(self, document: Document, idle_seconds: float) -> None:
        self._folder = document.folder
        self._folder_inode = document.folder.stat().st_ino
        self._socket_path = socket_path(document.folder)
        self._idle_seconds = idle_seconds
        self._version = installed_version()
        self._connections: set[Connection] = set()
        self._events = EventPublisher(self._connections, self._make_events)
        self._operations = Operations(
            document,
            self._events.boxes_changed,
            self._events.output_changed,
            self._events.announce,
            self._events.studies_changed,
        )
        self._chats: ChatService | None = None
        self._operations.runner.kernel.on_agent_call = self._answer_box
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopping = asyncio.Event()
        self._last_used = time.monotonic()

    # Starting and stopping.

    async def serve(self, on_ready: Callable[[], None]) -> None:
        """Listen until the engine is told to stop, or has been idle for too long."""
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._stopping.set)
        loop.add_signal_handler(signal.SIGINT, self._stopping.set)
        loop.add_signal_handler(signal.SIGHUP, lambda: None)
        self._socket_path.unlink(missing_ok=True)  # Left by an engine that has lost the lock.
        listener = await asyncio.start_unix_server(
            self._serve_client, self._socket_path, limit=p.MAX_MESSAGE_BYTES
        )
        self._socket_path.chmod(0o600)
        on_ready()
        logger().info("The engine started, at version %s", self._version)

        self._start_task(self._run_housekeeping())
        await self._stopping.wait()

        listener.close()
        self._socket_path.unlink(missing_ok=True)
        await self._stop_all_work()
        logger().info("The engine stopped")

    async def _stop_all_work(self) -> None:
        if self._chats:
            # The chats start closing first, so that none is woken by the end of its builds.
            await asyncio.gather(self._chats.close(), self._operations.close())
        else:
            await self._operations.close()
        if self._folder_exists():
            self._operations.outputs.save()
        for _ in range(10):  # Let the requests that were waiting on that work send their answers.
            await asyncio.sleep(0)

    async def _run_housekeeping(self) -> None:
        """Regularly save output and look for external edits, until it is time to stop."""
        last_error = ""
        while True:
            await asyncio.sleep(_HOUSEKEEPING_INTERVAL_SECONDS)
            if self._connections or self._scheduled_count() or self._busy():
                self._last_used = time.monotonic()
            if self._should_stop():
                self._stopping.set()
                return
            try:
                self._operations.outputs.save()
                if self._connections:
                    await self._operations.sync_from_disk()
                last_error = ""
            except (FieldtermError, OSError) as error:
                if describe(error) != last_error:  # A lasting fault is announced only once.
                    last_error = describe(error)
                    logger().exception("The document could not be saved or read")
                    self._events.announce(last_error)

    def _should_stop(self) -> bool:
        if not self._folder_exists():
            return True
        # Without the socket, nobody can reach this engine, and its lock keeps out a new one.
        if not self._socket_path.exists() and not self._connections:
            return True
        return time.monotonic() - self._last_used > self._idle_seconds

    def _folder_exists(self) -> bool:
        """Return False if the document's folder was removed, even if another has taken its name."""
        return self._folder.is_dir() and self._folder.stat().st_ino == self._folder_inode

    def _busy(self) -> list[str]:
        """Name the boxes, builds and chats that are at work."""
        busy = self._operations.busy()
        if self._chats:
            busy += self._chats.busy()
        return busy

    def _scheduled_count(self) -> int:
        return self._chats.schedule.count() if self._chats else 0

    def _start_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)  # The event loop keeps only a weak reference.
        task.add_done_callback(self._tasks.discard)

    # Requests.

    async def _serve_client(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """Answer each request in a task of its own, which goes on if the client disconnects."""
        connection = Connection(writer)
        self._connections.add(connection)
        try:
            while (line := await reader.readline()).endswith(b"\n"):
                self._start_task(self._answer(connection, line))
        except ValueError:  # The line is longer than the reader's limit.
            error = f"A message is over the limit of {p.MAX_MESSAGE_BYTES >> 20} MB."
            connection.send(p.Answer(0, error=error))
        except ConnectionError:
            pass
        finally:
            self._connections.remove(connection)
            self._last_used = time.monotonic()
            writer.close()

    async def _answer(self, connection: Connection, line: bytes) -> None:
        request_id = 0
        try:
            call: p.Call = _decode(_CALL_DECODER, line)
            request_id = call.id
            result = await self._handle(connection, _decode(_REQUEST_DECODER, call.request))
            answer = p.Answer(request_id, msgspec.Raw(msgspec.json.encode(result)))
        except RevisionConflictError as error:
            answer = p.Answer(request_id, error=clean_text(str(error)), kind="conflict")
        except (FieldtermError, OSError) as error:
            answer = p.Answer(request_id, error=clean_text(describe(error)))
        except Exception as error:  # A bug in one request must not end the engine.
            logger().exception("A request failed")
            if installed_version() != self._version:  # A late import has loaded the new files.
                answer = p.Answer(request_id, error=_UPGRADED_MESSAGE)
            else:
                answer = p.Answer(request_id, error=clean_text(describe(error)))
        connection.send(answer)

    async def _handle(self, connection: Connection, request: p.Request[Any]) -> object:
        # These two need no `Hello`, so that a client of any version can replace this engine.
        if isinstance(request, p.Quit):
            return self._quit(connection, request)
        if isinstance(request, p.ReadVersion):
            return self._version

        if not self._folder_exists():
            self._stopping.set()
        if self._stopping.is_set():
            connection.writer.close()
            return None

        if isinstance(request, p.Hello):
            self._on_hello(connection, request)
        hello = connection.hello
        if hello is None:
            raise FieldtermError("The first request must be `hello`.")
        if hello.read_only and isinstance(request, p.WriteRequest):
            raise FieldtermError("The document is open read-only: nothing can be changed or run.")
        if (
            isinstance(request, p.DecideReview | p.Approve | p.SteerChild | p.SetMcpServers)
            and not connection.is_a_person
        ):
            raise FieldtermError("Refused: only a person may decide this, and box code has asked.")

        if isinstance(request, p.DeliverMail):
            is_persons = request.message.kind == "person" and connection.is_a_person
            request.message = replace(request.message, kind="person" if is_persons else "agent")

        if isinstance(request, p.ChatRequest):
            return await self._chat_service().perform(request)
        who = hello.who[:_MAX_WHO_CHARS]
        return await self._operations.perform(request, who, connection.is_a_person)

    def _on_hello(self, connection: Connection, hello: p.Hello) -> None:
        if hello.version != p.VERSION:
            raise FieldtermError(
                f"The running engine speaks protocol {p.VERSION}, and this client {hello.version}."
                " Run `fieldterm engine stop`, and try again."
            )
        if not hello.read_only:
            self._operations.allow_writing()
            if self._chats or waits_path(self._folder).exists():
                self._chat_service().resume_waits()
            if schedule_folder(self._folder).exists():
                self._chat_service().schedule.catch_up()
        connection.hello = hello
        connection.is_a_person = not (hello.from_box or self._was_started_by_a_box(connection))
        if hello.watch:
            self._events.send_missed_announcements(connection)
            self._events.studies_changed()
            if self._chats:
                for key in [*self._chats.asking(), *self._chats.ended()]:
                    self._events.chat_changed(key)

    def _was_started_by_a_box(self, connection: Connection) -> bool:
        """Ask the operating system, since a box or a command could leave out `from_box`."""
        kernel_session = self._operations.runner.kernel.session
        build_sessions = self._operations.studies.builds.sessions
        peer = connection.writer.get_extra_info("socket")
        return peer_is_in_sessions(peer, {kernel_session, *build_sessions, *command_sessions})

    def _quit(self, connection: Connection, request: p.Quit) -> list[str]:
        """Stop if that is allowed. Return the names of any work that prevented it."""
        if len(self._connections) > 1 and not request.even_if_shared:
            return []
        busy = self._busy()
        # A client with no `Hello` is replacing this engine, and the next one keeps the schedule.
        if connection.hello and (scheduled := self._scheduled_count()):
            busy.append(format_count(scheduled, "scheduled message"))
        if busy and connection.hello and connection.hello.read_only:
            return []  # A read-only client may not stop work, so it is not offered the choice.
        if busy and not request.even_if_busy:
            return busy
        self._stopping.set()
        return []

    async def _answer_box(self, service: str, arguments: dict[str, Any]) -> object:
        return await self._chat_service().answer_box(service, arguments)

    def _chat_service(self) -> "ChatService":
        """Create the service on first use, since importing the agent is slow."""
        if self._chats is None:
            from fieldterm.engine.chats.service import ChatService

            self._chats = ChatService(
                self._operations,
                self._events.chat_changed,
                self._events.announce,
                self._events.broadcast,
                self._events.has_watchers,
            )
        return self._chats

    # Events.

    def _make_events(self, changes: PendingChanges) -> Iterator[p.Event]:
        if changes.boxes:
            yield p.BoxesChanged(self._operations.workspace())
        if changes.output_of_boxes:
            yield p.OutputChanged(sorted(changes.output_of_boxes))
        if changes.studies:
            yield studies_changed_event(self._operations.studies)
        if changes.chats and self._chats:
            yield p.ChatChanged(sorted(changes.chats), self._chats.asking(), self._chats.ended())


def _decode(decoder: msgspec.json.Decoder[Any], data: bytes | msgspec.Raw) -> Any:
    try:
        return decoder.decode(data)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise FieldtermError(f"That is not a request of this engine: {error}") from None
