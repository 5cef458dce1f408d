"""The MCP servers of one engine, which its chats share."""

import asyncio
from contextlib import suppress

from fieldterm.agent.context import Warn
from fieldterm.agent.mcp.server import McpServer
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.server_settings import server_tables
from fieldterm.agent.tools.definition import Tool
from fieldterm.chatlog.redaction import KnownSecrets

_UNATTENDED_WAIT_SECONDS = 20


class McpServers:
    def __init__(self, secrets: KnownSecrets) -> None:
        self._secrets = secrets
        self._by_root: dict[str, list[McpServer]] = {}
        """The servers of each checkout. With no checkout, the root is empty."""
        self._closing: set[asyncio.Task[None]] = set()
        self._reported: set[str] = set()

    def tools(self, scope: Scope | None) -> list[Tool]:
        return [tool for server in self._by_root.get(_root(scope), ()) for tool in server.tools]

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
            with suppress(TimeoutError):
                async with asyncio.timeout(_UNATTENDED_WAIT_SECONDS):
                    for server in servers:
                        await server.has_tried.wait()
        for server in servers:
            if server.problem:
                problems.append(f"The MCP server {server.name} failed: {server.problem}")
        for problem in problems:
            if problem not in self._reported:
                self._reported.add(problem)
                warn(problem)

    def describe(self, scope: Scope | None) -> str:
        """The reply to `/mcp`."""
        problems = self.follow_settings(scope)
        lines = [f"{each.name}: {each.status()}" for each in self._by_root[_root(scope)]]
        return "\n".join(lines + problems) or "There are no mcp_servers in the settings."

    async def close(self) -> None:
        await asyncio.gather(*self._closing, *(server.close() for server in self._all()))

    def _all(self) -> set[McpServer]:
        return {server for servers in self._by_root.values() for server in servers}


def _root(scope: Scope | None) -> str:
    return scope.root if scope else ""
