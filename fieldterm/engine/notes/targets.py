"""Finds what a note is about, and tells whether that has changed since."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from fieldterm.blobs import digest_of
from fieldterm.engine import protocol as p
from fieldterm.engine.notes.store import picture_hash
from fieldterm.engine.provenance import reads_archive, stages_read_archive
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.storage import BoxRecord
from fieldterm.notebook.runs.output_store import OutputStore
from fieldterm.studies.service import StudyService

GONE = "gone"
_MAX_PICTURES = 4
_MAX_EXCERPT_LINES = 40
_MAX_PICTURE_BYTES = 32 << 20
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif")


class Capture(NamedTuple):
    target: p.NoteTarget
    pictures: list[bytes]
    current_revision: str
    """It differs from the target's for an attempt whose stage has had other inputs since."""
    from_archive: bool


class Targets:
    def __init__(self, document: Document, outputs: OutputStore, studies: StudyService) -> None:
        self._document = document
        self._outputs = outputs
        self._studies = studies

    async def capture(
        self, subject: p.NoteSubject, name: str, first_line: int = 0, last_line: int = 0
    ) -> Capture:
        if subject != "lines" and (first_line or last_line):
            raise FieldtermError(f"A note on a {subject} has no lines.")
        if subject == "build":
            return await self._capture_build(name)
        box = self._document.find(name)
        from_archive = reads_archive(self._document, [box.id])
        target = p.NoteTarget(subject, box.id, box.name, self._box_revision(subject, box))
        pictures = []
        if subject == "picture":
            from fieldterm.engine.capture import capture_png

            entries = self._picture_entries(box)
            if not entries:
                raise FieldtermError(f"The output of '{box.name}' has no picture.")
            pictures = await asyncio.gather(*map(capture_png, entries))
            target.pictures = list(map(picture_hash, pictures))
        elif first_line or last_line:
            self._add_lines(target, box, first_line, last_line or first_line)
        return Capture(target, pictures, target.revision, from_archive)

    async def views(self, notes: list[p.Note]) -> list[p.NoteView]:
        fingerprints = {}
        if any(note.target.subject == "build" for note in notes):
            fingerprints = await self._fingerprints()
        return [self._view(note, fingerprints) for note in notes]

    def _view(self, note: p.Note, fingerprints: Mapping[str, str]) -> p.NoteView:
        target = note.target
        if target.subject == "build":
            stage = target.id.rpartition(".")[0]
            return p.NoteView(note, target.name, fingerprints.get(stage, GONE))
        box = self._document.boxes.get(target.id)
        if box is None:
            return p.NoteView(note, target.name, GONE)
        line = _find_excerpt(self._code(box), target)
        return p.NoteView(note, box.name, self._box_revision(target.subject, box), line)

    def _code(self, box: BoxRecord) -> str:
        return self._outputs.secrets.hide(self._document.code(box))

    def _add_lines(self, target: p.NoteTarget, box: BoxRecord, first: int, last: int) -> None:
        lines = self._code(box).split("\n")
        if not 1 <= first <= last <= len(lines):
            raise FieldtermError(
                f"'{box.name}' has lines 1 to {len(lines)}, so {first} to {last} is not a range."
            )
        target.first_line = first
        target.last_line = last
        target.excerpt = "\n".join(lines[first - 1 : last][:_MAX_EXCERPT_LINES])

    def _box_revision(self, subject: p.NoteSubject, box: BoxRecord) -> str:
        """A picture can change while the code does not, so its revision covers both."""
        if subject == "lines":
            return str(box.revision)
        shown = [entry.chart or Path(entry.image).name for entry in self._picture_entries(box)]
        return f"{box.revision}-{digest_of(msgspec.json.encode(shown))[:8]}"

    def _picture_entries(self, box: BoxRecord) -> list[p.Entry]:
        entries = self._outputs[box.id].read().entries
        return [entry for entry in entries if entry.image or entry.chart][-_MAX_PICTURES:]

    async def _fingerprints(self) -> dict[str, str]:
        stages = await self._studies.builds.stages()
        return {stage.name: stage.fingerprint or GONE for stage in stages}

    async def _capture_build(self, name: str) -> Capture:
        details = await self._studies.builds.inspect(name)
        attempt = details.attempt
        files = [Path(details.folder, file) for file in details.files]
        pictures = await asyncio.to_thread(_read_pictures, files)
        target = p.NoteTarget("build", attempt.id, attempt.id, attempt.fingerprint)
        target.pictures = list(map(picture_hash, pictures))
        current = (await self._fingerprints()).get(attempt.stage, GONE)
        from_archive = stages_read_archive(self._studies, [attempt.stage])
        return Capture(target, pictures, current, from_archive)


def _read_pictures(files: list[Path]) -> list[bytes]:
    from fieldterm.agent.tools.pictures import MAX_SIDE_PIXELS
    from fieldterm.pictures import plain_png

    pictures: list[bytes] = []
    for file in files:
        if file.suffix.lower() not in _PICTURE_SUFFIXES or file.is_symlink():
            continue
        try:
            if file.stat().st_size <= _MAX_PICTURE_BYTES:
                pictures.append(plain_png(file.read_bytes(), (MAX_SIDE_PIXELS, MAX_SIDE_PIXELS)))
        except (FieldtermError, OSError):
            continue  # A damaged picture may be the very thing that the note reports.
        if len(pictures) == _MAX_PICTURES:
            break
    return pictures


def _find_excerpt(code: str, target: p.NoteTarget) -> int:
    """Return the nearest line at which the excerpt starts, since an edit may have moved it."""
    if not target.first_line:
        return 0
    lines = code.split("\n")
    wanted = target.excerpt.split("\n")
    starts = [at + 1 for at in range(len(lines)) if lines[at : at + len(wanted)] == wanted]
    return min(starts, key=lambda start: abs(start - target.first_line), default=0)
