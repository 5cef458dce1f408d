"""What a chat needs from the document that it belongs to. The engine implements this."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from fieldterm.agent.archive.view import ArchiveView
from fieldterm.agent.branch_edits import BranchPoint, Restored
from fieldterm.agent.hooks import Hook, HookKind
from fieldterm.agent.lsp.servers import LanguageServers
from fieldterm.agent.mcp.servers import McpServers
from fieldterm.agent.providers.models import Models
from fieldterm.agent.schedule.document_schedule import DocumentSchedule
from fieldterm.agent.tools.definition import Tool
from fieldterm.chatlog.redaction import KnownSecrets


class Host(Protocol):
    folder: Path
    secrets: KnownSecrets
    mcp_servers: McpServers
    language_servers: LanguageServers
    schedule: DocumentSchedule

    def tools(self) -> list[Tool]: ...

    def hooks(self, kind: HookKind) -> list[Hook]: ...

    def has_boxes(self) -> bool:
        """Whether any box holds code."""

    def environment_prompt(self, chat: str) -> str:
        """Describe the document as it is now, in Markdown, for the model in this chat."""

    async def restore(self, point: BranchPoint, *, apply: bool, force: bool = False) -> Restored:
        """Bring the document to a point in the chat, or without `apply` only look.

        With `force`, this also replaces what was edited from outside the chat.
        """

    def open_archive(self, secrets: Iterable[str]) -> ArchiveView:
        """Bring the archive up to date and return it, with these values redacted. This blocks."""

    async def checkout_of(self, chat_id: str) -> Path | None:
        """Return the checkout on this machine in which an archived chat's work can go on."""

    async def seed(self, chat: str, address: str, models: Models) -> tuple[str, str]:
        """Return an archived chat's id, and its text up to an address, cut to fit the models."""
