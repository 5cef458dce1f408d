"""Runs a job in the engine, such as writing a lens, with dialogs for consent, cost and progress."""

import asyncio
import secrets
from collections.abc import Callable
from typing import TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from fieldterm.agent.providers.models import Models, choose_models
from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol
from fieldterm.engine.format import format_estimate, format_usage
from fieldterm.lenses.requests import LensRequest, LensResult
from fieldterm.screens.agent.model_setup import ModelSetup
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Consent, Dialog
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText
from fieldterm.settings import save_setting

Result = TypeVar("Result")


class ProgressDialog(Dialog[bool]):
    """Shows the latest progress report of one job."""

    def __init__(self, title: str, job_id: str) -> None:
        super().__init__()
        self._title = title
        self._job_id = job_id
        self._progress = "starting"

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog"):
            yield self.heading(self._title, {}, cancel_hint="stop")
            yield Bar(self._progress_bar, id="progress", shaded=False)

    def on_mount(self) -> None:
        self.services.engine_events.subscribe(self, self._on_engine_event)

    def _on_engine_event(self, event: protocol.Event | None) -> None:
        if isinstance(event, protocol.Progress) and event.job == self._job_id:
            self._progress = one_line(event.text, 200)
            self.redraw_bars()

    def _progress_bar(self, theme: ThemeStyles) -> BarText:
        return Text(f"{self._progress}…", theme.muted), Text()


async def run_job(
    app: BaseApp, title: str, make_request: Callable[[str], protocol.Request[Result]]
) -> Result | None:
    """Send the request for a new job id, and show its progress. Returns None if it is stopped."""
    engine = app.services.engine
    job_id = secrets.token_hex(6)
    dialog = ProgressDialog(title, job_id)
    dialog_closed = asyncio.Event()
    await app.push_screen(dialog, lambda answer: dialog_closed.set())
    job_task = asyncio.create_task(engine.call(make_request(job_id)))
    closed_task = asyncio.create_task(dialog_closed.wait())
    try:
        await asyncio.wait([job_task, closed_task], return_when=asyncio.FIRST_COMPLETED)
        if not job_task.done():
            await engine.call(protocol.CancelJob(job_id))
            return None
        dialog.answer(True)
        return job_task.result()
    finally:
        job_task.cancel()
        closed_task.cancel()


async def models_with_consent(app: BaseApp) -> Models | None:
    """Return the models to use, after asking before archive text goes to a remote one.

    Returns None if the user sets up no model, or refuses.
    """
    settings = app.services.settings
    if not settings.model:
        await app.push_screen_wait(ModelSetup())
    models = await app.run_with_keys(choose_models, settings)
    if not models.main:
        return None
    for destination in models.remote_destinations(excluding=settings.allow_remote):
        whose = "the team's" if app.services.shown_team else "your"
        question = f"Send text from {whose} archive to {destination}?"
        choices = [
            Choice("once", "Yes, this time"),
            Choice("always", f"Yes, and do not ask again for {destination}"),
            Choice("", "No"),
        ]
        notes = ["Secrets that can be recognised are redacted first."]
        answer = await app.push_screen_wait(Consent(question, choices, notes))
        if not answer:
            return None
        if answer == "always":
            settings.allow_remote += (destination,)
            await app.run_locally(save_setting, "allow_remote", list(settings.allow_remote))
    return models


async def run_lens_job(app: BaseApp, request: LensRequest, use_model: bool) -> LensResult | None:
    """Have the engine write a lens. Returns None if the user declines or stops it."""
    models = Models()
    if use_model:
        allowed = await models_with_consent(app)
        if allowed is None or not await _confirm_if_large(app, request, allowed):
            return None
        models = allowed
    destinations = models.remote_destinations()
    result = await run_job(
        app,
        f"Writing '{request.name}'",
        lambda job_id: protocol.WriteLens(job_id, request, models, destinations),
    )
    if result and not result.saved:
        app.show_message("The lens is already up to date.")
    elif result and use_model:
        app.show_message(format_usage(models.label, result.spend))
    return result


async def _confirm_if_large(app: BaseApp, request: LensRequest, models: Models) -> bool:
    estimate = await run_job(
        app, "Estimating the cost", lambda job_id: protocol.EstimateLens(request, models)
    )
    if estimate is None:
        return False
    if not estimate.is_large:
        return True
    choices = [Choice(True, "Continue"), Choice(False, "Not now")]
    question = Consent("This is a large job", choices, [format_estimate(estimate)])
    return bool(await app.push_screen_wait(question))
