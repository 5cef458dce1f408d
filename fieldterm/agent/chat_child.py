"""A child that is a chat of this engine. Its session takes its limits from here at each turn."""

import asyncio
from collections.abc import Callable
from functools import cached_property

from msgspec.structs import replace

from fieldterm.agent.children.agent_types import AgentType
from fieldterm.agent.children.approvals import ChildApprovals
from fieldterm.agent.children.child import Child, Sender
from fieldterm.agent.children.model import ChildInfo
from fieldterm.agent.children.output import Answer
from fieldterm.agent.context import ContextPart
from fieldterm.agent.conversation import Conversation
from fieldterm.agent.identity import child_key
from fieldterm.agent.mail.message import Message
from fieldterm.agent.providers.models import Models
from fieldterm.agent.session import Session
from fieldterm.agent.templates import prompt_from
from fieldterm.agent.tools.approvals import FREE_MODES
from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult, tool
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError

_NOT_FOR_CHILDREN = ("ask_user", "request_secret", "await_builds")
_STEPS_SHOWN = 12
_STEP_CHARS = 300


class ChatChild(Child):
    def __init__(
        self,
        parent: Session,
        record: r.Child,
        agent_type: AgentType | None,
        open_chat: Callable[[str], Conversation],
    ) -> None:
        super().__init__(parent.children.parent, record)
        self.parent_session = parent
        self._open_chat = open_chat
        self.key = child_key(parent.key, record.id)
        self.label = f"Sub-agent '{one_line(record.title, 30)}'"
        self._type = agent_type
        """None for a child of an earlier run of the engine, until it is woken."""
        self._chat: Conversation | None = None
        self._reply: Answer | None = None
        self._lines_seen = 0
        self._last_told: object = None
        self._changed = asyncio.Event()

    def open(self) -> None:
        self._open_chat(self.key)

    def attach(self, chat: Conversation) -> None:
        """The engine calls this when it opens the child's chat."""
        self._chat = chat
        self._lines_seen = len(chat.log.lines)
        self.record = replace(self.record, chat=chat.log.tree.info().id)

    @property
    def chat(self) -> Conversation:
        return self._chat or self._open_chat(self.key)

    def info(self) -> ChildInfo:
        info = replace(super().info(), key=self.key)
        if self._chat is None:
            return info
        entries = self._chat.log.tree.entries.values()
        usages = [entry.node.usage for entry in entries if entry.node.usage]
        info.rounds = sum(entry.replied is not None for entry in entries)
        info.tokens = sum(u.input + u.cache_read + u.cache_write + u.output for u in usages)
        info.cost = sum(usage.cost for usage in usages)
        if self.is_working:
            status = self._chat.status
            info.activity = status.activity
            if status.approval:
                info.state = "asking"
        return info

    def latest_steps(self, context: ToolContext) -> list[str]:
        tree = self.chat.log.tree
        path = tree.path_to(tree.head)
        context.from_archive |= any(entry.holds_archive_text for entry in path)
        blocks = [block for entry in path for block in entry.node.blocks]
        redactor = context.redactor()
        return [
            f"{block.tool.name if block.tool else block.kind}: "
            + one_line(redactor.text(block.text[: 20 * _STEP_CHARS]), _STEP_CHARS)
            for block in blocks[-_STEPS_SHOWN:]
            if block.kind != "thinking"
        ]

    async def approve(self, text: str, context: ToolContext) -> None:
        """Nothing is asked, since each of the child's own calls is approved."""

    def send(self, text: str, sender: Sender, from_archive: bool) -> None:
        if not self.chat.is_busy:
            self._options()  # Having no model yet is no reason to retire the child.
            super().send(text, sender, from_archive)
            return
        message = Message(
            kind=sender,
            sender=self.parent.log.tree.info().id if sender == "parent" else "",
            text=text,
            from_archive=from_archive,
        )
        self.chat.session.incoming.put(message)

    def begin_turn(self, models: Models, permissions: Permissions) -> tuple[Models, Permissions]:
        """Return what a turn may use, whoever started it and whatever they came with."""
        self.check_can_wake()
        if self.parent.options is None:  # The parent has had no turn since a restart.
            self.parent.options = (models, permissions)
            self.parent_session.project.reload(permissions)
        models, inherited = self._options()
        # A turn may come with less than the parent has, as one for another agent's mail does.
        drops_mode = inherited.mode in FREE_MODES and permissions.mode != inherited.mode
        permissions = replace(
            inherited,
            mode=None if drops_mode else inherited.mode,
            attended=inherited.attended and permissions.attended,
            yes=inherited.yes and permissions.yes,
            allow_remote=inherited.allow_remote and permissions.allow_remote,
        )
        session = self.chat.session
        session.tools.withheld = permissions.withheld
        session.secrets.inherit(self.parent.secrets)
        assert isinstance(session.approvals, ChildApprovals)
        session.approvals.begin_turn(
            self._agent_type().denials, inherited.mode if drops_mode else None
        )
        return models, permissions

    def limit_tools(self, tools: list[Tool]) -> list[Tool]:
        offers = self._type.offers if self._type else lambda tool: False
        kept = [each for each in tools if each.name not in _NOT_FOR_CHILDREN and offers(each)]
        return [*kept, self._reply_tool]

    def context_parts(self) -> list[ContextPart]:
        instructions = self.parent.secrets.redact_text(self._agent_type().instructions, "task")
        text = prompt_from("children.md", "role", instructions=instructions)
        return [ContextPart("sub-agent", text, stable=True)]

    @cached_property
    def _reply_tool(self) -> Tool:
        return tool(self.reply, "agent", "AGENT_STATE")

    async def reply(self, context: ToolContext, text: str) -> ToolResult:
        """Give your result to the agent that started you. This ends your turn."""
        self._reply = Answer(text, from_archive=context.from_archive)
        return ToolResult({"sent": True}, ends_turn=True)

    def on_chat_changed(self) -> None:
        """Copy the child's edits to the parent's log at once, so that their order is kept."""
        chat = self.chat
        lines = chat.log.lines[self._lines_seen :]
        self._lines_seen += len(lines)
        for line in lines:
            if isinstance(line, r.Result) and (line.files or line.edits):
                edits = r.ChildEdits(self.record.node, line.repo, line.files, line.edits)
                self.parent.log.append_or_defer(edits)
            elif isinstance(line, r.Request | r.Wake) and not self.is_working:
                self._follow_turn()
        self._changed.set()
        status = chat.status
        if self._last_told != (status.activity, status.approval):
            self._last_told = (status.activity, status.approval)
            self.parent.on_change()

    def _follow_turn(self) -> None:
        """Report on a turn that something else has started: mail, a job's end, or the person."""
        self._reply = None
        self._is_wake = True
        self._save(state="running", ended=0.0, problem="")
        self.task = asyncio.create_task(self._run(asyncio.create_task(self._answer())))

    def _agent_type(self) -> AgentType:
        if self._type is None:
            self._type = self.parent.agent_types().find(self.record.agent)
        return self._type

    def _options(self) -> tuple[Models, Permissions]:
        if self.parent.options is None:
            raise FieldtermError("A sub-agent uses its parent's model. Send that chat a message.")
        models, permissions = self.parent.options
        permissions = self.parent_session.sandbox.applied_to(permissions)
        return models.for_role(self._agent_type().role), permissions

    def _slots(self) -> asyncio.Semaphore:
        model = self._options()[0].main
        return self.parent.slots(is_local=model is None or not model.is_remote)

    async def _ask(self, text: str) -> Answer:
        await self._until_idle()
        self._reply = None
        result = await self.chat.say_for_box(text, *self._options(), self.record.from_archive)
        if result.left_machine:
            self.parent.on_archive_text_sent()
        return await self._answer()

    async def _until_idle(self) -> None:
        while self.chat.is_busy:
            self._changed.clear()
            await self._changed.wait()

    async def _answer(self) -> Answer:
        await self._until_idle()
        tree = self.chat.log.tree
        path = tree.path_to(tree.head)
        last = path[-1]
        if last.end and last.end.ending in ("stopped", "interrupted"):
            return Answer(was_stopped=True)
        said = Answer(has_replied=False)
        for entry in reversed(path):
            if isinstance(entry.step, r.Request | r.Wake):
                break
            if text := "".join(block.body for block in entry.node.blocks if block.kind == "reply"):
                said = said._replace(text=text, from_archive=entry.from_archive)
                break
        said = self._reply or said
        if last.end and last.end.ending == "done":
            return said
        problem = last.step.text if isinstance(last.step, r.Note) else "Its turn could not run."
        return said._replace(problem=problem)

    async def _stop(self) -> None:
        if self._chat:
            self._chat.session.incoming.hold()
            await self._chat.stop()
            await self._chat.session.jobs.stop_all()
