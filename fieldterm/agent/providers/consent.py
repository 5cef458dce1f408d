"""Whether a turn may send archive text to a remote place, and so what its requests hold."""

from typing import TYPE_CHECKING

from fieldterm.agent.providers.disclosure import Disclosure
from fieldterm.agent.providers.models import Model

if TYPE_CHECKING:
    from fieldterm.agent.turn import Turn


class Consent:
    def __init__(self, turn: "Turn") -> None:
        self._turn = turn
        self._answers: dict[str, bool] = {}

    async def disclosure(self, model: Model, needs_archive_text: bool) -> Disclosure:
        """The person is asked only if the request needs archive text, and once in a turn."""
        if not model.is_remote:
            return Disclosure()
        place = model.place
        if needs_archive_text and place not in self._answers:
            self._answers[place] = await self._ask(place)
        allowed = self._answers.get(place, bool(self._standing_answer(place)))
        disclosure = Disclosure(True, allowed, self._turn.secrets)
        history = self._turn.history
        if disclosure != history.disclosure:
            history.disclosure = disclosure
        return history.disclosure

    def _standing_answer(self, place: str) -> bool | None:
        """`--yes` does not give one."""
        turn = self._turn
        is_allowed = turn.leave.allow_remote or place in turn.trusted_places
        return turn.approvals.standing.get(_deed(place), is_allowed or None)

    async def _ask(self, place: str) -> bool:
        turn = self._turn
        given = self._standing_answer(place)
        if given is None and turn.leave.attended:
            why = "This chat holds some. Secrets that can be recognised are redacted first."
            given = await turn.approvals.ask(
                [_deed(place)], f"Send text from your archive to {place}?", why
            )
        if not given:
            hint = "" if turn.leave.attended else " --allow-remote sends it."
            turn.note(f"Text from your archive was withheld from {place}.{hint}")
        return bool(given)


def _deed(place: str) -> str:
    return f"send archive text to {place}"
