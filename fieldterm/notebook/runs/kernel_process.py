"""The engine's side of the kernel: it starts the process, sends it requests, and interrupts it.

The other side is `Kernel`, in kernel/main.py.
"""

import asyncio
import base64
import itertools
import json
import os
import signal
import socket
import subprocess
import time
from asyncio.subprocess import Process
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from fieldterm.errors import FieldtermError, describe
from fieldterm.logs import logger
from fieldterm.notebook.model import BoxState, Entry, TablePage, Variable
from fieldterm.notebook.runs import services
from fieldterm.notebook.runs.interpreter import completion_libraries, find_python
from fieldterm.notebook.runs.kernel_sandbox import KernelSandbox
from fieldterm.notebook.runs.registry import Registration
from fieldterm.processes import describe_exit, kill_process, start_process, start_watchdog

_KERNEL_SCRIPT = Path(__file__).parents[1] / "kernel" / "start.py"
_MAX_MESSAGE_BYTES = 128 << 20
_GRACE_SECONDS = 0.7
_START_TIMEOUT_SECONDS = 30.0
_JEDI_TIMEOUT_SECONDS = 10.0
_VARIABLES_TIMEOUT_SECONDS = 10.0
_TABLE_TIMEOUT_SECONDS = 1.0


class ExecuteRequest(NamedTuple):
    """What the kernel needs to run one box."""

    box: str
    name: str
    code: str
    ancestors: list[str]
    """The boxes whose variables it inherits, in the order that they ran."""
    launch: bool
    width: int
    install: str = ""
    """A requirement for pip to install first."""


async def _no_agent(service: str, arguments: dict[str, Any]) -> object:
    raise FieldtermError("This document has no agent.")


class _KernelGoneError(Exception):
    """The kernel has ended. The message says how, as words that follow "the kernel"."""


class KernelProcess:
    """Starts a kernel for the first run, and another for the first run after it has ended.

    Each callback but `on_death` gets a box's id first. `on_picture` stores a picture and returns
    its path. `on_launch_failed` is called when a live box fails. `on_death` is called with the
    cause when the kernel ends without being asked to. `on_input` answers a box's `input()`.
    """

    def __init__(
        self,
        document: Path,
        *,
        working_folder: Callable[[], Path],
        on_entry: Callable[[str, Entry], None],
        on_picture: Callable[[str, bytes, str], str],
        on_registration: Callable[[str, Registration], None],
        on_launch_failed: Callable[[str], None],
        on_death: Callable[[str], None],
        on_input: Callable[[str, str, bool], Awaitable[dict[str, str]]],
    ) -> None:
        self._document = document
        self._working_folder = working_folder
        self._on_entry = on_entry
        self._on_picture = on_picture
        self._on_registration = on_registration
        self._on_launch_failed = on_launch_failed
        self._on_death = on_death
        self._on_input = on_input
        self.on_log: Callable[[str, list[str]], None] = lambda message, tags: None
        self.on_agent_call: Callable[[str, dict[str, Any]], Awaitable[object]] = _no_agent
        """Answers the services whose names begin with `agent.`."""

        self._process: Process | None = None
        self._sandbox = KernelSandbox(document)
        self._writer: asyncio.StreamWriter | None = None
        self._supervisor: asyncio.Task[None] | None = None
        self._start_lock = asyncio.Lock()
        self._is_ready = False
        self._is_closing = False
        self._kill_reason = ""
        self._final_output = ""
        """What the last kernel wrote as it ended, which explains a failure to start."""

        self._request_ids = itertools.count(1)
        self._pending: dict[int, asyncio.Future[Any]] = {}
        self._service_tasks: set[asyncio.Task[None]] = set()
        self._executions = 0
        """The runs and tool calls in progress. All but one of them wait in `ask_agent`."""
        self._last_executed_box = ""

    @property
    def session(self) -> int | None:
        """The id of the Unix session that holds the kernel and its children, if it is running."""
        return self._process.pid if self._process else None

    # Requests.

    async def run(self, python: str, request: ExecuteRequest) -> tuple[BoxState, str]:
        """Run a box, and return its state and any error's summary. Raise if no kernel starts."""
        self._executions += 1
        self._last_executed_box = request.box
        try:
            await self._ensure_started(python)
            state, reason = await self._request("run", **request._asdict())
            return state, reason
        except _KernelGoneError as cause:
            return "failed", f"the kernel {cause}"
        finally:
            self._executions -= 1

    async def tear_down(self, box: str, forget: bool) -> None:
        """End what the box's last run started. With `forget`, drop its variables too."""
        if not self._is_ready:
            return
        if self._executions:  # Another box must not be interrupted for this, so do not wait.
            self._send({"do": "tear_down", "id": 0, "box": box, "forget": forget})
            return
        request = asyncio.ensure_future(self._request("tear_down", box=box, forget=forget))
        await asyncio.wait([request], timeout=2 * _GRACE_SECONDS)
        if not request.done() and not self._executions:  # A live box is blocking the kernel.
            interrupt = asyncio.create_task(self.interrupt())
            request.add_done_callback(lambda _: interrupt.cancel())
        with suppress(_KernelGoneError):
            await request

    async def ask_jedi(
        self, query: str, box: str, ancestors: dict[str, str], *arguments: object
    ) -> dict[str, Any]:
        """Run one of the queries in kernel/completion.py. `ancestors` maps ids to code.

        The kernel answers from the live variables. If it cannot, we answer from the code alone.
        """
        from fieldterm.notebook.kernel.completion import QUERIES

        result = None
        if self._is_ready:
            request = self._request(
                "ask_jedi", query=query, box=box, ancestors=ancestors, arguments=arguments
            )
            with suppress(_KernelGoneError, TimeoutError):
                result = await asyncio.wait_for(request, _JEDI_TIMEOUT_SECONDS)
        if result is None:
            sources = list(ancestors.values())
            result = await asyncio.to_thread(QUERIES[query], sources, {}, *arguments)
        return result or {}

    async def read_table(self, table: str, bounds: tuple[int, int, int, int]) -> TablePage:
        """`bounds` are the first row, the first column, and how many of each."""
        request = self._request("read_table", table=table, bounds=bounds)
        try:
            page = await asyncio.wait_for(request, _TABLE_TIMEOUT_SECONDS)
        except _KernelGoneError:
            return TablePage(state="gone")
        except TimeoutError:
            return TablePage(state="busy")
        return msgspec.convert(page, TablePage)

    async def list_variables(self, boxes: list[str]) -> list[Variable]:
        """Describe the variables that these boxes have defined. No kernel is started for this."""
        if not self._is_ready:
            return []
        request = self._request("list_variables", boxes=boxes)
        try:
            variables = await asyncio.wait_for(request, _VARIABLES_TIMEOUT_SECONDS)
        except _KernelGoneError:
            return []
        except TimeoutError:
            raise FieldtermError("The kernel is too busy to list its variables.") from None
        return msgspec.convert(variables, list[Variable])

    async def call_tool(
        self, registration: Registration, arguments: dict[str, Any]
    ) -> tuple[Any, list[bytes]]:
        """Return the result and pictures of a box's tool. Like a run, it can be interrupted."""
        self._executions += 1
        self._last_executed_box = registration.box
        try:
            reply = await self._request_call("call_tool", registration, arguments=arguments)
            return json.loads(reply["json"]), list(map(base64.b64decode, reply.get("pictures", [])))
        finally:
            self._executions -= 1

    async def call_hook(self, registration: Registration, arguments: list[Any]) -> Any:
        deadline = time.time() + registration.timeout
        return await self._call_function(
            "call_hook",
            registration,
            kind=registration.kind,
            arguments=arguments,
            deadline=deadline,
        )

    async def fork_build(self, registration: Registration, build: dict[str, Any]) -> int:
        """Start a build in a fork of the kernel, and return the id of its process group."""
        return int(await self._call_function("build", registration, build=build))

    async def _call_function(self, action: str, registration: Registration, **fields: Any) -> Any:
        reply = await self._request_call(action, registration, **fields)
        return json.loads(reply["json"])

    async def _request_call(self, action: str, registration: Registration, **fields: Any) -> Any:
        try:
            reply = await self._request(
                action, box=registration.box, number=registration.number, **fields
            )
        except _KernelGoneError as cause:
            raise FieldtermError(f"the kernel {cause}") from None
        if "error" in reply:
            raise FieldtermError(reply["error"])
        return reply

    async def _request(self, action: str, **fields: Any) -> Any:
        if self._writer is None:
            raise _KernelGoneError("was stopped")
        request_id = next(self._request_ids)
        self._pending[request_id] = asyncio.get_running_loop().create_future()
        self._send({"do": action, "id": request_id, **fields})
        try:
            return await self._pending[request_id]
        finally:
            del self._pending[request_id]

    def _send(self, message: dict[str, Any]) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\n")

    # Starting and stopping.

    async def interrupt(self) -> None:
        """Send SIGINT three times, then kill the kernel. Cancel this once the box has stopped."""
        # The second goes to the whole group, as `os.system` ignores SIGINT while its child runs.
        for to_group in (False, True, False):
            if self._process and self._is_ready:
                with suppress(ProcessLookupError, PermissionError):
                    if to_group:
                        os.killpg(self._process.pid, signal.SIGINT)
                    else:
                        os.kill(self._sandbox.kernel_pid(self._process.pid), signal.SIGINT)
            await asyncio.sleep(_GRACE_SECONDS)
        await asyncio.sleep(_GRACE_SECONDS)
        self._kill_reason = "did not answer an interrupt and was killed"
        kill_process(self._process)

    async def close(self) -> None:
        """End the kernel, after giving its boxes a moment to clean up."""
        if not self._is_ready:
            kill_process(self._process)  # A kernel that is still starting holds the lock.
        async with self._start_lock:
            supervisor = self._supervisor
            if supervisor is None:
                return
            self._is_closing = True
            with suppress(_KernelGoneError, TimeoutError):
                await asyncio.wait_for(self._request("close"), 3 * _GRACE_SECONDS)
            kill_process(self._process)
            await asyncio.wait([supervisor])

    async def _ensure_started(self, python: str) -> None:
        async with self._start_lock:
            if self._is_ready:
                return
            if not self._working_folder().is_dir():
                raise FieldtermError(
                    f"The working folder {self._working_folder()} is gone. F in the workspace, or"
                    " `fieldterm box cwd DIR`, chooses another."
                )
            executable = find_python(python, self._document)
            self._is_closing = False
            self._kill_reason = ""
            self._final_output = ""
            await self._spawn(executable)
            try:
                hello = self._request("hello", libraries=completion_libraries())
                await asyncio.wait_for(hello, _START_TIMEOUT_SECONDS)
            except (_KernelGoneError, TimeoutError) as error:
                kill_process(self._process)
                if self._supervisor:
                    await asyncio.wait([self._supervisor])
                cause = str(error) or "did not answer"
                details = self._final_output.strip()[-500:] or f"it {cause}"
                logger().warning("A kernel could not be started: it %s", cause)
                raise FieldtermError(
                    f"No kernel could be started with {executable}: {details}"
                ) from None
            self._is_ready = True
            logger().info("Kernel %s started", self.session)

    async def _spawn(self, executable: str) -> None:
        argv, environment = self._sandbox.prepare(
            executable, _KERNEL_SCRIPT, self._working_folder()
        )
        self._show_notice(self._sandbox.notice)
        our_socket, kernel_socket = socket.socketpair()
        # The kernel reads these pipes itself. We keep them open to read what it writes as it dies.
        stdout_read, stdout_write = os.pipe()
        stderr_read, stderr_write = os.pipe()
        inherited = (kernel_socket.fileno(), stdout_read, stderr_read)
        try:
            process = await start_process(
                [*argv, *map(str, inherited)],
                stdin=subprocess.DEVNULL,
                stdout=stdout_write,
                stderr=stderr_write,
                pass_fds=inherited,
                cwd=self._working_folder(),
                env=environment,
            )
        except OSError as error:
            for descriptor in (our_socket.detach(), stdout_read, stderr_read):
                os.close(descriptor)
            raise FieldtermError(f"{executable} cannot be run: {error.strerror}") from None
        finally:
            for descriptor in (kernel_socket.detach(), stdout_write, stderr_write):
                os.close(descriptor)
        self._process = process
        watchdog = await start_watchdog(process.pid)
        reader, self._writer = await asyncio.open_unix_connection(
            sock=our_socket, limit=_MAX_MESSAGE_BYTES
        )
        self._supervisor = asyncio.create_task(
            self._supervise(process, watchdog, reader, stdout_read, stderr_read)
        )

    async def _supervise(
        self,
        process: Process,
        watchdog: Process,
        reader: asyncio.StreamReader,
        stdout_pipe: int,
        stderr_pipe: int,
    ) -> None:
        """Read the kernel's messages until it exits, and then clean up after it."""
        listener = asyncio.create_task(self._read_messages(reader))
        exit_code = await process.wait()
        await watchdog.communicate(b"\n")  # This kills the kernel's children.
        await asyncio.wait([listener], timeout=_GRACE_SECONDS)  # A daemon may hold the socket open.
        listener.cancel()
        self._read_final_output(stdout_pipe, "stdout")
        self._read_final_output(stderr_pipe, "stderr")
        self._show_notice(await self._sandbox.finish())

        cause = self._kill_reason or describe_exit(exit_code)
        is_unexpected = self._is_ready and not self._is_closing
        if self._writer:
            self._writer.close()
        self._process = None
        self._writer = None
        self._supervisor = None
        self._is_ready = False
        if is_unexpected:
            logger().warning("Kernel %d %s", process.pid, cause)
            self._on_death(cause)
        for future in self._pending.values():
            if not future.done():
                future.set_exception(_KernelGoneError(cause))

    def _show_notice(self, notice: str) -> None:
        if notice:
            self._on_entry(self._last_executed_box, Entry("stderr", f"{notice}\n"))

    def _read_final_output(self, pipe: int, kind: Literal["stdout", "stderr"]) -> None:
        """Show what the dead kernel left in a pipe, such as a crash report, and close the pipe."""
        os.set_blocking(pipe, False)
        with suppress(BlockingIOError):
            self._final_output = os.read(pipe, 1 << 20).decode(errors="replace")
            if self._final_output and self._is_ready:
                self._on_entry(self._last_executed_box, Entry(kind, self._final_output))
        os.close(pipe)

    # Messages from the kernel.

    async def _read_messages(self, reader: asyncio.StreamReader) -> None:
        try:
            while (line := await reader.readline()).endswith(b"\n"):
                self._on_message(msgspec.json.decode(line))
                await asyncio.sleep(0)  # So that endless output cannot starve the engine's clients.
        except ConnectionError:
            pass
        except (ValueError, msgspec.DecodeError, KeyError, TypeError):
            self._kill_reason = "sent something unreadable and was killed"
        await asyncio.sleep(_GRACE_SECONDS)
        kill_process(self._process)  # Without its socket it is of no use, even if it is alive.

    def _on_message(self, message: dict[str, Any]) -> None:
        if "entry" in message:
            self._on_output(message)
        elif "registration" in message:
            registration = msgspec.convert(message["registration"], Registration)
            self._on_registration(message["box"], registration)
        elif "log" in message:
            self.on_log(message["log"], message["tags"])
        elif "failed" in message:
            self._on_launch_failed(message["failed"])
        elif "service" in message:
            task = asyncio.create_task(self._answer_service_call(message))
            self._service_tasks.add(task)
            task.add_done_callback(self._service_tasks.discard)
        else:
            future = self._pending.get(message["id"])
            if future and not future.done():
                future.set_result(message["result"])

    def _on_output(self, message: dict[str, Any]) -> None:
        box = message["box"]
        entry = msgspec.convert(message["entry"], Entry)
        if picture := message.get("picture"):
            encoded, suffix = picture
            try:
                entry.image = self._on_picture(box, base64.b64decode(encoded), suffix)
            except OSError as error:
                entry.text += f" (not saved: {error.strerror})"
        self._on_entry(box, entry)

    async def _answer_service_call(self, message: dict[str, Any]) -> None:
        writer = self._writer
        if message["service"] == "input":
            asked = message["with"]
            answer = await self._on_input(asked["box"], asked["prompt"], asked["hidden"])
            reply = {"do": "reply", "id": message["id"], "result": answer}
        elif message["service"].startswith("agent."):
            reply = {"do": "reply", "id": message["id"]}
            try:
                reply["result"] = await self.on_agent_call(message["service"], message["with"])
            except Exception as error:  # It is raised again in the box that made the call.
                reply["error"] = describe(error)
        else:
            reply = await services.reply_to(message)
        if writer is self._writer:  # Otherwise the kernel that asked has been replaced.
            self._send(reply)
