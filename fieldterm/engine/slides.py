"""Keeps the position in each deck of slides, and runs their cues."""

from collections.abc import Awaitable, Callable
from functools import partial

import msgspec

from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.notebook.decks import Deck, Slide, check_slides, deck_names, read_deck
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.runs.registry import Registration
from fieldterm.notebook.runs.runner import Runner

RunBox = Callable[[str], Awaitable[object]]


class Slides:
    """A deck is a file, or a live show that a box offers. A live show hides a file of its name."""

    def __init__(self, document: Document, runner: Runner) -> None:
        self._document = document
        self._runner = runner
        self._positions: dict[str, p.SlidePosition] = {}

    async def perform(self, request: p.SlideRequest, run_box: RunBox) -> object:
        match request:
            case p.ListDecks():
                return self.names()
            case p.MoveInDeck():
                return self.move(request.deck, request.move, request.number)
            case p.RunCue():
                return await self.run_cue(request.deck, run_box)
            case p.ResetDeck():
                return await self.reset(request.deck)

    def live_shows(self) -> dict[str, Registration]:
        offered = self._runner.registrations.all
        return {each.name: each for each in offered if each.kind == "slide_show"}

    def names(self) -> list[str]:
        return sorted({*deck_names(self._document.folder), *self.live_shows()})

    def deck(self, name: str) -> Deck:
        if show := self.live_shows().get(name):
            return _live_deck(show)
        deck = read_deck(self._document.folder, name)
        if not deck.revision:
            names = ", ".join(self.names()) or "none"
            raise FieldtermError(f"There is no deck '{name}'. There are: {names}.")
        return deck

    def move(self, name: str, move: p.SlideMove = "refresh", number: int = 0) -> p.SlidePosition:
        slides = self.deck(name).slides
        if not slides:
            raise FieldtermError(f"The deck '{name}' has no slides.")
        if move == "go":
            if not 0 <= number < len(slides):
                raise FieldtermError(f"The slides are numbered from 0 to {len(slides) - 1}.")
            step = 0
        else:
            number, step = _moved(slides, *self._place(name, slides), move)
        self._positions[name] = p.SlidePosition(name, slides[number], number, len(slides), step)
        return self._positions[name]

    async def run_cue(self, name: str, run_box: RunBox) -> p.SlidePosition:
        """Run the last revealed cue that has code."""
        position = self.move(name)
        revealed = enumerate(position.slide.cues[: position.step], 1)
        steps = [step for step, cue in revealed if cue.box]
        if not steps:
            raise FieldtermError("No cue that has been revealed on this slide has code to run.")
        if show := self.live_shows().get(name):
            await self._call(show, position.number, steps[-1])
        else:
            await run_box(position.box)
        return self.move(name)

    async def reset(self, name: str) -> p.SlidePosition:
        passed = self.deck(name).slides[: self.move(name).number + 1]
        number = max((n for n, slide in enumerate(passed) if slide.checkpoint), default=0)
        if show := self.live_shows().get(name):
            await self._call(show, number, step=0)
        return self.move(name, "go", number)

    def _place(self, name: str, slides: list[Slide]) -> tuple[int, int]:
        """Stay on the same slide, even if others have been added before it."""
        last = self._positions.get(name)
        if last is None:
            return 0, 0
        for number, slide in enumerate(slides):
            if slide.id == last.slide.id:
                return number, min(last.step, len(slide.cues))
        return min(last.number, len(slides) - 1), 0

    async def _call(self, show: Registration, slide: int, step: int) -> None:
        call = partial(self._runner.kernel.call_tool, show, {"slide": slide, "step": step})
        await self._runner.run_exclusively(call, show.timeout)


def _moved(slides: list[Slide], number: int, step: int, move: p.SlideMove) -> tuple[int, int]:
    if move == "next" and step < len(slides[number].cues):
        return number, step + 1
    if move == "next" and number + 1 < len(slides):
        return number + 1, 0
    if move == "previous" and step > 0:
        return number, step - 1
    if move == "previous" and number > 0:
        return number - 1, len(slides[number - 1].cues)
    return number, step


def _live_deck(show: Registration) -> Deck:
    """The output of a live show's cues is that of the box that offers it."""
    described = [
        slide | {"cues": [cue | {"box": show.box if cue["box"] else ""} for cue in slide["cues"]]}
        for slide in show.details["slides"]
    ]
    try:
        slides = msgspec.convert(described, list[Slide])
    except msgspec.ValidationError as error:
        raise FieldtermError(f"The live show '{show.name}' is not a deck: {error}") from None
    check_slides(slides)
    return Deck(show.name, slides)
