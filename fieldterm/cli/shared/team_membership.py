"""`fieldterm team init`, `status`, `grant`, `revoke` and `leave`."""

import argparse
import shlex
from collections.abc import Iterator

from fieldterm.chatlog.team.connection import join_team, leave_team, members_of, open_team_archive
from fieldterm.chatlog.team.status import TeamProject, TeamStatus, team_status
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.cli.shared.command import print_json, print_text, warn
from fieldterm.errors import NotFoundError
from fieldterm.folders import data_folder

_MAX_NAME_CHARS = 76


def init(args: argparse.Namespace) -> int:
    joined = join_team(args.url, data_folder())
    if joined.had_password:
        warn("The password was not saved. Put it in ~/.pgpass or PGPASSWORD for later commands.")
    if joined.replaced_url:
        warn(f"This takes the place of {joined.replaced_url}. Choose what to push again.")
    if args.json:
        keys = ("url", "member", "is_administrator")
        print_json({key: getattr(joined, key) for key in keys})
        return 0
    print_text(f"Joined {joined.url} as {joined.member}.")
    if joined.is_administrator:
        print_text("You are its administrator: `fieldterm team grant ROLE PROJECT` adds a member.")
    print_text("Nothing is sent until you choose it, with `fieldterm team push PROJECT`.")
    return 0


def status(args: argparse.Namespace) -> int:
    found = team_status(data_folder())
    if args.json:
        print_json(found)
    else:
        print_text("\n".join(_status_lines(found)))
    return 0


def grant(args: argparse.Namespace) -> int:
    with open_team_archive() as team, team.store.transaction():
        members = members_of(team)
        changed = [name for name in args.projects if members.grant(args.role, name)]
        counts = members.chat_counts()
    if args.json:
        print_json({"member": args.role, "changed": changed})
        return 0
    for name in args.projects:
        if name not in changed:
            print_text(f"{args.role} already has {name}.")
            continue
        # A project begins with its first grant, so the count is what shows a mistyped name.
        chats = format_count(sum(counts.get(name, {}).values()), "chat")
        print_text(f"{args.role} may now read and push to {name}, which has {chats}.")
    return 0


def revoke(args: argparse.Namespace) -> int:
    with open_team_archive() as team, team.store.transaction():
        members = members_of(team)
        names = list(dict.fromkeys(args.projects))
        for name in names:
            if not members.revoke(args.role, name):  # A typing mistake must not look like success.
                raise NotFoundError(
                    f"{args.role} does not have {name}, so nothing was changed."
                    " `fieldterm team status` shows who has what."
                )
    if args.json:
        print_json({"member": args.role, "changed": names})
    else:
        print_text(f"{args.role} no longer has {', '.join(names)}. What they pushed stays.")
    return 0


def leave(args: argparse.Namespace) -> int:
    url = leave_team(data_folder())
    if args.json:
        print_json({"url": url})
    else:
        print_text("This machine has left the team. What you pushed stays on its server.")
        print_text(f"To come back: fieldterm team init {shlex.quote(url)}")
    return 0


def _status_lines(found: TeamStatus) -> Iterator[str]:
    yield f"Server: {found.url}"
    yield f"You: {found.member}{', the administrator' if found.is_administrator else ''}"
    yield "\nProjects"
    for project in found.projects:
        yield from _project_lines(project)
    if not found.projects:
        yield "  None yet. The administrator gives them, with `fieldterm team grant ROLE PROJECT`."
    yield "\nPushed from this machine"
    for here, there in found.shared.items():
        line = f"  {here}" if here == there else f"  {here}, as {there}"
        yield f"{line} (you do not have it)" if there in found.shared_without_access else line
    if not found.shared:
        yield "  Nothing. `fieldterm team push PROJECT` chooses a project."
        return
    when = "While the app is open" if found.automatic else "Only by `fieldterm team push`"
    images = "with images" if found.images else "without images"
    yield f"  {when}, {images}. {format_count(found.kept_back, 'chat')} kept back."


def _project_lines(project: TeamProject) -> Iterator[str]:
    chats = format_count(sum(project.chats.values()), "chat")
    yield f"  {one_line(project.name, _MAX_NAME_CHARS)}  {chats}"
    for person in sorted({*project.members, *project.chats}):
        note = "" if person in project.members else "  (no grant)"
        name = one_line(person, _MAX_NAME_CHARS)
        yield f"    {name:<20} {project.chats.get(person, 0):>7,}{note}"
