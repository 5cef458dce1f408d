"""The corrections that a project's chats hold, as facts for the person to accept."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from fieldterm.agent.archive.view import ArchiveView
from fieldterm.agent.memory.fact import Fact
from fieldterm.agent.memory.store import Memory
from fieldterm.chatlog.addresses import split_address
from fieldterm.chatlog.projects.overview import find_project
from fieldterm.chatlog.sources.shared.chat_names import project_of
from fieldterm.chatlog.store import Archive
from fieldterm.errors import FieldtermError
from fieldterm.lenses import names, series
from fieldterm.lenses.drafts.corrections import draft_corrections


class Suggestion(NamedTuple):
    fact: Fact
    evidence: str
    """How often it was said, and in what words."""


def find_suggestions(view: ArchiveView, memory: Memory, project: str) -> list[Suggestion]:
    """Return the corrections that were neither accepted nor dismissed, the most repeated first."""
    archive = view.library.archive
    name = find_project(archive, project or _project_here(archive, memory)).name
    chat = view.open(names.SERIES + series.project_glob(name, archive.chats()))
    source_by_address = {
        block.address: f"{member.info.id} {_address_in(member.info.id, block.address)}"
        for member in series.chats_in(chat)
        for block in member.branch()
    }
    settled = memory.settled_digests()
    suggestions = []
    for block in draft_corrections(chat):
        instruction, _, evidence = view.redactor.text(block.text).partition("\n")
        fact = Fact(
            text=instruction.removeprefix("**").removesuffix("**"),
            sources=tuple(source_by_address[address] for address in block.sources),
            only_in=memory.here,
        )
        if fact.digest not in settled and "[REDACTED" not in fact.text:
            suggestions.append(Suggestion(fact, evidence))
    return suggestions


def _project_here(archive: Archive, memory: Memory) -> str:
    """Return the project of the chats that worked in this checkout, or else the folder's name."""
    if memory.places.checkout is None:
        raise FieldtermError("This chat has no checkout. Write /memory suggest PROJECT.")
    projects = Counter(
        chat.project
        for chat in archive.chats()
        if chat.folder and Path(chat.folder).is_relative_to(memory.here)
    )
    return projects.most_common(1)[0][0] if projects else project_of(memory.here, "")


def _address_in(member: str, address: str) -> str:
    """A series adds its member's id to a node's, if another member has a node of that id."""
    node, index = split_address(address)
    return f"{node.removesuffix(f'~{member}')}.b{index}"
