"""The app's copy of a chat with the agent, kept in step with the engine's log."""

import asyncio

from fieldterm.agent.types import AgentStatus
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.engine import protocol as p
from fieldterm.screens.services.engine import EngineLink


class LiveChat:
    def __init__(self, engine: EngineLink, box: str) -> None:
        self._engine, self.box = engine, box
        self.key = box or p.DOCUMENT_CHAT
        self.tree = LogTree(engine.document)
        self.chat = Chat(self.tree.info(), [])
        self.title = ""
        self.status = AgentStatus()
        self.commands: dict[str, str] = {}
        self._reading, self._read = "", 0
        self._one_at_a_time = asyncio.Lock()

    async def catch_up(self, warm: bool = False) -> bool:
        """Whether the log has grown."""
        async with self._one_at_a_time:
            state = await self._engine.call(p.ReadChat(self.box, self._reading, self._read, warm))
            if not state.after:
                self.tree = LogTree(self._engine.document)
            for line in state.lines:
                self.tree.apply(line)
            self._reading, self._read = state.reading, state.after + len(state.lines)
            self.title, self.status, self.commands = state.title, state.status, state.commands
            if state.lines:
                self.chat = Chat(self.tree.info(), self.tree.nodes())
            return bool(state.lines)

    def commands_from(self, typed: str) -> dict[str, str]:
        """Those that begin so, and what each does."""
        commands = self.commands | {"/model": "choose the provider and the models"}
        return {name: does for name, does in commands.items() if typed and name.startswith(typed)}

    def request_number(self, node: str) -> int:
        """Of the turn that the node is in; 0 if it is not on the current branch."""
        return len(self.tree.requests(node)) if node in self.chat.on_head else 0

    def branch_number(self, node: str) -> int:
        return self.tree.entries[self.chat.tip_through(node)].branch + 1

    def last_turn_addresses(self) -> list[str]:
        addresses = []
        for block in reversed(self.chat.branch()):
            if block.kind == "user":
                break
            addresses.append(block.address)
        return addresses
