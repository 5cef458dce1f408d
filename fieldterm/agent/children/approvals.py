"""A child's questions are asked in its parent's chat, whose mode and answers hold for both."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from fieldterm.agent.decisions import Decision
from fieldterm.agent.secret_answer import SecretAnswer
from fieldterm.agent.tools.approvals import Approvals
from fieldterm.agent.types import Approval
from fieldterm.errors import FieldtermError
from fieldterm.settings import ApprovalMode


class ChildApprovals(Approvals):
    """`label` tells the person which child asks."""

    def __init__(self, parent: Approvals, label: str, on_change: Callable[[], None]) -> None:
        super().__init__(on_change)
        self._parent = parent
        self._label = label
        self._dropped_mode: ApprovalMode | None = None
        self.saved_decisions = parent.saved_decisions
        self.question_lock = parent.question_lock

    @property
    def mode(self) -> ApprovalMode | None:
        mode = self._parent.mode
        return None if mode == self._dropped_mode else mode

    def choose_mode(self, mode: ApprovalMode | None) -> None:
        raise FieldtermError("A sub-agent has its parent's mode. Use /mode in that chat.")

    def follow_flag(self, mode: ApprovalMode | None) -> None:
        pass

    def begin_turn(self, denials: Sequence[str], dropped_mode: ApprovalMode | None) -> None:
        """Take up what a skill allows and denies the parent, and what the child's type denies.

        `dropped_mode` is a mode from the parent's flag that does not hold for this turn.
        """
        self._dropped_mode = dropped_mode
        self.turn_grants = list(self._parent.turn_grants)
        self.turn_denials = [*self._parent.turn_denials, *denials]

    async def wait_for_answer(self, approval: Approval) -> Decision:
        approval = replace(approval, question=f"{self._label}: {approval.question}")
        with self._showing(approval):
            return await self._parent.wait_for_answer(approval)

    def answer(
        self, approval_id: str, decision: Decision, secret: SecretAnswer | None = None
    ) -> None:
        self._parent.answer(approval_id, decision, secret)
