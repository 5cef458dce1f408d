"""Keeps a document's chats with the agent, and handles each request about them."""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.commands import Commands
from fieldterm.agent.conversation import Conversation
from fieldterm.agent.identity import split_child_key
from fieldterm.agent.mail import directory
from fieldterm.agent.mail.message import Message
from fieldterm.agent.providers import provider
from fieldterm.agent.providers.history import sent_turns
from fieldterm.agent.providers.models import Model, Models, Script, ScriptStep
from fieldterm.agent.schedule.chats import Chats, Mailbox
from fieldterm.agent.schedule.document_schedule import DocumentSchedule
from fieldterm.agent.server_settings import ServerTable
from fieldterm.agent.session import Session
from fieldterm.agent.tools.drawings import drawing_tool
from fieldterm.agent.types import Permissions, TurnEnd, TurnResult
from fieldterm.blobs import read_blob
from fieldterm.chatlog.redaction.vendors import compile_rules_in_background
from fieldterm.chatlog.sources.own.records import FOLDER, Child
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.engine import protocol as p
from fieldterm.engine.chats.archive_access import ArchiveReader, ChatArchiver
from fieldterm.engine.chats.archive_jobs import ArchiveJobs
from fieldterm.engine.chats.box_tasks import BoxTasks
from fieldterm.engine.chats.build_waits import BuildWaits
from fieldterm.engine.chats.file_states import FileStates
from fieldterm.engine.chats.host import DocumentHost
from fieldterm.engine.chats.workspace_search import WorkspaceSearch
from fieldterm.engine.editor.requests import EditorRequests
from fieldterm.engine.evidence.recorder import EvidenceRecorder
from fieldterm.engine.mail.service import MailService
from fieldterm.engine.operations import Operations
from fieldterm.engine.tool_review.job import review_tools
from fieldterm.engine.tools.builds import AWAIT_BUILDS
from fieldterm.engine.tools.inspection import InspectionTools
from fieldterm.engine.tools.slides import SlideTools
from fieldterm.engine.tools.state_trees import StateTreeTools
from fieldterm.errors import FieldtermError, describe
from fieldterm.notebook.runs.kernel_lock import REQUESTER

if TYPE_CHECKING:
    from fieldterm.agent.chat_child import ChatChild
    from fieldterm.agent.children.agent_types import AgentType

_TITLES = {p.DOCUMENT_CHAT: "the document", p.OUTSIDE_CHAT: "other agents"}


class ChatService:
    """`on_change` is given a chat's key. `is_watched` says whether an app could ask a person."""

    def __init__(
        self,
        operations: Operations,
        on_change: Callable[[str], None],
        announce: Callable[[str], None],
        on_progress: Callable[[p.Event], None],
        is_watched: Callable[[], bool],
    ) -> None:
        self._operations = operations
        self._document = operations.document
        self._on_change = on_change
        self._announce = announce
        self._is_watched = is_watched
        self._archiver = ChatArchiver(self._document, announce)
        archive = ArchiveReader(self._archiver)
        chats = Chats(
            mailbox=self._mailbox,
            send=self._send_mail,
            title=self._title,
            has_box=lambda box: box in self._document.boxes,
            on_change=on_change,
        )
        self.schedule = DocumentSchedule(self._document.folder, chats)
        self._host = DocumentHost(operations, archive.open_view, self.schedule)
        self._host.add_tools(InspectionTools(operations, is_watched, on_progress).tools())
        self._host.add_tools(StateTreeTools(operations, is_watched, on_progress).tools())
        self._host.add_tools(SlideTools(operations, is_watched, on_progress).tools())
        self._host.add_tools([drawing_tool()])
        self._box_tasks = BoxTasks(operations, self.chat_for, is_watched)
        self._file_states = FileStates(self._host, self._all_trees)
        self._archive_jobs = ArchiveJobs(archive, self._document.folder, on_progress)
        self._search = WorkspaceSearch(
            self._document.folder, lambda: bool(operations.busy() or self.busy()), on_progress
        )
        self._host.add_tools(self._search.tools)
        self._waits = BuildWaits(operations.studies, announce)
        self._editor = EditorRequests(operations, self.chat_for)
        self.mail = MailService(self._document, self._open_chat, announce, is_watched)
        self._chats: dict[str, Conversation] = {}
        self._instance_id = secrets.token_hex(6)
        self._outside_call_lock = asyncio.Lock()
        self._litellm_import: asyncio.Task[object] | None = None
        self._evidence_recorder: EvidenceRecorder | None = None
        operations.studies.agent_is_calling = self._is_any_calling_tool
        operations.runner.kernel.on_agent_call = self.answer_box

    def busy(self) -> list[str]:
        """Describe the work that stopping the engine would cut off."""
        busy_keys = [key for key, chat in self._top_level_chats() if chat.is_busy]
        jobs = [job for chat in self._chats.values() for job in chat.session.jobs.running]
        children = [
            child for chat in self._chats.values() for child in chat.session.children.working
        ]
        return [
            *(f"the sub-agent {child.record.id}" for child in children),
            *(f"the chat of {self._title(key)}" for key in busy_keys),
            *(f"the agent's job {job.id}" for job in jobs),
            *self._archive_jobs.busy(),
        ]

    def asking(self) -> dict[str, str]:
        """Return the title of each chat that waits for an approval, by its key."""
        return {
            key: self._title(key) for key, chat in self._top_level_chats() if chat.status.approval
        }

    def ended(self) -> dict[str, TurnEnd]:
        """Return how each chat's latest attended turn ended. Other agents' calls are left out."""
        return {
            key: replace(chat.last_end, title=self._title(key))
            for key, chat in self._top_level_chats()
            if chat.last_end and key != p.OUTSIDE_CHAT
        }

    def resume_waits(self) -> None:
        for key in [*self._waits.saved_chat_keys(), *self._chats]:
            try:
                self._waits.update(self._open_chat(key))
            except (FieldtermError, OSError) as error:
                self._announce(f"A chat cannot go on waiting: {describe(error)}")

    async def close(self) -> None:
        self._waits.close()
        self.mail.close()
        self.schedule.close()
        await self._archive_jobs.close()
        await self._search.close()
        await asyncio.gather(*(chat.close() for chat in self._chats.values()))
        await asyncio.gather(self._host.mcp_servers.close(), self._host.language_servers.close())
        self._archiver.close()

    async def perform(self, request: p.ChatRequest) -> object:
        if isinstance(request, p.EditorRequest):
            return await self._editor.perform(request)
        match request:
            case p.Say():
                return await self._say(request)
            case p.ReadChat():
                return self._read_chat(request)
            case p.StopTurn():
                await self.chat_for(request.box).stop()
            case p.Approve():
                approvals = self.chat_for(request.box).session.approvals
                approvals.answer(request.approval, request.answer, request.secret)
            case p.SetMcpServers():
                return await self._set_mcp_servers(request)
            case p.ListChildren():
                return self.chat_for(request.box).session.children.list()
            case p.SteerChild():
                children = self.chat_for(request.box).session.children
                await children.steer(request.child, request.text)
            case p.CancelChild():
                child = self.chat_for(request.box).session.children.find(request.child)
                await child.cancel(tells_parent=True)
            case p.DeliverMail():
                await self._operations.sync_from_disk()
                self.mail.accept(request.message)
            case p.TryModel():
                return await provider.greet(request.model, request.silence)
            case p.ReadVocabulary():
                return self._vocabulary()
            case p.ListTools():
                return self._tools_for_other_agents()
            case p.CallTool():
                return await self._call_tool_for_other_agent(request)
            case p.SearchWorkspace() | p.AskManual():
                return await self._search.perform(request)
            case p.CancelJob() if request.job in self._search.jobs:
                self._search.cancel(request.job)
            case p.ReviewTools():
                return await review_tools(self._operations, request)
            case p.WarmUp():
                self._warm_up()
            case p.BeginEvidence():
                if request.warm:
                    await provider.load()
                self._evidence_recorder = EvidenceRecorder(self._operations, self.chat_for(""))
            case p.ReadEvidence():
                if not self._evidence_recorder:
                    raise FieldtermError("There is no evidence until `begin_evidence`.")
                return await self._evidence_recorder.collect(request.captures)
            case _:
                return await self._archive_jobs.perform(request)
        return None

    async def answer_box(self, service: str, arguments: dict[str, Any]) -> object:
        """Answer a call from box code."""
        match service:
            case "agent.ask":
                return await self._box_tasks.ask(arguments)
            case "agent.cancel":
                self._box_tasks.cancel(arguments["id"])
                return None
            case "agent.open_state":
                kernel = self._operations.runner.kernel.session
                return await self._file_states.open(arguments["box"], kernel)
        raise FieldtermError(f"There is no service {service}.")

    def chat_for(self, box: str) -> Conversation:
        """Return the chat of a box, given by name or id, or with no box the document's chat."""
        if not box:
            return self._open_chat(p.DOCUMENT_CHAT)
        if keys := split_child_key(box):
            self.chat_for("" if keys[0] == p.DOCUMENT_CHAT else keys[0])
            return self._open_chat(box)
        # An open chat can still be reached by its box's id after the box is deleted.
        is_open_box_chat = box in self._chats and box != p.DOCUMENT_CHAT
        if is_open_box_chat or box == p.OUTSIDE_CHAT or p.is_client_chat(box):
            return self._open_chat(box)
        return self._open_chat(self._document.find(box).id)

    def _open_chat(self, key: str) -> Conversation:
        if key not in self._chats:
            on_change = partial(self._on_chat_changed, key)
            keys = split_child_key(key)
            child = self._find_child(*keys) if keys else None
            session = Session(self._host, key, on_change, child)
            session.children.make_chat_child = partial(self._make_child, session)
            self._chats[key] = Conversation(session, Commands(session, self._all_trees), on_change)
            if child:
                child.attach(self._chats[key])
            self._waits.update(self._chats[key])
            self.mail.add_chat(self._chats[key])
        return self._chats[key]

    def _make_child(
        self, parent: Session, record: Child, agent_type: "AgentType | None"
    ) -> "ChatChild":
        from fieldterm.agent.chat_child import ChatChild

        return ChatChild(parent, record, agent_type, self._open_chat)

    def _find_child(self, parent_key: str, child_id: str) -> "ChatChild":
        from fieldterm.agent.chat_child import ChatChild

        child = self._open_chat(parent_key).session.children.find(child_id)
        if not isinstance(child, ChatChild):
            raise FieldtermError(f"Another program runs {child_id}, so it has no chat here.")
        return child

    async def _say(self, request: p.Say) -> TurnResult:
        await self._operations.sync_from_disk()
        chat = self.chat_for(request.box)
        REQUESTER.set(chat.session.key)
        result = await chat.say(request.text, request.models, request.permissions, request.files)
        await self._archiver.before_reply(chat.log.path)
        await self._file_states.sweep_if_due()
        return result

    async def _set_mcp_servers(self, request: p.SetMcpServers) -> list[str]:
        folder = Path(request.folder or Path.home())
        tables = {name: ServerTable(values, folder) for name, values in request.servers.items()}
        key = self.chat_for(request.box).session.key
        return await self._host.mcp_servers.give_to_chat(key, tables)

    def _warm_up(self) -> asyncio.Task[object]:
        if not self._litellm_import:
            self._litellm_import = asyncio.create_task(provider.load())
        return self._litellm_import

    def _read_chat(self, request: p.ReadChat) -> p.ChatState:
        chat = self.chat_for(request.box)
        skills = chat.session.project.skills
        if request.checkout and skills.folder is None and not chat.is_busy:
            skills.reload(Path(request.checkout))
        if request.warm and request.checkout:
            compile_rules_in_background()
        if request.warm and not self._warm_up().done():
            # The model's context window is known from then on.
            self._warm_up().add_done_callback(lambda _: self._on_change(chat.session.key))
        if chat.last_end and not chat.last_end.is_read:
            chat.last_end.is_read = True
            self._on_change(chat.session.key)
        if request.after < 0:
            start = len(chat.log.lines)
        elif request.reading == self._instance_id:
            start = request.after
        else:  # The client's lines came from another engine.
            start = 0
        blocker = self._operations.runner.blocker_of(chat.session.key)
        return p.ChatState(
            key=chat.session.key,
            title=self._title(chat.session.key),
            reading=self._instance_id,
            after=start,
            lines=chat.log.lines[start:],
            status=replace(chat.status, behind=blocker),
            commands=chat.commands.descriptions(),
            context_window=_context_window(chat.log.tree),
        )

    def _vocabulary(self) -> list[str]:
        """Return the names of the boxes, then of their tools, then of the built-in tools."""
        tools = self._host.tools()
        return [
            *(box.name for box in self._document.boxes.values()),
            *(tool.name for tool in tools if tool.origin),
            *(tool.name for tool in tools if not tool.origin),
        ]

    def _tools_for_other_agents(self) -> list[p.ToolInfo]:
        """Leave out the archive's tools, which the MCP server has itself."""
        served = []
        for tool in self._host.tools():
            is_archive_tool = tool.namespace in ("chatlog", "lens", "team") and not tool.origin
            is_callable = tool.exposure in ("direct", "on_demand") and tool.name != AWAIT_BUILDS
            if is_callable and not is_archive_tool:
                served.append(p.ToolInfo(tool.name, tool.description, tool.schema, tool.effects))
        return served

    async def _call_tool_for_other_agent(self, request: p.CallTool) -> p.CallToolResult:
        """Run the call as a scripted turn, so that it is guarded, approved and logged like any."""
        script = Script([ScriptStep(request.tool, request.arguments, literal=True)])
        async with self._outside_call_lock:
            await self._operations.sync_from_disk()
            chat = self.chat_for(p.OUTSIDE_CHAT)
            REQUESTER.set(p.OUTSIDE_CHAT)
            permissions = Permissions(
                attended=self._is_watched(), yes=request.yes, rounds=2, withheld=[AWAIT_BUILDS]
            )
            turn = await chat.say(f"Call {request.tool}", Models(script=script), permissions)
            entries = sent_turns(chat.log.tree.path_to(chat.log.tree.head))[-1]
        results = [result for entry in entries for result in entry.results.values()]
        if not results:
            raise FieldtermError(turn.problem)
        result = results[0]
        folder = self._document.folder
        data = msgspec.json.decode(read_blob(folder, result.whole) or result.text)
        pictures = [read_blob(folder, name) for name in result.images]
        return p.CallToolResult(data, [picture for picture in pictures if picture])

    def _top_level_chats(self) -> list[tuple[str, Conversation]]:
        """A sub-agent's questions and its end are shown through its parent."""
        return [(key, chat) for key, chat in self._chats.items() if not chat.session.parent]

    def _mailbox(self, key: str) -> Mailbox:
        session = self._open_chat(key).session
        address = directory.address_for(session.log.tree.info().id, self._document.folder)
        entry = directory.read_entry(address)
        return Mailbox(address, entry.name if entry else "", session.incoming)

    async def _send_mail(self, message: Message) -> None:
        await self.mail.send(message, await asyncio.to_thread(directory.resolve, message.to))

    def _title(self, key: str) -> str:
        if key in self._chats and (child := self._chats[key].session.as_child):
            return child.record.title
        if box := self._document.boxes.get(key):
            return box.name
        if p.is_client_chat(key):
            return f"the session {key.strip('()')}"
        return _TITLES.get(key, "a deleted box")

    def _all_trees(self) -> Iterator[LogTree]:
        folder = self._document.folder
        for path in (folder / FOLDER).glob("*.jsonl"):
            chat = self._chats.get(path.stem)
            log = chat.log if chat else ChatLog(folder, path.stem)
            yield log.tree

    def _is_any_calling_tool(self) -> bool:
        return any(chat.is_calling_tool for chat in self._chats.values())

    def _on_chat_changed(self, key: str) -> None:
        chat = self._chats[key]
        self._on_change(key)
        if child := chat.session.as_child:
            child.on_chat_changed()
        self._waits.update(chat)
        self.mail.on_chat_changed(key)
        if self._evidence_recorder:
            self._evidence_recorder.on_chat_changed()
        self._box_tasks.on_chat_changed()
        self._archiver.on_log_changed(chat.log.path)


def _context_window(tree: LogTree) -> int:
    """Return the window of the model that last replied, if that is known without a guess."""
    names = (entry.node.model for entry in reversed(tree.path_to(tree.head)))
    name = next(filter(None, names), "")
    if not (name and provider.is_loaded()):
        return 0
    model = Model(name)
    if model.is_ollama or provider.model_info(model).get("max_input_tokens"):
        return provider.context_tokens(Models(main=model))
    return 0
