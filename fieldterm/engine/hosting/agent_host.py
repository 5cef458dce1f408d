"""The document as the agent sees it: the box tools, and the tools and hooks that boxes offer."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fieldterm.agent.archive.errands import Errands
from fieldterm.agent.archive.reading import ArchiveReading
from fieldterm.agent.archive.seeds import seed_text
from fieldterm.agent.archive.tools import ArchiveTools
from fieldterm.agent.calling.own_tools import OWN_TOOLS
from fieldterm.agent.calling.tools import Fields, Tool, Use, wire_name
from fieldterm.agent.host import Hook, HookError, HookKind
from fieldterm.agent.instructions import prompt
from fieldterm.agent.provenance import read_marks
from fieldterm.agent.providers.models import Models
from fieldterm.chatlog.sources.own.blobs import store_blob
from fieldterm.engine.documents.agent_edits import undo_edits
from fieldterm.engine.hosting.box_tools import BoxTools
from fieldterm.engine.hosting.output_tools import OutputTools, reads_archive
from fieldterm.engine.operations import Operations
from fieldterm.engine.protocol import Entry
from fieldterm.engine.rules.source import located
from fieldterm.engine.rules.tools import RuleTools
from fieldterm.engine.running.offers import Offer
from fieldterm.engine.studies.tools import StudyTools
from fieldterm.engine.wording import standing
from fieldterm.errors import FieldtermError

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
        self._lab, studies = operations.lab, StudyTools(operations.lab)
        self._for_builds = {True: studies.tools("direct"), False: studies.tools("on_demand")}
        self._for_rules: dict[Offer, list[Tool]] = {}
        every = *self._built_in, *self._for_builds[True], *OWN_TOOLS
        self._reserved = {tool.wire_name for tool in every}
        self._reserved |= {"check", "progress", "raw"}
        self._made: dict[Offer, Tool | None] = {}

    def tools(self) -> list[Tool]:
        """Of two with one name, the later wins."""
        made = self._made
        self._made = {o: made[o] if o in made else self._tool(o) for o in self._offers("tool")}
        known = self._for_rules
        self._for_rules = {o: known.get(o) or self._rule_tools(o) for o in self._offers("rule")}
        return [
            *self._built_in,
            *self._for_builds[bool(self._lab.plans())],
            *filter(None, self._made.values()),
            *(tool for tools in self._for_rules.values() for tool in tools),
        ]

    def hooks(self, kind: HookKind) -> list[Hook]:
        hooks, seen = [], Counter[str]()
        for offer in self._offers(kind):
            seen[key := f"{offer.box}/{offer.extension}"] += 1
            name = offer.name or offer.extension or self._document.boxes[offer.box].name
            about = offer.mandatory, offer.description, reads_archive(self._document, [offer.box])
            hooks.append(Hook(kind, name, f"{key}/{seen[key]}", partial(self._hook, offer), *about))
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
            lines.append(f"- {names[box.id]}: {standing(box)}{under}")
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
        await self._operations.look_outside()
        names = undo_edits(self._document, numbers, apply)
        await self._operations.after_edit()
        return names

    async def seed(self, chat: str, address: str, models: Models) -> tuple[str, str]:
        def tell(room: int) -> tuple[str, str]:
            opened = (reading := self._reading(models)).open(chat)
            return opened.info.id, seed_text(reading, opened, address, room)

        window = await Errands(models, self.folder, print).context_tokens()
        return await asyncio.to_thread(tell, min(window, _LONGEST_SEED))  # A third of the window.

    def _offers(self, kind: str) -> list[Offer]:
        boxes = self._document.boxes
        return [o for o in self._runner.offers.all if o.kind == kind and o.box in boxes]

    def _rule_tools(self, offer: Offer) -> list[Tool]:
        path = located(self.folder, offer.declared["path"])
        made = RuleTools(self._lab, offer.name.partition(".")[0])
        tools = made.tools(is_outside=not path.is_relative_to(self.folder))
        return [replace(tool, giver=(offer.box, offer.revision)) for tool in tools]

    def _tool(self, offer: Offer) -> Tool | None:
        if wire_name(offer.name) in self._reserved:
            note = f"The agent already has '{offer.name}', so it was not given this. Rename it."
            self._operations.outputs.add(offer.box, Entry("note", note))
            return None

        async def run(use: Use, /, **arguments: Any) -> Fields:
            use.from_archive |= reads_archive(self._document, [offer.box])
            call = partial(self._runner.kernel.call_tool, offer, arguments)
            value = await self._runner.exclusively(call, offer.timeout)
            return value if isinstance(value, dict) else {"result": value}

        return Tool(
            offer.name,
            self.secrets.hide(offer.description),
            offer.schema,
            run,
            offer.namespace,
            tuple(offer.effects),
            offer.exposure,
            "computing",
            giver=(offer.box, offer.revision),
        )

    async def _hook(self, offer: Offer, *values: Any) -> Any:
        if offer.is_lost:
            raise HookError("its kernel has gone. The person must run or stop its box")
        try:
            async with asyncio.timeout(offer.timeout + 0.5):
                return await self._runner.kernel.call_hook(offer, list(values))
        except TimeoutError:
            raise HookError("it overran its time, or a running box held the kernel") from None
        except FieldtermError as error:
            raise HookError(str(error)) from None
