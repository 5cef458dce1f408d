"""The drafts that are meant for another agent, as Markdown: a hand-over, and corrections."""

import asyncio
from importlib.resources import files

from msgspec import Struct

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.projects.overview import find_project
from fieldterm.chatlog.redaction import Redactor
from fieldterm.errors import FieldtermError
from fieldterm.lenses import names, series
from fieldterm.lenses.drafts import CORRECTIONS, HANDOVER, draft_blocks, save_draft
from fieldterm.lenses.jobs import LensJob, OfflineAuthor
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock
from fieldterm.lenses.requests import LensRequest
from fieldterm.lenses.story.threads import thread_of


class Briefing(Struct):
    lens: str
    """The saved lens, as `CHAT#LENS`. It is empty in a team's archive, where nothing is saved."""
    text: str
    """Its Markdown, which is redacted."""


def write_handover(library: Library, chat: ChatInfo, *, of_thread: bool = False) -> Briefing:
    """Draft or update the hand-over of a chat or of its thread."""
    chats = thread_of(library.archive, chat).chats if of_thread else [chat]
    chat_id = chat.id if len(chats) == 1 else names.SERIES + series.glob_of_names(chats)
    blocks = _current_draft(library, chat_id, HANDOVER)
    opening = files(__package__).joinpath("handover.md").read_text("utf-8").format(chat=chat_id)
    if library.archive.store.is_shared:
        opening += "\n" + files(__package__).joinpath("team_handover.md").read_text("utf-8")
    lines = [opening.rstrip()]
    for block in blocks:
        gap = "" if block.text.startswith("- ") else "\n"
        lines.append(f"{gap}{block.text} [{', '.join(block.sources)}]")
    return Briefing(_saved_lens(library, chat_id, HANDOVER), Redactor().text("\n".join(lines)))


def write_corrections(library: Library, project: str) -> Briefing:
    """Draft or update a project's corrections. The text has each instruction and no evidence."""
    archive = library.archive
    glob = series.project_glob(find_project(archive, project).name, archive.chats())
    chat_id = names.SERIES + glob
    blocks = _current_draft(library, chat_id, CORRECTIONS)
    instructions = [block.text.partition("\n")[0].replace("**", "") for block in blocks]
    text = "\n".join(f"- {instruction}" for instruction in instructions)
    return Briefing(_saved_lens(library, chat_id, CORRECTIONS), Redactor().text(text))


def _saved_lens(library: Library, chat_id: str, kind: str) -> str:
    return "" if library.archive.store.is_shared else f"{chat_id}#{kind}"


def _current_draft(library: Library, chat_id: str, kind: str) -> list[LensBlock]:
    """The lens is named after its kind. An update keeps the blocks that a person wrote in it."""
    chat = library.open_chat(chat_id)
    if library.archive.store.is_shared:
        return draft_blocks(chat, kind)
    if any(entry.name == kind for entry in library.lenses(chat.info)):
        job = LensJob(library, OfflineAuthor(), lambda progress: None)
        asyncio.run(job.run(LensRequest("update", chat_id, kind)))
    elif not (report := save_draft(library, chat, kind, kind)).ok:
        raise FieldtermError(f"'{kind}' was not saved: {'; '.join(report.problems)}")
    return library.read(chat, kind).blocks
