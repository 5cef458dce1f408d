"""Exporting a chat, a branch, a range or a lens. The command and the app both call this."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.export.atif import build_trajectory
from fieldterm.chatlog.export.excerpt import Excerpt, make_excerpt
from fieldterm.chatlog.export.html import Column, render_html
from fieldterm.chatlog.export.json import render_json
from fieldterm.chatlog.export.markdown import render_markdown
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.text import format_count
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.library import Library


@dataclass
class Export:
    documents: list[str]
    """One; or for ATIF, one for each path through the tree, the current one first."""
    redacted: int | None
    """How many secrets were replaced; None if none were looked for."""

    def save(self, path: Path) -> list[Path]:
        """The others go beside the first, as NAME.branch-2.json and so on."""
        numbers = range(2, len(self.documents) + 1)
        paths = [path, *(path.with_name(f"{path.stem}.branch-{n}{path.suffix}") for n in numbers)]
        for target, document in zip(paths, self.documents, strict=True):
            if target.exists() and not target.is_file():
                raise FieldtermError(f"{target} is not a file, so it is not replaced.")
            write_atomically(Path(os.path.realpath(target)), document)
        return paths

    @property
    def redaction_note(self) -> str:
        if self.redacted is None:
            return "Not redacted."
        if not self.redacted:
            return "No secrets were recognised."
        return f"Redacted {format_count(self.redacted, 'secret')}."


def json_text(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode() + "\n"


def export(
    library: Library,
    chat: Chat,
    form: str,
    *,
    span: str | None = None,
    branch: int | None = None,
    redact: bool = True,
    with_lenses: bool = True,
) -> Export:
    """A page of a whole chat has its lenses beside it, unless `with_lenses` is false."""
    redactor = Redactor() if redact else None
    exporter = _Exporter(library, redactor)
    excerpt = exporter.excerpt(chat, span, branch)
    if form == "md":
        documents = [render_markdown(excerpt)]
    elif form == "json":
        documents = [json_text(render_json(excerpt))]
    elif form == "html":
        columns = exporter.columns(chat, excerpt, with_lenses and not (span or branch))
        documents = [render_html(columns, library.archive.image_bytes)]
    else:
        documents = exporter.trajectories(excerpt, is_whole=not (span or branch))
    return Export(documents, redactor.count if redactor else None)


class _Exporter:
    def __init__(self, library: Library, redactor: Redactor | None) -> None:
        self._library, self._archive, self._redactor = library, library.archive, redactor

    def excerpt(self, chat: Chat, span: str | None = None, branch: int | None = None) -> Excerpt:
        excerpt = make_excerpt(chat, self._redactor, span, branch)
        if base := self._library.base_of(chat.info.id):
            lens = self._library.read(self._library.open_chat(base[0]), base[1])
            shown = {block.address for node in excerpt.nodes.values() for block in node.blocks}
            pairs = zip(chat.blocks(), lens.blocks, strict=False)
            excerpt.sources = {
                b.address: marked.sources for b, marked in pairs if b.address in shown
            }
        return excerpt

    def columns(self, chat: Chat, excerpt: Excerpt, with_lenses: bool) -> list[Column]:
        """From the lens down to the chat. Under part of a lens is only what that part cites."""
        library, columns = self._library, [Column([excerpt], {})]
        if not library.base_of(chat.info.id) and with_lenses:
            over = (
                library.open_chat(f"{chat.info.id}#{e.name}") for e in library.lenses(chat.info)
            )
            if lenses := list(map(self.excerpt, over)):
                columns.insert(0, Column(lenses, _cited(chat, lenses)))
        is_part = len(excerpt.sources) < chat.info.blocks
        while base := library.base_of(chat.info.id):
            chat = library.open_chat(base[0])
            columns[-1].cited = cited = _cited(chat, columns[-1].excerpts)
            below = self.excerpt(chat)
            wanted = {address for addresses in cited.values() for address in addresses}
            if is_part:
                below.keep_only(wanted)
            columns.append(Column([below], {}))
        return columns

    def trajectories(self, excerpt: Excerpt, is_whole: bool) -> list[str]:
        @cache
        def open_child(chat_id: str) -> Excerpt | None:
            found = self._archive.get(chat_id)
            return make_excerpt(self._archive.load(chat_id), self._redactor) if found else None

        blocks = (block for node in excerpt.nodes.values() for block in node.blocks)
        started = {block.tool.child for block in blocks if block.tool}
        agents = self._archive.chats_where("parent = ?", (excerpt.info.id,)) if is_whole else []
        unclaimed = tuple(agent.id for agent in agents if agent.id not in started)
        made: list[dict[str, Any]] = []
        for end in excerpt.ends:
            if written := build_trajectory(excerpt, end, open_child, () if made else unclaimed):
                made.append(written)
        if not made:
            raise FieldtermError("There is nothing there to export.")
        for written in made:
            written["extra"]["fieldterm"]["redacted"] = self._redactor is not None
        return list(map(json_text, made))


def _cited(below: Chat, lenses: list[Excerpt]) -> dict[str, list[str]]:
    items = (item for lens in lenses for sources in lens.sources.values() for item in sources)
    found = {
        item: [block.address for block in resolve_sources(below, [item]).blocks] for item in items
    }
    return {item: addresses for item, addresses in found.items() if addresses}
