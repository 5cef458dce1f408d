"""Whether a turn may send archive text to a remote place, and so what its requests hold."""

from typing import TYPE_CHECKING

from fieldterm.agent.providers.disclosure import Disclosure
from fieldterm.agent.providers.models import Model

if TYPE_CHECKING:
    from fieldterm.agent.loop import Turn


class Consent:
    def __init__(self, turn: "Turn") -> None:
        self._turn = turn
        self._answers: dict[str, bool] = {}

    async def disclosure(self, model: Model, needs_archive_text: bool) -> Disclosure:
        """The person is asked only if the request needs archive text, and once in a turn."""
        if not model.is_remote:
            return Disclosure()
        destination = model.destination
        if needs_archive_text and destination not in self._answers:
            self._answers[destination] = await self._ask(destination)
        allowed = self._answers.get(destination, bool(self._standing_answer(destination)))
        disclosure = Disclosure(True, allowed, self._turn.secrets)
        history = self._turn.history
        if disclosure != history.disclosure:
            history.disclosure = disclosure
        return history.disclosure

    def _standing_answer(self, destination: str) -> bool | None:
        """`--yes` does not give one."""
        turn = self._turn
        is_allowed = turn.permissions.allow_remote or destination in turn.trusted_places
        return turn.approvals.status.get(_deed(destination), is_allowed or None)

    async def _ask(self, destination: str) -> bool:
        turn = self._turn
        given = self._standing_answer(destination)
        if given is None and turn.permissions.attended:
            why = "This chat holds some. Secrets that can be recognised are redacted first."
            given = await turn.approvals.ask(
                [_deed(destination)], f"Send text from your archive to {destination}?", why
            )
        if not given:
            hint = "" if turn.permissions.attended else " --allow-remote sends it."
            turn.note(f"Text from your archive was withheld from {destination}.{hint}")
        return bool(given)


def _deed(destination: str) -> str:
    return f"send archive text to {destination}"
