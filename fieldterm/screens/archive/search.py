"""Runs the archive screen's searches, by words or by meaning."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search import QueryError, parse_query
from fieldterm.chatlog.search.chats import ChatResult
from fieldterm.chatlog.search.query import Query
from fieldterm.chatlog.store.records import BlockLocation
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.lenses.search.chats import find_chats
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Consent
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import BarText

MAX_CHATS = 20
_DEBOUNCE_SECONDS = 0.15
"""Slow work waits this long, so that the next key can cancel it before it starts."""
_LENS_REFRESH_SECONDS = 2.0


class SearchResults(NamedTuple):
    results: Sequence[ChatResult | ChatInfo]
    query_error: str = ""


class Searcher:
    def __init__(
        self, app: BaseApp, on_progress: Callable[[], None], on_hits_outdated: Callable[[], None]
    ) -> None:
        """The callbacks report that embedding has advanced, and that a search should be rerun."""
        self._app = app
        self._services = app.services
        self._on_progress = on_progress
        self._on_hits_outdated = on_hits_outdated
        self._lenses_refreshed_at: float | None = None
        self._needs_embedding = False
        self.by_meaning = False

    def mark_lenses_outdated(self) -> None:
        """Make the next search check the lens files for changes."""
        self._lenses_refreshed_at = None

    async def search(self, text: str, chats: Sequence[ChatInfo]) -> SearchResults:
        """Rank chats. A query that only has conditions on whole chats selects from `chats`."""
        try:
            query = parse_query(text)
        except QueryError as error:
            return SearchResults([], one_line(str(error), 300))
        if query.asks_only_for_chats:
            passing = await self._app.run_in_thread(self._chats_passing, query, chats)
            return SearchResults(passing)
        if self._services.shown_team:  # A query that was sent to a server cannot be taken back.
            await asyncio.sleep(_DEBOUNCE_SECONDS)
        near = await self._nearest_blocks(text)

        now = time.monotonic()
        refreshed_at = self._lenses_refreshed_at
        refresh_lenses = refreshed_at is None or now - refreshed_at > _LENS_REFRESH_SECONDS
        results = await self._app.run_in_thread(
            find_chats,
            self._services.archive,
            query,
            MAX_CHATS,
            typing=True,
            near=near,
            refresh_lenses=refresh_lenses,
        )
        if refresh_lenses and query.terms:
            self._lenses_refreshed_at = now
        return SearchResults(results)

    async def suggest_spelling(self, text: str) -> str | None:
        from fieldterm.chatlog.search.spelling import did_you_mean

        await asyncio.sleep(_DEBOUNCE_SECONDS)
        return await self._app.run_in_thread(did_you_mean, self._services.archive, text)

    async def toggle_meaning(self) -> None:
        """Switch search by meaning on or off. Switching it off also pauses the embedding."""
        if self._services.team:
            raise FieldtermError("Search by meaning covers only your own archive.")
        if self.by_meaning:
            self.stop_meaning()
        elif await self._has_model_or_consent():
            self.by_meaning = True
            self._start_embedding()
        self._on_hits_outdated()

    def stop_meaning(self) -> None:
        self.by_meaning = False
        self._app.workers.cancel_group(self._app, "embedder")

    def archive_changed(self) -> None:
        """Embed the archive's new text, if search by meaning is on."""
        if not self.by_meaning:
            return
        semantic_search = self._services.semantic_search
        if semantic_search.is_embedding:
            self._needs_embedding = True
        elif not semantic_search.was_interrupted:
            self._start_embedding()

    def embedding_status(self, theme: ThemeStyles) -> BarText | None:
        """Return the status bar's text while search by meaning covers only part of the archive."""
        if not self.by_meaning:
            return None
        semantic_search = self._services.semantic_search
        if semantic_search.is_embedding:
            status = "Downloading the model"
            if semantic_search.has_model:
                percent = semantic_search.percent or 0
                status = f"Embedding {percent}%: older chats match by words only"
            stop_key = self._app.key_label("archive.meaning", "ctrl+s")
            return Text(status, theme.muted), Text(f"{stop_key} stops", theme.muted)
        if semantic_search.was_interrupted:
            return Text("Embedding stopped: some chats match by words only.", theme.warning), Text()
        return None

    def _chats_passing(self, query: Query, chats: Sequence[ChatInfo]) -> list[ChatInfo]:
        archive = self._services.archive
        conditions = query.chat_filter(archive.labels)
        assert conditions is not None
        ids = {chat.id for chat in archive.chats_matching(conditions)}
        return [chat for chat in chats if chat.id in ids]

    async def _nearest_blocks(self, text: str) -> list[BlockLocation]:
        if not (self.by_meaning and self._services.semantic_search.has_model):
            return []
        await asyncio.sleep(_DEBOUNCE_SECONDS)
        try:
            return await self._services.semantic_search.search(text)
        except FieldtermError as error:
            self.by_meaning = False
            self._app.show_message(str(error), "error")
            return []

    async def _has_model_or_consent(self) -> bool:
        """Return whether the embedding model is installed, or the user agrees to download it."""
        from fieldterm.chatlog.search.model_files import find_model

        semantic_search = self._services.semantic_search
        model = semantic_search.model
        semantic_search.has_model = bool(await self._app.run_in_thread(find_model, model))
        if semantic_search.has_model:
            return True
        choices = [
            Choice(False, "Not now"),
            Choice(True, "Download it from Hugging Face", "no chat text leaves this machine"),
        ]
        question = Consent(f"Search by meaning needs the model {model}", choices)
        return bool(await self._app.push_screen_wait(question))

    def _start_embedding(self) -> None:
        self._app.start_worker(self._app, self._embed, group="embedder")

    async def _embed(self) -> None:
        semantic_search = self._services.semantic_search
        try:
            self._needs_embedding = True
            while self._needs_embedding:
                self._needs_embedding = False
                await semantic_search.embed(self._on_progress)
        finally:
            if not semantic_search.has_model:  # The download failed or was cancelled.
                self.by_meaning = False
            self._on_hits_outdated()
