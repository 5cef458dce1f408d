"""The agent's tools for kits. Only a person installs one. The model reads the docstrings."""

from collections.abc import Sequence

import msgspec

from fieldterm.agent.provenance import read_marks
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.engine import protocol as p
from fieldterm.engine.kit_requests import export_folder
from fieldterm.engine.operations import Operations
from fieldterm.engine.tools.boxes import AUTHOR
from fieldterm.errors import FieldtermError
from fieldterm.notebook.kits.kit import shipped_names


class KitTools:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._document = operations.document

    def tools(self) -> list[Tool]:
        return [
            tool(
                self.inspect_kit,
                "kits",
                "READ_DOCUMENT",
                "FILESYSTEM_READ",
                exposure="on_demand",
                family="reading",
            ),
            tool(
                self.export_boxes,
                "kits",
                "READ_DOCUMENT",
                "FILESYSTEM_WRITE",
                exposure="on_demand",
                family="editing",
                preview=self._preview_export,
            ),
        ]

    async def inspect_kit(self, context: ToolContext, kit: str = "") -> ToolResult:
        """Report how the document differs from the kits that it started from, or from another
        kit, given by its shipped name or its folder. It only reads: the person does any upgrade.
        """
        self._track_provenance(context)
        reports = await self._operations.perform(p.InspectKit(kit), AUTHOR)
        assert isinstance(reports, list)
        context.from_archive |= any(report.from_archive for report in reports)
        return ToolResult({"kits": msgspec.to_builtins(reports), "shipped": shipped_names()})

    async def export_boxes(
        self, context: ToolContext, boxes: list[str], folder: str, guides: Sequence[str] = ()
    ) -> ToolResult:
        """Write boxes, their connections and their assets as a kit, into a new folder outside the
        document. Name their parents too. Pass the warnings on to the person.
        """
        if not boxes:
            raise FieldtermError("Name the boxes to export.")
        self._track_provenance(context)
        exported = await self._operations.perform(p.ExportKit(folder, boxes, list(guides)), AUTHOR)
        assert isinstance(exported, p.ExportedKit)
        return ToolResult(msgspec.to_builtins(exported), changed=[exported.folder])

    def _preview_export(self, arguments: JsonObject) -> str:
        folder = export_folder(self._document, str(arguments.get("folder", "")))
        names = [*arguments.get("boxes", ()), *arguments.get("guides", ())]
        return f"Make the folder {folder}, with a copy of {', '.join(map(str, names))}"

    def _track_provenance(self, context: ToolContext) -> None:
        """Either result may name or quote any box or guide."""
        marks = read_marks(self._document.folder)
        context.from_archive |= bool(marks.guides or marks.boxes & self._document.boxes.keys())
