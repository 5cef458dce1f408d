"""Decides whether a turn may send archive text to a model that is not on this machine."""

from fieldterm.agent.providers.disclosure import Disclosure
from fieldterm.agent.providers.models import Model
from fieldterm.agent.tools.approvals import Approver
from fieldterm.agent.turn_log import TurnLog


class Consent:
    def __init__(self, approver: Approver, log: TurnLog, client_secrets: list[str]) -> None:
        self._approvals = approver.approvals
        self._permissions = approver.permissions
        self._trusted_destinations = approver.settings.allow_remote
        self._never_waits = approver.mode == "unattended" and not approver.permissions.yes
        self._log = log
        self._client_secrets = client_secrets
        self._answers: dict[str, bool] = {}
        """This turn's answer for each destination that has needed one."""

    async def disclosure(self, model: Model, needs_archive_text: bool) -> Disclosure:
        """Return what a request to this model may hold.

        The person is asked only if the request needs archive text, and only once in a turn.
        """
        layers = self._log.chat_secrets.requests
        if not model.is_remote:
            return Disclosure(layers=layers)
        destination = model.destination
        if needs_archive_text:
            await self.allows(destination)
        is_allowed = self._answers.get(destination, bool(self._earlier_answer(destination)))
        secrets = frozenset([*self._log.secrets.values, *self._client_secrets])
        return Disclosure(
            is_remote=True, allows_archive_text=is_allowed, secrets=secrets, layers=layers
        )

    async def allows(self, destination: str) -> bool:
        """Whether archive text may go to a destination. The person is asked once in a turn."""
        if destination not in self._answers:
            self._answers[destination] = await self._ask(destination)
        return self._answers[destination]

    def _earlier_answer(self, destination: str) -> bool | None:
        """Return the chat's saved answer, else True by a flag or setting. `--yes` is no answer."""
        saved = self._approvals.saved_decisions.get(_action(destination))
        if saved is not None:
            return saved
        if self._permissions.allow_remote or destination in self._trusted_destinations:
            return True
        return None

    async def _ask(self, destination: str) -> bool:
        is_attended = self._permissions.attended and not self._never_waits
        answer = self._earlier_answer(destination)
        if answer is None and is_attended:
            answer = await self._approvals.ask(
                [_action(destination)],
                question=f"Send text from your archive to {destination}?",
                detail="This chat holds some. Secrets that can be recognised are redacted first.",
            )
        if not answer:
            hint = "" if is_attended else " --allow-remote sends it."
            self._log.note(f"Text from your archive was withheld from {destination}.{hint}")
        return bool(answer)


def _action(destination: str) -> str:
    return f"send archive text to {destination}"
