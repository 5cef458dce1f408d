"""`fieldterm study`: list, start, follow and prune a document's builds."""

import argparse

from fieldterm.chatlog.text import one_line
from fieldterm.cli.shared.builds import CLIENT_NAME, follow_attempt, print_attempt
from fieldterm.cli.shared.command import add_actions, print_json, print_text, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.notebook.locations import document_folder
from fieldterm.studies.format import (
    format_attempt_details,
    format_attempt_status,
    format_prune_result,
    format_stage_status,
)

_ACTIONS = {
    "list": ("list the stages, and whether each is current", ""),
    "show": ("show an attempt, or a stage's latest attempt", "attempt"),
    "start": ("start an attempt in the background", "stage"),
    "wait": ("wait for an attempt to end", "attempt"),
    "cancel": ("stop a running attempt", "attempt"),
    "pin": ("keep an attempt from being pruned", "attempt"),
    "unpin": ("let an attempt be pruned", "attempt"),
    "prune": ("find the attempts that are no longer needed", ""),
}
_MAX_ATTEMPTS_LISTED = 3


def configure(parser: argparse.ArgumentParser) -> None:
    actions = add_actions(parser, _ACTIONS)
    actions["start"].add_argument("--wait", action="store_true", help="wait for it to end")
    actions["start"].add_argument(
        "--fingerprint", default="", help="start only if the stage still has this fingerprint"
    )
    actions["prune"].add_argument("study", metavar="STUDY", nargs="?", default="")
    actions["prune"].add_argument("--apply", action="store_true", help="remove their files")


def run(args: argparse.Namespace) -> int:
    read_only = args.read_only or args.action in ("list", "show", "wait")
    with Client.connect(document_folder(args.doc), CLIENT_NAME, read_only=read_only) as client:
        match args.action:
            case "list":
                _print_stages(client.call(p.ListStudies()).stages, args.json)
            case "show":
                _print_details(client.call(p.InspectBuild(args.attempt)), args.json)
            case "start":
                attempt = client.call(p.StartBuild(args.stage, args.fingerprint))
                if args.wait:
                    return follow_attempt(client, attempt.id, args.json)
                print_attempt(attempt, args.json)
            case "wait":
                return follow_attempt(client, args.attempt, args.json)
            case "cancel":
                print_attempt(client.call(p.CancelBuild(args.attempt)), args.json)
            case "pin" | "unpin":
                request = p.PinBuild(args.attempt, pinned=args.action == "pin")
                print_attempt(client.call(request), args.json)
            case "prune":
                _print_prune_result(client.call(p.PruneBuilds(args.study, args.apply)), args.json)
    return 0


def _print_stages(stages: list[p.Stage], as_json: bool) -> None:
    if not stages:
        warn("No stages yet. A box declares them with build_runner, when it runs.")
    if as_json:
        print_json(stages)
        return
    width = max((len(stage.name) for stage in stages), default=0)
    for stage in stages:
        print_text(f"{stage.name:<{width}}  {format_stage_status(stage)}")
        for attempt in stage.attempts[:_MAX_ATTEMPTS_LISTED]:
            status = one_line(format_attempt_status(attempt), 200)
            print_text(f"{attempt.number:>{width}}  {status}")


def _print_details(details: p.AttemptDetails, as_json: bool) -> None:
    if as_json:
        print_json(details)
    else:
        print_text("\n".join(text for _, text in format_attempt_details(details)))


def _print_prune_result(result: p.PruneResult, as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    for attempt_id, reason in result.kept.items():
        print_text(f"keep    {attempt_id}: {reason}")
    for attempt_id in result.removed:
        print_text(f"remove  {attempt_id}")
    summary = format_prune_result(result)
    if result.removed and not result.applied:
        summary += " Nothing was removed. Give --apply to remove them."
    print_text(summary)
