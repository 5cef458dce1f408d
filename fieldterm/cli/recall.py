"""`fieldterm recall`: answer a question from the archive, with citations."""

import argparse
import secrets

from fieldterm.cli.shared.agent import add_model_flags, chosen_models
from fieldterm.cli.shared.archive import add_team_flag, current_archive
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.cli.shared.model_jobs import allowed_destinations, connect, run_job
from fieldterm.cli.shared.people import with_person
from fieldterm.engine import protocol as p
from fieldterm.engine.format import format_usage
from fieldterm.lenses.recall import recall_offline


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "question", metavar="QUESTION", nargs="+", help="a question about your chats"
    )
    parser.add_argument(
        "--offline", action="store_true", help="quote the sentences that say it, without a model"
    )
    add_model_flags(parser)
    add_team_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    question = " ".join(args.question)
    models = chosen_models(args)
    if args.offline or not models.label:
        with current_archive(team=args.team, needs="turns") as archive:
            result = recall_offline(archive, question)
    else:
        allowed = allowed_destinations(args, models)
        job_id = secrets.token_hex(6)
        request = p.Recall(job_id, question, models, allowed, args.team)
        with connect(args, job_id) as client:
            result = run_job(client, request, job_id)
        warn(format_usage(result.model, result.spend))
    if args.json:
        print_json(result)
    else:
        references = (
            with_person(f"[{number}] {citation.name} {citation.address}", citation.person)
            for number, citation in enumerate(result.citations, 1)
        )
        print_text("\n".join([result.answer, "", *references]).rstrip())
    return 0
