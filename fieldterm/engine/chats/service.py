"""The document's chats with the agent: what the engine does for each request about them."""

import asyncio
import os
import secrets
import sqlite3
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.conversation import Conversation
from fieldterm.agent.providers import provider
from fieldterm.agent.providers.history import sent_turns
from fieldterm.agent.providers.models import Models, Script, ScriptStep
from fieldterm.agent.types import Permissions
from fieldterm.blobs import read_blob
from fieldterm.chatlog.sources.own.records import FOLDER
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.engine import protocol as p
from fieldterm.engine.chats.archive_jobs import ArchiveWork
from fieldterm.engine.chats.build_waits import Waits
from fieldterm.engine.chats.host import AgentHost
from fieldterm.engine.evidence.recorder import EvidenceRecorder
from fieldterm.engine.operations import Operations
from fieldterm.engine.tools.builds import AWAIT
from fieldterm.errors import FieldtermError, describe
from fieldterm.notebook.locations import DEMO_ARCHIVE_VARIABLE

# After `kill -9` a log is as it was, so the archive would never notice that its turn is over.
_WATCHDOG = 'read _ || touch -c "$0"/*.jsonl'


class ChatService:
    def __init__(
        self,
        operations: Operations,
        on_change: Callable[[str], None],
        announce: Callable[[str], None],
        on_progress: Callable[[p.Progress], None],
        is_watched: Callable[[], bool],
    ) -> None:
        self._archive_work = ArchiveWork(operations.document.folder, on_progress)
        self._is_watched, self._outside_call = is_watched, asyncio.Lock()
        self._operations, self._document = operations, operations.document
        self._on_change, self._announce = on_change, announce
        self._host = AgentHost(operations, self._archive_work.reading)
        self._open: dict[str, Conversation] = {}
        self._waits = Waits(operations.studies, announce)
        operations.studies.agent_is_calling = lambda: any(c.is_calling for c in self._open.values())
        self._reading = secrets.token_hex(6)
        self._loading: asyncio.Task[object] | None = None
        self._enrolling: asyncio.Task[None] | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._evidence_recorder: EvidenceRecorder | None = None

    def busy(self) -> list[str]:
        chats = (f"the chat of {self._title(k)}" for k, chat in self._open.items() if chat.is_busy)
        return [*chats, *self._archive_work.busy()]

    def asking(self) -> dict[str, str]:
        """The title of each chat that waits for an approval, by its key."""
        return {key: self._title(key) for key, chat in self._open.items() if chat.approvals.pending}

    def resume_waits(self) -> None:
        for key in [*self._waits.tickets, *self._open]:
            try:
                self._waits.follow(self._opened(key))
            except (FieldtermError, OSError) as error:
                self._announce(f"A chat cannot go on waiting: {describe(error)}")

    async def close(self) -> None:
        self._waits.close()
        await self._archive_work.close()
        await asyncio.gather(*(chat.stop("interrupted") for chat in self._open.values()))
        if self._watchdog:
            self._watchdog.communicate(b"\n")
            self._watchdog = None

    async def perform(self, request: p.ChatRequest) -> object:
        if isinstance(request, p.ArchiveRequest):
            return await self._archive_work.perform(request)
        if isinstance(request, p.ListTools):
            tools = (
                t for t in self._host.tools() if t.namespace not in ("chatlog", "lens") or t.giver
            )
            served = (t for t in tools if t.exposure in ("direct", "on_demand") and t.name != AWAIT)
            return [p.ToolInfo(t.name, t.description, t.schema, t.effects) for t in served]
        if isinstance(request, p.CallTool):
            return await self._call_tool(request)
        if isinstance(request, p.BeginEvidence):
            if request.warm:
                await provider.load()
            self._evidence_recorder = EvidenceRecorder(self._operations, self._chat(""))
            return None
        if isinstance(request, p.ReadEvidence):
            if not self._evidence_recorder:
                raise FieldtermError("There is no evidence until `begin_evidence`.")
            return await self._evidence_recorder.collect(request.captures)
        if isinstance(request, p.TryModel):
            return await provider.try_out(request.model, request.silence)
        if isinstance(request, p.ReadVocabulary):
            known = sorted(self._host.tools(), key=lambda tool: tool.giver is None)
            return [*(box.name for box in self._document.boxes.values()), *(t.name for t in known)]
        if isinstance(request, p.Say):
            await self._operations.sync_from_disk()
        chat = self._chat(request.box)
        match request:
            case p.Say():
                report = await chat.say(request.text, request.models, request.permissions)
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
                return p.ChatState(*about, after, lines, chat.status, commands)
        return None

    async def _call_tool(self, request: p.CallTool) -> p.CallToolResult:
        """As a turn of a chat of its own, so that it is guarded, approved and logged like any."""
        step = ScriptStep(request.tool, request.arguments, literal=True)
        async with self._outside_call:
            await self._operations.sync_from_disk()
            chat, permissions = (
                self._chat(p.OUTSIDE_CHAT),
                Permissions(self._is_watched(), request.yes, rounds=2, withheld=[AWAIT]),
            )
            report = await chat.say(
                f"Call {request.tool}", Models(script=Script([step])), permissions
            )
            turn = sent_turns(chat.log.tree.path_to(chat.log.tree.head))[-1]
        if (done := next((r for entry in turn for r in entry.results.values()), None)) is None:
            raise FieldtermError(report.problem)
        folder = self._document.folder
        pictures = list(filter(None, (read_blob(folder, name) for name in done.images)))
        return p.CallToolResult(
            msgspec.json.decode(read_blob(folder, done.whole) or done.text), pictures
        )

    def _chat(self, box: str) -> Conversation:
        """One that is open stays within reach by its box's id, even if the box is deleted."""
        is_open = box == p.OUTSIDE_CHAT or (box in self._open and box != p.DOCUMENT_CHAT)
        key = box if is_open else self._document.find(box).id if box else p.DOCUMENT_CHAT
        return self._opened(key)

    def _opened(self, key: str) -> Conversation:
        if key not in self._open:
            self._open[key] = Conversation(
                self._host, key, partial(self._changed, key), self._trees
            )
            self._waits.follow(self._open[key])
        return self._open[key]

    def _title(self, key: str) -> str:
        box = self._document.boxes.get(key)
        titles = {p.DOCUMENT_CHAT: "the document", p.OUTSIDE_CHAT: "other agents"}
        return box.name if box else titles.get(key, "a deleted box")

    def _trees(self) -> Iterator[LogTree]:
        for path in (self._document.folder / FOLDER).glob("*.jsonl"):
            chat = self._open.get(path.stem)
            yield (chat.log if chat else ChatLog(path, lambda: None)).tree

    def _changed(self, key: str) -> None:
        self._on_change(key)
        self._waits.follow(self._open[key])
        if self._evidence_recorder:
            self._evidence_recorder.on_chat_changed()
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
        if (
            os.environ.get(DEMO_ARCHIVE_VARIABLE) and chat.log.path.exists()
        ):  # Nothing watches the demo's.
            await self._add_to_archive()

    async def _add_to_archive(self) -> None:
        try:
            if not self._document.files.manifest.exists():
                self._document.set_python(self._document.python)  # Marks the folder as a document.
            await asyncio.to_thread(_remember, self._document.folder / FOLDER)
        except (FieldtermError, OSError, sqlite3.Error) as error:
            self._announce(f"This chat is saved, but is not in the archive: {describe(error)}")


def _remember(folder: Path) -> None:
    from fieldterm.chatlog.indexing.run import index, remember_paths, resolve_paths
    from fieldterm.chatlog.store import Archive

    demo = os.environ.get(DEMO_ARCHIVE_VARIABLE)
    with Archive.open(Path(demo) if demo else None) as archive:
        if demo:
            index(archive, [folder])
        elif str(folder) not in archive.roots():
            remember_paths(archive, resolve_paths([folder]))
