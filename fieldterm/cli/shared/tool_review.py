"""`fieldterm eval distil --improve-tools`."""

import argparse
from pathlib import Path

from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.agent import CLIENT_NAME, chosen_models
from fieldterm.cli.shared.command import print_json, print_text, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.errors import FieldtermError
from fieldterm.notebook.locations import document_folder
from fieldterm.settings import load_settings


def improve_tools(args: argparse.Namespace) -> None:
    document = document_folder(args.doc)
    if not document.is_dir():
        raise FieldtermError(f"There is no document at {document}")
    models = chosen_models(args)
    unapproved = models.remote_destinations(excluding=load_settings().allow_remote)
    request = p.ReviewTools(
        models,
        may_see_archive=args.allow_remote or not unapproved,
        proposals=args.proposals or 1,
        apply=args.apply,
        mark_reviewed=args.mark_reviewed,
    )
    with Client.connect(document, CLIENT_NAME) as client:
        review = client.call(request)
    if review.withheld:
        calls = format_count(review.withheld, "call")
        warn(f"Left out {calls} that may quote your archive. --allow-remote sends them.")
    if args.json:
        print_json(review)
    else:
        _print(review)


def _print(review: p.ToolReview) -> None:
    if not review.calls:
        print_text("There are no calls of the document's own tools to review.")
        return
    print_text(f"{review.report}\n\n{review.patch}".strip())
    edits, calls = format_count(len(review.edits), "edit"), format_count(review.calls, "call")
    print_text(f"\n{edits} from {calls}. The report, patch and transcript are in {review.folder}")
    if review.applied:
        print_text("Applied. The agent sees a new docstring once its box has run again.")
    elif review.edits:
        print_text("Nothing was changed. To apply this patch, run in the document's folder:")
        print_text(f"  patch -p1 < {Path(*Path(review.folder).parts[-2:])}/changes.patch")
