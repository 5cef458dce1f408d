"""Matching the lenses that Field wrote to their chats, by its rule for naming folders."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.reader import FoundLens
from fieldterm.chatlog.store import Archive
from fieldterm.lenses.names import SERIES, base_of, root_chat_of
from fieldterm.lenses.record import Lens, NewerRecordError, Record, decode_record, make_lens


def folder_for(chat_name: str) -> str:
    return re.sub(r"[/:*?\\]", "_", chat_name)


def found_over(chat: ChatInfo, archive: Archive) -> list[FoundLens]:
    """Those filed under the chat's name, then those under each alias."""
    folders = [folder_for(name) for name in (chat.name, *chat.aliases)]
    return [lens for folder in folders for lens in archive.found_lenses(folder)]


def read_field_lens(found: FoundLens) -> Lens:
    return make_lens(found.name, found.markup, _record(found))


def match_to_chats(
    found: Sequence[FoundLens], chats: Iterable[ChatInfo]
) -> Iterator[tuple[str, str]]:
    """The chat id and the name of each lens whose chat is known."""
    if not found:
        return
    ids: dict[str, list[str]] = {}
    for chat in chats:
        for name in (chat.name, *chat.aliases):
            ids.setdefault(folder_for(name), []).append(chat.id)
    for lens in found:
        below = lens.folder
        while below not in ids and (base := base_of(below)):
            below = base[0]
        if below in ids:
            lenses_between = lens.folder.removeprefix(below)
            yield from ((chat_id + lenses_between, lens.name) for chat_id in ids[below])
        elif below.startswith(folder_for(SERIES)):
            yield _series_name(lens), lens.name


def _series_name(lens: FoundLens) -> str:
    with suppress(NewerRecordError):
        if folder_for(recorded := _record(lens).chat) == lens.folder:
            return recorded
    # With no record, the likeliest name that gives this folder.
    bottom = root_chat_of(lens.folder)
    glob, at, member_lens = bottom[len(SERIES) :].partition("@")
    return f"{SERIES}{glob.replace('_', '*')}{at}{member_lens}{lens.folder.removeprefix(bottom)}"


def _record(found: FoundLens) -> Record:
    return decode_record(found.record.encode(), f"{found.folder}/{found.name}.json")
