"""Exporting a chat, a branch, a range or a lens, for both the command and the app."""

import os
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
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
from fieldterm.lenses.names import base_of
from fieldterm.lenses.quotations import quotations_for


@dataclass
class Export:
    documents: list[str]
    """One document, except that ATIF has one for each branch, the current one first."""
    redacted: int | None
    """The number of secrets that were replaced, or None if redaction was off."""

    def save(self, path: Path) -> list[Path]:
        """Write the first document to `path`, and any others to NAME.branch-2.json and so on."""
        paths = [path]
        for number in range(2, len(self.documents) + 1):
            paths.append(path.with_name(f"{path.stem}.branch-{number}{path.suffix}"))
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
    format_name: str,
    *,
    span: str | None = None,
    branch: int | None = None,
    redact: bool = True,
    with_lenses: bool = True,
    cited_only: bool = False,
) -> Export:
    """Export the chat, or only a `span` or a `branch` of it.

    The HTML page of a whole chat shows its lenses beside it, unless `with_lenses` is false.
    With `cited_only`, the page leaves out the blocks that no lens on it cites.
    """
    redactor = Redactor() if redact else None
    exporter = _Exporter(library, redactor)
    excerpt = exporter.excerpt(chat, span, branch)
    is_whole = not (span or branch)
    if format_name == "md":
        if base := base_of(chat.info.id):
            excerpt.quotations = quotations_for(excerpt, library.open_chat(base.chat), redactor)
        documents = [render_markdown(excerpt)]
    elif format_name == "json":
        documents = [json_text(render_json(excerpt))]
    elif format_name == "html":
        columns = exporter.columns(chat, excerpt, with_lenses and is_whole)
        if cited_only:
            _keep_only_cited(columns, chat)
        documents = [render_html(columns, library.archive.image_bytes)]
    else:
        documents = exporter.trajectories(excerpt, is_whole)
    return Export(documents, redactor.count if redactor else None)


class _Exporter:
    def __init__(self, library: Library, redactor: Redactor | None) -> None:
        self._library = library
        self._archive = library.archive
        self._redactor = redactor

    def excerpt(self, chat: Chat, span: str | None = None, branch: int | None = None) -> Excerpt:
        """Select the blocks to export. If the chat is a lens, each block keeps its sources."""
        excerpt = make_excerpt(chat, self._redactor, span, branch)
        if base := base_of(chat.info.id):
            lens = self._library.read(self._library.open_chat(base.chat), base.lens)
            shown = {block.address for node in excerpt.nodes.values() for block in node.blocks}
            excerpt.sources = {
                block.address: lens_block.sources
                for block, lens_block in zip(chat.blocks(), lens.blocks, strict=False)
                if block.address in shown
            }
        return excerpt

    def columns(self, chat: Chat, excerpt: Excerpt, with_lenses: bool) -> list[Column]:
        """Return the columns of an HTML page, from the highest lens down to the chat."""
        columns = [Column([excerpt], {})]
        if with_lenses and not base_of(chat.info.id):
            lenses = [
                self.excerpt(self._library.open_chat(f"{chat.info.id}#{entry.name}"))
                for entry in self._library.lenses(chat.info)
            ]
            if lenses:
                columns.insert(0, Column(lenses, _addresses_by_source(chat, lenses)))
        is_part_of_lens = len(excerpt.sources) < chat.info.blocks
        while base := base_of(chat.info.id):
            chat = self._library.open_chat(base.chat)
            cited = _addresses_by_source(chat, columns[-1].excerpts)
            columns[-1].cited = cited
            below = self.excerpt(chat)
            if is_part_of_lens:  # Then only the text that this part cites is exported with it.
                below.keep_only({address for addresses in cited.values() for address in addresses})
            columns.append(Column([below], {}))
        return columns

    def trajectories(self, excerpt: Excerpt, is_whole: bool) -> list[str]:
        """Return an ATIF document for each branch of the excerpt."""

        @cache
        def open_child(chat_id: str) -> Excerpt | None:
            if self._archive.get(chat_id) is None:
                return None
            return make_excerpt(self._archive.load(chat_id), self._redactor)

        blocks = (block for node in excerpt.nodes.values() for block in node.blocks)
        linked_agents = {block.tool.child for block in blocks if block.tool}
        agents = self._archive.children_of(excerpt.info.id, include_empty=True) if is_whole else []
        unlinked_agents = tuple(agent.id for agent in agents if agent.id not in linked_agents)
        trajectories: list[dict[str, Any]] = []
        for end in excerpt.ends:
            # Sub-agents that no tool call links to go in the first document only.
            extra_agents = () if trajectories else unlinked_agents
            if trajectory := build_trajectory(excerpt, end, open_child, extra_agents):
                trajectories.append(trajectory)
        if not trajectories:
            raise FieldtermError("There is nothing there to export.")
        for trajectory in trajectories:
            trajectory["extra"]["fieldterm"]["redacted"] = self._redactor is not None
        return list(map(json_text, trajectories))


def _keep_only_cited(columns: list[Column], chat: Chat) -> None:
    """From each column but the first, remove the blocks that the column before it does not cite."""
    if len(columns) == 1:
        raise FieldtermError(f"This page of {chat.info.name} has no lens, so nothing is cited.")
    for above, below in pairwise(columns):
        sources = {s for lens in above.excerpts for cited in lens.sources.values() for s in cited}
        above.cited = {s: addresses for s, addresses in above.cited.items() if s in sources}
        below.excerpts[0].keep_only(set(chain.from_iterable(above.cited.values())))


def _addresses_by_source(chat: Chat, lenses: list[Excerpt]) -> dict[str, list[str]]:
    """Map each source that the lenses cite to the addresses of its blocks, if it resolves."""
    addresses = {}
    for lens in lenses:
        for source in chain.from_iterable(lens.sources.values()):
            if blocks := resolve_sources(chat, [source]).blocks:
                addresses[source] = [block.address for block in blocks]
    return addresses
