"""The engine's hold on its kernel: starting it, asking it, interrupting it, and its death."""

import asyncio
import base64
import itertools
import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fieldterm.errors import FieldtermError
from fieldterm.notebook.model import BoxState, Entry
from fieldterm.notebook.runs import services
from fieldterm.notebook.runs.interpreter import box_environment, find_python, lent_libraries
from fieldterm.notebook.runs.registry import Registration
from fieldterm.processes import describe_exit, signal_group, start_watchdog

_START = Path(__file__).parents[1] / "kernel" / "start.py"
_LONGEST_MESSAGE = 128 << 20
_PATIENCE = 0.7
_START_PATIENCE = 30.0


class ExecuteRequest(NamedTuple):
    box: str
    name: str
    code: str
    ancestors: list[str]
    launch: bool
    width: int


class _KernelGoneError(Exception):
    pass


class KernelProcess:
    def __init__(
        self,
        document: Path,
        on_entry: Callable[[str, Entry], None],
        on_picture: Callable[[str, bytes, str], str],
        on_failure: Callable[[str], None],
        on_death: Callable[[str], None],
        on_offer: Callable[[str, Registration], None],
    ) -> None:
        """`on_failure` hears of a launched box that fails later; `on_death` gets the cause."""
        self._document = document
        self._on_entry, self._on_picture = on_entry, on_picture
        self._on_failure, self._on_death, self._on_offer = on_failure, on_death, on_offer
        self._process: asyncio.subprocess.Process | None = None
        self._writer: asyncio.StreamWriter | None = None
        self._life: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._starting = asyncio.Lock()
        self._ready = self._closing = False
        self._running = self._last_run = self._killed_for = self._last_words = ""

    @property
    def session(self) -> int | None:
        return self._process.pid if self._process else None

    async def run(self, python: str, order: ExecuteRequest) -> tuple[BoxState, str]:
        """How it ended, and the error's last line. Raises if no kernel can be started."""
        self._running = self._last_run = order.box
        try:
            await self._start(python)
            state, reason = await self._ask("run", **order._asdict())
            return state, reason
        except _KernelGoneError as gone:
            return "failed", f"the kernel {gone}"
        finally:
            self._running = ""

    async def interrupt(self) -> None:
        """Ever less gently, until this is cancelled or the kernel is dead."""
        # The group has the box's child processes: `os.system` ignores the signal while it waits.
        for send in (os.kill, os.killpg, os.kill, None):
            if send and self._process and self._ready:
                with suppress(ProcessLookupError, PermissionError):
                    send(self._process.pid, signal.SIGINT)
            await asyncio.sleep(_PATIENCE)
        self._killed_for = "did not answer an interrupt and was killed"
        self._kill()

    async def tear_down(self, box: str, forget: bool) -> None:
        """End what the box's run registered. With `forget`, drop its variables too."""
        if not self._ready:
            return
        if self._running:  # Another box has the kernel, and must not be interrupted for this.
            self._send({"do": "retire", "id": 0, "box": box, "forget": forget})
            return
        retired = asyncio.ensure_future(self._ask("retire", box=box, forget=forget))
        if not (await asyncio.wait([retired], timeout=2 * _PATIENCE))[0] and not self._running:
            interrupting = asyncio.create_task(self.interrupt())
            retired.add_done_callback(lambda _: interrupting.cancel())
        with suppress(_KernelGoneError):
            await retired

    async def ask_jedi(
        self, question: str, box: str, ancestors: dict[str, str], *details: object
    ) -> dict[str, Any]:
        """Ask jedi: of the live names if there is a kernel; else of the code alone."""
        from fieldterm.notebook.kernel.completion import QUESTIONS

        found = None
        if self._ready:
            with suppress(_KernelGoneError, TimeoutError):
                about = {"box": box, "ancestors": ancestors, "details": details}
                found = await asyncio.wait_for(self._ask("consult", question=question, **about), 10)
        if found is None:
            found = await asyncio.to_thread(
                QUESTIONS[question], [*ancestors.values()], {}, *details
            )
        return found or {}

    async def call_tool(self, registration: Registration, arguments: dict[str, Any]) -> Any:
        """Like a run, it has the kernel to itself and can be interrupted."""
        self._running = self._last_run = registration.box
        try:
            return await self._call("call_tool", registration, arguments=arguments)
        finally:
            self._running = ""

    async def call_hook(self, registration: Registration, values: list[Any]) -> Any:
        deadline = time.time() + registration.timeout
        return await self._call(
            "call_hook", registration, kind=registration.kind, values=values, deadline=deadline
        )

    async def fork_build(self, registration: Registration, order: dict[str, Any]) -> int:
        """Returns the id of the new process, which leads a group."""
        return int(await self._call("build", registration, order=order))

    async def _call(self, action: str, registration: Registration, **details: Any) -> Any:
        try:
            outcome = await self._ask(
                action, box=registration.box, number=registration.number, **details
            )
        except _KernelGoneError as gone:
            raise FieldtermError(f"the kernel {gone}") from None
        if "error" in outcome:
            raise FieldtermError(outcome["error"])
        return json.loads(outcome["json"])

    async def close(self) -> None:
        """Boxes get a moment to clean up."""
        if not self._ready:
            self._kill()  # One that is still starting would hold the lock.
        async with self._starting:
            if (life := self._life) is None:
                return
            self._closing = True
            with suppress(_KernelGoneError, TimeoutError):
                await asyncio.wait_for(self._ask("close"), 3 * _PATIENCE)
            self._kill()
            await asyncio.wait([life])

    async def _start(self, python: str) -> None:
        async with self._starting:
            if self._ready:
                return
            executable = find_python(python, self._document)
            self._closing, self._killed_for, self._last_words = False, "", ""
            await self._spawn(executable)
            try:
                await asyncio.wait_for(
                    self._ask("hello", libraries=lent_libraries()), _START_PATIENCE
                )
            except (_KernelGoneError, TimeoutError) as error:
                self._kill()
                if self._life:
                    await asyncio.wait([self._life])
                why = self._last_words.strip()[-500:] or f"it {str(error) or 'did not answer'}"
                raise FieldtermError(
                    f"No kernel could be started with {executable}: {why}"
                ) from None
            self._ready = True

    async def _spawn(self, executable: str) -> None:
        ours, theirs = socket.socketpair()
        # The kernel reads its own output. We keep the read ends for what it says as it dies.
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()
        handles = theirs.fileno(), out, err
        try:
            self._process = process = await asyncio.create_subprocess_exec(
                *(executable, str(_START), *map(str, handles)),
                stdin=subprocess.DEVNULL,
                stdout=out_end,
                stderr=err_end,
                pass_fds=handles,
                cwd=self._document,
                env=box_environment(executable),
                start_new_session=True,
            )
        except OSError as error:
            for handle in (ours.detach(), out, err):
                os.close(handle)
            raise FieldtermError(f"{executable} cannot be run: {error.strerror}") from None
        finally:
            for handle in (theirs.detach(), out_end, err_end):
                os.close(handle)
        watchdog = await start_watchdog(process.pid)
        reader, self._writer = await asyncio.open_unix_connection(sock=ours, limit=_LONGEST_MESSAGE)
        self._life = asyncio.create_task(self._live(process, watchdog, reader, (out, err)))

    async def _live(
        self,
        process: asyncio.subprocess.Process,
        watchdog: asyncio.subprocess.Process,
        reader: asyncio.StreamReader,
        pipes: tuple[int, int],
    ) -> None:
        listening = asyncio.create_task(self._listen(reader))
        code = await process.wait()
        await watchdog.communicate(b"\n")
        await asyncio.wait([listening], timeout=_PATIENCE)  # A daemon may hold the socket open.
        listening.cancel()
        for pipe, kind in zip(pipes, ("stdout", "stderr"), strict=True):
            os.set_blocking(pipe, False)
            with suppress(BlockingIOError):
                self._last_words = text = os.read(pipe, 1 << 20).decode(errors="replace")
                if text and self._ready:
                    self._on_entry(self._last_run, Entry(kind, text))  # type: ignore[arg-type]
            os.close(pipe)
        cause, unasked = self._killed_for or describe_exit(code), self._ready and not self._closing
        if self._writer:
            self._writer.close()
        self._process, self._writer, self._life, self._ready = None, None, None, False
        if unasked:
            self._on_death(cause)
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(_KernelGoneError(cause))

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        try:
            while (line := await reader.readline()).endswith(b"\n"):
                self._hear(msgspec.json.decode(line))
                await asyncio.sleep(0)  # A flood leaves the engine's clients their turn.
        except ConnectionError:
            pass
        except (ValueError, msgspec.DecodeError, KeyError, TypeError):
            self._killed_for = "sent something unreadable and was killed"
        await asyncio.sleep(_PATIENCE)
        self._kill()  # It has closed its socket, so it is of no use even if it lives.

    def _hear(self, message: dict[str, Any]) -> None:
        if "entry" in message:
            entry = msgspec.convert(message["entry"], Entry)
            if picture := message.get("picture"):
                try:
                    entry.image = self._on_picture(
                        message["box"], base64.b64decode(picture[0]), picture[1]
                    )
                except OSError as error:
                    entry.text += f" (not saved: {error.strerror})"
            self._on_entry(message["box"], entry)
        elif "offer" in message:
            self._on_offer(message["box"], msgspec.convert(message["offer"], Registration))
        elif "failed" in message:
            self._on_failure(message["failed"])
        elif "service" in message:
            self._tasks.add(task := asyncio.create_task(self._serve(message)))
            task.add_done_callback(self._tasks.discard)
        elif (future := self._waiting.get(message["id"])) and not future.done():
            future.set_result(message["result"])

    async def _serve(self, message: dict[str, Any]) -> None:
        writer = self._writer
        reply = await services.reply_to(message)
        if writer is self._writer:
            self._send(reply)

    async def _ask(self, action: str, **details: Any) -> Any:
        if self._writer is None:
            raise _KernelGoneError("was stopped")
        number = next(self._ids)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._send({"do": action, "id": number, **details})
        try:
            return await self._waiting[number]
        finally:
            del self._waiting[number]

    def _send(self, message: dict[str, Any]) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\n")

    def _kill(self) -> None:
        if self._process and self._process.returncode is None:
            signal_group(self._process.pid, signal.SIGKILL)
