"""Having the engine write a lens or an answer: the consent, the estimate, and the wait."""

import asyncio
import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from fieldterm.agent.providers.models import Models, choose_models
from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol as p
from fieldterm.engine.format import format_estimate, format_usage
from fieldterm.lenses.requests import LensRequest, LensResult
from fieldterm.screens.agent.model_setup import ModelSetup
from fieldterm.screens.dialogs import Choice, Consent, Dialog
from fieldterm.screens.widgets.bars import Bar
from fieldterm.settings import save_setting

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

Result = TypeVar("Result")


class Waiting(Dialog[bool]):
    def __init__(self, title: str, job: str) -> None:
        super().__init__()
        self._title, self._job, self._doing = title, job, "starting"

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog"):
            yield self.heading(self._title, {}, "stop")
            yield Bar(
                lambda ink: (Text(f"{self._doing}…", ink.muted), Text()), id="doing", raised=False
            )

    def on_mount(self) -> None:
        self.app.engine_event.subscribe(self, self._hear)

    def _hear(self, event: p.Event | None) -> None:
        if isinstance(event, p.Progress) and event.job == self._job:
            self._doing = one_line(event.text, 200)
            self.redraw_bars()


async def waited_for(
    app: "FieldtermApp", title: str, request: Callable[[str], p.Request[Result]]
) -> Result | None:
    """None if the person stops it. `request` is given the job's id."""
    job, was_stopped = secrets.token_hex(6), asyncio.Event()
    await app.push_screen(dialog := Waiting(title, job), lambda answer: was_stopped.set())
    work = asyncio.create_task(app.engine.call(request(job)))
    stopping = asyncio.create_task(was_stopped.wait())
    try:
        await asyncio.wait([work, stopping], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            await app.engine.call(p.CancelJob(job))
            return None
        dialog.answer(True)
        return work.result()
    finally:
        work.cancel()
        stopping.cancel()


async def consented_models(app: "FieldtermApp") -> Models | None:
    """None if there is no model, or it is remote and the person will not have that."""
    if not app.settings.model:
        await app.push_screen_wait(ModelSetup())
    if not (models := choose_models(app.settings)).main:
        return None
    for place in models.remote_destinations(excluding=app.settings.allow_remote):
        choices = [
            Choice("once", "Yes, this time"),
            Choice("always", f"Yes, and do not ask again for {place}"),
        ]
        question = f"Send text from your archive to {place}?"
        why = ["Secrets that can be recognised are redacted first."]
        answer = await app.push_screen_wait(Consent(question, [*choices, Choice("", "No")], why))
        if not answer:
            return None
        if answer == "always":
            app.settings.allow_remote += (place,)
            await app.in_thread(save_setting, "allow_remote", list(app.settings.allow_remote))
    return models


async def write_lens(app: "FieldtermApp", order: LensRequest, by_model: bool) -> LensResult | None:
    if (models := await consented_models(app) if by_model else Models()) is None:
        return None
    if by_model:
        estimate = await waited_for(app, "Measuring it", lambda job: p.EstimateLens(order, models))
        if estimate is None:
            return None
        choices = [Choice(True, "Go on"), Choice(False, "Not now")]
        question = Consent("This is a large job", choices, [format_estimate(estimate)])
        if estimate.is_large and not await app.push_screen_wait(question):
            return None
    places, title = models.remote_destinations(), f"Writing '{order.name}'"
    written = await waited_for(app, title, lambda job: p.WriteLens(job, order, models, places))
    if written and not written.saved:
        app.tell("It is up to date.")
    elif written and by_model:
        app.tell(format_usage(models.label, written.spend))
    return written
