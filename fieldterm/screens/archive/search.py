"""The searching behind the archive screen: by words or by meaning, and what to say of no hits."""

import asyncio
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text

from fieldterm.chatlog.search import Hit, QueryError, parse_query
from fieldterm.chatlog.search.as_you_type import terms_while_typing
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.lenses.search import search_chats_and_lenses

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

HITS = 50
_PAUSE = 0.15  # Slower work waits this long for the next key.
_LENS_FILES_TRUSTED_FOR = 2.0


class Results(NamedTuple):
    hits: list[Hit]
    matcher: Matcher
    problem: str = ""


class Searcher:
    def __init__(self, app: "FieldtermApp", on_change: Callable[[bool], None]) -> None:
        """`on_change` hears of embedding's progress, and is told if the hits may have changed."""
        self._app, self._on_change = app, on_change
        self._lenses_seen: float | None = None
        self._embed_again = False
        self.by_meaning = False

    def look_at_lenses_again(self) -> None:
        self._lenses_seen = None

    async def search(self, text: str) -> Results:
        app, near = self._app, None
        try:
            query = parse_query(text)
        except QueryError as error:
            return Results([], Matcher(), one_line(str(error), 300))
        if self.by_meaning and app.meaning.has_model:
            await asyncio.sleep(_PAUSE)
            try:
                near = await app.meaning.nearest(text, HITS)
            except FieldtermError as error:
                self.by_meaning = False
                app.tell(str(error), "error")
        now, seen = time.monotonic(), self._lenses_seen
        look = seen is None or now - seen > _LENS_FILES_TRUSTED_FOR
        hits = await app.in_thread(
            search_chats_and_lenses,
            app.archive,
            query,
            HITS,
            typing=True,
            near=near,
            refresh_lenses=look,
        )
        if look and query.terms:
            self._lenses_seen = now
        return Results(hits, Matcher(terms_while_typing(query)))

    async def suggest(self, text: str) -> str | None:
        from fieldterm.chatlog.search.spelling import did_you_mean

        await asyncio.sleep(_PAUSE)
        return await self._app.in_thread(did_you_mean, self._app.archive, text)

    async def toggle_meaning(self) -> None:
        """Going back to words also stops the embedding, which resumes the next time."""
        if self.by_meaning:
            self.by_meaning = False
            self._app.workers.cancel_group(self._app, "embedder")
        elif await self._may_use_model():
            self.by_meaning = True
            self._start_embedding()
        self._on_change(True)

    def archive_changed(self) -> None:
        if self.by_meaning and self._app.meaning.embedding:
            self._embed_again = True
        elif self.by_meaning and not self._app.meaning.stopped:
            self._start_embedding()

    def status(self) -> tuple[Text, Text] | None:
        """For the status line, while search by meaning does not cover everything."""
        app = self._app
        if not self.by_meaning:
            return None
        switch = app.key_for("archive.meaning", "ctrl+s")
        if app.meaning.embedding:
            percent = app.meaning.percent or 0
            doing = f"Embedding {percent}%: older chats match by words only"
            left = Text(doing if app.meaning.has_model else "Downloading the model", app.ink.muted)
            return left, Text(f"{switch} stops", app.ink.muted)
        if app.meaning.stopped:
            return Text(
                "Embedding stopped: some chats match by words only.", app.ink.warning
            ), Text()
        return None

    async def _may_use_model(self) -> bool:
        from fieldterm.chatlog.search.model_files import find_model
        from fieldterm.screens.dialogs import Choice, Consent

        meaning = self._app.meaning
        meaning.has_model = bool(await self._app.in_thread(find_model, meaning.model))
        choices = [
            Choice(False, "Not now"),
            Choice(True, "Download it from Hugging Face", "no chat text leaves this machine"),
        ]
        question = Consent(f"This needs {meaning.model}", choices)
        return meaning.has_model or bool(await self._app.push_screen_wait(question))

    def _start_embedding(self) -> None:
        meaning = self._app.meaning

        async def embed() -> None:
            try:
                self._embed_again = True
                while self._embed_again:
                    self._embed_again = False
                    await meaning.embed(lambda: self._on_change(False))
            finally:
                self.by_meaning &= meaning.has_model
                self._on_change(True)

        self._app.attempt(self._app, embed, group="embedder")
