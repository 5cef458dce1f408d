"""`fieldterm projects`: list the projects, or correct them by merging or splitting."""

import argparse
from typing import Any

from rich.cells import cell_len, set_cell_size

from fieldterm.chatlog.projects.corrections import merge, split
from fieldterm.chatlog.projects.overview import Project, list_projects
from fieldterm.chatlog.projects.projects_file import read_projects_file
from fieldterm.chatlog.text import format_count, iso_time, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.cli.shared.archive import add_team_flag, current_archive, no_chats
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.errors import FieldtermError

_MAX_NAME_WIDTH = 40


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--folders", action="store_true", help="show each project's folders")
    add_team_flag(parser)
    add_json_flag(parser)
    actions = parser.add_subparsers(dest="action", metavar="ACTION")

    def add_action(name: str, purpose: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=purpose, description=purpose)
        # A default here would hide a --json that came before the action.
        action.add_argument(
            "--json", action="store_true", default=argparse.SUPPRESS, help="print JSON"
        )
        return action

    merging = add_action("merge", "make several projects one")
    merging.add_argument("project", metavar="PROJECT", help="the project whose name is kept")
    merging.add_argument("others", metavar="PROJECT", nargs="+", help="the projects that join it")
    splitting = add_action("split", "make one of a project's folders a project of its own")
    splitting.add_argument("project", metavar="PROJECT", help="the project's name")
    splitting.add_argument("folder", metavar="FOLDER", help="the folder, as --folders shows it")


def run(args: argparse.Namespace) -> int:
    if args.team and args.action:
        args.usage_error(f"{args.action} changes only your own projects, so it takes no --team")
    with current_archive(team=args.team) as archive:
        if args.action == "merge":
            project = merge(archive, [args.project, *args.others])
            message = f"Merged. {project.name} now has {_size(project)}."
        elif args.action == "split":
            project = split(archive, args.project, args.folder)
            message = f"Split. The new project {project.name} has {_size(project)}."
        else:
            message = ""
            try:
                read_projects_file(archive.folder)
            except FieldtermError as error:
                warn(f"{error}. Until it is mended or deleted, projects stay as they are.")
        projects = list_projects(archive)
    if args.json:
        print_json([_as_json(project) for project in projects])
    elif message:
        print_text(message)
    elif projects:
        _print_projects(projects, with_folders=args.folders)
    else:
        warn(no_chats(team=args.team))
    return 0


def _print_projects(projects: list[Project], *, with_folders: bool) -> None:
    names = [one_line(project.name, 200) for project in projects]
    width = min(_MAX_NAME_WIDTH, max(map(cell_len, names)))
    for name, project in zip(names, projects, strict=True):
        padded = set_cell_size(name, max(width, cell_len(name)))
        print_text(f"{local_time(project.updated):<10}  {padded}  {_size(project)}")
        if with_folders:
            for folder in project.folders:
                print_text(f"    {folder}")


def _size(project: Project) -> str:
    chats = format_count(project.chats, "chat")
    if not project.folders:
        return chats
    return f"{chats} in {format_count(len(project.folders), 'folder')}"


def _as_json(project: Project) -> dict[str, Any]:
    return {
        "name": project.name,
        "folders": project.folders,
        "chats": project.chats,
        "updated": iso_time(project.updated),
    }
