"""Asks a person before a call that could do harm, and remembers the answer."""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fieldterm.agent.approvals.critical import critical_reason
from fieldterm.agent.approvals.patterns import Call
from fieldterm.agent.approvals.saved import Grant, is_granted, update_grants
from fieldterm.agent.decisions import APPROVING, Decision
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.secret_answer import SecretAnswer
from fieldterm.agent.tools.definition import Effect, Preview, Tool
from fieldterm.agent.types import Approval, Permissions
from fieldterm.errors import FieldtermError
from fieldterm.settings import ApprovalMode, Settings

# An action is what a person approves. Its words complete "Let this tool …?".
_RUN_CODE = "run code"
_WRITE_FILES = "write outside the document"
_USE_NETWORK = "use the network"
EDIT_REPOSITORY = "edit the repository's files"
_USE_WORKTREE = "make or remove a git worktree"
_READ = "read"
_ACTION_BY_EFFECT: dict[Effect, str] = {
    "EXECUTE_CODE": _RUN_CODE,
    "UNDECLARED": _RUN_CODE,
    "FILESYSTEM_WRITE": _WRITE_FILES,
    "NETWORK": _USE_NETWORK,
    "MUTATE_DOCUMENT": "edit the document",
    "CONTROL_RUNTIME": "start and stop work",
    "GPU": "use the GPU",
}
_SETTING_BY_ACTION = {
    _RUN_CODE: "code",
    _WRITE_FILES: "files",
    EDIT_REPOSITORY: "files",
    _USE_WORKTREE: "files",
    _USE_NETWORK: "network",
}
"""The actions that the default mode asks about, by their names in `ask_before`."""
FREE_MODES = ("yolo", "unattended")
_QUESTIONS = ("ask_user", "request_secret")
"""These tools only ask the person something, so no mode asks before them."""
_REFUSED = "The person refused this call."


class RefusedError(FieldtermError):
    """A person or a guard refused a call, or it needed approval and nobody could be asked."""


class UndoRequestedError(RefusedError):
    """A person refused a call, and asked for the edits in its preview to be undone."""


class Approvals:
    """One chat's open question, and the answers that hold for the rest of the chat."""

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.saved_decisions: dict[str, bool] = {}
        """Whether each action is allowed. This is never stored, so no document can bring any."""
        self.pending: Approval | None = None
        self.question_lock = asyncio.Lock()
        """A chat and its children ask one question at a time."""
        self.turn_grants: list[str] = []
        """Patterns of the calls that a skill allows until the person's next message."""
        self.turn_denials: list[str] = []
        self._mode: ApprovalMode | None = None
        self._flag_mode: ApprovalMode | None = None
        self._secret: SecretAnswer | None = None
        self._on_change = on_change
        self._decision: asyncio.Future[Decision] | None = None
        self._asked_at = 0.0
        self._seconds_waited = 0.0

    @property
    def mode(self) -> ApprovalMode | None:
        """The mode that `/mode` or the client's flag chose. With none, the settings decide."""
        return self._mode

    def choose_mode(self, mode: ApprovalMode | None) -> None:
        self._mode = mode
        self._on_change()

    def follow_flag(self, mode: ApprovalMode | None) -> None:
        """A flag comes with every message, so it replaces `/mode` only when it changes."""
        if mode != self._flag_mode:
            self._flag_mode = mode
            self.choose_mode(mode)

    def forget_turn(self) -> None:
        self.turn_grants.clear()
        self.turn_denials.clear()

    def clock(self) -> float:
        """Return seconds on a clock that stands still while a person is deciding."""
        now = self._asked_at if self.pending else time.monotonic()
        return now - self._seconds_waited

    async def ask(self, actions: list[str], question: str, detail: str) -> bool:
        """Wait for the person's decision, and return whether it allows the actions."""
        return await self.decide(actions, question, Preview(detail)) in APPROVING

    async def decide(
        self,
        actions: list[str],
        question: str,
        preview: Preview,
        *,
        grant: Grant | None = None,
        is_critical: bool = False,
    ) -> Decision:
        """Wait for the person's decision. One that holds for the chat, or for good, is saved."""
        always = ""
        if grant:
            always = "this command" if grant.command else grant.tool
        approval = Approval(
            secrets.token_hex(6),
            question,
            preview.text,
            list(preview.diffs),
            can_undo=preview.undo is not None,
            always=always,
            is_critical=is_critical,
            is_once_only=not actions,
        )
        was_queued = self.question_lock.locked()
        async with self.question_lock:
            if was_queued and (earlier := self._earlier_decision(actions, grant)):
                return earlier
            decision = await self.wait_for_answer(approval)
            if decision in ("chat", "never"):
                self.saved_decisions |= dict.fromkeys(actions, decision in APPROVING)
            if decision == "always" and grant:
                await asyncio.to_thread(update_grants, add=[grant])
        return decision

    def _earlier_decision(self, actions: list[str], grant: Grant | None) -> Decision | None:
        """Return the decision, if the answer to a question ahead in the queue has made it."""
        saved = [self.saved_decisions.get(action) for action in actions]
        if False in saved:
            return "no"
        if (saved and all(saved)) or (grant and is_granted(grant)):
            return "once"
        return None

    async def ask_for_secret(self, name: str, reason: str) -> SecretAnswer | None:
        """Wait for the person to type a secret. Returns None if they decline."""
        question = f"The agent asks for the secret {name}"
        approval = Approval(secrets.token_hex(6), question, reason, is_once_only=True, secret=name)
        try:
            async with self.question_lock:
                await self.wait_for_answer(approval)
            return self._secret
        finally:
            self._secret = None

    async def wait_for_answer(self, approval: Approval) -> Decision:
        """The caller holds `question_lock`."""
        self._decision = asyncio.get_running_loop().create_future()
        with self._showing(approval):
            return await self._decision

    @contextmanager
    def _showing(self, approval: Approval) -> Iterator[None]:
        self.pending = approval
        self._asked_at = time.monotonic()
        self._on_change()
        try:
            yield
        finally:
            self.pending = None
            self._seconds_waited += time.monotonic() - self._asked_at
            self._on_change()

    def answer(
        self, approval_id: str, decision: Decision, secret: SecretAnswer | None = None
    ) -> None:
        pending, answer = self.pending, self._decision
        if pending is None or pending.id != approval_id or answer is None or answer.done():
            raise FieldtermError("That question is no longer open.")
        if secret and pending.secret:
            secret.check()
            self._secret = secret
        answer.set_result(decision)


def grant_folder(scope: Scope | None, document: Path) -> str:
    """Return the folder that a lasting "always" is tied to."""
    return scope.root if scope else str(document.resolve())


@dataclass(frozen=True)
class Approver:
    """Decides for one turn whether a call may run. Its methods raise RefusedError if not."""

    approvals: Approvals
    permissions: Permissions
    settings: Settings
    document: Path | None = None
    """With none, no answer lasts beyond the chat."""

    @property
    def mode(self) -> ApprovalMode:
        if self.permissions.yes:
            return "unattended"
        return self.approvals.mode or self.permissions.mode or self.settings.approval_mode

    @property
    def can_ask(self) -> bool:
        return self.permissions.attended and self.mode != "unattended"

    async def approve_call(self, tool: Tool, preview: Preview) -> None:
        """Apply the rules in their order. The first that applies decides."""
        call = Call(tool.name, preview.command)
        actions = _actions(tool)
        self._check_denials(call, actions)
        if call.command and (reason := critical_reason(call.command)):
            await self._ask_critical(reason, preview)
        elif any(map(call.is_touched_by, self._patterns("ask"))):
            await self._ask_each_time(tool, preview)
        elif not any(map(call.is_covered_by, self._patterns("allow") + self.approvals.turn_grants)):
            asked = [] if tool.name in _QUESTIONS else self._asked_in_mode(tool, actions)
            await self._ask_unless_saved(tool.name, asked, preview, self._grant_for(call))

    async def approve(self, tool_name: str, actions: list[str], detail: str) -> None:
        """Approve actions that a tool has come upon while it runs."""
        self._check_denials(Call(tool_name), actions)
        if self.mode not in FREE_MODES:
            await self._ask_unless_saved(tool_name, actions, Preview(detail))

    def _patterns(self, rule: str) -> list[str]:
        return [pattern for pattern, value in self.settings.approve.items() if value == rule]

    def _check_denials(self, call: Call, actions: list[str]) -> None:
        for action in actions:
            if self.approvals.saved_decisions.get(action) is False:
                raise RefusedError(f"The person has said that this chat may never {action}.")
        if pattern := next(filter(call.is_touched_by, self._patterns("deny")), ""):
            raise RefusedError(f"Refused: the person's settings deny {pattern}.")
        if pattern := next(filter(call.is_touched_by, self.approvals.turn_denials), ""):
            raise RefusedError(f"Refused: a skill denies {pattern} for this turn.")

    def _asked_in_mode(self, tool: Tool, actions: list[str]) -> list[str]:
        mode = self.mode
        if mode in FREE_MODES or (mode == "write" and tool.tier == "read"):
            return []
        if mode == "default":
            kinds = self.settings.ask_before
            return [action for action in actions if _SETTING_BY_ACTION.get(action) in kinds]
        return actions

    def _grant_for(self, call: Call) -> Grant | None:
        if self.document is None:
            return None
        return Grant(grant_folder(self.permissions.scope, self.document), call.tool, call.command)

    async def _ask_critical(self, reason: str, preview: Preview) -> None:
        if not self.can_ask:
            raise RefusedError(
                f"Refused: this command {reason}. Only a person can approve that, and not by --yes."
            )
        question = f"This command {reason}. Run it?"
        _raise_if_refused(await self.approvals.decide([], question, preview, is_critical=True))

    async def _ask_each_time(self, tool: Tool, preview: Preview) -> None:
        if not self.can_ask:
            raise RefusedError(f"Refused: the settings ask a person about each {tool.name} call.")
        _raise_if_refused(await self.approvals.decide([], f"Let {tool.name} run?", preview))

    async def _ask_unless_saved(
        self, tool_name: str, actions: list[str], preview: Preview, grant: Grant | None = None
    ) -> None:
        undecided = [action for action in actions if action not in self.approvals.saved_decisions]
        if not undecided or (grant and is_granted(grant)):
            return
        if not self.can_ask:
            raise RefusedError(f"Refused: to {undecided[0]} needs a person's approval, or --yes.")
        question = f"Let {tool_name} {' and '.join(undecided)}?"
        _raise_if_refused(await self.approvals.decide(undecided, question, preview, grant=grant))


def _actions(tool: Tool) -> list[str]:
    by_effect = _ACTION_BY_EFFECT
    if tool.namespace in ("repo", "lsp") and not tool.origin:
        by_effect = by_effect | {"FILESYSTEM_WRITE": EDIT_REPOSITORY}
    elif tool.namespace == "worktree" and not tool.origin:
        by_effect = by_effect | {"FILESYSTEM_WRITE": _USE_WORKTREE}
    actions = [by_effect[effect] for effect in tool.effects if effect in by_effect]
    return list(dict.fromkeys(actions)) or [_READ]


def _raise_if_refused(decision: Decision) -> None:
    if decision == "undo":
        raise UndoRequestedError(_REFUSED)
    if decision not in APPROVING:
        raise RefusedError(_REFUSED)
