import argparse
import math
import shutil
import sys
from pathlib import Path
from typing import Any

import msgspec

from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.views import iso_time, local_time
from fieldterm.cli.shared.box_output import follow_run, print_output
from fieldterm.cli.shared.command import add_actions, print_json, print_text, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.format import format_box_status
from fieldterm.files import decode_text, read_text
from fieldterm.notebook.locations import document_folder

WHO = "command line"
_ACTIONS = {
    "new": ("create a box", "name"),
    "list": ("list the boxes, parents first", ""),
    "run": ("run a box once, and print its output", "box"),
    "launch": ("run a box and keep its tasks and timers alive", "box"),
    "stop": ("interrupt a box, or end a launched one", "box"),
    "output": ("print a box's last output", "box"),
    "show": ("print a box's code", "box"),
    "set": ("replace a box's code", "box"),
    "rename": ("rename a box", "box name"),
    "connect": ("make one box a parent of another", "parent child"),
    "disconnect": ("part a child from a parent", "parent child"),
    "delete": ("delete a box", "box"),
    "undo": ("undo the last edit", ""),
    "redo": ("redo what was undone", ""),
    "history": ("list the edits and who made them", ""),
    "python": ("show or choose the Python that runs the boxes", ""),
}
_ONLY_READ = ("list", "output", "show", "history")


def configure(parser: argparse.ArgumentParser) -> None:
    actions = add_actions(parser, _ACTIONS)
    actions["new"].add_argument(
        "--parent", metavar="BOX", action="append", default=[], help="may be given several times"
    )
    for name in ("new", "set"):
        actions[name].add_argument(
            "--file", metavar="F", required=name == "set", help="the code; - is standard input"
        )
    actions["set"].add_argument("--revision", type=int, help="refuse if the box has moved past it")
    for name in ("run", "launch"):
        actions[name].add_argument(
            "--timeout", type=_seconds, metavar="S", help="interrupt it then"
        )
    actions["python"].add_argument(
        "python", metavar="PATH", nargs="?", help="an interpreter or a venv; '' for fieldterm's own"
    )


def run(args: argparse.Namespace) -> int:
    request, folder = _request(args), document_folder(args.doc)
    if args.action == "list" and not folder.exists():  # Looking makes no document.
        warn(f"No boxes yet: there is no document at {folder}.")
        if args.json:
            print_json([])
        return 0
    read_only = args.read_only or args.action in _ONLY_READ
    with Client.connect(folder, WHO, read_only=read_only) as client:
        if client.outdated:
            warn(client.outdated)
        if isinstance(request, p.Run):
            return follow_run(client, request, args.json)
        result = client.call(request)
    if isinstance(result, p.Output):
        print_output(result, args.json)
    elif args.json:
        print_json(_as_json(args.action, result))
    else:
        _print(args.action, result)
    return 0


def _seconds(text: str) -> float:
    if not 0 < (seconds := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")
    return seconds


def _code(file: str | None) -> str:
    if file == "-":
        return decode_text(sys.stdin.buffer.read(), "standard input")
    return read_text(Path(file)) if file else ""


def _request(args: argparse.Namespace) -> p.Request[Any]:
    match args.action:
        case "new":
            return p.NewBox(args.name, _code(args.file), args.parent)
        case "run" | "launch":
            width = shutil.get_terminal_size().columns
            return p.Run(args.box, args.action == "launch", args.timeout, width)
        case "set":
            return p.SetCode(args.box, _code(args.file), args.revision)
        case "rename":
            return p.RenameBox(args.box, args.name)
        case "connect" | "disconnect":
            return (p.Connect if args.action == "connect" else p.Disconnect)(
                args.parent, args.child
            )
        case "stop":
            return p.Stop(args.box)
        case "output":
            return p.ReadOutput(args.box)
        case "show":
            return p.ReadBox(args.box)
        case "delete":
            return p.DeleteBox(args.box)
        case "undo":
            return p.Undo()
        case "redo":
            return p.Redo()
        case "history":
            return p.ReadHistory()
        case "python" if args.python is not None:
            return p.SetPython(_from_anywhere(args.python, document_folder(args.doc)))
    return p.ListBoxes()


def _from_anywhere(python: str, document: Path) -> str:
    """A path as the document should keep it: relative if it lies inside, so that both can move."""
    if not python or not (path := Path(python).absolute()).exists():
        return python
    return str(path.relative_to(document) if path.is_relative_to(document) else path)


def _as_json(action: str, result: object) -> object:
    if isinstance(result, p.Workspace):
        return {"python": result.python} if action == "python" else result.boxes
    if isinstance(result, list):
        return [msgspec.to_builtins(edit) | {"time": iso_time(edit.time)} for edit in result]
    return result if isinstance(result, p.Box) else {"ok": True, "what": result or action}


def _print(action: str, result: object) -> None:
    if isinstance(result, p.Workspace) and action == "python":
        print_text(result.python or f"{sys.executable} (fieldterm's own)")
    elif isinstance(result, p.Workspace):
        names = {box.id: one_line(box.name, 80) for box in result.boxes}
        width = max(map(len, names.values()), default=0)
        for box in result.boxes:
            parents = f"  ← {', '.join(names[above] for above in box.parents)}" * bool(box.parents)
            print_text(f"{box.id}  {names[box.id]:<{width}}  {format_box_status(box)}{parents}")
        if not names:
            warn("No boxes yet. `fieldterm box new NAME --file F` makes one.")
    elif isinstance(result, p.Box):
        print_text(
            result.code.removesuffix("\n")
            if action == "show"
            else f"{result.id}  {result.name}  {result.file}"
        )
    elif isinstance(result, list):
        for edit in result:
            when = local_time(edit.time, "%Y-%m-%d %H:%M")
            print_text(f"{edit.number:>4}  {when}  {edit.who}: {edit.what}")
    elif result:
        print_text(f"{'Undid' if action == 'undo' else 'Redid'}: {result}")
