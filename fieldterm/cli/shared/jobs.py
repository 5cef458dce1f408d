"""Having the engine write a lens or an answer: the estimate, the progress, and Ctrl-C."""

import argparse
import asyncio
import secrets
import sys
from contextlib import closing
from typing import TypeVar

from fieldterm.agent.providers.models import NO_MODEL, Models
from fieldterm.cli.shared.agent import CLIENT_NAME, chosen_models
from fieldterm.cli.shared.command import warn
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


def allowed_places(args: argparse.Namespace, models: Models) -> list[str]:
    """Where archive text may go. At a terminal the person is asked; else it takes the flag."""
    places = models.remote_destinations(excluding=load_settings().allow_remote)
    named = " and ".join(places)
    if places and not (
        args.allow_remote or _agrees(f"Send text from your archive, redacted, to {named}?")
    ):
        raise FieldtermError(
            f"nothing was sent: this needs text from your archive to go, redacted, to {named}."
            " Give --allow-remote to agree."
        )
    return models.remote_destinations()


def follow_job(client: Client, request: p.Request[Result], job: str) -> Result:
    try:
        return client.call(request)
    except KeyboardInterrupt:
        client.call(p.CancelJob(job))
        raise


def connect(args: argparse.Namespace, job: str) -> Client:
    def hear(event: p.Event | None) -> None:
        if isinstance(event, p.Progress) and event.job == job:
            warn(f"… {event.text}")

    return Client.connect(document_folder(args.doc), CLIENT_NAME, on_event=hear)


def write_lens(
    library: Library, args: argparse.Namespace, order: LensRequest, by_model: bool
) -> LensResult:
    if not by_model:
        return asyncio.run(LensJob(library, OfflineAuthor(), lambda words: None).run(order))
    if not (models := chosen_models(args)).label:
        raise FieldtermError(NO_MODEL)
    allowed, job = allowed_places(args, models), secrets.token_hex(6)
    with closing(connect(args, job)) as client:
        if (estimate := client.call(p.EstimateLens(order, models))).is_large:
            warn(format_estimate(estimate))
            if sys.stdin.isatty() and not (args.yes or _agrees("Go on?")):
                raise FieldtermError("nothing was sent")
        written = follow_job(client, p.WriteLens(job, order, models, allowed), job)
    warn(format_usage(models.label, written.spend))
    return written


def _agrees(question: str) -> bool:
    if not sys.stdin.isatty():
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
