"""The app's copy of a chat with the agent, which it updates from the engine's log."""

import asyncio

from fieldterm.agent.children.model import ChildInfo
from fieldterm.agent.types import AgentStatus
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.engine.protocol import DOCUMENT_CHAT, ListChildren, ReadChat
from fieldterm.screens.agent.header import ChatUsage, chat_usage
from fieldterm.screens.services.engine import EngineConnection
from fieldterm.screens.widgets.work_lines import NO_RESULT

MODEL_COMMAND = "/model"
"""The one slash command that the app handles itself, instead of sending it to the engine."""


class LiveChat:
    def __init__(self, engine: EngineConnection, box: str) -> None:
        """An empty `box` means the document's own chat."""
        self.box = box
        self.key = box or DOCUMENT_CHAT
        """The name of this chat in the engine's events."""
        self.tree = LogTree(engine.document)
        self.chat = Chat(self.tree.info(), [])
        self.title = ""
        self.status = AgentStatus()
        self.usage = ChatUsage()
        self.context_window = 0
        self.children: list[ChildInfo] = []
        self.mail: dict[str, r.Mail] = {}
        """By address, the messages that came from outside the chat."""
        self._commands: dict[str, str] = {}
        self._engine = engine
        self._log_id = ""
        self._lines_read = 0
        self._update_lock = asyncio.Lock()

    async def update(self, preload_model: bool = False, checkout: str = "") -> bool:
        """Fetch the status and the log's new lines. Returns whether there were any new lines."""
        async with self._update_lock:
            request = ReadChat(self.box, self._log_id, self._lines_read, preload_model, checkout)
            state = await self._engine.call(request)
            if state.after == 0:  # The engine has sent the log from its start.
                self.tree = LogTree(self._engine.document)
                self.mail = {}
            for line in state.lines:
                self.tree.apply(line)
                if isinstance(line, r.Steer | r.Wake) and line.mail:
                    self.mail[f"{line.id}.b0"] = line.mail
            self._log_id = state.reading
            self._lines_read = state.after + len(state.lines)
            self.title = state.title
            self.status = state.status
            self.context_window = state.context_window
            self._commands = state.commands
            if state.lines:
                self.chat = Chat(self.tree.info(), self.tree.nodes())
                self.usage = chat_usage(self.tree)
            return bool(state.lines)

    async def update_children(self) -> bool:
        """Fetch the state of the sub-agents. Returns whether it has changed."""
        async with self._update_lock:
            before = self.children
            has_children = bool(self.tree.children)
            self.children = await self._engine.call(ListChildren(self.box)) if has_children else []
            return self.children != before

    @property
    def working_children(self) -> list[ChildInfo]:
        return [child for child in self.children if child.is_working]

    @property
    def pending_label(self) -> str:
        """What to say of an edit whose call has no result. During a turn, one is still to come."""
        if self.status.approval:
            return "waits for approval"
        return "waits" if self.status.activity else NO_RESULT

    def commands_starting_with(self, prefix: str) -> dict[str, str]:
        """Return the matching slash commands with their descriptions. "" matches none."""
        if not prefix:
            return {}
        commands = self._commands | {MODEL_COMMAND: "choose the provider and the models"}
        return {name: about for name, about in commands.items() if name.startswith(prefix)}

    def is_command(self, text: str) -> bool:
        """Return whether the text's first word is a slash command, or the start of one."""
        return bool(self.commands_starting_with(text.partition(" ")[0]))

    def request_number(self, node_id: str) -> int | None:
        """Return the number of the node's turn, or None if it is not on the current branch."""
        return len(self.tree.requests(node_id)) if node_id in self.chat.on_head else None

    def branch_number(self, node_id: str) -> int:
        return self.tree.entries[self.chat.tip_through(node_id)].branch + 1

    def last_turn_addresses(self) -> list[str]:
        addresses = []
        for block in reversed(self.chat.branch()):
            if block.kind == "user":
                break
            addresses.append(block.address)
        return addresses
