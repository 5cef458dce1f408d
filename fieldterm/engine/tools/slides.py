"""The agent's on-demand tools for slides. The model reads their docstrings."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from fieldterm.agent.provenance import mark_guide, read_marks
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.engine import protocol as p
from fieldterm.engine.operations import Operations
from fieldterm.engine.provenance import reads_archive
from fieldterm.engine.tools.inspection import APP_WAIT_SECONDS, wait_for_app
from fieldterm.errors import FieldtermError
from fieldterm.notebook import decks

_SLIDES_PER_PAGE = 50
Count = Annotated[int, Meta(ge=0)]


class SlideTools:
    def __init__(
        self,
        operations: Operations,
        is_watched: Callable[[], bool],
        broadcast: Callable[[p.DeckChanged], None],
    ) -> None:
        self._document = operations.document
        self._slides = operations.slides
        self._is_watched = is_watched
        self._broadcast = broadcast

    def tools(self) -> list[Tool]:
        on_demand = partial(tool, exposure="on_demand")
        return [
            on_demand(self.read_slides, "slides", "READ_DOCUMENT", family="reading"),
            on_demand(self.write_slide, "slides", "MUTATE_DOCUMENT"),
            on_demand(self.control_slides, "slides", "READ_DOCUMENT"),
            on_demand(self.run_slide_cue, "slides", "EXECUTE_CODE", family="computing"),
        ]

    async def read_slides(
        self, context: ToolContext, deck: str = "", id: str = "", offset: Count = 0
    ) -> ToolResult:
        """List the decks. Given one, return its revision and 50 slides of its outline, or the
        whole slide with this id.
        """
        self._track_provenance(context, deck)
        if not deck:
            return ToolResult({"decks": self._slides.names()})
        found = self._slides.deck(deck)
        data: JsonObject = {"revision": found.revision, "total": len(found.slides)}
        if id:
            slide = next((slide for slide in found.slides if slide.id == id), None)
            if slide is None:
                raise FieldtermError(f"The deck has no slide '{id}'.")
            return ToolResult(data | {"slide": msgspec.to_builtins(slide)})
        end = offset + _SLIDES_PER_PAGE
        data["outline"] = [
            {"number": number, "id": slide.id, "title": slide.title, "section": slide.section}
            for number, slide in enumerate(found.slides[offset:end], offset)
        ]
        return ToolResult(data | {"next_offset": end if end < len(found.slides) else None})

    async def write_slide(
        self, context: ToolContext, deck: str, slide: decks.Slide, revision: str, after_id: str = ""
    ) -> ToolResult:
        """Write one Markdown slide to `files/<deck>.slides.json`. Quote the deck's revision, or
        "" for a new deck. A known id is replaced; a new one goes after `after_id`, or last.
        """
        if deck in self._slides.live_shows():
            raise FieldtermError(f"'{deck}' is a live show. Edit the box that offers it.")
        folder = self._document.folder
        path = decks.relative_path(deck)
        self._track_provenance(context, deck)
        if context.from_archive:
            mark_guide(folder, path)
        given = msgspec.convert(slide, decks.Slide)  # A tool's arguments arrive as JSON values.
        written = decks.write_slide(folder, deck, given, revision, after_id)
        self._broadcast(p.DeckChanged(deck))
        data = {"revision": written.revision, "total": len(written.slides)}
        return ToolResult(data, changed=[path])

    async def control_slides(
        self,
        context: ToolContext,
        deck: str,
        action: Literal["present", "stop", "next", "previous", "refresh", "go"],
        number: Count = 0,
    ) -> ToolResult:
        """Start or stop presenting in the person's app, move by one step, or `go` to the slide of
        a number, from 0. It runs nothing.
        """
        self._track_provenance(context, deck)
        if action == "present" or action == "stop":
            position = self._slides.move(deck)
            if action == "present":
                await wait_for_app(self._is_watched, APP_WAIT_SECONDS)
            self._broadcast(p.DeckChanged(deck, action))
        else:
            position = self._slides.move(deck, action, number)
            self._broadcast(p.DeckChanged(deck))
        return ToolResult(_describe(position))

    async def run_slide_cue(
        self, context: ToolContext, deck: str, reset: bool = False
    ) -> ToolResult:
        """Run the code of the last cue revealed; its output is its box's. With `reset`, go back to
        the checkpoint instead.
        """
        self._track_provenance(context, deck)
        run: JsonObject = {}

        async def run_box(box: str) -> None:
            """The box runs with the same guards and approval as on any other call."""
            run.update((await context.call_tool("run_box", {"box": box})).data)

        if reset:
            position = await self._slides.reset(deck)
        else:
            position = await self._slides.run_cue(deck, run_box)
        self._broadcast(p.DeckChanged(deck))
        return ToolResult(_describe(position) | run)

    def _track_provenance(self, context: ToolContext, deck: str) -> None:
        """Without a known deck, the answer or the error names them all."""
        names = self._slides.names()
        shows = self._slides.live_shows()
        marked = read_marks(self._document.folder).guides
        for name in [deck] if deck in names else names:
            if name in shows:
                context.from_archive |= reads_archive(self._document, [shows[name].box])
            else:
                context.from_archive |= decks.relative_path(name) in marked


def _describe(position: p.SlidePosition) -> JsonObject:
    return {
        "number": position.number,
        "total": position.count,
        "id": position.slide.id,
        "step": position.step,
        "steps": len(position.slide.cues),
        "box": position.box,
    }
