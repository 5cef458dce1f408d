"""Parses a slash command and passes it to its handler. A few small ones are handled here."""

import re
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from fieldterm.agent.approval_commands import approvals_command, mode_command
from fieldterm.agent.branch_commands import BranchCommands
from fieldterm.agent.checkout_commands import CheckoutCommands
from fieldterm.agent.children.commands import agents_command
from fieldterm.agent.compaction import commands as summaries
from fieldterm.agent.customization.skills.commands import (
    is_skill_command,
    skill_commands,
    skills_command,
)
from fieldterm.agent.providers import ledger
from fieldterm.agent.providers.models import NO_MODEL, Models, Script, ScriptStep
from fieldterm.agent.providers.roles import describe_roles, with_named_role
from fieldterm.agent.secrets.commands import redact_command
from fieldterm.agent.sent_turns import sent_turns
from fieldterm.agent.session import Session
from fieldterm.agent.types import COMMANDS, TurnResult
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.errors import FieldtermError

if TYPE_CHECKING:
    from fieldterm.agent.memory.command import MemoryCommand

# This does not match a message that begins with a path, such as `/etc/hosts is empty`.
_COMMAND = re.compile(r"(/skill:[\w-]+|/[A-Za-z][\w-]*)(?:\s+(.*))?", re.DOTALL)
_ONLY_BETWEEN_TURNS = frozenset([
    "/rewind", "/edit", "/branch", "/fork", "/continue", "/undo-edits", "/restore", "/prune",
    "/compact", "/summarise", "/sandbox", "/test-tools",
])  # fmt: skip
_ONLY_WITHOUT_CHILDREN = frozenset([
    "/rewind", "/edit", "/branch", "/undo-edits", "/restore", "/prune",
])  # fmt: skip
_INHERITED_CHOICES = ("/sandbox", "/tools", "/redact")
_RESERVED = frozenset([
    "/rewind", "/edit", "/branches", "/branch", "/fork", "/continue", "/undo-edits", "/states",
    "/restore", "/prune", "/stop-waiting", "/context", "/notes", "/usage", "/approvals", "/fast",
    "/help",
])  # fmt: skip
"""A box's command cannot replace these. Never add one, since a person's box may already use it."""
_NEW_CHAT_COMMANDS = ("/new", "/clear")


class Command(NamedTuple):
    name: str
    argument: str


class MessageToSend(NamedTuple):
    """The outcome of a command that starts a turn."""

    text: str
    models: Models


def parse_command(text: str) -> Command | None:
    match = _COMMAND.fullmatch(text)
    return Command(match[1], match[2] or "") if match else None


class Commands:
    """`all_trees` gives every chat of the document, since they share their stored states."""

    def __init__(self, session: Session, all_trees: Callable[[], Iterable[LogTree]]) -> None:
        self._session = session
        self._host = session.host
        self._log = session.log
        self._tree = session.log.tree
        self._checkout = CheckoutCommands(session)
        self._branches = BranchCommands(session, self._checkout, all_trees)
        self._text_commands: dict[str, Callable[[str], Awaitable[str]]] = {
            "/agents": partial(agents_command, session.children),
            "/approvals": partial(approvals_command, session),
            "/redact": partial(redact_command, session.secrets),
            "/mode": partial(mode_command, session),
            "/branches": self._branches.branches,
            "/context": self._context,
            "/fork": self._branches.fork,
            "/help": self._help,
            "/notes": self._notes,
            "/prune": self._branches.prune,
            "/repo": self._checkout.describe,
            "/restore": self._branches.restore,
            "/sandbox": lambda argument: session.sandbox.run_command(argument, session.scope),
            "/states": self._branches.states,
            "/stop-waiting": self._branches.stop_waiting,
            "/schedule": session.schedule_tools.command,
            "/skills": partial(skills_command, session.project.skills),
            "/tools": session.project.switches.command,
            "/jobs": session.jobs.jobs_command,
            "/undo-edits": self._branches.undo_edits,
            "/usage": self._usage,
        }

    def add(self, name: str, handler: Callable[[str], Awaitable[str]]) -> None:
        """Take the handler of a command that needs the engine."""
        self._text_commands[name] = handler

    def descriptions(self) -> dict[str, str]:
        """Return the help of each command."""
        hooks = self._host.hooks("command")
        commands = COMMANDS | {hook.name: hook.help for hook in hooks if hook.name not in _RESERVED}
        return commands | skill_commands(self._session.project.skills, taken=commands)

    async def run(
        self, command: Command, models: Models, is_turn_running: bool
    ) -> TurnResult | MessageToSend | summaries.SummaryJob:
        name, argument = command
        if name not in _RESERVED and self._is_box_command(name):
            return TurnResult(self._tree.info().id, await self._run_hook(command))
        if is_turn_running and name in _ONLY_BETWEEN_TURNS:
            raise FieldtermError(f"A turn is running. Stop it before {name}.")
        if name in _INHERITED_CHOICES and argument and self._session.parent:
            raise FieldtermError(f"A sub-agent follows its parent. Use {name} in that chat.")
        if name in _ONLY_WITHOUT_CHILDREN and (working := self._session.children.working):
            count = format_count(len(working), "sub-agent")
            raise FieldtermError(f"Wait for {count}, or write /agents cancel, before {name}.")
        match name:
            case "/fast":
                return self._fast(argument, models)
            case "/role":
                if argument:
                    return self._role(argument, models)
                reply = describe_roles(models)
            case "/test-tools":
                call = ScriptStep("test_tools", {"tool": argument}, literal=True)
                script = Script([call, ScriptStep(final="${test_tools.report}")])
                return MessageToSend(f"Test {argument or 'the tools'}", Models(script=script))
            case "/edit":
                return await self._edit(argument, models)
            case "/rewind":
                return await self._branches.rewind(argument)
            case "/branch":
                return await self._branches.branch(argument)
            case "/compact":
                return summaries.compact(self._tree, argument)
            case "/summarise":
                return summaries.summarise_branch(self._tree, argument)
            case "/zoom":
                reply = summaries.zoom(self._tree, argument)
            case "/mcp":
                reply = self._host.mcp_servers.describe(self._session.scope, self._session.key)
            case "/memory":
                return await self._memory.run(argument, is_turn_running)
            case "/trust":
                reply, choices = self._session.project.trust.run(argument)
                return TurnResult(self._tree.info().id, reply, choices=choices)
            case "/continue":
                return await self._branches.continue_chat(argument, models)
            case _ if name in _NEW_CHAT_COMMANDS:
                reply = await self._branches.new(name, argument, is_turn_running)
            case _ if name in self._text_commands:
                reply = await self._text_commands[name](argument)
            case _ if self._is_skill(name):
                if is_turn_running:
                    raise FieldtermError(f"A turn is running. Wait, or stop it, before {name}.")
                return MessageToSend(f"{name} {argument}".strip(), models)
            case _:
                reply = await self._run_hook(command)
        return TurnResult(self._tree.info().id, reply)

    @cached_property
    def _memory(self) -> "MemoryCommand":
        from fieldterm.agent.memory.command import MemoryCommand

        return MemoryCommand(self._session.memory)

    def _is_skill(self, name: str) -> bool:
        return is_skill_command(self._session.project.skills, name)

    def _is_box_command(self, name: str) -> bool:
        return any(hook.name == name for hook in self._host.hooks("command"))

    async def _run_hook(self, command: Command) -> str:
        for hook in self._host.hooks("command"):
            if hook.name == command.name:
                reply = await hook.call(command.argument) or f"{command.name} is done."
                return self._host.secrets.hide(str(reply))
        raise FieldtermError(f"There is no command {command.name}. /help lists them.")

    async def _help(self, argument: str) -> str:
        return "\n".join(f"{name} {text}" for name, text in self.descriptions().items())

    def _fast(self, text: str, models: Models) -> MessageToSend:
        if not (models.fast and text):
            raise FieldtermError("/fast needs a message, and `fast_model` in the settings.")
        return MessageToSend(text, models.for_role("smol"))

    def _role(self, argument: str, models: Models) -> MessageToSend:
        words = argument.split(maxsplit=1)
        if len(words) < 2:
            raise FieldtermError("Write /role to look, or /role NAME TEXT to send a message.")
        name, text = words
        return MessageToSend(text, with_named_role(models, name))

    async def _edit(self, argument: str, models: Models) -> MessageToSend:
        words = argument.split(maxsplit=1)
        if len(words) < 2:
            raise FieldtermError("Write it as: /edit N TEXT")
        if not models.label:
            raise FieldtermError(NO_MODEL)
        number, text = words
        rewound = await self._branches.rewind(number)
        _heading, _, details = rewound.reply.partition("\n")
        if details:
            self._log.append(r.Note(*self._log.next_node(), "status", details))
        return MessageToSend(text, models)

    async def _context(self, argument: str) -> str:
        warnings: list[str] = []
        parts = await self._session.build_context(warnings.append)
        lines = [
            _size_line(part.name, "stable" if part.stable else "by turn", len(part.text))
            for part in parts
        ]
        offered = self._session.tools.offered()
        declarations = msgspec.json.encode([tool.declaration for tool in offered])
        lines.append(_size_line("tools", "stable", len(declarations)))

        turns = sent_turns(self._tree.path_to(self._tree.head))
        entries = [entry for turn in turns for entry in turn]
        history_chars = sum(len(block.body) for entry in entries for block in entry.node.blocks)
        lines.append(_size_line(f"history, {format_count(len(turns), 'turn')}", "", history_chars))

        lines.append(f"Tools sent: {', '.join(tool.name for tool in offered)}")
        all_tools = self._session.tools.by_name().values()
        if others := [tool.name for tool in all_tools if tool not in offered]:
            lines.append(f"On demand or for programs: {', '.join(others)}")
        return "\n".join([*lines, *warnings])

    async def _notes(self, argument: str) -> str:
        notes = self._session.states.notes.as_text()
        return "\n".join(f"{name.title()}:\n{text or '(empty)'}" for name, text in notes.items())

    async def _usage(self, argument: str) -> str:
        return ledger.summary(self._host.folder)


def _size_line(name: str, kind: str, chars: int) -> str:
    return f"{one_line(name, 28):<29}{kind:<8}{chars:>8,} characters  ~{chars // 4:,} tokens"
