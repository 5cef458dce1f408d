import argparse
import secrets

from fieldterm.cli.shared.agent import add_model_flags, chosen_models
from fieldterm.cli.shared.archive import current_archive
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.cli.shared.jobs import allowed_places, connect, follow_job
from fieldterm.engine import protocol as p
from fieldterm.engine.format import format_usage
from fieldterm.lenses.recall import recall_offline


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("question", metavar="QUESTION", nargs="+")
    parser.add_argument("--offline", action="store_true", help="give passages, and use no model")
    add_model_flags(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    question, models = " ".join(args.question), chosen_models(args)
    if args.offline or not models.label:
        with current_archive() as archive:
            answer = recall_offline(archive, question)
    else:
        allowed, job = allowed_places(args, models), secrets.token_hex(6)
        with connect(args, job) as client:
            answer = follow_job(client, p.Recall(job, question, models, allowed), job)
        warn(format_usage(answer.model, answer.spend))
    if args.json:
        print_json(answer)
    else:
        cited = (f"[{n}] {c.name} {c.address}" for n, c in enumerate(answer.citations, 1))
        print_text("\n".join([answer.answer, "", *cited]).rstrip())
    return 0
