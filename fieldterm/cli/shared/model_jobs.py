"""Running a lens or recall job in the engine, with consent, an estimate, progress and Ctrl-C."""

import argparse
import asyncio
import secrets
import sys
from contextlib import closing
from typing import TypeVar

from fieldterm.agent.providers.models import NO_MODEL, Models
from fieldterm.cli.shared.agent import CLIENT_NAME, chosen_models
from fieldterm.cli.shared.command import confirm, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.format import format_estimate, format_usage
from fieldterm.errors import FieldtermError
from fieldterm.lenses.jobs import LensJob, OfflineAuthor
from fieldterm.lenses.library import Library
from fieldterm.lenses.requests import LensRequest, LensResult
from fieldterm.notebook.locations import document_folder
from fieldterm.settings import load_settings

Result = TypeVar("Result")


def allowed_destinations(args: argparse.Namespace, models: Models) -> list[str]:
    """Return the remote servers that may get archive text. Raises if the person refuses."""
    unapproved = models.remote_destinations(excluding=load_settings().allow_remote)
    if unapproved and not args.allow_remote:
        names = " and ".join(unapproved)
        if not confirm(f"Send text from your archive, redacted, to {names}?"):
            raise FieldtermError(
                f"nothing was sent: this needs text from your archive to go, redacted, to {names}."
                " Give --allow-remote to agree."
            )
    return models.remote_destinations()


def run_job(client: Client, request: p.Request[Result], job_id: str) -> Result:
    """Wait for the result. Ctrl-C cancels the job in the engine too."""
    try:
        return client.call(request)
    except KeyboardInterrupt:
        client.call(p.CancelJob(job_id))
        raise


def connect(args: argparse.Namespace, job_id: str) -> Client:
    """Connect to the document's engine, and print this job's progress."""

    def on_event(event: p.Event | None) -> None:
        if isinstance(event, p.Progress) and event.job == job_id:
            warn(f"… {event.text}")

    return Client.connect(document_folder(args.doc), CLIENT_NAME, on_event=on_event)


def write_lens(
    library: Library, args: argparse.Namespace, request: LensRequest, by_model: bool
) -> LensResult:
    """Write a lens with a model, in the engine, or else offline in this process."""
    if not by_model:
        return asyncio.run(LensJob(library, OfflineAuthor(), lambda progress: None).run(request))
    models = chosen_models(args)
    if not models.label:
        raise FieldtermError(NO_MODEL)
    allowed = allowed_destinations(args, models)
    job_id = secrets.token_hex(6)
    with closing(connect(args, job_id)) as client:
        estimate = client.call(p.EstimateLens(request, models))
        if estimate.is_large:
            warn(format_estimate(estimate))
            if sys.stdin.isatty() and not (args.yes or confirm("Go on?")):
                raise FieldtermError("nothing was sent")
        result = run_job(client, p.WriteLens(job_id, request, models, allowed), job_id)
    warn(format_usage(models.label, result.spend))
    return result
