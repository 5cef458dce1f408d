"""The workspace's list of kits, from which one is installed, compared or exported."""

from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path

from rich.text import Text

from fieldterm.chatlog.text import format_count
from fieldterm.engine import protocol
from fieldterm.engine.protocol import KitReport, Workspace
from fieldterm.folders import path_with_tilde
from fieldterm.notebook.kits.kit import KitManifest, shipped_kits
from fieldterm.notebook.kits.model import describe_difference
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Picker, prompt_until_accepted
from fieldterm.screens.workspace.documents import show_with_notes

_OFFERED = ("costs", "tool-failures", "rewrites", "corrections")
"""The kits that an empty workspace names, which also lead the list."""
_MAX_DIFFERENCES_SHOWN = 8


class _Action(Enum):
    INSTALL_FOLDER = auto()
    EXPORT = auto()


_Chosen = str | KitReport | _Action
"""A shipped kit's name, a kit that is installed, or something else to do."""


async def kits_offer(app: BaseApp) -> Text:
    """Return the lines that an empty workspace adds to its message."""
    if app.services.engine.read_only:
        return Text()
    theme = app.theme_styles
    kits = await app.run_in_thread(shipped_kits)
    offer = Text.assemble(
        "\n",
        (app.key_label("workspace.kits", "I"), theme.key),
        "  adds a kit of ready boxes, which can tell you from your own chats:\n",
    )
    for name in _OFFERED:
        offer.append(f"\n     {kits[name].title}", theme.muted)
    return offer


async def choose_kit(app: BaseApp, workspace: Workspace) -> str:
    """Returns the id of the first new box, or "" if nothing was installed."""

    async def install(kit: str) -> str:
        installed = await app.services.engine.call(protocol.InstallKit(kit))
        count = format_count(len(installed.boxes), "box", "boxes")
        run_key = app.key_label("box.run", "r")
        undo_key = app.key_label("workspace.undo", "u")
        message = f"Added {count}, and ran nothing. {run_key} runs one, and {undo_key} undoes this."
        show_with_notes(app, message, installed.notes)
        return installed.boxes[0]

    async def export(folder: str) -> str:
        exported = await app.services.engine.call(protocol.ExportKit(folder))
        count = format_count(len(exported.boxes), "box", "boxes")
        message = f"Exported {count} to {path_with_tilde(Path(exported.folder))}"
        show_with_notes(app, message, exported.warnings)
        return exported.folder

    shipped = await app.run_in_thread(shipped_kits)
    reports = await app.services.engine.call(protocol.InspectKit())
    choices = _choices(shipped, reports, has_boxes=bool(workspace.boxes))
    chosen = await app.push_screen_wait(Picker("Add a kit", choices))
    if isinstance(chosen, str):
        return await install(chosen)
    if chosen is _Action.INSTALL_FOLDER:
        title = "Add the kit in"
        return await prompt_until_accepted(app, title, install, "a folder with a kit.toml") or ""
    if chosen is _Action.EXPORT:
        await prompt_until_accepted(app, "Export all boxes as a kit", export, "a new folder")
    elif isinstance(chosen, KitReport):
        app.show_message(_differences_message(chosen))
    return ""


def _choices(
    shipped: Mapping[str, KitManifest], reports: list[KitReport], *, has_boxes: bool
) -> list[Choice[_Chosen]]:
    # The document's own kits come first, since the shipped ones fill more than a small screen.
    choices: list[Choice[_Chosen]] = []
    for report in reports:
        title = shipped[report.source].title if report.source in shipped else report.kit
        state = format_count(len(report.differences), "difference")
        choices.append(Choice(report, title, f"added, {'unreadable' if report.problem else state}"))
    installed = {report.source for report in reports}
    choices += [
        Choice(name, shipped[name].title, format_count(len(shipped[name].boxes), "box", "boxes"))
        for name in dict.fromkeys([*_OFFERED, *shipped])
        if name not in installed
    ]
    choices.append(Choice(_Action.INSTALL_FOLDER, "A kit in a folder…"))
    if has_boxes:
        choices.append(Choice(_Action.EXPORT, "Export these boxes as a kit…"))
    return choices


def _differences_message(report: KitReport) -> str:
    if not report.differences:
        return report.problem or f"Nothing differs from the kit {report.kit}."
    lines = map(describe_difference, report.differences[:_MAX_DIFFERENCES_SHOWN])
    return "\n".join([*lines, "`fieldterm box inspect-kit` shows every difference in full."])
