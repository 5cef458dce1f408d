"""The agent's tools for review notes. The model reads their docstrings."""

import asyncio
import math
from functools import partial
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.chatlog.text import iso_time, one_line
from fieldterm.engine import protocol as p
from fieldterm.engine.notes.service import MAX_TEXT_CHARS, Finding
from fieldterm.engine.operations import Operations
from fieldterm.engine.tools.boxes import AUTHOR
from fieldterm.errors import FieldtermError

_Text = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT_CHARS)]
_Detail = Annotated[str, Meta(max_length=4000)]
_Key = Annotated[str, Meta(min_length=1, max_length=200)]
_PAGE_SIZE = 10
_SUMMARY_CHARS = 200
_MAX_PICTURES = 8


class NoteTools:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._notes = operations.notes

    def tools(self) -> list[Tool]:
        reader = partial(tool, exposure="on_demand", family="reading")
        writer = partial(tool, exposure="on_demand", family="editing")
        return [
            reader(self.list_notes, "notes", "READ_DOCUMENT"),
            reader(self.read_note, "notes", "READ_DOCUMENT", "CAPTURE_IMAGE"),
            reader(self.view_note_target, "notes", "READ_DOCUMENT", "CAPTURE_IMAGE"),
            writer(self.report_finding, "notes", "MUTATE_DOCUMENT"),
            writer(self.reply_to_note, "notes", "MUTATE_DOCUMENT"),
            writer(self.set_note_state, "notes", "MUTATE_DOCUMENT"),
        ]

    async def list_notes(
        self,
        context: ToolContext,
        state: p.NoteFilter = "open",
        page: Annotated[int, Meta(ge=1)] = 1,
    ) -> ToolResult:
        """List the review notes that you share with the person, 10 a page; the open ones by
        default. An `outdated` note was made on older inputs.
        """
        await self._operations.sync_from_disk()
        request = p.ListNotes(state, (page - 1) * _PAGE_SIZE, _PAGE_SIZE)
        listed = await self._notes.list_notes(request)
        summaries = []
        for view in listed.notes:
            text = one_line(await context.redact(view.note.report.text), _SUMMARY_CHARS)
            summaries.append(_describe(context, view) | {"text": text})
        pages = math.ceil(listed.total / _PAGE_SIZE)
        data = {"notes": summaries, "total": listed.total, "page": page, "pages": pages}
        return ToolResult(data | {"warnings": listed.warnings})

    async def read_note(self, context: ToolContext, note: int) -> ToolResult:
        """Read a note's whole history, and see the pictures from when it was made."""
        await self._operations.sync_from_disk()
        view = await self._notes.read(note)
        history = view.note.history
        hashes = [each for entry in history if entry.target for each in entry.target.pictures]
        hashes = list(dict.fromkeys(hashes))
        warnings = []
        if len(hashes) > _MAX_PICTURES:
            warnings.append(f"Only the last {_MAX_PICTURES} of {len(hashes)} pictures are shown.")
        pictures = {}
        for each in hashes[-_MAX_PICTURES:]:
            try:
                pictures[each] = await asyncio.to_thread(self._notes.store.read_picture, each)
            except FieldtermError as error:
                warnings.append(str(error))
        data = _describe(context, view) | {
            "history": list(map(_describe_entry, history)),
            "attached": list(pictures),
            "warnings": warnings,
        }
        return ToolResult(data, pictures=list(pictures.values()))

    async def view_note_target(
        self, context: ToolContext, subject: p.NoteSubject, target: str
    ) -> ToolResult:
        """See a target's present revision and pictures, before you report on it. `target` is a
        box, or for a build an attempt or a stage.
        """
        await self._operations.sync_from_disk()
        capture = await self._notes.targets.capture(subject, target)
        context.from_archive |= capture.from_archive
        data = {
            "target": capture.target.name,
            "revision": capture.target.revision,
            "outdated": capture.target.revision != capture.current_revision,
        }
        return ToolResult(data, pictures=capture.pictures)

    async def report_finding(
        self,
        context: ToolContext,
        subject: p.NoteSubject,
        target: str,
        revision: str | int,
        kind: Literal["error", "warning", "question"],
        key: _Key,
        text: _Text,
        consequence: _Detail = "",
        wanted: _Detail = "",
        first_line: int = 0,
        last_line: int = 0,
        producer: _Key = AUTHOR,
    ) -> ToolResult:
        """Leave the person a note on a box's lines, its picture or a build. Quote the revision from
        read_box or view_note_target. `wanted` is what you want back. The same `key`, target and
        producer continue one note.
        """
        await self._operations.sync_from_disk()
        request = p.AddNote(target, text, subject, str(revision), first_line, last_line)
        finding = Finding(kind, key, producer, consequence, wanted)
        view = await self._notes.add(request, AUTHOR, finding, context.from_archive)
        return _written(context, view)

    async def reply_to_note(
        self, context: ToolContext, note: int, version: int, revision: str | int, text: _Text
    ) -> ToolResult:
        """Reply to a note, which does not resolve it. Quote its version, and the current revision
        of its target, which you have checked.
        """
        return await self._update(context, p.UpdateNote(note, version, str(revision), text=text))

    async def set_note_state(
        self,
        context: ToolContext,
        note: int,
        version: int,
        revision: str | int,
        state: p.NoteState,
    ) -> ToolResult:
        """Resolve or reopen a note. Quote its version, and the current revision of its target,
        which you have checked.
        """
        request = p.UpdateNote(note, version, str(revision))
        request.action = "resolve" if state == "resolved" else "reopen"
        return await self._update(context, request)

    async def _update(self, context: ToolContext, request: p.UpdateNote) -> ToolResult:
        await self._operations.sync_from_disk()
        # Before the update, since a refusal names the target.
        context.from_archive |= self._notes.store.read(request.note).from_archive
        return _written(context, await self._notes.update(request, AUTHOR, context.from_archive))


def _written(context: ToolContext, view: p.NoteView) -> ToolResult:
    data = {"success": True} | _describe(context, view)
    return ToolResult(data, changed=[f"note {view.note.id}"])


def _describe(context: ToolContext, view: p.NoteView) -> JsonObject:
    note = view.note
    context.from_archive |= note.from_archive
    data: JsonObject = {
        "note": note.id,
        "version": note.version,
        "state": note.state,
        "kind": note.report.kind,
        "by": note.report.who,
        "subject": note.target.subject,
        "target": view.name,
        "revision": note.target.revision,
        "current_revision": view.current_revision,
        "outdated": view.is_outdated,
    }
    if note.key:
        data["key"] = note.key
    if view.current_line:
        data["current_line"] = view.current_line
    return data


def _describe_entry(entry: p.NoteEntry) -> JsonObject:
    fields = msgspec.to_builtins(entry) | {"time": iso_time(entry.time)}
    return {name: value for name, value in fields.items() if value}
