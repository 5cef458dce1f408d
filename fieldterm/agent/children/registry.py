"""A chat's children, and what they inherit from its latest turn."""

import asyncio
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from fieldterm.agent.children.model import ChildInfo
from fieldterm.agent.providers.models import Models
from fieldterm.agent.tools.definition import JsonObject, ToolContext
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings

if TYPE_CHECKING:
    from fieldterm.agent.children.agent_types import AgentType, AgentTypes
    from fieldterm.agent.children.chat_child import ChatChild
    from fieldterm.agent.children.child import Child
    from fieldterm.agent.children.remote import RemoteChild
    from fieldterm.agent.conversation import Conversation
    from fieldterm.agent.providers.client import ModelClient
    from fieldterm.agent.session import Session

MAX_AT_ONCE = 32
MAX_AT_ONCE_LOCALLY = 4
_TITLE_CHARS = 60


def _needs_an_engine(key: str) -> NoReturn:
    raise FieldtermError("Sub-agents run only in a document's engine.")


class Children:
    def __init__(self, session: "Session", on_change: Callable[[], None]) -> None:
        self.on_change = on_change
        self.open_chat: Callable[[str], Conversation] = _needs_an_engine
        """Takes a child's key. The engine sets this."""
        self.options: tuple[Models, Permissions] | None = None
        """Those of the chat's latest turn."""
        self.is_closed = False
        self._session = session
        self._model: ModelClient | None = None
        self._opened: dict[str, Child] = {}
        self._slots: dict[int, asyncio.Semaphore] = {}
        self._limit = 0

    def begin_turn(self, model: "ModelClient", permissions: Permissions, limit: int) -> None:
        self.options = (model.models, permissions)
        self._model = model
        self._limit = limit

    @property
    def working(self) -> "list[Child]":
        return [child for child in self._opened.values() if child.is_working]

    def all(self) -> "list[Child]":
        return [self.find(child_id) for child_id in self._session.log.tree.children]

    def find(self, child_id: str) -> "Child":
        records = self._session.log.tree.children
        if child_id not in self._opened:
            if child_id not in records:
                known = (
                    f"This chat has: {', '.join(records)}." if records else "This chat has none."
                )
                raise FieldtermError(f"There is no sub-agent '{child_id[:40]}'. {known}")
            self._opened[child_id] = self._reopen(records[child_id])
        return self._opened[child_id]

    def find_chat(self, child_id: str) -> "ChatChild":
        from fieldterm.agent.children.chat_child import ChatChild

        child = self.find(child_id)
        if not isinstance(child, ChatChild):
            raise FieldtermError(f"Another program runs {child_id}, so it has no chat here.")
        return child

    def create(
        self, kind: "AgentType | RemoteChild", name: str, title: str, schema: JsonObject,
        context: ToolContext,
    ) -> "Child":  # fmt: skip
        """Return a new child, which has yet to be started. `name` is that of its type."""
        from fieldterm.agent.children.agent_types import AgentType
        from fieldterm.agent.children.chat_child import ChatChild
        from fieldterm.agent.children.child import OutsideChild

        session = self._session
        record = r.Child(
            node=session.log.tree.head or "",
            id=f"task-{secrets.token_hex(4)}",
            agent=name,
            title=one_line(context.redactor().text(title[: 100 * _TITLE_CHARS]), _TITLE_CHARS),
            started=time.time(),
            state="done",
            schema=schema,
            from_archive=context.from_archive,
        )
        if not isinstance(kind, AgentType):
            self._opened[record.id] = OutsideChild(session, record, kind)
        else:
            child = self._opened[record.id] = ChatChild(session, record, kind)
            self.open_chat(child.key)
        return self._opened[record.id]

    def agent_types(self) -> "AgentTypes":
        from fieldterm.agent.children.agent_types import load_agent_types

        scope = self.options[1].scope if self.options else None
        return load_agent_types(Path(scope.root) if scope else None, load_settings().other_skills)

    def slots(self, is_local: bool) -> asyncio.Semaphore:
        limit = self._limit or (MAX_AT_ONCE_LOCALLY if is_local else MAX_AT_ONCE)
        return self._slots.setdefault(limit, asyncio.Semaphore(limit))

    def redactor(self) -> Redactor:
        client_secrets = self.options[0].secrets if self.options else []
        return Redactor([*self._session.host.secrets.values, *client_secrets])

    def on_archive_text_sent(self) -> None:
        """What a child has sent off this machine counts for the parent's turn."""
        if self._model:
            self._model.sent_archive_text = True

    async def steer(self, child_id: str, text: str) -> None:
        """Send a child a person's message."""
        if not text.strip():
            raise FieldtermError("The message is empty.")
        child = self.find(child_id)
        text = await self._session.secrets.redact_message(self._session.host.secrets.hide(text))
        child.send(text, "person", from_archive=False)

    async def cancel_all(self, tells_parent: bool = False) -> None:
        await asyncio.gather(*(child.cancel(tells_parent) for child in self.working))

    def _reopen(self, record: r.Child) -> "Child":
        from fieldterm.agent.children.chat_child import ChatChild
        from fieldterm.agent.children.child import OutsideChild

        if record.chat:
            return ChatChild(self._session, record, None)
        return OutsideChild(self._session, record, None)

    def list(self) -> list[ChildInfo]:
        return [child.info() for child in self.all()]
