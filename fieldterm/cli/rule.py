"""`fieldterm rule`: show and replay a document's rules, and review changes to them."""

import argparse
import sys
from typing import Any

import msgspec

from fieldterm.chatlog.text import one_line
from fieldterm.cli.shared.builds import CLIENT_NAME, follow_attempt
from fieldterm.cli.shared.command import add_actions, print_json, print_text, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.errors import FieldtermError
from fieldterm.notebook.locations import document_folder
from fieldterm.studies.format import format_review, format_review_title

_ACTIONS = {
    "show": ("show a rule's revision, fixtures and latest replay", "rule"),
    "replay": ("try the live rule, or a candidate, on its fixtures", "rule"),
    "review": ("approve new outcomes and new checks, one at a time", ""),
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = add_actions(parser, _ACTIONS)
    actions["replay"].add_argument("candidate", metavar="CANDIDATE", nargs="?", default="")


def run(args: argparse.Namespace) -> int:
    only_reads = args.action == "show" or (args.action == "review" and args.json)
    read_only = args.read_only or only_reads
    with Client.connect(document_folder(args.doc), CLIENT_NAME, read_only=read_only) as client:
        match args.action:
            case "replay":
                attempt = client.call(p.ReplayRule(args.rule, args.candidate))
                return follow_attempt(client, attempt.id, args.json)
            case "show" if args.json:
                print_json(client.call(p.InspectRule(args.rule)))
            case "show":
                _print_rule(client.call(p.InspectRule(args.rule)))
            case "review" if args.json:
                print_json(client.call(p.ListStudies()).reviews)
            case "review":
                _ask_about_reviews(client)
    return 0


def _print_rule(rule: dict[str, Any]) -> None:
    print_text(f"{rule['name']}  revision {rule['revision']}  {rule['path']}")
    print_text(f"frozen: {rule['frozen']}")
    fixture_results = {}
    if replay := rule["replay"]:
        status = "current" if replay["current"] else "not current"
        print_text(f"{replay['id']}, of {replay['of']}, {status}: {replay['message']}")
        if replay["result"]:
            fixture_results = replay["result"].get("fixtures", {})
    for name, fixture in rule["fixtures"].items():
        outcome = msgspec.json.encode(fixture["outcome"]).decode()
        mark = fixture_results.get(name, {}).get("mark", "")
        print_text(one_line(f"{name}: {outcome} {mark}", 200))
    for problem in rule["problems"]:
        warn(problem)
    if waiting := rule["waiting_for_a_person"]:
        warn(f"`fieldterm rule review` is waiting for you: {', '.join(waiting)}")


def _ask_about_reviews(client: Client) -> None:
    shown_ids: set[str] = set()
    while review := _next_review(client, shown_ids):
        shown_ids.add(review.id)
        lines = [format_review_title(review), *(text for _, text in format_review(review)), ""]
        print_text("\n".join(lines))
        if not sys.stdin.isatty():
            raise FieldtermError("Only a person at a terminal can decide this.")
        try:
            answer = input("Approve? y (yes), n (no), or Enter for later: ").strip().lower()
        except EOFError:
            return
        if answer in ("y", "yes", "n", "no"):
            accept = answer in ("y", "yes")
            client.call(p.DecideReview(review.id, accept))
            print_text("Approved." if accept else "Not approved.")
    if not shown_ids:
        print_text("Nothing is waiting for you.")


def _next_review(client: Client, shown_ids: set[str]) -> p.Review | None:
    """Ask the engine each time, since one decision can open or close other reviews."""
    reviews = client.call(p.ListStudies()).reviews
    return next((review for review in reviews if review.id not in shown_ids), None)
