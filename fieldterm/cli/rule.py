import argparse
import sys
from typing import Any

import msgspec

from fieldterm.chatlog.text import one_line
from fieldterm.cli.shared.command import add_actions, print_json, print_text, warn
from fieldterm.cli.study import WHO, follow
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
    only_looks = args.action == "show" or (args.action == "review" and args.json)
    read_only = args.read_only or only_looks
    with Client.connect(document_folder(args.doc), WHO, read_only=read_only) as client:
        if args.action == "replay":
            return follow(
                client, client.call(p.ReplayRule(args.rule, args.candidate)).id, args.json
            )
        if args.action == "show":
            (print_json if args.json else _show)(client.call(p.InspectRule(args.rule)))
        elif args.json:
            print_json(client.call(p.ListStudies()).reviews)
        else:
            _review(client)
    return 0


def _show(rule: dict[str, Any]) -> None:
    print_text(
        f"{rule['name']}  revision {rule['revision']}  {rule['path']}\nfrozen: {rule['frozen']}"
    )
    replay = rule["replay"] or {}
    if replay:
        currency = "current" if replay["current"] else "not current"
        print_text(f"{replay['id']}, of {replay['of']}, {currency}: {replay['message']}")
    marks = (replay.get("result") or {}).get("fixtures", {})
    for name, fixture in rule["fixtures"].items():
        mark = marks.get(name, {}).get("mark", "")
        print_text(
            one_line(f"{name}: {msgspec.json.encode(fixture['outcome']).decode()} {mark}", 200)
        )
    for problem in rule["problems"]:
        warn(problem)
    if waiting := rule["waiting_for_a_person"]:
        warn(f"`fieldterm rule review` is waiting for you: {', '.join(waiting)}")


def _review(client: Client) -> None:
    seen: set[str] = set()
    while left := [r for r in client.call(p.ListStudies()).reviews if r.id not in seen]:
        seen.add((review := left[0]).id)
        print_text(
            "\n".join(
                [format_review_title(review), *(text for _, text in format_review(review)), ""]
            )
        )
        if not sys.stdin.isatty():
            raise FieldtermError("Only a person at a terminal can decide this.")
        try:
            answer = input("Approve? y (yes), n (no), or Enter for later: ").strip().lower()
        except EOFError:
            return
        if answer in ("y", "yes", "n", "no"):
            client.call(p.DecideReview(review.id, accept := answer.startswith("y")))
            print_text("Approved." if accept else "Not approved.")
    if not seen:
        print_text("Nothing is waiting for you.")
