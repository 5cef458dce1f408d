"""A document as the agent's `Host`: its tools, its hooks, and the description of its boxes."""

import asyncio
from collections.abc import Callable, Iterable
from pathlib import Path

from fieldterm.agent.archive.seeds import seed_text
from fieldterm.agent.archive.team import agent_team_tools, has_team
from fieldterm.agent.archive.tools import ArchiveTools
from fieldterm.agent.archive.view import ArchiveView
from fieldterm.agent.archive.work_tools import WorkTools, open_with_approval
from fieldterm.agent.branch_edits import BranchPoint, Restored
from fieldterm.agent.checkout.location import checkout_of_chat
from fieldterm.agent.hooks import Hook, HookKind
from fieldterm.agent.lsp.servers import LanguageServers
from fieldterm.agent.mcp.servers import McpServers
from fieldterm.agent.provenance import read_marks
from fieldterm.agent.providers import provider
from fieldterm.agent.providers.models import Models
from fieldterm.agent.schedule.document_schedule import DocumentSchedule
from fieldterm.agent.templates import prompt
from fieldterm.agent.tools.definition import Tool, ToolContext
from fieldterm.agent.tools.reserved import RESERVED_TOOL_NAMES
from fieldterm.engine.format import format_box_status
from fieldterm.engine.operations import Operations
from fieldterm.engine.tools.boxes import BoxTools
from fieldterm.engine.tools.builds import BuildTools
from fieldterm.engine.tools.code_use import CodeUseTools
from fieldterm.engine.tools.extensions import BoxExtensions
from fieldterm.engine.tools.kits import KitTools
from fieldterm.engine.tools.macros import MacroTools
from fieldterm.engine.tools.notes import NoteTools
from fieldterm.engine.tools.runs import RunTools
from fieldterm.engine.tools.tool_tests import ToolTests
from fieldterm.notebook.documents.agent_edits import boxes_at, restore_boxes

_MAX_BOXES_LISTED = 60
_MAX_SEED_CHARS = 100_000


class DocumentHost:
    """`open_archive` takes the secret values to redact, and is slow."""

    def __init__(
        self,
        operations: Operations,
        open_archive: Callable[[Iterable[str]], ArchiveView],
        schedule: DocumentSchedule,
    ) -> None:
        self.folder = operations.document.folder
        self.secrets = operations.outputs.secrets
        self.mcp_servers = McpServers(self.secrets)
        self.language_servers = LanguageServers()
        self.schedule = schedule
        self._operations = operations
        self._document = operations.document
        self._open_archive = open_archive
        self._fixed_tools = [
            *BoxTools(operations).tools(),
            *RunTools(operations).tools(),
            *KitTools(operations).tools(),
            *NoteTools(operations).tools(),
            *MacroTools(operations).tools(),
            *CodeUseTools(operations).tools(),
            *ArchiveTools(self._open_view).tools(),
            *WorkTools(self._open_view, open_with_approval).tools(),
        ]
        self._team_tools = agent_team_tools(open_with_approval)
        build_tools = BuildTools(operations.studies)
        self._direct_build_tools = build_tools.tools("direct")
        self._on_demand_build_tools = build_tools.tools("on_demand")
        self._extensions = BoxExtensions(operations, RESERVED_TOOL_NAMES)
        self.add_tools(ToolTests(operations, self._extensions).tools())

    def add_tools(self, tools: list[Tool]) -> None:
        self._fixed_tools += tools

    def tools(self) -> list[Tool]:
        """The build tools take up room in a request only once the document has stages."""
        has_stages = bool(self._operations.studies.plans())
        build_tools = self._direct_build_tools if has_stages else self._on_demand_build_tools
        team_tools = self._team_tools if has_team() else []
        return [*self._fixed_tools, *build_tools, *team_tools, *self._extensions.tools()]

    def hooks(self, kind: HookKind) -> list[Hook]:
        hooks = self._extensions.hooks(kind)
        if kind == "context" and self._marked_box_names():
            list_names = self._list_marked_box_names
            hooks.append(
                Hook(kind, "Box names", "names", list_names, from_archive=True, optional=True)
            )
        return hooks

    def has_boxes(self) -> bool:
        return any(self._document.code(box).strip() for box in self._document.boxes.values())

    def environment_prompt(self, chat: str) -> str:
        """A box whose name may quote the archive goes by its id. A hook sends those names."""
        boxes = self._operations.workspace().boxes
        marked = self._marked_box_names()
        names = {box.id: box.id if box.id in marked else box.name for box in boxes}
        lines = []
        for box in boxes[:_MAX_BOXES_LISTED]:
            line = f"- {names[box.id]}: {format_box_status(box)}"
            if box.parents:
                line += f"; under {', '.join(names[parent] for parent in box.parents)}"
            lines.append(line)
        if len(boxes) > _MAX_BOXES_LISTED:
            lines.append(f"- and {len(boxes) - _MAX_BOXES_LISTED} more")
        subject = f"the box '{names[chat]}'" if chat in names else "the whole document"
        folder = self._document.working_folder
        return prompt("boxes", about=subject, folder=folder, boxes="\n".join(lines) or "(none)")

    async def restore(self, point: BranchPoint, *, apply: bool, force: bool = False) -> Restored:
        await self._operations.sync_from_disk()
        changes, edited_since = boxes_at(self._document, *point)
        keep = self._operations.unreadable_boxes()  # The history does not have their text.
        if not force:
            keep |= edited_since
        restored = Restored(*restore_boxes(self._document, changes, keep, apply=apply))
        await self._operations.after_edit()
        return restored

    def open_archive(self, secrets: Iterable[str]) -> ArchiveView:
        return self._open_archive(secrets)

    async def checkout_of(self, chat_id: str) -> Path | None:
        def find() -> Path | None:
            archive = self._open_archive(()).library.archive
            chat = archive.get(chat_id)
            return checkout_of_chat(archive, chat) if chat else None

        return await asyncio.to_thread(find)

    async def seed(self, chat: str, address: str, models: Models) -> tuple[str, str]:
        # One character for each token of the window fills about a third of it.
        max_chars = min(await provider.load_context_tokens(models), _MAX_SEED_CHARS)

        def read() -> tuple[str, str]:
            view = self._open_archive(models.secret_values())
            opened = view.open(chat)
            return opened.info.id, seed_text(view, opened, address, max_chars)

        return await asyncio.to_thread(read)

    def _open_view(self, context: ToolContext) -> ArchiveView:
        return self._open_archive(context.secret_values())

    def _marked_box_names(self) -> dict[str, str]:
        """Return the names that may quote the archive, by their boxes' ids."""
        marked = read_marks(self.folder).boxes
        return {box.id: box.name for box in self._document.boxes.values() if box.id in marked}

    async def _list_marked_box_names(self) -> str:
        names = list(self._marked_box_names().items())[:_MAX_BOXES_LISTED]
        return "\n".join(f"- {box_id}: {name}" for box_id, name in names)
