"""A chat's children: making them, and finding them again."""

import asyncio
import secrets
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from fieldterm.agent.children.model import ChildInfo
from fieldterm.agent.children.parent import Parent
from fieldterm.agent.tools.definition import JsonObject, ToolContext
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError

if TYPE_CHECKING:
    from fieldterm.agent.children.agent_types import AgentType
    from fieldterm.agent.children.child import Child
    from fieldterm.agent.children.remote import RemoteChild

_TITLE_CHARS = 60


def _needs_an_engine(record: r.Child, agent_type: "AgentType | None") -> NoReturn:
    raise FieldtermError("Sub-agents run only in a document's engine.")


class Children:
    def __init__(self, parent: Parent) -> None:
        self.parent = parent
        self.make_chat_child: Callable[[r.Child, AgentType | None], Child] = _needs_an_engine
        """The engine sets this, since it owns the chats."""
        self._opened: dict[str, Child] = {}

    @property
    def working(self) -> "list[Child]":
        return [child for child in self._opened.values() if child.is_working]

    def all(self) -> "list[Child]":
        return [self.find(child_id) for child_id in self.parent.log.tree.children]

    def find(self, child_id: str) -> "Child":
        records = self.parent.log.tree.children
        if child_id not in self._opened:
            if child_id not in records:
                known = (
                    f"This chat has: {', '.join(records)}." if records else "This chat has none."
                )
                raise FieldtermError(f"There is no sub-agent '{child_id[:40]}'. {known}")
            self._opened[child_id] = self._reopen(records[child_id])
        return self._opened[child_id]

    def create(
        self, kind: "AgentType | RemoteChild", name: str, title: str, schema: JsonObject,
        context: ToolContext,
    ) -> "Child":  # fmt: skip
        """Return a new child, which has yet to be started. `name` is that of its type."""
        from fieldterm.agent.children.agent_types import AgentType
        from fieldterm.agent.children.child import OutsideChild

        record = r.Child(
            node=self.parent.log.tree.head or "",
            id=f"task-{secrets.token_hex(4)}",
            agent=name,
            title=one_line(context.redactor().text(title[: 100 * _TITLE_CHARS]), _TITLE_CHARS),
            started=time.time(),
            state="done",
            schema=schema,
            from_archive=context.from_archive,
        )
        child: Child
        if isinstance(kind, AgentType):
            child = self.make_chat_child(record, kind)
        else:
            child = OutsideChild(self.parent, record, kind)
        self._opened[record.id] = child
        child.open()
        return child

    async def steer(self, child_id: str, text: str) -> None:
        """Send a child a person's message."""
        if not text.strip():
            raise FieldtermError("The message is empty.")
        child = self.find(child_id)
        text = await self.parent.secrets.redact_message(self.parent.host.secrets.hide(text))
        child.send(text, "person", from_archive=False)

    async def cancel_all(self, tells_parent: bool = False) -> None:
        await asyncio.gather(*(child.cancel(tells_parent) for child in self.working))

    def _reopen(self, record: r.Child) -> "Child":
        from fieldterm.agent.children.child import OutsideChild

        if record.chat:
            return self.make_chat_child(record, None)
        return OutsideChild(self.parent, record, None)

    def list(self) -> list[ChildInfo]:
        return [child.info() for child in self.all()]
