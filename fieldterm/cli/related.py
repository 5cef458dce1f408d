"""`fieldterm related`: list the chats that are related to one."""

import argparse
from typing import Any

from fieldterm.chatlog.related import RelatedChat, related_chats
from fieldterm.chatlog.text import iso_time, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.cli.shared.archive import add_team_flag, current_archive
from fieldterm.cli.shared.command import (
    add_chat_argument,
    add_json_flag,
    print_json,
    print_text,
    warn,
)
from fieldterm.cli.shared.people import with_person


def configure(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser)
    add_team_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with current_archive(team=args.team) as archive:
        found = related_chats(archive, archive.find(args.chat))
    if args.json:
        print_json([_as_json(related) for related in found])
        return 0
    if not found:
        warn("No other chat shares a plan, a history or a file with this one.")
    for related in found:
        chat = related.chat
        place = f"{one_line(chat.name, 200)} {related.address or ''}".rstrip()
        place = with_person(place, chat.person)
        print_text(f"{local_time(chat.updated):<10}  {one_line(chat.labelled_title, 68)}")
        print_text(f"{'':<10}  {one_line(related.reason, 200)}\n{'':<10}  {place}")
    return 0


def _as_json(related: RelatedChat) -> dict[str, Any]:
    return {
        "chat": related.chat.id,
        "name": related.chat.name,
        "title": related.chat.title,
        "updated": iso_time(related.chat.updated),
        "person": related.chat.person,
        "relation": related.relation,
        "reason": related.reason,
        "address": related.address,
        "files": related.files,
    }
