"""The rules for review notes. A note only ever grows, and nothing but a request resolves it."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol as p
from fieldterm.engine.notes.store import NoteStore
from fieldterm.engine.notes.targets import Capture, Targets
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.runs.output_store import OutputStore
from fieldterm.studies.service import StudyService

MAX_TEXT_CHARS = 16_000


class Finding(NamedTuple):
    """What the agent adds to a note. With a key, a later report joins the same note."""

    kind: p.NoteKind = "note"
    key: str = ""
    producer: str = ""
    consequence: str = ""
    wanted: str = ""


class NoteService:
    def __init__(
        self,
        document: Document,
        outputs: OutputStore,
        studies: StudyService,
        announce: Callable[[str], None],
    ) -> None:
        self.store = NoteStore(document.folder)
        self.targets = Targets(document, outputs, studies)
        self._hide_secrets = outputs.secrets.hide
        self._announce = announce
        self._lock = asyncio.Lock()
        """Held from reading a note to writing it."""

    async def perform(self, request: p.NoteRequest, who: str) -> object:
        match request:
            case p.ListNotes():
                return await self.list_notes(request)
            case p.ReadNotePicture():
                return await asyncio.to_thread(self.store.read_picture, request.picture)
            case p.AddNote():
                return await self.add(request, who, Finding())
            case p.UpdateNote():
                return await self.update(request, who)

    async def list_notes(self, request: p.ListNotes) -> p.NotePage:
        notes, warnings = await asyncio.to_thread(self.store.read_all)
        notes = [note for note in notes if request.state in ("all", note.state)]
        notes.sort(key=lambda note: (note.history[-1].time, note.id), reverse=True)
        page = notes[request.offset : request.offset + request.limit]
        return p.NotePage(await self.targets.views(page), len(notes), warnings)

    async def read(self, number: int) -> p.NoteView:
        return await self._view(self.store.read(number))

    async def add(
        self, request: p.AddNote, who: str, finding: Finding, from_archive: bool = False
    ) -> p.NoteView:
        text = self._checked_text(request.text)
        async with self._lock:
            capture = await self.targets.capture(
                request.subject, request.target, request.first_line, request.last_line
            )
            target = capture.target
            if request.revision is not None:
                _require_revision(target.name, request.revision, capture.current_revision)
            report = p.NoteEntry(
                "report",
                who,
                time.time(),
                target.revision,
                text,
                finding.kind,
                self._hide_secrets(finding.consequence),
                self._hide_secrets(finding.wanted),
                target,
            )
            note = await self._find_thread(finding, target)
            if note is None:
                note = p.Note(self.store.next_number(), [report], finding.key, finding.producer)
            elif _content(note.report) == _content(report):
                return await self._view(note)  # A repeat must not reopen what a person dismissed.
            else:
                note.history.append(report)
            self._save_report(note, capture, from_archive)
        if finding.key:
            self._announce(f"Note {note.id}, on {target.name}: {one_line(text, 120)}")
        return await self._view(note)

    async def update(
        self, request: p.UpdateNote, who: str, from_archive: bool = False
    ) -> p.NoteView:
        text = ""
        if request.text or request.action == "reply":
            text = self._checked_text(request.text)
        async with self._lock:
            view = await self.read(request.note)
            note = view.note
            if request.version != note.version:
                raise FieldtermError(
                    f"Note {note.id} has moved on: it is at version {note.version}, not"
                    f" {request.version}. Nothing was written. Read it again."
                )
            _require_revision(view.name, request.revision, view.current_revision)
            if (request.action, note.state) in (("resolve", "resolved"), ("reopen", "open")):
                raise FieldtermError(f"Note {note.id} is already {note.state}.")
            entry = p.NoteEntry(request.action, who, time.time(), request.revision, text)
            note.history.append(entry)
            note.from_archive |= from_archive
            self.store.write(note)
        return view

    def _save_report(self, note: p.Note, capture: Capture, from_archive: bool) -> None:
        note.from_archive |= from_archive or capture.from_archive
        for png in capture.pictures:
            self.store.write_picture(png)
        self.store.write(note)

    async def _find_thread(self, finding: Finding, target: p.NoteTarget) -> p.Note | None:
        """An attempt's id names both its stage and its run."""
        if not finding.key:
            return None
        notes, _ = await asyncio.to_thread(self.store.read_all)
        for note in notes:
            if (note.key, note.producer, note.target.id) == (
                finding.key,
                finding.producer,
                target.id,
            ):
                return note
        return None

    async def _view(self, note: p.Note) -> p.NoteView:
        return (await self.targets.views([note]))[0]

    def _checked_text(self, text: str) -> str:
        if not text.strip() or len(text) > MAX_TEXT_CHARS:
            raise FieldtermError(f"A note's text is 1 to {MAX_TEXT_CHARS:,} characters.")
        return self._hide_secrets(text.strip())


def _content(report: p.NoteEntry) -> tuple[object, ...]:
    return report.text, report.kind, report.consequence, report.wanted, report.target


def _require_revision(name: str, checked: str, current: str) -> None:
    if checked != current:
        raise FieldtermError(
            f"'{name}' has changed: it is at revision {current}, not {checked}. Nothing was"
            " written. Look at it again."
        )
