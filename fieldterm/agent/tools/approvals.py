"""Asks a person before a call that could do harm, and remembers the answer for the chat."""

import asyncio
import secrets
import time
from collections.abc import Callable, Container
from dataclasses import dataclass

from fieldterm.agent.decisions import APPROVING
from fieldterm.agent.tools.definition import Effect, Preview, Tool
from fieldterm.agent.types import Approval, Decision, Permissions
from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings

# An action is what a person approves. Its words complete "Let this tool …?".
_RUN_CODE = "run code"
_WRITE_FILES = "write outside the document"
_USE_NETWORK = "use the network"
_ACTION_BY_EFFECT: dict[Effect, str] = {
    "EXECUTE_CODE": _RUN_CODE,
    "UNDECLARED": _RUN_CODE,
    "FILESYSTEM_WRITE": _WRITE_FILES,
    "NETWORK": _USE_NETWORK,
}
_ACTION_BY_SETTING = {"code": _RUN_CODE, "files": _WRITE_FILES, "network": _USE_NETWORK}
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
        self._on_change = on_change
        self._decision: asyncio.Future[Decision] | None = None
        self._asked_at = 0.0
        self._seconds_waited = 0.0

    def clock(self) -> float:
        """Return seconds on a clock that stands still while a person is deciding."""
        now = self._asked_at if self.pending else time.monotonic()
        return now - self._seconds_waited

    async def ask(self, actions: list[str], question: str, detail: str) -> bool:
        """Wait for the person's decision, and return whether it allows the actions."""
        return await self.decide(actions, question, Preview(detail)) in APPROVING

    async def decide(self, actions: list[str], question: str, preview: Preview) -> Decision:
        """Wait for the person's decision. One that holds for the chat is saved."""
        self.pending = Approval(
            secrets.token_hex(6),
            question,
            preview.text,
            list(preview.diffs),
            can_undo=preview.undo is not None,
        )
        self._asked_at = time.monotonic()
        self._decision = asyncio.get_running_loop().create_future()
        self._on_change()
        try:
            decision = await self._decision
        finally:
            self.pending = None
            self._seconds_waited += time.monotonic() - self._asked_at
            self._on_change()
        if decision in ("chat", "never"):
            self.saved_decisions |= dict.fromkeys(actions, decision in APPROVING)
        return decision

    def answer(self, approval_id: str, decision: Decision) -> None:
        is_pending = self.pending is not None and self.pending.id == approval_id
        if not is_pending or self._decision is None or self._decision.done():
            raise FieldtermError("That question is no longer open.")
        self._decision.set_result(decision)


@dataclass(frozen=True)
class Approver:
    """Decides for one turn whether a call may run. Its methods raise RefusedError if not."""

    approvals: Approvals
    permissions: Permissions
    settings: Settings

    async def approve_call(self, tool: Tool, preview: Preview) -> None:
        """Approve the actions that follow from a tool's effects."""
        actions = [
            _ACTION_BY_EFFECT[effect] for effect in tool.effects if effect in _ACTION_BY_EFFECT
        ]
        exempt = {
            action
            for name, action in _ACTION_BY_SETTING.items()
            if name not in self.settings.ask_before
        }
        await self.approve(tool.name, list(dict.fromkeys(actions)), preview, exempt)

    async def approve(
        self, tool_name: str, actions: list[str], detail: str | Preview, exempt: Container[str] = ()
    ) -> None:
        """Approve actions. A saved "never" beats both `exempt` and `--yes`."""
        saved = self.approvals.saved_decisions
        for action in actions:
            if saved.get(action) is False:
                raise RefusedError(f"The person has said that this chat may never {action}.")
        undecided = [action for action in actions if action not in exempt and action not in saved]
        if not undecided or self.permissions.yes:
            return
        if not self.permissions.attended:
            raise RefusedError(f"Refused: to {undecided[0]} needs a person's approval, or --yes.")
        question = f"Let {tool_name} {' and '.join(undecided)}?"
        preview = Preview(detail) if isinstance(detail, str) else detail
        decision = await self.approvals.decide(undecided, question, preview)
        if decision == "undo":
            raise UndoRequestedError(_REFUSED)
        if decision not in APPROVING:
            raise RefusedError(_REFUSED)
