"""`fieldterm box`: create, edit, run and inspect a document's boxes."""

import argparse
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

import msgspec

from fieldterm.chatlog.text import iso_time, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.cli.shared import box_kits
from fieldterm.cli.shared.box_batches import run_batch
from fieldterm.cli.shared.box_files import export_file, import_file
from fieldterm.cli.shared.box_output import follow_run, print_output
from fieldterm.cli.shared.command import add_actions, positive_seconds, print_json, print_text, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.format import format_box_status
from fieldterm.files import decode_text, read_text
from fieldterm.notebook.locations import document_folder, existing_folder
from fieldterm.notebook.runs.interpreter import find_environment

WHO = "command line"
# Each action's help, and the names of its positional arguments.
_ACTIONS = {
    "new": ("create a box", "name"),
    "list": ("list the boxes, parents first", ""),
    "run": ("run a box once, and print its output", "box"),
    "run-all": ("run all the boxes, or the stale ones, parents first", ""),
    "launch": ("run a box and keep its tasks and timers alive", "box"),
    "stop": ("interrupt a box, or end a launched one", "box"),
    "output": ("print a box's last output", "box"),
    "show": ("print a box's code", "box"),
    "set": ("replace a box's code", "box"),
    "rename": ("rename a box", "box name"),
    "connect": ("make one box a parent of another", "parent child"),
    "disconnect": ("remove the connection between a parent and a child", "parent child"),
    "delete": ("delete a box", "box"),
    "undo": ("undo the last edit", ""),
    "redo": ("redo what was undone", ""),
    "history": ("list the edits and who made them", ""),
    "python": ("show or choose the Python that runs the boxes", ""),
    "cwd": ("show or choose the folder in which the boxes run", ""),
    "import": ("add the cells of an .ipynb or a .py file as boxes, and run nothing", "file"),
    "export": ("write the boxes to an .ipynb or a .py file", "file"),
    **box_kits.ACTIONS,
}
_READ_ONLY_ACTIONS = ("list", "output", "show", "history", "export", "inspect-kit")


def configure(parser: argparse.ArgumentParser) -> None:
    actions = add_actions(parser, _ACTIONS)
    box_kits.configure(actions)
    actions["new"].add_argument(
        "--parent",
        metavar="BOX",
        action="append",
        default=[],
        help="a box whose variables it inherits; may be given several times",
    )
    file_help = "the file to read the code from, or - for standard input"
    actions["new"].add_argument("--file", metavar="F", help=file_help)
    actions["set"].add_argument("--file", metavar="F", required=True, help=file_help)
    actions["set"].add_argument(
        "--revision", type=int, help="refuse the edit unless the box is still at this revision"
    )
    actions["run"].add_argument(
        "--descendants", action="store_true", help="then run every box that depends on it"
    )
    actions["run-all"].add_argument(
        "--stale", action="store_true", help="only boxes whose code, ancestor or kernel has changed"
    )
    for name in ("run", "run-all", "launch"):
        actions[name].add_argument(
            "--timeout",
            type=positive_seconds,
            metavar="S",
            help="interrupt the box after S seconds",
        )
    cwd_help = "the folder in which all of the document's boxes run; '' for the document's own"
    actions["new"].add_argument("--cwd", metavar="DIR", help=cwd_help)
    actions["cwd"].add_argument("cwd", metavar="DIR", nargs="?", help=cwd_help)
    actions["export"].add_argument("--force", action="store_true", help="replace the file")
    actions["python"].add_argument(
        "python", metavar="PATH", nargs="?", help="an interpreter or a venv; '' for fieldterm's own"
    )


def run(args: argparse.Namespace) -> int:
    if args.action == "kits":
        return box_kits.list_kits(args)
    request = _build_request(args)
    set_folder = _working_folder_request(args)
    folder = document_folder(args.doc)
    _mention_folder_document(args, folder)
    if args.action == "list" and not folder.exists():  # Listing must not create a document.
        warn(f"No boxes yet: there is no document at {folder}.")
        if args.json:
            print_json([])
        return 0

    read_only = args.read_only or args.action in _READ_ONLY_ACTIONS
    with Client.connect(folder, WHO, read_only=read_only) as client:
        if client.outdated:
            warn(client.outdated)
        if args.action in box_kits.ACTIONS:
            return box_kits.run(client, args)
        if args.action == "import":
            return import_file(client, args)
        if args.action == "export":
            return export_file(client, args)
        if args.action == "run-all" or (args.action == "run" and args.descendants):
            return run_batch(client, args)
        if isinstance(request, p.Run):
            return follow_run(client, request, args.json)
        result = client.call(request)
        if set_folder:  # Last, so that a box that is refused changes nothing.
            workspace = client.call(set_folder)
            _mention_environment(workspace)
            if args.action == "cwd":
                result = workspace

    if isinstance(result, p.Output):
        print_output(result, args.json)
    elif args.json:
        print_json(_result_as_json(args.action, result))
    else:
        _print_result(args.action, result)
    return 0


def _working_folder_request(args: argparse.Namespace) -> p.SetWorkingFolder | None:
    cwd = getattr(args, "cwd", None)
    if cwd is None:
        return None
    return p.SetWorkingFolder(str(existing_folder(Path(cwd))) if cwd else "")


def _mention_folder_document(args: argparse.Namespace, document: Path) -> None:
    """Someone who made boxes in the app would otherwise wonder where they are."""
    if args.action != "list" or args.doc:
        return
    from fieldterm.notebook import catalog

    if here := catalog.current_folder():
        own = catalog.document_path_for(here)
        if own != document and catalog.is_in_use(own):
            warn("This folder has a document of its own. --here uses that one.")


def _mention_environment(workspace: p.Workspace) -> None:
    if not workspace.python and (environment := find_environment(Path(workspace.cwd))):
        warn(f"`fieldterm box python {shlex.quote(str(environment))}` runs the boxes in that venv.")


def _build_request(args: argparse.Namespace) -> p.Request[Any]:
    match args.action:
        case "new":
            return p.NewBox(args.name, _read_code(args.file), args.parent)
        case "run" | "launch":
            width = shutil.get_terminal_size().columns
            return p.Run(
                args.box, launch=args.action == "launch", timeout=args.timeout, width=width
            )
        case "set":
            return p.SetCode(args.box, _read_code(args.file), args.revision)
        case "rename":
            return p.RenameBox(args.box, args.name)
        case "connect":
            return p.Connect(args.parent, args.child)
        case "disconnect":
            return p.Disconnect(args.parent, args.child)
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
            return p.SetPython(_python_setting(args.python, document_folder(args.doc)))
        case _:  # `list`, `cwd`, or `python` with no path.
            return p.ListBoxes()


def _read_code(file: str | None) -> str:
    if file == "-":
        return decode_text(sys.stdin.buffer.read(), "standard input")
    return read_text(Path(file)) if file else ""


def _python_setting(python: str, document: Path) -> str:
    """Make a path absolute, or relative if it is inside the document, so that both can be moved."""
    path = Path(python).absolute()
    if not python or not path.exists():
        return python
    if path.is_relative_to(document):
        return str(path.relative_to(document))
    return str(path)


def _result_as_json(action: str, result: Any) -> object:
    match action:
        case "list":
            return result.boxes
        case "python":
            return {"python": result.python}
        case "cwd":
            return {"cwd": result.cwd}
        case "history":
            return [msgspec.to_builtins(edit) | {"time": iso_time(edit.time)} for edit in result]
        case "stop" | "delete":
            return {"ok": True, "what": action}
        case "undo" | "redo":
            return {"ok": True, "what": result}
        case _:
            return result


def _print_result(action: str, result: Any) -> None:
    match action:
        case "list":
            _print_boxes(result.boxes)
        case "python":
            print_text(result.python or f"{sys.executable} (fieldterm's own)")
        case "cwd":
            print_text(result.cwd)
        case "history":
            _print_history(result)
        case "show":
            print_text(result.code.removesuffix("\n"))
        case "undo":
            print_text(f"Undid: {result}")
        case "redo":
            print_text(f"Redid: {result}")
        case "new" | "set" | "rename" | "connect" | "disconnect":
            print_text(f"{result.id}  {result.name}  {result.file}")


def _print_boxes(boxes: list[p.Box]) -> None:
    if not boxes:
        warn("No boxes yet. `fieldterm box new NAME --file F` makes one.")
        return
    names = {box.id: one_line(box.name, 80) for box in boxes}
    width = max(len(name) for name in names.values())
    for box in boxes:
        line = f"{box.id}  {names[box.id]:<{width}}  {format_box_status(box)}"
        if box.parents:
            line += f"  ← {', '.join(names[parent] for parent in box.parents)}"
        print_text(line)


def _print_history(edits: list[p.Edit]) -> None:
    for edit in edits:
        when = local_time(edit.time, "%Y-%m-%d %H:%M")
        print_text(f"{edit.number:>4}  {when}  {edit.who}: {edit.what}")
