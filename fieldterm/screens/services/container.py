"""`Services`, the one object through which screens reach data and other processes."""

import asyncio
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from textual.dom import DOMNode
from textual.signal import Signal

from fieldterm.chatlog.indexing.events import IndexEvent, Progress
from fieldterm.chatlog.model import ChatInfo, Image
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import one_line
from fieldterm.screens.saved_state.model import AppState
from fieldterm.screens.services.indexer import Indexer
from fieldterm.settings import Settings, is_over_ssh

if TYPE_CHECKING:
    from fieldterm.agent.repo.scope import Scope
    from fieldterm.engine.protocol import Event
    from fieldterm.lenses.library import Library
    from fieldterm.screens.services.engine import EngineConnection
    from fieldterm.screens.services.semantic_search import SemanticSearch
    from fieldterm.screens.services.team_session import TeamSession

_POLL_SECONDS = 0.1


class Services:
    """Lenses, the engine and semantic search are loaded on first use, for a quick start."""

    def __init__(
        self,
        signal_owner: DOMNode,
        archive: Archive,
        settings: Settings,
        *,
        is_demo: bool,
        document: str | None,
        read_only: bool,
    ) -> None:
        self.own_archive = archive
        self.team: TeamSession | None = None
        """Set from the moment at which the user asks for the team's archive until they leave it."""
        self.is_workspace_open: Callable[[], bool] = lambda: False
        self.settings = settings
        self.is_demo = is_demo
        self.index_events: Signal[IndexEvent] = Signal(signal_owner, "index")
        self.engine_events: Signal[Event | None] = Signal(signal_owner, "engine")
        """None is published when the connection to the engine is lost."""
        self.indexer = Indexer(archive.folder, self._on_index_event)
        self.chosen_checkouts: dict[str, str] = {}
        """The folder in which the user said that a project is checked out, by its name."""
        self.app_state = AppState()
        """The user's place and unsent text, which outlast this run of the app."""
        self.next_document: Path | None = None
        """The document on which the app starts again when it has exited."""
        self._document = document
        self.read_only = read_only
        self._engine: EngineConnection | None = None
        self._semantic_search: SemanticSearch | None = None

    @property
    def shown_team(self) -> "TeamSession | None":
        """The session whose archive the visible screen shows, if it is not the user's own.

        The workspace, and every screen above it, goes with the engine, which has the user's own.
        """
        if self.team and self.team.archive and not self.is_workspace_open():
            return self.team
        return None

    @property
    def archive(self) -> Archive:
        """The archive that the visible screen shows. It may be remote, so call it in a thread."""
        team = self.shown_team
        return team.archive if team and team.archive else self.own_archive

    @property
    def library(self) -> "Library":
        """The lenses of `archive`."""
        return self.shown_team.library if self.shown_team else self._own_library

    @cached_property
    def _own_library(self) -> "Library":
        from fieldterm.lenses.library import Library

        return Library(self.own_archive)

    def known_chat(self, chat_id: str) -> ChatInfo | None:
        """A chat that has been listed or loaded. This asks no server, so the UI may call it."""
        team = self.shown_team
        return team.archive.known(chat_id) if team and team.archive else self.archive.get(chat_id)

    def is_only_in_team(self, chat_id: str) -> bool:
        """Whether a chat, or the one under a lens, is shown but is not on this machine."""
        return bool(self.shown_team) and not self.own_archive.get(chat_id.partition("#")[0])

    @property
    def image_reader(self) -> Callable[[Image], bytes | None] | None:
        """The function that reads a chat's pictures, or None if the settings turn pictures off."""
        return self.archive.image_bytes if self.settings.images else None

    @property
    def own_image_reader(self) -> Callable[[Image], bytes | None] | None:
        return self.own_archive.image_bytes if self.settings.images else None

    @property
    def semantic_search(self) -> "SemanticSearch":
        if self._semantic_search is None:
            from fieldterm.screens.services.semantic_search import SemanticSearch

            model = self.settings.embedding_model
            self._semantic_search = SemanticSearch(self.own_archive.folder, model)
        return self._semantic_search

    @property
    def has_engine(self) -> bool:
        """Whether anything has used `engine` yet."""
        return self._engine is not None

    @property
    def engine(self) -> "EngineConnection":
        if self._engine is None:
            self._engine = self._create_engine_connection()
        return self._engine

    @cached_property
    def document_path(self) -> Path:
        """The folder of the workspace's document. Asking for it starts no engine."""
        from fieldterm.notebook.catalog import starting_document
        from fieldterm.notebook.locations import document_folder

        if self._document:
            return document_folder(self._document)
        if self.is_demo:
            return document_folder(self.own_archive.folder / "document")
        return starting_document(self.read_only)

    @cached_property
    def scope(self) -> "Scope | None":
        """What the agent may work on. At first it is the checkout that the app was opened in."""
        from fieldterm.agent.checkout.location import find_checkout, whole_scope
        from fieldterm.notebook.catalog import current_folder

        here = current_folder()
        if self.is_demo or self.read_only or here is None:
            return None
        checkout = find_checkout(here)
        return whole_scope(checkout) if checkout else None

    @property
    def document_name(self) -> str:
        from fieldterm.notebook.catalog import document_name

        return "demo" if self.is_demo else one_line(document_name(self.engine.document), 40)

    @property
    def is_document_named(self) -> bool:
        """Whether the person said which document to open."""
        return bool(self._document)

    @property
    def pending_work(self) -> Progress | None:
        """The indexer's progress, if the archive shown still lacks chats, edits or commits."""
        progress = self.indexer.progress
        if progress is None or progress.stage == "tools" or self.shown_team:
            return None
        return progress

    async def wait_for_work(self, show: Callable[[str], None] | None = None) -> None:
        """Wait until the indexer has found the chats' edits and commits, and `show` its progress.

        Until then, blame would say that no chat wrote a line, and a story would leave chats out.
        """
        while progress := self.pending_work:
            if show:
                show(f"{progress.label}… {progress.percent}")
            await asyncio.sleep(_POLL_SECONDS)

    async def close(self) -> None:
        """Stop the child processes, and disconnect from the engine without stopping it."""
        if self.team:
            self.team.close()
        await self.indexer.close()
        if self._engine:
            self._engine.disconnect()
        if self._semantic_search:
            await self._semantic_search.close()

    def _on_index_event(self, event: IndexEvent) -> None:
        """A change on this machine is no reason to ask the team's server for everything again."""
        if not self.shown_team or event.error or event.warning:
            self.index_events.publish(event)

    def _create_engine_connection(self) -> "EngineConnection":
        from fieldterm.notebook import catalog
        from fieldterm.screens.services.engine import EngineConnection, EventHandler
        from fieldterm.screens.services.event_batcher import EventBatcher

        here = catalog.current_folder()
        if here and self.document_path == catalog.document_path_for(here):
            catalog.document_for(here)  # Made only now, so that reading the archive makes none.

        demo_archive = self.own_archive.folder if self.is_demo else None
        low_bandwidth = self.settings.low_bandwidth
        if low_bandwidth is None:
            low_bandwidth = is_over_ssh()
        on_event: EventHandler = self.engine_events.publish
        if low_bandwidth:
            on_event = EventBatcher(on_event).add
        return EngineConnection(self.document_path, self.read_only, demo_archive, on_event)
