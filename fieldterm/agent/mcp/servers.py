"""The MCP servers of one engine, which its chats share."""

import asyncio
from contextlib import suppress

from fieldterm.agent.context import Warn
from fieldterm.agent.mcp.server import McpServer
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.server_settings import ServerTable, server_tables
from fieldterm.agent.tools.definition import Tool
from fieldterm.chatlog.redaction import KnownSecrets

_UNATTENDED_WAIT_SECONDS = 20


class McpServers:
    def __init__(self, secrets: KnownSecrets) -> None:
        self._secrets = secrets
        self._by_root: dict[str, list[McpServer]] = {}
        """The servers of each checkout. With no checkout, the root is empty."""
        self._by_chat: dict[str, list[McpServer]] = {}
        """The servers that a client, such as an editor, gave to one chat."""
        self._closing: set[asyncio.Task[None]] = set()
        self._reported: set[str] = set()

    def tools(self, scope: Scope | None, chat: str = "") -> list[Tool]:
        return [tool for server in self._serving(scope, chat) for tool in server.tools]

    async def give_to_chat(self, chat: str, tables: dict[str, ServerTable]) -> list[str]:
        """Replace a chat's own servers, and wait for them to connect. Returns any problems."""
        earlier = self._by_chat.pop(chat, [])
        servers = [McpServer(name, table, self._secrets) for name, table in tables.items()]
        self._by_chat[chat] = servers
        await asyncio.gather(*(server.close() for server in earlier))
        await _wait_for_first_tries(servers)
        return _failures(servers)

    def follow_settings(self, scope: Scope | None) -> list[str]:
        """Start and end servers to match the settings, without waiting. Returns any problems."""
        tables, problems = server_tables("mcp_servers", scope)
        running = self._all()
        wanted = []
        for name, table in tables.items():
            same = [each for each in running if (each.name, each.table) == (name, table)]
            wanted.append(same[0] if same else McpServer(name, table, self._secrets))
        self._by_root[_root(scope)] = wanted
        for server in running - self._all():
            task = asyncio.create_task(server.close())
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)
        return problems

    async def begin_turn(self, scope: Scope | None, is_attended: bool, warn: Warn) -> None:
        """A person never waits for a server. A script does, since it has no next message."""
        problems = self.follow_settings(scope)
        servers = self._by_root[_root(scope)]
        if not is_attended:
            await _wait_for_first_tries(servers)
        for problem in problems + _failures(servers):
            if problem not in self._reported:
                self._reported.add(problem)
                warn(problem)

    def describe(self, scope: Scope | None, chat: str = "") -> str:
        """The reply to `/mcp`."""
        problems = self.follow_settings(scope)
        lines = [f"{each.name}: {each.status()}" for each in self._serving(scope, chat)]
        return "\n".join(lines + problems) or "There are no mcp_servers in the settings."

    async def close(self) -> None:
        servers = self._all().union(*self._by_chat.values())
        await asyncio.gather(*self._closing, *(server.close() for server in servers))

    def _serving(self, scope: Scope | None, chat: str) -> list[McpServer]:
        return [*self._by_root.get(_root(scope), ()), *self._by_chat.get(chat, ())]

    def _all(self) -> set[McpServer]:
        return {server for servers in self._by_root.values() for server in servers}


async def _wait_for_first_tries(servers: list[McpServer]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_UNATTENDED_WAIT_SECONDS):
            for server in servers:
                await server.has_tried.wait()


def _failures(servers: list[McpServer]) -> list[str]:
    return [
        f"The MCP server {each.name} failed: {each.problem}" for each in servers if each.problem
    ]


def _root(scope: Scope | None) -> str:
    return scope.root if scope else ""
