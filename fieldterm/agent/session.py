"""What one of a document's chats keeps from turn to turn, and how a turn is set up from it."""

from collections.abc import Callable
from typing import Protocol

from fieldterm.agent import context
from fieldterm.agent.attachments.tool import AttachmentTool
from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.checkout.context import checkout_parts, difference_parts
from fieldterm.agent.checkout.worktree_tools import WorktreeTools
from fieldterm.agent.children.approvals import ChildApprovals
from fieldterm.agent.children.parent import Parent
from fieldterm.agent.children.registry import Children
from fieldterm.agent.children.tools import TaskTools
from fieldterm.agent.compaction.compactor import Compactor
from fieldterm.agent.compaction.tools import ContextTools
from fieldterm.agent.customization.chat_project import ChatProject
from fieldterm.agent.events import Emit
from fieldterm.agent.host import Host
from fieldterm.agent.identity import RUNNING_CHAT, Identity
from fieldterm.agent.loop import TurnSetup
from fieldterm.agent.lsp.tools import LspTools
from fieldterm.agent.mail.incoming import Incoming
from fieldterm.agent.media.tools import MediaTools
from fieldterm.agent.memory.chat_memory import ChatMemory
from fieldterm.agent.memory.tools import MemoryTools
from fieldterm.agent.project.stream_rules import load_stream_rules
from fieldterm.agent.provenance import notes_are_from_archive
from fieldterm.agent.providers.client import ModelClient
from fieldterm.agent.providers.history import History
from fieldterm.agent.providers.models import Models, Script
from fieldterm.agent.providers.scripted import ScriptedModel
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.sandbox_choice import SandboxChoice
from fieldterm.agent.schedule.tools import ScheduleTools
from fieldterm.agent.secrets.chat_secrets import ChatSecrets
from fieldterm.agent.secrets.request_tool import SecretTool
from fieldterm.agent.shell.jobs import Jobs
from fieldterm.agent.shell.tools import ShellTools
from fieldterm.agent.states import BranchStates
from fieldterm.agent.steering import Steering
from fieldterm.agent.tools.approvals import Approvals, Approver
from fieldterm.agent.tools.chat_tools import ChatTools
from fieldterm.agent.tools.definition import Tool
from fieldterm.agent.tools.guides import GUIDE_TOOLS
from fieldterm.agent.tools.programs import ProgramTool
from fieldterm.agent.tools.repo_files import RepoTools
from fieldterm.agent.tools.toolset import ToolSet
from fieldterm.agent.turn_log import TurnLog
from fieldterm.agent.types import Permissions
from fieldterm.agent.web.chat_web import ChatWeb
from fieldterm.chatlog.sources.own import records as r
from fieldterm.settings import load_settings


class SubagentRole(Protocol):
    """What a chat takes from its parent, if it is a sub-agent. `chat_child.py` implements it."""

    parent_session: "Session"
    record: r.Child
    label: str

    def begin_turn(
        self, models: Models, permissions: Permissions
    ) -> tuple[Models, Permissions]: ...

    def limit_tools(self, tools: list[Tool]) -> list[Tool]: ...

    def context_parts(self) -> list[context.ContextPart]: ...

    def on_chat_changed(self) -> None: ...


class Session:
    def __init__(
        self,
        host: Host,
        key: str,
        on_change: Callable[[], None],
        child: SubagentRole | None = None,
    ) -> None:
        self.as_child = child
        """If this chat is a sub-agent, its place under its parent."""
        self.parent: Session | None = child.parent_session if child else None
        self.host = host
        self.key = key
        self.scope: Scope | None = None
        """The checkout that came with the latest message or command."""
        self.system_prompt: str | None = None
        """What came with the latest message, in the place of our own."""
        self.request_context: list[context.ContextPart] = []
        """What goes with the running turn's message only, such as the code in an editor."""
        self.sandbox = SandboxChoice()
        parent_id = self.parent.log.tree.info().id if self.parent else ""
        title = child.record.title if child else ""
        self.log: ChatLog = ChatLog(host.folder, key, on_change, parent_id, title)
        self.incoming = Incoming(self.log, host.secrets)
        self.states = BranchStates(host.folder, self.log.tree, host.hooks, host.secrets)
        self.approvals: Approvals = Approvals(on_change)
        if child:
            self.approvals = ChildApprovals(child.parent_session.approvals, child.label, on_change)
        self.secrets = ChatSecrets(host.secrets, on_change)
        self.children = Children(Parent(host, self.log, self.incoming, self.secrets, on_change))
        self._task_tools = TaskTools(self.children, self.log.tree)
        self._secret_tool = SecretTool(self.secrets, self.approvals, lambda: bool(self.scope))
        self._context_tools = ContextTools(self.log, self.states)
        self._repo_tools = RepoTools(lambda: self.scope)
        self.steering = Steering(lambda: bool(self.log.tree.waiting or self.incoming.pending))
        self.incoming.listeners.append(lambda message: self.steering.notify())
        self.schedule_tools = ScheduleTools(host.schedule, key, self.log.tree)
        self.jobs = Jobs(on_change)
        self._shell_tools = ShellTools(self.log, self.jobs)
        self._worktree_tools = WorktreeTools()
        self._lsp_tools = LspTools(host.language_servers)
        self.memory = ChatMemory(host, self.log, self.secrets, lambda: self.scope)
        self._memory_tools = MemoryTools(self.memory)
        self._media_tools = MediaTools(lambda: self.log.tree.info().id)
        self.web = ChatWeb()
        self._attachment_tool = AttachmentTool(self.log.tree)
        self.tools = ToolSet(
            list_tools=lambda: (
                child.limit_tools(self._list_tools()) if child else self._list_tools()
            ),
            list_described=lambda: self.states.notes.described,
        )
        self._own_tools = [
            *ProgramTool(self.tools, self.approvals).tools(),
            *ChatTools(self.tools, self.log.tree, self.states).tools(),
            *GUIDE_TOOLS,
        ]
        self.project = ChatProject(self.tools, self.log.tree, self.secrets, host, key)
        self.project.skills.run_forked = None if child else self._task_tools.run_skill
        self._history = History(host.folder)
        self._scripted_model: ScriptedModel | None = None

    def _list_tools(self) -> list[Tool]:
        """Of two with one name the later wins, so a box's tool keeps any name not reserved."""
        return [
            *self._context_tools.tools(),
            *self.project.skills.tools(),
            *self._secret_tool.tools(),
            *([] if self.parent else self._task_tools.tools),
            *self._repo_tools.tools(),
            *self._shell_tools.tools(self.scope),
            *(self._worktree_tools.tools if self.scope else []),
            *self.schedule_tools.tools(),
            *self._attachment_tool.tools(),
            *self._memory_tools.tools(),
            *self._media_tools.tools(),
            *self._lsp_tools.tools(self.scope),
            *self.web.tools,
            *self.host.mcp_servers.tools(self.scope, self.key),
            *self.host.tools(),
            *self._own_tools,
        ]

    async def build_context(self, warn: context.Warn) -> list[context.ContextPart]:
        host = self.host
        self._shell_tools.run_tool.load(self.scope, warn)
        has_programs = "run_program" in self.tools.by_name()
        parts = [
            *context.instruction_parts(has_programs, self.system_prompt, warn),
            *(self.as_child.context_parts() if self.as_child else []),
            *checkout_parts(self.scope),
            *context.document_parts(host.folder, host.environment_prompt(self.key), warn),
            *self.project.context_parts(warn),
            *await self.memory.context_parts(warn),
            *await difference_parts(host, self.log.tree, self.scope),
            *context.note_parts(self.states.notes, notes_are_from_archive(self.log.tree)),
            *await context.hook_parts(host.hooks, warn),
            *self.request_context,
        ]
        return context.clean_parts(context.fit_instructions(parts, self.tools), host.secrets, warn)

    async def _refresh_context(self, warn: context.Warn) -> list[context.ContextPart]:
        return await self.build_context(warn) if self.memory.has_changed else []

    def turn_setup(
        self,
        models: Models,
        permissions: Permissions,
        emit: Emit,
        cancel_reason: Callable[[], r.Ending],
    ) -> TurnSetup:
        info = self.log.tree.info()
        RUNNING_CHAT.set(Identity(self.key, info.id, info.parent))
        given_permissions = permissions
        if self.as_child:
            models, permissions = self.as_child.begin_turn(models, permissions)
        else:
            permissions = self.sandbox.applied_to(permissions)
        self.scope = permissions.scope
        self.system_prompt = permissions.system_prompt
        log = TurnLog(self.log, self.states, self.host.secrets, self.secrets)
        settings = load_settings()
        self.web.configure(settings)
        self.secrets.configure(self.scope, settings, models.secrets, log.warn)
        approver = Approver(self.approvals, permissions, settings, self.host.folder)
        self._media_tools.models = models.media
        self.project.reload(permissions)
        if self.parent:
            self.tools.selection = self.parent.tools.selection
        self.project.skills.begin_turn(approver)

        async def build_context(warn: context.Warn) -> list[context.ContextPart]:
            self.memory.on_first_round(log.note)
            self.host.schedule.catch_up()
            await self.host.mcp_servers.begin_turn(self.scope, permissions.attended, warn)
            return await self.build_context(warn)

        async def clean_up() -> None:
            will_go_on = self.jobs.running or self.children.working or self.log.tree.waiting
            if not (will_go_on or self.incoming.pending or self.host.schedule.count(self.key)):
                await self._worktree_tools.remove_temporary(log.note)

        model = ModelClient(
            models,
            log=log,
            history=self._history,
            approver=approver,
            ledger_folder=self.host.folder,
            scripted_model=self._resume_script(models.script),
            emit=emit,
            rules=load_stream_rules(approver.settings, permissions.scope, log.tree, log.warn),
        )
        self.memory.begin_turn(model, settings.auto_memory and not self.parent)
        self.children.parent.begin_turn(model, given_permissions, settings.max_sub_agents)
        return TurnSetup(
            log=log,
            model=model,
            tools=self.tools,
            build_context=build_context,
            hooks=self.host.hooks,
            approver=approver,
            emit=emit,
            cancel_reason=cancel_reason,
            compactor=Compactor(
                model, log, self.tools, emit, approver.settings.auto_compact, self.memory.on_summary
            ),
            expand_message=self.project.skills.expand_message,
            refresh_context=self._refresh_context,
            take_job_reports=self.jobs.take_reports,
            write_mail=self.incoming.write_pending,
            steering=self.steering,
            clean_up=clean_up,
        )

    def _resume_script(self, script: Script | None) -> ScriptedModel | None:
        """A script that the last scripted turn used goes on from where it stopped."""
        if script is None:
            return None
        if self.parent:  # A sub-agent plays the next steps of its parent's script.
            return self.parent._resume_script(script)
        if self._scripted_model is None or self._scripted_model.script_id != script.id:
            self._scripted_model = ScriptedModel(script)
        return self._scripted_model
