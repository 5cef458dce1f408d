"""How the engine reaches the archive: to read it for a model, and to add this document's chats."""

import asyncio
import os
import subprocess
import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from fieldterm.agent.archive.view import ArchiveView
from fieldterm.chatlog.indexing import catch_up
from fieldterm.chatlog.indexing.run import index, remember_paths, resolve_paths
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.sources.own.records import FOLDER
from fieldterm.chatlog.store import Archive, StoreError
from fieldterm.errors import FieldtermError, describe
from fieldterm.lenses.library import Library
from fieldterm.logs import logger
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.locations import DEMO_ARCHIVE_VARIABLE

# After `kill -9` a log is unchanged, so the indexer would never notice that its turn is over. This
# script touches the logs if its input closes without a line.
_WATCHDOG = 'read _ || touch -c "$0"/*.jsonl'
_REGISTRATION_WAIT_SECONDS = 2


class ArchiveReader:
    def __init__(self, archiver: "ChatArchiver") -> None:
        self._archiver = archiver

    @cached_property
    def _archive(self) -> Archive:
        return Archive.open(_demo_archive())

    def open_view(self, secrets: Iterable[str]) -> ArchiveView:
        """Bring the archive up to date, which is slow, and return it as a model may see it."""
        self._archiver.wait_for_registration()
        if _demo_archive() is None:
            catch_up(self._archive)
        return ArchiveView(Library(self._archive), Redactor(secrets))


class ChatArchiver:
    """Adds the folder of a document's chats to those that the archive indexes."""

    def __init__(self, document: Document, announce: Callable[[str], None]) -> None:
        self._document = document
        self._folder = document.folder / FOLDER
        self._announce = announce
        self._registration: asyncio.Task[None] | None = None
        self._registration_ended = threading.Event()
        self._watchdog: subprocess.Popen[bytes] | None = None

    def on_log_changed(self, log: Path) -> None:
        if self._registration is None and log.exists():
            self._registration = asyncio.create_task(self._register())
            self._registration.add_done_callback(lambda _: self._registration_ended.set())
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, self._folder],
                stdin=subprocess.PIPE,
                start_new_session=True,
            )

    def wait_for_registration(self) -> None:
        """Call this in a thread. Without it, a first tool call may or may not find its own chat."""
        if self._registration:
            self._registration_ended.wait(_REGISTRATION_WAIT_SECONDS)

    async def before_reply(self, log: Path) -> None:
        """Whoever has been given a reply should be able to find it in the archive."""
        if self._registration and not self._registration.done():
            await asyncio.wait([self._registration], timeout=_REGISTRATION_WAIT_SECONDS)
        if _demo_archive() and log.exists():  # No indexer watches the demo's archive.
            await self._register()

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.communicate(b"\n")
            self._watchdog = None

    async def _register(self) -> None:
        try:
            if not self._document.files.manifest.exists():
                self._document.set_python(self._document.python)  # Marks the folder as a document.
            await asyncio.to_thread(_add_to_archive, self._folder)
        except (FieldtermError, OSError, StoreError) as error:
            logger().exception("Could not add a document's chats to the archive")
            self._announce(f"This chat is saved, but is not in the archive: {describe(error)}")


def _add_to_archive(folder: Path) -> None:
    demo = _demo_archive()
    with Archive.open(demo) as archive:
        if demo:
            index(archive, [folder])
        elif str(folder) not in archive.roots():
            remember_paths(archive, resolve_paths([folder]))


def _demo_archive() -> Path | None:
    folder = os.environ.get(DEMO_ARCHIVE_VARIABLE)
    return Path(folder) if folder else None
