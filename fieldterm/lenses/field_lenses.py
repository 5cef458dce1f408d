"""Matching the lenses that Field wrote to their chats, by the names of their folders."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.reader import FoundLens
from fieldterm.chatlog.store import Archive
from fieldterm.lenses.names import SERIES, base_of, root_chat_of
from fieldterm.lenses.record import Lens, NewerRecordError, Record, decode_record, make_lens


def field_lenses_over(chat: ChatInfo, archive: Archive) -> list[FoundLens]:
    """Return the lenses filed under the chat's name, and then those under each alias."""
    folders = [_folder_name(name) for name in (chat.name, *chat.aliases)]
    return [lens for folder in folders for lens in archive.found_lenses(folder)]


def read_field_lens(found: FoundLens) -> Lens:
    return make_lens(found.name, found.markup, _read_record(found))


def match_to_chats(
    found: Sequence[FoundLens], chats: Iterable[ChatInfo]
) -> Iterator[tuple[str, str]]:
    """Yield the chat id and the name of each lens whose chat is known."""
    if not found:
        return
    ids_by_folder: dict[str, list[str]] = {}
    for chat in chats:
        for name in (chat.name, *chat.aliases):
            ids_by_folder.setdefault(_folder_name(name), []).append(chat.id)
    for lens in found:
        # A lens over a lens is in a folder such as `kites#story`. Strip lenses to reach the chat.
        folder = lens.folder
        while folder not in ids_by_folder and (base := base_of(folder)):
            folder = base.chat
        if folder in ids_by_folder:
            lens_suffix = lens.folder.removeprefix(folder)
            for chat_id in ids_by_folder[folder]:
                yield chat_id + lens_suffix, lens.name
        elif folder.startswith(_folder_name(SERIES)):
            yield _series_name(lens), lens.name


def _folder_name(chat_name: str) -> str:
    """Return the name of the folder in which Field keeps a chat's lenses."""
    return re.sub(r"[/:*?\\]", "_", chat_name)


def _series_name(lens: FoundLens) -> str:
    """Recover the name of a lens's series, which its folder's name gives only in part."""
    with suppress(NewerRecordError):
        recorded_name = _read_record(lens).chat
        if _folder_name(recorded_name) == lens.folder:
            return recorded_name
    # With no record, assume that each underscore in the glob was a star.
    series_folder = root_chat_of(lens.folder)
    lens_suffix = lens.folder.removeprefix(series_folder)
    glob, at_sign, member_lens = series_folder[len(SERIES) :].partition("@")
    return f"{SERIES}{glob.replace('_', '*')}{at_sign}{member_lens}{lens_suffix}"


def _read_record(found: FoundLens) -> Record:
    return decode_record(found.record.encode(), f"{found.folder}/{found.name}.json")
