import argparse
import sys
from concurrent.futures import wait

from fieldterm.chatlog.text import one_line
from fieldterm.cli.shared.command import add_actions, print_json, print_text, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.notebook.locations import document_folder
from fieldterm.studies import format

WHO = "command line"
_ACTIONS = {
    "list": ("list the stages, and whether each is current", ""),
    "show": ("show an attempt, or a stage's latest", "attempt"),
    "start": ("start an attempt in the background", "stage"),
    "wait": ("wait for an attempt to end", "attempt"),
    "cancel": ("stop a running attempt", "attempt"),
    "pin": ("keep an attempt from being pruned", "attempt"),
    "unpin": ("let an attempt be pruned", "attempt"),
    "prune": ("find the attempts that are no longer needed", ""),
}
_LOOK_SECONDS = 0.5


def configure(parser: argparse.ArgumentParser) -> None:
    actions = add_actions(parser, _ACTIONS)
    actions["start"].add_argument("--wait", action="store_true", help="until it has ended")
    actions["start"].add_argument("--fingerprint", default="", help="refuse if it is another now")
    actions["prune"].add_argument("study", metavar="STUDY", nargs="?", default="")
    actions["prune"].add_argument("--apply", action="store_true", help="remove their files")


def run(args: argparse.Namespace) -> int:
    read_only = args.read_only or args.action in ("list", "show", "wait")
    with Client.connect(document_folder(args.doc), WHO, read_only=read_only) as client:
        match args.action:
            case "list":
                _list(client.call(p.ListStudies()).stages, args.json)
            case "show":
                found = client.call(p.InspectBuild(args.attempt))
                _print(found, [text for _, text in format.format_attempt_details(found)], args.json)
            case "start":
                attempt = client.call(p.StartBuild(args.stage, args.fingerprint))
                if args.wait:
                    return follow(client, attempt.id, args.json)
                _print_attempt(attempt, args.json)
            case "wait":
                return follow(client, args.attempt, args.json)
            case "cancel":
                _print_attempt(client.call(p.CancelBuild(args.attempt)), args.json)
            case "pin" | "unpin":
                pinning = p.PinBuild(args.attempt, args.action == "pin")
                _print_attempt(client.call(pinning), args.json)
            case "prune":
                _prune(client.call(p.PruneBuilds(args.study, args.apply)), args.json)
    return 0


def follow(client: Client, attempt: str, as_json: bool) -> int:
    """Ctrl-C leaves it running."""
    answer, said = client.request(p.WaitForBuilds([attempt])), ""
    try:
        while not wait([answer], _LOOK_SECONDS).done:
            (now,) = client.call(p.WaitForBuilds([attempt], 0))
            if sys.stderr.isatty() and said != (
                words := one_line(format.format_attempt_status(now), 78)
            ):
                print(f"\r\x1b[K{(said := words)}", end="", file=sys.stderr, flush=True)
    except KeyboardInterrupt:
        warn(f"\nIt goes on. `fieldterm study cancel {attempt}` stops it.")
        raise
    if said:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
    _print_attempt(ended := answer.result()[0], as_json)
    return int(ended.state != "succeeded")


def _print(value: object, lines: list[str], as_json: bool) -> None:
    if as_json:
        print_json(value)
    elif lines:
        print_text("\n".join(lines))


def _print_attempt(attempt: p.Attempt, as_json: bool) -> None:
    _print(attempt, [f"{attempt.id}  {format.format_attempt_status(attempt)}"], as_json)


def _list(stages: list[p.Stage], as_json: bool) -> None:
    if not stages:
        warn("No stages yet. A box declares them with build_runner, when it runs.")
    width, lines = max((len(stage.name) for stage in stages), default=0), []
    for stage in stages:
        lines.append(f"{stage.name:<{width}}  {format.format_stage_status(stage)}")
        for attempt in stage.attempts[:3]:
            lines.append(
                f"{attempt.number:>{width}}  {one_line(format.format_attempt_status(attempt), 200)}"
            )
    _print(stages, lines, as_json)


def _prune(pruning: p.PruneResult, as_json: bool) -> None:
    lines = [f"keep    {attempt}: {why}" for attempt, why in pruning.kept.items()]
    lines += [f"remove  {attempt}" for attempt in pruning.removed]
    hint = " Nothing was removed; --apply does." * bool(pruning.removed and not pruning.applied)
    _print(pruning, [*lines, format.format_prune_result(pruning) + hint], as_json)
