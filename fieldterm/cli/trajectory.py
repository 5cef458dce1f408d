"""`fieldterm trajectory`: a chat step by step, with the time and the cost of each step."""

import argparse
import shutil
import sys
import time

import msgspec

from fieldterm.chatlog.branches import branch_ends
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.cost import chat_cost, cost_keys, format_cost
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.trajectory import text
from fieldterm.chatlog.trajectory.json import request_json, row_json
from fieldterm.chatlog.trajectory.rows import Row, Trajectory, build_trajectory
from fieldterm.chatlog.trajectory.tail import POLL_SECONDS, Changes, Tail
from fieldterm.chatlog.trajectory.time_axis import DEFAULT_SCALE, SCALES, TimeAxis
from fieldterm.chatlog.views import format_section
from fieldterm.cli.shared.archive import add_team_flag, current_chat
from fieldterm.cli.shared.command import (
    add_chat_argument,
    add_json_flag,
    positive_number,
    print_json,
    print_text,
    terminal_safe_json,
    warn,
)
from fieldterm.errors import FieldtermError

_ACTIONS = {
    "view": "show a timeline and the latest rows, one for each block",
    "cost": "show the tokens and the cost of each request to a model",
    "inspect": "show one row in full",
    "tail": "print new rows as the chat grows, until Ctrl+C",
}
_DEFAULT_ROWS = {"view": 200, "tail": 10}
_MIN_WIDTH, _MAX_WIDTH = 40, 160


def configure(parser: argparse.ArgumentParser) -> None:
    group = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions = {}
    for name, purpose in _ACTIONS.items():
        actions[name] = group.add_parser(name, help=purpose, description=purpose)
        add_chat_argument(actions[name])
        add_json_flag(actions[name])
    actions["inspect"].add_argument("row", metavar="ROW", help="a row's number, or its address")
    for name in ("view", "cost"):
        actions[name].add_argument(
            "--at", metavar="ROW", help="show the chat as it stood when this row had ended"
        )
    actions["tail"].set_defaults(team=False)  # It follows a file on this machine.
    for name in ("view", "cost", "inspect"):
        add_team_flag(actions[name])
        actions[name].add_argument(
            "--branch", type=positive_number, metavar="N", help="the branch; 1 is the current one"
        )
    for name, rows in _DEFAULT_ROWS.items():
        actions[name].add_argument(
            "--limit",
            type=positive_number,
            default=rows,
            metavar="N",
            help=f"how many of the latest rows to show (default: {rows})",
        )
    actions["view"].add_argument(
        "--scale",
        choices=list(SCALES),
        default=DEFAULT_SCALE,
        help=f"how the timeline is drawn (default: {DEFAULT_SCALE})",
    )


def run(args: argparse.Namespace) -> int:
    with current_chat(args.chat, team=args.team) as (archive, chat):
        if args.action == "view":
            _view(_open(chat, args, args.at), args)
        elif args.action == "cost":
            _cost(archive, _open(chat, args, args.at), args)
        elif args.action == "inspect":
            _inspect(archive, _open(chat, args), args)
        else:
            _tail(Tail(archive, chat), args)
    return 0


def _open(chat: Chat, args: argparse.Namespace, at: str | None = None) -> Trajectory:
    ends = branch_ends(chat)
    if args.branch and args.branch > len(ends):
        raise FieldtermError(f"{chat.info.name} has no branch {args.branch}; it has {len(ends)}.")
    trajectory = build_trajectory(chat, ends[args.branch - 1] if args.branch else None)
    return trajectory if at is None else trajectory.as_of(trajectory.row(at))


def _width() -> int:
    return max(_MIN_WIDTH, min(shutil.get_terminal_size().columns, _MAX_WIDTH))


def _view(trajectory: Trajectory, args: argparse.Namespace) -> None:
    info = trajectory.chat.info
    shown = trajectory.rows[-args.limit :]
    if args.json:
        rows = [row_json(row) for row in shown]
        print_json({"chat": info.id, "total_rows": len(trajectory.rows), "rows": rows})
        return
    width = _width()
    lines = [one_line(info.title or info.name, width), text.format_totals(trajectory), ""]
    axis = TimeAxis(trajectory.rows, args.scale)
    if axis.has_times:
        lines += [*text.timeline_lines(axis, width), ""]
    if earlier := len(trajectory.rows) - len(shown):
        lines.append(
            f"{format_count(earlier, 'earlier row')}: see --at {earlier}, or raise --limit."
        )
    print_text("\n".join([*lines, *text.row_lines(shown, width)]))


def _cost(archive: Archive, trajectory: Trajectory, args: argparse.Namespace) -> None:
    cost = trajectory.cost
    if args.json:
        requests = [request_json(request) for request in trajectory.requests]
        keys = {**cost_keys(cost), "cost_parts": cost, "requests": requests}
        print_json({"chat": trajectory.chat.info.id, **keys})
        return
    lines = list(text.cost_lines(trajectory))
    whole = format_cost(chat_cost(archive, trajectory.chat))
    if args.at is None and whole != format_cost(cost):
        lines.append(f"With all branches and sub-agents, and without copied history: {whole}")
    print_text("\n".join(lines))


def _inspect(archive: Archive, trajectory: Trajectory, args: argparse.Namespace) -> None:
    row = trajectory.row(args.row)
    if args.json:
        request = request_json(row.request) if row.request else None
        keys = {**row_json(row), "text": row.block.text, "model_request": request}
        print_json({"chat": trajectory.chat.info.id, **keys})
        return
    lines = [f"{name:<9}{value}" for name, value in text.row_facts(trajectory, row)]
    print_text("\n".join([*lines, "", format_section([row.block], archive.get, full=True)]))


def _tail(tail: Tail, args: argparse.Namespace) -> None:
    changes = Changes(tail.trajectory.rows[-args.limit :])
    while True:
        if changes.rewound_to is not None:
            warn(f"The chat moved to another branch, after row {changes.rewound_to}.")
        for row in changes.rows:
            print_text(_json_line(row) if args.json else text.format_row(row, _width()))
        sys.stdout.flush()
        time.sleep(POLL_SECONDS)
        changes = tail.poll()


def _json_line(row: Row) -> str:
    return terminal_safe_json(msgspec.json.encode(row_json(row)).decode())
