"""`fieldterm list`: list the chats, newest first."""

import argparse
from typing import Any

from rich.cells import cell_len, set_cell_size

from fieldterm.chatlog.cost import Cost, cost_by_chat, cost_keys, format_cost
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search import Query
from fieldterm.chatlog.text import iso_time, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.cli.shared.archive import add_team_flag, current_archive, no_chats
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.cli.shared.filters import add_filter_flags, with_filter_flags

_JSON_KEYS = (
    "id", "name", "source", "title", "project", "updated", "user_turns", "branches",
    "tool_calls", "input_tokens", "output_tokens", "source_id", "parent", "blocks", "source_gone",
    "host", "starred", "tags", "person",
)  # fmt: skip
_MAX_PERSON_WIDTH = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="include the chats of sub-agents")
    add_team_flag(parser)
    add_json_flag(parser)
    add_filter_flags(parser)


def run(args: argparse.Namespace) -> int:
    with current_archive(team=args.team) as archive:
        chat_filter = with_filter_flags(Query(), args).chat_filter(archive.labels)
        chats = archive.chats_matching(chat_filter, sub_agents=args.all)
        is_empty = archive.store.chats.is_empty()
        costs = cost_by_chat(archive)
    if args.json:
        print_json([_as_json(chat) | cost_keys(costs[chat.id]) for chat in chats])
        return 0
    if is_empty or not (chats or chat_filter):
        warn(no_chats(team=args.team))
    elif not chats:
        warn("No chat passes these filters.")
    width = min(40, max((len(chat.name) for chat in chats), default=0))
    shows_cost = any(costs[chat.id].total for chat in chats)
    person_width = min(_MAX_PERSON_WIDTH, max((cell_len(chat.person) for chat in chats), default=0))
    for chat in _grouped_by_parent(chats):
        print_text(_format_row(chat, width, person_width, costs[chat.id] if shows_cost else None))
    return 0


def _format_row(chat: ChatInfo, name_width: int, person_width: int, cost: Cost | None) -> str:
    title = one_line(chat.labelled_title, 70)
    if chat.parent:
        title = f"↳ {title}"
    if chat.source_gone:
        title += " (source deleted)"
    if chat.host:
        title += f" (on {chat.host})"
    name = one_line(chat.name, 200)
    turns = "turn " if chat.user_turns == 1 else "turns"
    cost_column = "" if cost is None else f" {format_cost(cost):>8}"
    person_column = ""
    if chat.person:
        person_column = set_cell_size(one_line(chat.person, person_width), person_width + 2)
    return (
        f"{local_time(chat.updated):<10}  {person_column}{name:<{name_width}}"
        f"  {chat.user_turns:>4} {turns}{cost_column}  {title}"
    )


def _as_json(chat: ChatInfo) -> dict[str, Any]:
    fields = {key: getattr(chat, key) for key in _JSON_KEYS}
    return fields | {"updated": iso_time(chat.updated), "parent": chat.parent or None}


def _grouped_by_parent(chats: list[ChatInfo]) -> list[ChatInfo]:
    """Put each sub-agent's chat after the chat that started it."""
    groups = {chat.id: [chat] for chat in chats if not chat.parent}
    for chat in chats:
        if chat.parent:
            groups.setdefault(chat.parent, []).append(chat)
    return [chat for group in groups.values() for chat in group]
