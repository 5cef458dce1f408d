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
from fieldterm.agent.archive.team import team_tools
from fieldterm.agent.archive.tools import ArchiveTools
from fieldterm.agent.archive.view import ArchiveView
from fieldterm.agent.archive.work_tools import WorkTools, opener_for
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, wire_name
from fieldterm.chatlog.indexing import catch_up
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team.settings import joined_team
from fieldterm.cli.shared.archive import add_team_flag
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import data_folder
from fieldterm.lenses.library import Library
from fieldterm.notebook.locations import document_folder

_CLIENT_NAME = "mcp"
_READ_ONLY_EFFECTS = {"READ_DOCUMENT", "FILESYSTEM_READ", "CAPTURE_IMAGE"}
_OPEN_WORLD_EFFECTS = {"EXECUTE_CODE", "NETWORK", "UNDECLARED"}
_DESTRUCTIVE_EFFECTS = _OPEN_WORLD_EFFECTS | {"MUTATE_DOCUMENT"}
_POLL_SECONDS = 1.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--doc", metavar="DIR", help="serve this document's tools too")
    parser.add_argument("--yes", action="store_true", help="approve every call to the document")
    parser.add_argument(
        "--repo",
        metavar="DIR",
        action="append",
        help="a repository that why and blame may read, in place of this folder's; can be repeated",
    )
    add_team_flag(parser)


def run(args: argparse.Namespace) -> int:
    repositories = [Path(folder).resolve() for folder in args.repo or ["."]]
    with ExitStack() as exit_stack:
        if args.team:
            joined_team(data_folder())  # The server may be down for now, but there must be one.
            tools = team_tools(opener_for(repositories))
        else:
            tools = _own_tools(exit_stack.enter_context(Archive.open()), repositories)
        document = document_folder(args.doc) if args.doc else None
        asyncio.run(_McpServer(tools, document, args.yes, exit_stack).serve())
    return 0


def _own_tools(archive: Archive, repositories: list[Path]) -> list[Tool]:
    def open_view(context: ToolContext) -> ArchiveView:
        catch_up(archive)
        return ArchiveView(Library(archive), Redactor())

    work_tools = WorkTools(open_view, opener_for(repositories))
    return [*ArchiveTools(open_view).tools(), *work_tools.tools()]


class _McpServer:
    """The archive's tools run in this process. A document's tools run in its engine."""

    def __init__(
        self, tools: list[Tool], document: Path | None, yes: bool, exit_stack: ExitStack
    ) -> None:
        self._document = document
        self._yes = yes
        self._exit_stack = exit_stack
        self._engine: Client | None = None
        self._archive_tools = {tool.wire_name: tool for tool in tools}
        self._document_tools: list[p.ToolInfo] | None = None
        """The document's tools, as the client was last told of them."""
        self._subscriptions = InMemorySubscriptionBus()
        self._legacy_session: ServerSession | None = None
        """The session of a client whose version of the protocol has no subscriptions."""

    async def serve(self) -> None:
        server: Server[Any] = Server(
            "fieldterm",
            version=__version__,
            on_list_tools=self._on_list_tools,
            on_call_tool=self._on_call_tool,
            on_subscriptions_listen=ListenHandler(self._subscriptions) if self._document else None,
        )
        notifications = NotificationOptions(tools_changed=bool(self._document))
        async with stdio_server() as (reader, writer), asyncio.TaskGroup() as tasks:
            poller = tasks.create_task(self._poll_document_tools())
            await server.run(reader, writer, server.create_initialization_options(notifications))
            poller.cancel()

    async def _poll_document_tools(self) -> None:
        """Watching the engine's events instead would make it think that a person can approve."""
        while self._document:
            await asyncio.sleep(_POLL_SECONDS)
            # An engine that someone stopped is not started again just for this.
            if self._document_tools is not None and self._is_connected:
                with suppress(FieldtermError):
                    await self._notify_if_tools_changed()

    async def _notify_if_tools_changed(self) -> None:
        tools = await self._ask_engine(p.ListTools())
        if tools != self._document_tools:
            self._document_tools = tools
            await self._subscriptions.publish(ToolsListChanged())
            if self._legacy_session:
                await self._legacy_session.send_tool_list_changed()

    async def _on_list_tools(self, context: Any, parameters: Any) -> types.ListToolsResult:
        tools = [
            p.ToolInfo(tool.name, tool.description, tool.schema, tool.effects)
            for tool in self._archive_tools.values()
        ]
        if self._document:
            self._document_tools = document_tools = await self._ask_engine(p.ListTools())
            tools += document_tools
            if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                self._legacy_session = context.session
        return types.ListToolsResult(tools=[_to_mcp_tool(tool) for tool in tools])

    async def _on_call_tool(
        self, context: Any, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            result = await self._call_tool(wire_name(call.name), call.arguments or {})
        except (FieldtermError, OSError) as error:
            result = ToolResult({"error": True, "message": describe(error)})
        redacted = await asyncio.to_thread(Redactor().value, result.data)
        content: list[Any] = [types.TextContent(text=msgspec.json.encode(redacted).decode())]
        for picture in result.pictures:
            encoded = base64.b64encode(picture).decode()
            content.append(types.ImageContent(data=encoded, mime_type="image/png"))
        return types.CallToolResult(content=content, is_error=not result.ok)

    async def _call_tool(self, name: str, arguments: JsonObject) -> ToolResult:
        if tool := self._archive_tools.get(name):
            context = ToolContext(folder=data_folder(), caller=_CLIENT_NAME)
            return await tool.run(context, **tool.parse_arguments(arguments))
        if not self._document:
            raise FieldtermError(f"There is no tool '{name}'.")
        answer = await self._ask_engine(p.CallTool(name, arguments, self._yes))
        return ToolResult(answer.result, pictures=answer.pictures)

    @property
    def _is_connected(self) -> bool:
        return self._engine is not None and not self._engine.closed.is_set()

    async def _ask_engine(self, request: p.Request[Any]) -> Any:
        assert self._document
        if self._engine is None or not self._is_connected:
            client = await asyncio.to_thread(Client.connect, self._document, _CLIENT_NAME)
            self._engine = self._exit_stack.enter_context(client)
        return await asyncio.wrap_future(self._engine.request(request))


def _to_mcp_tool(tool: p.ToolInfo) -> types.Tool:
    effects = set(tool.effects)
    is_unknown = not effects  # A tool that declares no effects may do anything.
    hints = types.ToolAnnotations(
        read_only_hint=not is_unknown and effects <= _READ_ONLY_EFFECTS,
        destructive_hint=is_unknown or bool(effects & _DESTRUCTIVE_EFFECTS),
        open_world_hint=is_unknown or bool(effects & _OPEN_WORLD_EFFECTS),
    )
    return types.Tool(
        name=wire_name(tool.name),
        description=Redactor().text(tool.description),
        input_schema=tool.schema,
        annotations=hints,
    )
