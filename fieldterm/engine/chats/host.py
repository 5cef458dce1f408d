"""The document as the agent sees it: the box tools, and the tools and hooks that boxes offer."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fieldterm.agent.archive.seeds import seed_text
from fieldterm.agent.archive.tools import ArchiveTools
from fieldterm.agent.archive.view import ArchiveReading
from fieldterm.agent.host import Hook, HookError, HookKind
from fieldterm.agent.provenance import read_marks
from fieldterm.agent.providers.models import Models
from fieldterm.agent.subagent import Errands
from fieldterm.agent.templates import prompt
from fieldterm.agent.tools.chat_tools import OWN_TOOLS
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, wire_name
from fieldterm.blobs import store_blob
from fieldterm.engine.format import format_box_status
from fieldterm.engine.operations import Operations
from fieldterm.engine.protocol import Entry
from fieldterm.engine.tools.boxes import BoxTools
from fieldterm.engine.tools.builds import StudyTools
from fieldterm.engine.tools.rules import RuleTools
from fieldterm.engine.tools.runs import OutputTools, reads_archive
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.agent_edits import undo_edits
from fieldterm.notebook.runs.registry import Registration
from fieldterm.studies.rules.source import resolve_path

_BOXES_LISTED = 60
_LONGEST_SEED = 100_000


class AgentHost:
    def __init__(self, operations: Operations, reading: Callable[[Models], ArchiveReading]) -> None:
        self._operations, self._document = operations, operations.document
        self._runner = operations.runner
        self.folder, self.secrets = self._document.folder, operations.outputs.secrets
        self.ledger_folder, self._reading = self.folder, reading
        archive = ArchiveTools(
            lambda use: reading(use.turn.models), lambda use: use.turn.models.label
        )
        makers = BoxTools(operations), OutputTools(operations), archive
        self._built_in = [tool for maker in makers for tool in maker.tools()]
        self._studies, studies = operations.studies, StudyTools(operations.studies)
        self._for_builds = {True: studies.tools("direct"), False: studies.tools("on_demand")}
        self._for_rules: dict[Registration, list[Tool]] = {}
        every = *self._built_in, *self._for_builds[True], *OWN_TOOLS
        self._reserved = {tool.wire_name for tool in every}
        self._reserved |= {"check", "progress", "raw"}
        self._made: dict[Registration, Tool | None] = {}

    def tools(self) -> list[Tool]:
        """Of two with one name, the later wins."""
        made = self._made
        self._made = {o: made[o] if o in made else self._tool(o) for o in self._offers("tool")}
        known = self._for_rules
        self._for_rules = {o: known.get(o) or self._rule_tools(o) for o in self._offers("rule")}
        return [
            *self._built_in,
            *self._for_builds[bool(self._studies.plans())],
            *filter(None, self._made.values()),
            *(tool for tools in self._for_rules.values() for tool in tools),
        ]

    def hooks(self, kind: HookKind) -> list[Hook]:
        hooks, seen = [], Counter[str]()
        for registration in self._offers(kind):
            seen[key := f"{registration.box}/{registration.extension}"] += 1
            name = (
                registration.name
                or registration.extension
                or self._document.boxes[registration.box].name
            )
            about = (
                registration.mandatory,
                registration.description,
                reads_archive(self._document, [registration.box]),
            )
            hooks.append(
                Hook(kind, name, f"{key}/{seen[key]}", partial(self._hook, registration), *about)
            )
        if kind == "context" and self._marked_names():
            names = self._list_marked_names
            hooks.append(Hook(kind, "Box names", "names", names, from_archive=True, optional=True))
        return hooks

    def surroundings(self, chat: str) -> str:
        """A box whose name may quote the archive goes by its id. The names are sent apart."""
        boxes, marked = self._operations.workspace().boxes, self._marked_names()
        names = {box.id: box.id if box.id in marked else box.name for box in boxes}
        lines = []
        for box in boxes[:_BOXES_LISTED]:
            parents = ", ".join(names[parent] for parent in box.parents)
            under = f"; under {parents}" if parents else ""
            lines.append(f"- {names[box.id]}: {format_box_status(box)}{under}")
        if len(boxes) > _BOXES_LISTED:
            lines.append(f"- and {len(boxes) - _BOXES_LISTED} more")
        about = f"the box '{names[chat]}'" if chat in names else "the whole document"
        return prompt("boxes", about=about, boxes="\n".join(lines) or "(none)")

    def _marked_names(self) -> dict[str, str]:
        marked = read_marks(self.folder).boxes
        return {box.id: box.name for box in self._document.boxes.values() if box.id in marked}

    async def _list_marked_names(self) -> str:
        listed = list(self._marked_names().items())[:_BOXES_LISTED]
        return "\n".join(f"- {box}: {name}" for box, name in listed)

    def store_blob(self, data: bytes, suffix: str) -> str:
        return store_blob(self.folder, data, suffix).name

    async def undo_edits(self, numbers: list[int], apply: bool) -> tuple[list[str], list[str]]:
        await self._operations.sync_from_disk()
        names = undo_edits(self._document, numbers, apply)
        await self._operations.after_edit()
        return names

    async def seed(self, chat: str, address: str, models: Models) -> tuple[str, str]:
        def tell(room: int) -> tuple[str, str]:
            opened = (reading := self._reading(models)).open(chat)
            return opened.info.id, seed_text(reading, opened, address, room)

        window = await Errands(models, self.folder, print).context_tokens()
        return await asyncio.to_thread(tell, min(window, _LONGEST_SEED))  # A third of the window.

    def _offers(self, kind: str) -> list[Registration]:
        boxes = self._document.boxes
        return [o for o in self._runner.registrations.all if o.kind == kind and o.box in boxes]

    def _rule_tools(self, registration: Registration) -> list[Tool]:
        path = resolve_path(self.folder, registration.declared["path"])
        made = RuleTools(self._studies, registration.name.partition(".")[0])
        tools = made.tools(is_outside=not path.is_relative_to(self.folder))
        return [replace(tool, giver=(registration.box, registration.revision)) for tool in tools]

    def _tool(self, registration: Registration) -> Tool | None:
        if wire_name(registration.name) in self._reserved:
            note = (
                f"The agent already has '{registration.name}', so it was not given this. Rename it."
            )
            self._operations.outputs.add(registration.box, Entry("note", note))
            return None

        async def run(use: ToolContext, /, **arguments: Any) -> JsonObject:
            use.from_archive |= reads_archive(self._document, [registration.box])
            call = partial(self._runner.kernel.call_tool, registration, arguments)
            value = await self._runner.run_exclusively(call, registration.timeout)
            return value if isinstance(value, dict) else {"result": value}

        return Tool(
            registration.name,
            self.secrets.hide(registration.description),
            registration.schema,
            run,
            registration.namespace,
            tuple(registration.effects),
            registration.exposure,
            "computing",
            giver=(registration.box, registration.revision),
        )

    async def _hook(self, registration: Registration, *values: Any) -> Any:
        if registration.is_lost:
            raise HookError("its kernel has gone. The person must run or stop its box")
        try:
            async with asyncio.timeout(registration.timeout + 0.5):
                return await self._runner.kernel.call_hook(registration, list(values))
        except TimeoutError:
            raise HookError("it overran its time, or a running box held the kernel") from None
        except FieldtermError as error:
            raise HookError(str(error)) from None
