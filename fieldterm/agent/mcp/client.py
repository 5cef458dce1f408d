"""A connection to one MCP server through the official SDK, in our own types."""

import asyncio
import base64
import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2
import mcp
import msgspec
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from fieldterm import __version__
from fieldterm.agent.mcp.model import CallReply, DisconnectedError, RemoteTool
from fieldterm.agent.mcp.settings import McpSettings
from fieldterm.agent.tools.definition import JsonObject
from fieldterm.agent.tools.pictures import to_model_png
from fieldterm.errors import FieldtermError

_MIN_START_SECONDS = 60
_MAX_TOOL_PAGES = 100
_MAX_PICTURES = 20
_MAX_EVENT_BYTES = 32 << 20  # The SDK's own limit is too small for a screenshot.

# The SDK logs what servers say, and our logs hold nothing that anyone said.
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("mcp").propagate = False


class Connection:
    def __init__(self, client: mcp.Client, call_seconds: float) -> None:
        self._client = client
        self._call_seconds = call_seconds

    async def list_tools(self) -> list[RemoteTool]:
        tools: list[RemoteTool] = []
        cursor = None
        for _ in range(_MAX_TOOL_PAGES):
            page = await self._client.list_tools(cursor=cursor)
            for each in page.tools:
                tools.append(RemoteTool(each.name, each.description or "", each.input_schema))
            cursor = page.next_cursor
            if not cursor:
                break
        return tools

    async def call(self, name: str, arguments: JsonObject) -> CallReply:
        """Raises TimeoutError, DisconnectedError, or FieldtermError with the server's error."""
        try:
            result = await self._client.call_tool(name, arguments, self._call_seconds)
        except mcp.RequestTimeoutError:
            raise TimeoutError from None
        except (mcp.ConnectionClosedError, mcp.SessionNotFoundError):
            raise DisconnectedError from None
        except mcp.MCPError as error:
            raise FieldtermError(f"The server answered with an error: {error}") from None
        return await asyncio.to_thread(_read_result, result)


@asynccontextmanager
async def connect(settings: McpSettings, folder: Path) -> AsyncIterator[Connection]:
    async with AsyncExitStack() as stack:
        client = mcp.Client(
            await _transport(settings, folder, stack),
            client_info=types.Implementation(name="fieldterm", version=__version__),
            read_timeout_seconds=max(settings.timeout_seconds, _MIN_START_SECONDS),
            validate_tool_results=False,
            cache=None,
        )
        yield Connection(await stack.enter_async_context(client), settings.timeout_seconds)


async def _transport(settings: McpSettings, folder: Path, stack: AsyncExitStack) -> Any:
    if settings.command:
        # The SDK adds only a few plain variables, such as PATH, so no key is passed on unasked.
        program = StdioServerParameters(
            command=settings.command, args=settings.args, env=settings.env, cwd=folder
        )
        return stdio_client(program, errlog=stack.enter_context(Path(os.devnull).open("w")))
    if settings.transport == "sse":
        return sse_client(settings.url, settings.headers, max_sse_event_size=_MAX_EVENT_BYTES)
    # The SDK times each request. A stream of events may rightly be silent for longer.
    http = httpx2.AsyncClient(headers=settings.headers, timeout=httpx2.Timeout(30, read=None))
    return streamable_http_client(
        settings.url,
        http_client=await stack.enter_async_context(http),
        max_sse_event_size=_MAX_EVENT_BYTES,
    )


def _read_result(result: types.CallToolResult) -> CallReply:
    texts: list[str] = []
    pictures: list[bytes] = []
    for item in result.content:
        if isinstance(item, types.TextContent):
            texts.append(item.text)
        elif isinstance(item, types.ImageContent) and len(pictures) < _MAX_PICTURES:
            try:
                pictures.append(to_model_png(base64.b64decode(item.data)))
            except (ValueError, OSError):
                texts.append("[a picture that could not be read]")
        else:
            texts.append(f"[content of type {item.type} was left out]")
    if not result.content and result.structured_content is not None:
        texts.append(msgspec.json.encode(result.structured_content).decode())
    return CallReply("\n".join(texts), pictures, bool(result.is_error))
