"""The document's chats with the agent: what the engine does for each request about them."""

import asyncio
import os
import secrets
import sqlite3
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from fieldterm.agent import provider
from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.conversation import Conversation
from fieldterm.chatlog.sources.own.records import FOLDER
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.engine import protocol as p
from fieldterm.engine.address import DEMO_ARCHIVE
from fieldterm.engine.agent_host import AgentHost
from fieldterm.engine.operations import Operations
from fieldterm.errors import FieldtermError, describe

# After `kill -9` a log is as it was, so the archive would never notice that its turn is over.
_WATCHDOG = 'read _ || touch -c "$0"/*.jsonl'


class Chats:
    def __init__(
        self,
        operations: Operations,
        on_change: Callable[[str], None],
        announce: Callable[[str], None],
    ) -> None:
        self._operations, self._document = operations, operations.document
        self._on_change, self._announce = on_change, announce
        self._host = AgentHost(operations)
        self._open: dict[str, Conversation] = {}
        self._reading = secrets.token_hex(6)
        self._loading: asyncio.Task[object] | None = None
        self._enrolling: asyncio.Task[None] | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None

    def busy(self) -> list[str]:
        return [f"the chat of {self._title(k)}" for k, chat in self._open.items() if chat.is_busy]

    def asking(self) -> dict[str, str]:
        """The title of each chat that waits for an approval, by its key."""
        return {key: self._title(key) for key, chat in self._open.items() if chat.approvals.pending}

    async def close(self) -> None:
        await asyncio.gather(*(chat.stop("interrupted") for chat in self._open.values()))
        if self._watchdog:
            self._watchdog.communicate(b"\n")
            self._watchdog = None

    async def perform(self, request: p.ChatRequest) -> object:
        if isinstance(request, p.TryModel):
            return await provider.try_out(request.model, request.silence)
        if isinstance(request, p.ReadVocabulary):
            tools = sorted(self._host.tools(), key=lambda tool: tool.giver is None)
            return [*(box.name for box in self._document.boxes.values()), *(t.name for t in tools)]
        if isinstance(request, p.Say):
            await self._operations.look_outside()
        chat = self._chat(request.box)
        match request:
            case p.Say():
                report = await chat.say(request.text, request.models, request.leave)
                await self._enrol(chat)
                return report
            case p.StopTurn():
                await chat.stop()
            case p.Approve():
                chat.approvals.answer(request.approval, request.answer)
            case p.ReadChat():
                if request.warm and not self._loading:
                    self._loading = asyncio.create_task(provider.load())
                after = request.after if request.reading == self._reading else 0
                after = len(chat.log.lines) if request.after < 0 else after
                lines, commands = chat.log.lines[after:], chat.commands.listing()
                about = chat.key, self._title(chat.key), self._reading
                return p.ChatState(*about, after, lines, chat.standing, commands)
        return None

    def _chat(self, box: str) -> Conversation:
        """One that is open stays within reach by its box's id, even if the box is deleted."""
        is_open = box in self._open and box != p.DOCUMENT_CHAT
        key = box if is_open else self._document.find(box).id if box else p.DOCUMENT_CHAT
        if key not in self._open:
            self._open[key] = Conversation(
                self._host, key, partial(self._changed, key), self._trees
            )
        return self._open[key]

    def _title(self, key: str) -> str:
        box = self._document.boxes.get(key)
        return box.name if box else "the document" if key == p.DOCUMENT_CHAT else "a deleted box"

    def _trees(self) -> Iterator[LogTree]:
        for path in (self._document.folder / FOLDER).glob("*.jsonl"):
            chat = self._open.get(path.stem)
            yield (chat.log if chat else ChatLog(path, lambda: None)).tree

    def _changed(self, key: str) -> None:
        self._on_change(key)
        if not self._enrolling and self._open[key].log.path.exists():
            self._enrolling = asyncio.create_task(self._add_to_archive())
            command = "/bin/sh", "-c", _WATCHDOG, self._document.folder / FOLDER
            self._watchdog = subprocess.Popen(
                command, stdin=subprocess.PIPE, start_new_session=True
            )

    async def _enrol(self, chat: Conversation) -> None:
        """Whoever has heard a reply should find it in the archive."""
        if self._enrolling and not self._enrolling.done():
            await asyncio.wait([self._enrolling], timeout=2)
        if os.environ.get(DEMO_ARCHIVE) and chat.log.path.exists():  # Nothing watches the demo's.
            await self._add_to_archive()

    async def _add_to_archive(self) -> None:
        try:
            if not self._document.files.manifest.exists():
                self._document.set_python(self._document.python)  # Marks the folder as a document.
            await asyncio.to_thread(_remember, self._document.folder / FOLDER)
        except (FieldtermError, OSError, sqlite3.Error) as error:
            self._announce(f"This chat is saved, but is not in the archive: {describe(error)}")


def _remember(folder: Path) -> None:
    from fieldterm.chatlog.indexing.run import checked_paths, index, remember
    from fieldterm.chatlog.store import Archive

    demo = os.environ.get(DEMO_ARCHIVE)
    with Archive.open(Path(demo) if demo else None) as archive:
        if demo:
            index(archive, [folder])
        elif str(folder) not in archive.roots():
            remember(archive, checked_paths([folder]))
