"""Keeps one MCP server connected in the background, and offers its tools."""

import asyncio
import hashlib
import re
import time
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from fieldterm.agent.mcp.model import CallReply, DisconnectedError, RemoteTool
from fieldterm.agent.mcp.settings import McpSettings, checked_settings
from fieldterm.agent.server_settings import ServerTable
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult
from fieldterm.agent.truncation import safe_cut
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.errors import FieldtermError, describe

if TYPE_CHECKING:
    from fieldterm.agent.mcp.client import Connection

MAX_RESULT_CHARS = 100_000
RETRY_DELAYS = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 60.0)
_MAX_WIRE_NAME_CHARS = 64
_REFRESH_SECONDS = 30
_CLOSE_SECONDS = 5


class McpServer:
    def __init__(self, name: str, table: ServerTable, secrets: KnownSecrets) -> None:
        self.name = name
        self.table = table
        self.state: Literal["connecting", "connected", "failed"] = "connecting"
        self.problem = ""
        self.tools: list[Tool] = []
        """They stay while it reconnects, so that the prompt is steady and a call is told why."""
        self.has_tried = asyncio.Event()
        self._secrets = secrets
        self._connection: Connection | None = None
        self._disconnect = asyncio.Event()
        self._is_closing = False
        self._task = asyncio.create_task(self._keep_connected())

    def status(self) -> str:
        if self.state == "connected":
            return f"connected, with {format_count(len(self.tools), 'tool')}"
        return f"{self.state}: {self.problem}" if self.problem else self.state

    async def close(self) -> None:
        self._is_closing = True
        self._disconnect.set()
        if self._connection:  # Cancelling would cut short the SDK's own ending of the process.
            await asyncio.wait([self._task], timeout=_CLOSE_SECONDS)
        self._task.cancel()
        await asyncio.wait([self._task], timeout=_CLOSE_SECONDS)

    async def _keep_connected(self) -> None:
        try:
            settings = checked_settings(self.name, self.table.values, self._secrets)
        except FieldtermError as error:
            self._fail(describe(error))
            return
        await asyncio.to_thread(import_module, "fieldterm.agent.mcp.client")
        failures = 0
        while not self._is_closing:
            self.state = "connecting"
            started = time.monotonic()
            try:
                await self._stay_connected(settings)
                self._fail("the connection ended")
            except Exception as error:  # Whatever a server does must not end this loop.
                self._fail(_first_cause(error))
            if time.monotonic() - started > RETRY_DELAYS[-1]:
                failures = 0
            if not self._is_closing:
                await asyncio.sleep(RETRY_DELAYS[min(failures, len(RETRY_DELAYS) - 1)])
            failures += 1

    async def _stay_connected(self, settings: McpSettings) -> None:
        """Listing the tools now and then finds new ones, and finds a server that has died."""
        from fieldterm.agent.mcp.client import connect

        self._disconnect.clear()
        async with connect(settings, self.table.folder) as connection:
            try:
                while not self._disconnect.is_set():
                    listed = await connection.list_tools()
                    self.tools = [self._as_tool(each) for each in listed]
                    self._connection = connection
                    self.state, self.problem = "connected", ""
                    self.has_tried.set()
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._disconnect.wait(), _REFRESH_SECONDS)
            finally:
                self._connection = None

    def _fail(self, problem: str) -> None:
        self.state = "failed"
        self.problem = one_line(self._secrets.hide(problem), 300)
        self.has_tried.set()

    def _as_tool(self, remote: RemoteTool) -> Tool:
        return Tool(
            name=tool_name(self.name, remote.name),
            description=f"From the MCP server {self.name}. {remote.description}".strip(),
            schema=remote.schema,
            run=partial(self._run, remote.name),
            namespace=f"mcp__{self.name}",
            effects=("UNDECLARED",),
            checks_own_arguments=True,
        )

    async def _run(self, name: str, context: ToolContext, /, **arguments: Any) -> ToolResult:
        if context.from_archive:
            if not await context.may_send_archive_text(f"mcp:{self.name}"):
                raise FieldtermError(
                    f"Not called: this chat holds archive text, which may not go to {self.name}."
                )
            arguments = await asyncio.to_thread(context.redactor().value, arguments)
        reply = await self._call(name, arguments)

        text = reply.text
        if len(text) > MAX_RESULT_CHARS:
            end = await asyncio.to_thread(safe_cut, context.redactor(), text, MAX_RESULT_CHARS)
            text = f"{text[:end]}\n[{len(text) - end:,} more characters were left out]"
        if reply.is_error:
            return ToolResult({"error": True, "message": text}, reply.pictures)
        return ToolResult({"text": text}, reply.pictures)

    async def _call(self, name: str, arguments: JsonObject) -> CallReply:
        if self._connection is None:
            raise FieldtermError(f"The MCP server {self.name} is not connected ({self.status()}).")
        try:
            return await self._connection.call(name, arguments)
        except TimeoutError:
            setting = f"mcp_servers.{self.name}.timeout_seconds"
            raise FieldtermError(f"The server did not answer within {setting}.") from None
        except DisconnectedError:
            self._disconnect.set()
            self._fail("the connection ended")
            raise FieldtermError(
                f"The MCP server {self.name} went away during the call, which may have done part"
                " of its work. It is being connected again."
            ) from None


def tool_name(server: str, remote: str) -> str:
    """A name that providers refuse, or that is too long, is altered and ends in a hash."""
    name = f"mcp__{server}__{remote}"
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if plain == name and len(name) <= _MAX_WIRE_NAME_CHARS:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{plain[: _MAX_WIRE_NAME_CHARS - len(digest) - 1]}_{digest}"


def _first_cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return describe(error) if isinstance(error, OSError) else str(error) or type(error).__name__
