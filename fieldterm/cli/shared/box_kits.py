"""The actions of `fieldterm box` on kits."""

import argparse
from pathlib import Path

from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.command import print_json, print_text, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.notebook.kits.kit import kit_source, shipped_kits
from fieldterm.notebook.kits.model import describe_difference

ACTIONS = {
    "kits": ("list the kits that come with fieldterm", ""),
    "install": ("add the boxes of a kit, given its name or its folder, and run nothing", "kit"),
    "inspect-kit": ("show how the document differs from its kits, or from another", ""),
    "export-kit": ("write boxes as a kit, into a new folder", "folder"),
}


def configure(actions: dict[str, argparse.ArgumentParser]) -> None:
    actions["inspect-kit"].add_argument(
        "kit", metavar="KIT", nargs="?", help="a shipped name or a folder"
    )
    for name, purpose in (
        ("box", "export only this box; may be given several times"),
        ("guide", "also export this guide; may be given several times"),
    ):
        actions["export-kit"].add_argument(
            f"--{name}", metavar=name.upper(), action="append", default=[], help=purpose
        )


def list_kits(args: argparse.Namespace) -> int:
    kits = shipped_kits()
    if args.json:
        print_json(
            [
                {"name": name, "title": k.title, "description": k.description}
                for name, k in kits.items()
            ]
        )
        return 0
    width = max(map(len, kits), default=0)
    for name, kit in kits.items():
        print_text(f"{name:<{width}}  {kit.title}")
    return 0


def run(client: Client, args: argparse.Namespace) -> int:
    match args.action:
        case "install":
            _install(client, args)
        case "inspect-kit":
            _inspect(client, args)
        case "export-kit":
            _export(client, args)
    return 0


def _install(client: Client, args: argparse.Namespace) -> None:
    installed = client.call(p.InstallKit(kit_source(args.kit, Path.cwd())))
    boxes = [box for box in client.call(p.ListBoxes()).boxes if box.id in installed.boxes]
    for note in installed.notes:
        warn(note)
    if args.json:
        print_json(
            {
                "kit": installed.kit,
                "boxes": boxes,
                "files": installed.files,
                "notes": installed.notes,
            }
        )
        return
    for box in boxes:
        print_text(f"{box.id}  {box.name}")
    warn("Nothing was run. `fieldterm box run NAME` runs a box.")


def _inspect(client: Client, args: argparse.Namespace) -> None:
    reports = client.call(p.InspectKit(kit_source(args.kit, Path.cwd()) if args.kit else ""))
    if args.json:
        print_json(reports)
        return
    if not reports:
        warn("No kit is installed in this document. `fieldterm box kits` lists some.")
    for report in reports:
        count = format_count(len(report.differences), "difference")
        print_text(f"{report.kit}: {report.problem or count}")
        for difference in report.differences:
            print_text(f"  {describe_difference(difference)}")
            for line in difference.diff.splitlines():
                print_text(f"    {line}")


def _export(client: Client, args: argparse.Namespace) -> None:
    folder = str(Path(args.folder).expanduser().absolute())
    exported = client.call(p.ExportKit(folder, args.box, args.guide))
    for warning in exported.warnings:
        warn(warning)
    if args.json:
        print_json(exported)
    else:
        count = format_count(len(exported.boxes), "box", "boxes")
        print_text(f"Exported {count} to {exported.folder}")
