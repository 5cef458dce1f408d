"""`fieldterm eval distil --improve-tools`."""

import argparse
import asyncio
from pathlib import Path

from fieldterm.agent.provenance import mark_box, mark_guide
from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.agent import CLIENT_NAME, chosen_models
from fieldterm.cli.shared.command import print_json, print_text, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.errors import FieldtermError
from fieldterm.evals.tool_logs import mark_reviewed
from fieldterm.evals.tool_review import ToolReview, ToolReviewer
from fieldterm.files import read_text, write_atomically
from fieldterm.notebook.locations import document_folder
from fieldterm.settings import load_settings


def improve_tools(args: argparse.Namespace) -> None:
    document = document_folder(args.doc)
    if not document.is_dir():
        raise FieldtermError(f"There is no document at {document}")
    models = chosen_models(args)
    unapproved = models.remote_destinations(excluding=load_settings().allow_remote)
    with Client.connect(document, CLIENT_NAME, read_only=not args.apply) as client:
        reviewer = ToolReviewer(document, client.call(p.ListBoxes()).boxes, args.proposals or 1)
        review = asyncio.run(reviewer.review(models, args.allow_remote or not unapproved))
        if args.apply and review.edits:
            _apply(client, document, reviewer)
            review.applied = True
    if args.mark_reviewed and review.calls:
        mark_reviewed(document, reviewer.reviewed_calls)
    if review.withheld:
        calls = format_count(review.withheld, "call")
        warn(f"Left out {calls} that may quote your archive. --allow-remote sends them.")
    if args.json:
        print_json(review)
    else:
        _print(review)


def _apply(client: Client, document: Path, reviewer: ToolReviewer) -> None:
    revisions = {box.id: box.revision for box in client.call(p.ListBoxes()).boxes}
    for source in reviewer.edited:
        if source.box:
            is_current = revisions.get(source.box) == source.revision
        else:
            is_current = read_text(document / source.path) == source.text
        if not is_current:
            raise FieldtermError(f"{source.path} changed during the review. Nothing was applied.")
    for source, text in reviewer.edited.items():
        if source.box:
            if reviewer.saw_archive_text:
                mark_box(document, source.box)
            client.call(p.SetCode(source.box, text, source.revision))
        else:
            if reviewer.saw_archive_text:
                mark_guide(document, source.path)
            write_atomically(document / source.path, text)


def _print(review: ToolReview) -> None:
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
