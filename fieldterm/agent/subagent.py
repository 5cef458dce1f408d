"""A short conversation with its own instructions and no tools but those given. It is not kept."""

import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from fieldterm.agent.conversation import Conversation
from fieldterm.agent.host import Hook, HookKind
from fieldterm.agent.providers import provider
from fieldterm.agent.providers.models import Models
from fieldterm.agent.providers.scripted import Player
from fieldterm.agent.tools.definition import Tool
from fieldterm.agent.types import Permissions, TurnResult
from fieldterm.blobs import store_blob
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.lenses.record import ModelUsage

Say = Callable[[str], Awaitable[TurnResult]]


@dataclass
class _Nowhere:
    """A host with no boxes and no hooks."""

    folder: Path
    ledger_folder: Path
    given: list[Tool]
    secrets: KnownSecrets = field(default_factory=KnownSecrets)

    def tools(self) -> list[Tool]:
        return self.given

    def hooks(self, kind: HookKind) -> list[Hook]:
        return []

    def surroundings(self, chat: str) -> str:
        return ""

    def store_blob(self, data: bytes, suffix: str) -> str:
        return store_blob(self.folder, data, suffix).name

    async def undo_edits(self, numbers: list[int], apply: bool) -> tuple[list[str], list[str]]:
        return [], []

    async def seed(self, chat: str, address: str, models: Models) -> tuple[str, str]:
        return "", ""


class Errands:
    """Whoever makes this has the person's consent for these models to see archive text."""

    def __init__(self, models: Models, document: Path, on_wait: Callable[[str], None]) -> None:
        self.models, self._document, self._on_wait = models, document, on_wait
        self._player = Player(models.script) if models.script else None
        self._spend = ModelUsage()

    async def context_tokens(self) -> int:
        if self.models.main and not self.models.context_tokens:
            await provider.load()
        return provider.context_tokens(self.models)

    def take_usage(self) -> ModelUsage:
        spend, self._spend = self._spend, ModelUsage()
        return spend

    @contextmanager
    def begin(
        self,
        instructions: str,
        tools: list[Tool],
        rounds: int,
        most_output: int = 0,
        reasoning_effort: str = "",
    ) -> Iterator[Say]:
        with tempfile.TemporaryDirectory(prefix="fieldterm-") as folder:

            def changed() -> None:
                if chat.status.until:
                    self._on_wait(chat.status.activity)

            async def say(text: str) -> TurnResult:
                models = replace(self.models, most_output=most_output)
                permissions = Permissions(
                    allow_remote=True, rounds=rounds, reasoning_effort=reasoning_effort
                )
                try:
                    return await chat.say(text, models, permissions)
                finally:
                    await chat.stop()  # If we were cancelled, the turn is still going.

            host = _Nowhere(Path(folder), self._document, tools)
            chat = Conversation(host, "errand", changed, list, instructions, self._player)
            try:
                yield say
            finally:
                self._spend += chat.spend
