"""What children need from the chat that started them, and what they inherit from its turn."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.host import Host
from fieldterm.agent.mail.incoming import Incoming
from fieldterm.agent.providers.client import ModelClient
from fieldterm.agent.providers.models import Models
from fieldterm.agent.secrets.chat_secrets import ChatSecrets
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.redaction import Redactor
from fieldterm.settings import load_settings

if TYPE_CHECKING:
    from fieldterm.agent.children.agent_types import AgentTypes

MAX_AT_ONCE = 32
MAX_AT_ONCE_LOCALLY = 4


class Parent:
    def __init__(
        self,
        host: Host,
        log: ChatLog,
        incoming: Incoming,
        secrets: ChatSecrets,
        on_change: Callable[[], None],
    ) -> None:
        self.host = host
        self.log = log
        self.incoming = incoming
        self.secrets = secrets
        self.on_change = on_change
        self.options: tuple[Models, Permissions] | None = None
        """Those of the chat's latest turn."""
        self.is_closed = False
        self._model: ModelClient | None = None
        self._slots: dict[int, asyncio.Semaphore] = {}
        self._limit = 0

    def begin_turn(self, model: ModelClient, permissions: Permissions, limit: int) -> None:
        self.options = (model.models, permissions)
        self._model = model
        self._limit = limit

    def agent_types(self) -> "AgentTypes":
        from fieldterm.agent.children.agent_types import load_agent_types

        scope = self.options[1].scope if self.options else None
        return load_agent_types(Path(scope.root) if scope else None, load_settings().other_skills)

    def slots(self, is_local: bool) -> asyncio.Semaphore:
        limit = self._limit or (MAX_AT_ONCE_LOCALLY if is_local else MAX_AT_ONCE)
        return self._slots.setdefault(limit, asyncio.Semaphore(limit))

    def redactor(self) -> Redactor:
        client_secrets = self.options[0].secrets if self.options else []
        return Redactor([*self.host.secrets.values, *client_secrets])

    def on_archive_text_sent(self) -> None:
        """What a child has sent off this machine counts for the parent's turn."""
        if self._model:
            self._model.sent_archive_text = True
