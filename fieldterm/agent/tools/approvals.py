"""Asking a person before a call that could do harm, and remembering the answer for the chat."""

import asyncio
import secrets
from collections.abc import Callable, Container

from fieldterm.agent.tools.definition import Effect
from fieldterm.agent.types import Approval, Decision, Permissions
from fieldterm.errors import FieldtermError

# What a person approves, by the effect that needs it.
_DEEDS: dict[Effect, str] = {
    "EXECUTE_CODE": "run code",
    "UNDECLARED": "run code",
    "FILESYSTEM_WRITE": "write outside the document",
    "NETWORK": "use the network",
}
_SETTING_NAMES = {
    "code": "run code",
    "files": _DEEDS["FILESYSTEM_WRITE"],
    "network": _DEEDS["NETWORK"],
}


class RefusedError(FieldtermError):
    """A person, a guard or the lack of anyone to ask has refused a call."""


class Approvals:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self.status: dict[str, bool] = {}
        """Never stored: a document from someone else must not bring its own approvals."""
        self.pending: Approval | None = None
        self.seconds_waited = 0.0
        self._answer: asyncio.Future[Decision] | None = None

    async def require(
        self,
        tool: str,
        effects: tuple[Effect, ...],
        detail: str,
        permissions: Permissions,
        asked: list[str],
    ) -> None:
        """Raises RefusedError. `asked` is the setting that names what needs approval."""
        unasked = {deed for name, deed in _SETTING_NAMES.items() if name not in asked}
        deeds = list(dict.fromkeys(_DEEDS[effect] for effect in effects if effect in _DEEDS))
        await self.require_for(tool, deeds, detail, permissions, unasked)

    async def require_for(
        self,
        tool: str,
        deeds: list[str],
        detail: str,
        permissions: Permissions,
        unasked: Container[str] = (),
    ) -> None:
        if barred := [deed for deed in deeds if self.status.get(deed) is False]:
            raise RefusedError(f"The person has said that this chat may never {barred[0]}.")
        deeds = [deed for deed in deeds if deed not in unasked and deed not in self.status]
        if not deeds or permissions.yes:
            return
        if not permissions.attended:
            raise RefusedError(f"Refused: to {deeds[0]} needs a person's approval, or --yes.")
        if not await self.ask(deeds, f"Let {tool} {' and '.join(deeds)}?", detail):
            raise RefusedError("The person refused this call.")

    async def ask(self, deeds: list[str], question: str, detail: str) -> bool:
        loop = asyncio.get_running_loop()
        self.pending, started = Approval(secrets.token_hex(6), question, detail), loop.time()
        self._answer = loop.create_future()
        self._on_change()
        try:
            answer = await self._answer
        finally:
            self.pending = None
            self.seconds_waited += loop.time() - started
            self._on_change()
        if answer in ("chat", "never"):
            self.status |= dict.fromkeys(deeds, answer == "chat")
        return answer in ("once", "chat")

    def answer(self, approval: str, answer: Decision) -> None:
        if (
            not (self.pending and self.pending.id == approval and self._answer)
            or self._answer.done()
        ):
            raise FieldtermError("That question is no longer open.")
        self._answer.set_result(answer)
