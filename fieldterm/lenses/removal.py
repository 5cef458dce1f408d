"""Renaming and deleting a lens, and what that does to the lenses written over it."""

from dataclasses import dataclass

from msgspec.structs import replace

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import ChatInfo
from fieldterm.errors import FieldtermError
from fieldterm.lenses import names, series
from fieldterm.lenses.as_chat import lens_info, lens_node_id
from fieldterm.lenses.library import LensEntry, Library


@dataclass(frozen=True, slots=True)
class LensesAbove:
    """The lenses that rest on one lens, at any height."""

    stacked: list[LensEntry]
    """Written over this lens alone, lowest first. They are renamed or deleted with it."""
    over_series: list[LensEntry]
    """Written over a series that has this lens as a member. They lose that member."""


def full_name(entry: LensEntry) -> str:
    return f"{entry.chat_name}#{entry.name}"


def lenses_above(library: Library, chat: Chat, name: str) -> LensesAbove:
    """Find the lenses over this one. Raises if it is not a lens that we may change."""
    library.read(chat, name)
    if not library.path(chat, name).is_file():
        raise FieldtermError(f"'{name}' is a lens of Field's, and sources are only ever read.")
    lens_id = f"{chat.info.id}#{name}"
    entries = sorted(library.lenses(), key=lambda entry: entry.chat_id.count("#"))
    return LensesAbove(
        [entry for entry in entries if f"{entry.chat_id}#".startswith(f"{lens_id}#")],
        [entry for entry in entries if _is_over_series_with(library, entry, chat.info, name)],
    )


def rename_lens(library: Library, chat: Chat, old: str, new: str) -> None:
    """Rename a lens. Those stacked on it move with it, and stay as fresh as they were."""
    names.checked_name(new)
    with library.locked():
        above = lenses_above(library, chat, old)
        if any(entry.name == new for entry in library.lenses(chat.info)):
            raise FieldtermError(f"{chat.info.name} already has a lens '{new}'.")
        if library.path(chat, new).exists():  # The file system ignores case.
            raise FieldtermError(f"'{new}' and the name of another lens differ only in case.")

        # Everything is copied before anything is removed, so that a crash loses nothing.
        old_node = f"{lens_node_id(old)}.b"
        new_node = f"{lens_node_id(new)}.b"
        library.files.copy(chat.info, old, chat.info, new)
        for entry in above.stacked:
            target = _stacked_chat(chat.info, old, entry, renamed=new)
            library.files.copy(_stacked_chat(chat.info, old, entry), entry.name, target, entry.name)
            if target.id == f"{chat.info.id}#{new}":
                library.rewrite_sources(
                    library.open_chat(target.id),
                    entry.name,
                    lambda source: [source.replace(old_node, new_node)],
                )
        for entry in reversed(above.stacked):
            library.files.remove(_stacked_chat(chat.info, old, entry), entry.name, keep=False)
        library.files.remove(chat.info, old, keep=False)


def delete_lens(library: Library, chat: Chat, name: str) -> None:
    """Delete a lens and those stacked on it. The text of each is kept as a previous version."""
    with library.locked():
        for entry in reversed(lenses_above(library, chat, name).stacked):
            library.files.remove(_stacked_chat(chat.info, name, entry), entry.name, keep=True)
        library.files.remove(chat.info, name, keep=True)


def _stacked_chat(chat: ChatInfo, name: str, entry: LensEntry, renamed: str = "") -> ChatInfo:
    """Describe the chat that a stacked lens is written over, before or after a rename."""
    higher_levels = entry.chat_id.removeprefix(f"{chat.id}#{name}")
    lowest = lens_info(chat, renamed or name)
    return replace(lowest, id=lowest.id + higher_levels, name=lowest.name + higher_levels)


def _is_over_series_with(library: Library, entry: LensEntry, chat: ChatInfo, name: str) -> bool:
    root = names.root_chat_of(entry.chat_id)
    if not root.startswith(names.SERIES) or chat.source in ("lens", "series"):
        return False
    glob, member_lens = names.split_series(root)
    return member_lens == name and bool(series.members(glob, [chat], library.archive.roots()))
