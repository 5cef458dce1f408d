"""The requests about kits. A kit is named by a shipped name, or by the path of its folder."""

from fieldterm.engine.protocol.frames import Request, WriteRequest
from fieldterm.notebook.kits.model import ExportedKit, InstalledBoxes, KitReport


class InstallKit(WriteRequest[InstalledBoxes], tag="install_kit"):
    """Adds a kit's boxes in one edit, and copies its guides and assets. It runs nothing."""

    kit: str


class InspectKit(Request[list[KitReport]], tag="inspect_kit"):
    kit: str = ""
    """Empty for each of the kits that were installed."""


class ExportKit(WriteRequest[ExportedKit], tag="export_kit"):
    folder: str
    """A new folder outside the document: absolute, or relative to the working folder."""
    boxes: list[str] = []
    """Empty for all of them."""
    guides: list[str] = []


KitRequest = InstallKit | InspectKit | ExportKit
