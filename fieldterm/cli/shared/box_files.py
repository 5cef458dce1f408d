"""`box import` and `box export`: boxes from and to notebooks and scripts."""

import argparse
from pathlib import Path

from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.command import print_json, print_text, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.errors import FieldtermError
from fieldterm.notebook.interchange.formats import format_of, save_export


def import_file(client: Client, args: argparse.Namespace) -> int:
    imported = client.call(p.ImportBoxes(str(Path(args.file).absolute())))
    boxes = [box for box in client.call(p.ListBoxes()).boxes if box.id in imported.boxes]
    for note in imported.notes:
        warn(note)
    if args.json:
        print_json({"boxes": boxes, "notes": imported.notes})
    else:
        for box in boxes:
            print_text(f"{box.id}  {box.name}")
    return 0


def export_file(client: Client, args: argparse.Namespace) -> int:
    path = Path(args.file).absolute()
    file_format = format_of(path)
    if path.is_file() and not args.force:
        raise FieldtermError(f"{path} exists. --force replaces it.")
    exported = client.call(p.ExportBoxes(file_format))
    save_export(path, exported.text)
    for note in exported.notes:
        warn(note)
    if args.json:
        print_json({"file": str(path), "box_count": exported.box_count, "notes": exported.notes})
    else:
        print_text(f"Exported {format_count(exported.box_count, 'box', 'boxes')} to {path}")
    return 0
