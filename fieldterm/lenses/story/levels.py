"""Recognising the lenses of a story by their names, and drafting them."""

from fieldterm.chatlog.chat import Chat
from fieldterm.lenses import names
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock
from fieldterm.lenses.story.draft import draft_periods, draft_story
from fieldterm.lenses.story.outline import outline_of

OVERVIEW = "overview"
"""The name of the lens that is written over a lens which is still too long."""


def is_story_level(chat_id: str, name: str) -> bool:
    """Whether a lens is `series:GLOB@NAME#NAME`, or the overview of that."""
    if base := names.base_of(chat_id):
        return name == OVERVIEW and not names.base_of(base.chat) and is_story_level(*base)
    return chat_id.startswith(names.SERIES) and names.split_series(chat_id)[1] == name


def draft_level(library: Library, chat: Chat) -> list[LensBlock]:
    """Draft the whole story over a series of lenses, or the whole overview over a story."""
    base = names.base_of(chat.info.id)
    if base is None:
        return draft_story(outline_of(library.archive, chat))
    lenses = library.open_chat(base.chat)
    story_blocks = library.read(lenses, base.lens).blocks
    return draft_periods(outline_of(library.archive, lenses), lenses, chat, story_blocks)
