"""Runs a peer's message as a turn in the engine, and decides what of it the peer may read."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from fieldterm.agent.providers.models import Models
from fieldterm.agent.templates import prompt_from
from fieldterm.agent.types import Permissions, TurnResult
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.remote_chat import RemoteChat
from fieldterm.errors import FieldtermError

CLIENT_NAME = "A2A peer"
WITHHELD = (
    "The answer may quote its owner's archive of chats, so it was withheld."
    " The owner can serve with --allow-remote."
)
OnProgress = Callable[[str], Awaitable[None]]


@dataclass(frozen=True)
class ServedAgent:
    """What the person has offered. No peer can change any of it."""

    document: Path
    models: Models
    permissions: Permissions
    shares_archive: bool


class ServedTurn:
    def __init__(self, agent: ServedAgent, on_progress: OnProgress) -> None:
        self._agent = agent
        self._on_progress = on_progress
        self._tree = LogTree(agent.document)
        self._words: dict[str, list[str]] = {}

    async def run(self, chat_key: str, text: str) -> TurnResult:
        """Return the result with its reply and its problem redacted. Cancelling stops the turn."""
        agent = self._agent
        # With our words in front, the text is never a slash command, which could widen its rights.
        request = prompt_from("a2a.md", "request", text=text)
        # Connecting for each turn lets an idle engine stop, and replaces one that has died.
        with await asyncio.to_thread(Client.connect, agent.document, CLIENT_NAME) as client:
            chat = await RemoteChat.open(client, p.ReadChat(chat_key), self._on_change)
            for line in chat.state.lines:
                self._tree.apply(line)
            result = await chat.say(request, agent.models, agent.permissions)
        if result.reply and self._must_withhold():
            raise FieldtermError(WITHHELD)
        result.reply = await self.redact(result.reply)
        result.problem = await self.redact(result.problem)
        return result

    async def redact(self, text: str) -> str:
        secrets = self._agent.models.secret_values()
        return await asyncio.to_thread(lambda: Redactor(secrets).text(text)) if text else ""

    async def _on_change(self, state: p.ChatState) -> None:
        """Tell of each round that calls tools. Half a secret cannot be found, so it goes whole."""
        if state.after == 0:
            self._tree = LogTree(self._agent.document)
        for line in state.lines:
            self._tree.apply(line)
            if isinstance(line, r.Words) and not line.thinking:
                self._words.setdefault(line.node, []).append(line.text)
            elif isinstance(line, r.Replied) and line.calls and not self._must_withhold():
                said = "".join(self._words.pop(line.node, []))
                tools = ", ".join(call.tool for call in line.calls)
                await self._on_progress(await self.redact(f"{said}\n[{tools}]".strip()))

    def _must_withhold(self) -> bool:
        path = self._tree.path_to(self._tree.head)
        return not self._agent.shares_archive and any(entry.holds_archive_text for entry in path)
