"""`fieldterm mcp`: the archive's tools, and a document's, for other agents. All is redacted."""

import argparse
import asyncio
import base64
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec
from mcp import types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from fieldterm import __version__
from fieldterm.agent.archive.tools import ArchiveTools
from fieldterm.agent.archive.view import ArchiveReading
from fieldterm.agent.tools.definition import JsonObject, ToolContext, succeeded, wire_name
from fieldterm.chatlog.indexing import catch_up
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.store import Archive
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.errors import FieldtermError, describe
from fieldterm.lenses.library import Library
from fieldterm.notebook.locations import document_folder

_ONLY_READ = {"READ_DOCUMENT", "FILESYSTEM_READ", "CAPTURE_IMAGE"}
_REACH_OUT = {"EXECUTE_CODE", "NETWORK", "UNDECLARED"}
_POLL_SECONDS = 1.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--doc", metavar="DIR", help="serve this document's tools too")
    parser.add_argument("--yes", action="store_true", help="approve every call to the document")


def run(args: argparse.Namespace) -> int:
    with Archive.open() as archive, ExitStack() as closing:
        document = document_folder(args.doc) if args.doc else None
        asyncio.run(_Tools(archive, document, args.yes, closing).serve())
    return 0


class _Tools:
    def __init__(
        self, archive: Archive, document: Path | None, yes: bool, closing: ExitStack
    ) -> None:
        self._archive, self._document, self._yes, self._closing = archive, document, yes, closing
        self._client: Client | None = None
        self._own = {t.wire_name: t for t in ArchiveTools(self._reading, lambda use: "mcp").tools()}
        self._listed: list[p.ToolInfo] | None = None
        """The document's tools, as the client was last told of them."""
        self._subscriptions = InMemorySubscriptionBus()
        self._session: ServerSession | None = None
        """Of a client whose version of the protocol has no subscriptions."""

    async def serve(self) -> None:
        server: Server[Any] = Server(
            "fieldterm",
            version=__version__,
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=ListenHandler(self._subscriptions) if self._document else None,
        )
        changes = NotificationOptions(tools_changed=bool(self._document))
        async with stdio_server() as (reading, writing), asyncio.TaskGroup() as tasks:
            polling = tasks.create_task(self._poll_tools())
            await server.run(reading, writing, server.create_initialization_options(changes))
            polling.cancel()

    async def _poll_tools(self) -> None:
        """Watching the engine's events instead would make it think that a person can approve."""
        while self._document:
            await asyncio.sleep(_POLL_SECONDS)
            # An engine that someone stopped is not started again just for this.
            if self._listed is not None and self._client and not self._client.closed.is_set():
                with suppress(FieldtermError):
                    if (tools := await self._engine(p.ListTools())) != self._listed:
                        self._listed = tools
                        await self._subscriptions.publish(ToolsListChanged())
                        if self._session:
                            await self._session.send_tool_list_changed()

    def _reading(self, use: ToolContext) -> ArchiveReading:
        catch_up(self._archive)
        return ArchiveReading(Library(self._archive), Redactor())

    async def _engine(self, request: p.Request[Any]) -> Any:
        assert self._document
        if self._client is None or self._client.closed.is_set():
            connected = await asyncio.to_thread(Client.connect, self._document, "mcp")
            self._client = self._closing.enter_context(connected)
        return await asyncio.wrap_future(self._client.request(request))

    async def _list(self, context: Any, parameters: Any) -> types.ListToolsResult:
        listed = [
            p.ToolInfo(t.name, t.description, t.schema, t.effects) for t in self._own.values()
        ]
        if self._document:
            self._listed = tools = await self._engine(p.ListTools())
            listed += tools
            if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                self._session = context.session
        return types.ListToolsResult(tools=list(map(_declared, listed)))

    async def _call(self, context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        name, arguments, use = wire_name(call.name), call.arguments or {}, ToolContext(None)
        try:
            if tool := self._own.get(name):
                result: JsonObject = await tool.run(use, **tool.checked(arguments))
            elif self._document:
                done = await self._engine(p.CallTool(name, arguments, self._yes))
                result, use.pictures = done.result, done.pictures
            else:
                raise FieldtermError(f"There is no tool '{name}'.")
        except (FieldtermError, OSError) as error:
            result = {"error": True, "message": describe(error)}
        result = await asyncio.to_thread(Redactor().value, result)
        content: list[Any] = [types.TextContent(text=msgspec.json.encode(result).decode())]
        for picture in use.pictures:
            encoded = base64.b64encode(picture).decode()
            content.append(types.ImageContent(data=encoded, mime_type="image/png"))
        return types.CallToolResult(content=content, is_error=not succeeded(result))


def _declared(tool: p.ToolInfo) -> types.Tool:
    effects = set(tool.effects)
    hints = types.ToolAnnotations(
        read_only_hint=bool(effects) and effects <= _ONLY_READ,
        destructive_hint=not effects or bool(effects & (_REACH_OUT | {"MUTATE_DOCUMENT"})),
        open_world_hint=not effects or bool(effects & _REACH_OUT),
    )
    words = Redactor().text(tool.description)
    return types.Tool(
        name=wire_name(tool.name), description=words, input_schema=tool.schema, annotations=hints
    )
