"""Reading and saving lenses, and opening any chat by name, including lenses and series."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from fieldterm.chatlog.addresses import split_range
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.store import Archive
from fieldterm.errors import AmbiguousNameError, FieldtermError, NotFoundError
from fieldterm.files import read_text, write_atomically
from fieldterm.lenses import names, series, staleness
from fieldterm.lenses.as_chat import chain_as_chat, lens_info, lens_node, member_label, series_info
from fieldterm.lenses.checks import CheckReport, check_lens
from fieldterm.lenses.citations import insertion_index
from fieldterm.lenses.field_lenses import field_lenses_over, match_to_chats, read_field_lens
from fieldterm.lenses.files import LensFiles
from fieldterm.lenses.markup import (
    LensBlock,
    Splice,
    normalize_markup,
    parse_lens,
    splice,
    splice_all,
)
from fieldterm.lenses.record import HAND_WRITTEN, Lens, ModelUsage, NewerRecordError, Record
from fieldterm.lenses.team_lenses import NoLensFiles, TeamLenses
from fieldterm.text import clean_text


@dataclass(frozen=True, slots=True)
class LensEntry:
    """The name of a lens, and the chat that it is over."""

    chat_id: str
    chat_name: str
    name: str
    person: str = ""
    """In a team's archive, who pushed it."""


class Library:
    """All the lenses of an archive. One of ours hides a lens of Field's with the same name.

    In a team's archive, they are the lenses that its members pushed, and can only be read.
    """

    base_of = staticmethod(names.base_of)
    review = staticmethod(staleness.review)

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        store = archive.store.lenses
        self._team = TeamLenses(store) if store else None
        self.files = (NoLensFiles if store else LensFiles)(archive.folder / "lenses")
        self.locked = self.files.locked

    def open_chat(self, name: str) -> Chat:
        """Open a plain chat, `CHAT#LENS` to any depth, or `series:GLOB[@LENS]`."""
        info = self.identify(name)
        if base := names.base_of(info.id):
            below = self.identify(base.chat)
            lens = self._read(below, base.lens)
            return chain_as_chat(info, [self._lens_node(below, lens, label=lens.name)])
        if info.id.startswith(names.SERIES):
            return self._open_series(info)
        return self.archive.load(info.id)

    def lenses(self, chat: ChatInfo | None = None) -> list[LensEntry]:
        """List the lenses directly over a chat, or all lenses. This loads no chat."""
        if self._team:
            return self._team_entries(self._team, chat)
        if chat is not None:
            field_names = (lens.name for lens in field_lenses_over(chat, self.archive))
            lens_names = {*self.files.names(chat), *field_names}
            return [LensEntry(chat.id, chat.name, name) for name in sorted(lens_names)]
        field_lenses = self.archive.found_lenses()
        chats = self.archive.chats(sub_agents=True)
        chat_names = {chat.id: chat.name for chat in chats}
        entries = []
        for chat_id, name in {*self.files.all_lenses(), *match_to_chats(field_lenses, chats)}:
            entries.append(LensEntry(chat_id, _name_of(chat_id, chat_names), name))
        return _sorted(entries)

    def read(self, chat: Chat, name: str) -> Lens:
        return self._read(chat.info, name)

    def save(
        self,
        chat: Chat,
        name: str,
        markup: str,
        *,
        brief: str = "",
        model: str = HAND_WRITTEN,
        from_scratch: bool = False,
        rewritten: Sequence[LensBlock] = (),
        covers_whole_chat: bool = False,
        spend: ModelUsage | None = None,
    ) -> CheckReport:
        """Save the lens if it passes its check.

        A stale block that is saved unchanged stays stale. `from_scratch` marks all blocks as up to
        date, and `rewritten` marks some, even if their text came out the same. `covers_whole_chat`
        says that the author read the whole chat, so that what is not cited is not new either.
        """
        names.checked_name(name)
        with self.locked():
            earlier = self._read_before_replacing(chat.info, name)
            report = check_lens(chat, markup)
            if not report.ok:
                return report
            blocks = parse_lens(markup)
            if earlier and not set(earlier.blocks).isdisjoint(blocks):
                brief = brief or earlier.record.brief
            if from_scratch:
                earlier = None
            fingerprints, extent = staleness.fingerprint_lens(
                chat, blocks, model, earlier, rewritten
            )
            earlier_spend = earlier.record.spend if earlier else ModelUsage()
            record = Record(
                chat=chat.info.name,
                chat_id=chat.info.id,
                name=name,
                brief=clean_text(brief),
                written=int(time.time() * 1000),
                model=model,
                stats=report.stats,
                extent=staleness.extent_of(chat) if covers_whole_chat else extent,
                fingerprints=fingerprints,
                spend=earlier_spend + (spend or ModelUsage()),
            )
            self.files.write(chat.info, name, normalize_markup(markup), record)
        return report

    def add_block(self, chat: Chat, name: str, block: LensBlock) -> CheckReport:
        """Add a block where it belongs in the order of the chat, creating the lens if need be."""
        with self.locked():
            lens = self._read_if_exists(chat.info, name)
            if lens is None:
                return self.save(chat, name, splice("", 0, 0, [block]))
            index = insertion_index(chat, block, lens.blocks)
            return self.save(chat, name, splice(lens.markup, index, index, [block]))

    def replace_block(
        self, chat: Chat, name: str, index: int, block: LensBlock | None
    ) -> CheckReport:
        """Replace the block at this index, or remove it if `block` is None."""
        with self.locked():
            lens = self.read(chat, name)
            if not 0 <= index < len(lens.blocks):
                raise NotFoundError(f"the lens '{name}' has no block {index}")
            replacement = [block] if block else []
            return self.save(chat, name, splice(lens.markup, index, index + 1, replacement))

    def rewrite_sources(self, chat: Chat, name: str, translate: Callable[[str], list[str]]) -> None:
        """Replace each source with `translate(source)`, leaving the lens as stale as it was."""

        def translate_all(sources: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(new for old in sources for new in translate(old)))

        with self.locked():
            lens = self.read(chat, name)
            splices = []
            for index, block in enumerate(lens.blocks):
                sources = translate_all(block.sources)
                if sources != block.sources:
                    moved = LensBlock(block.role, block.text, sources)
                    splices.append(Splice(index, index + 1, [moved]))
            markup = splice_all(lens.markup, splices) if splices else lens.markup

            record = lens.record
            record.fingerprints = [
                replace(fingerprint, sources=translate_all(fingerprint.sources))
                for fingerprint in record.fingerprints
            ]
            old_extent = record.extent
            if old_extent:
                _, end = split_range(translate(old_extent.end)[-1])
                record.extent = replace(old_extent, end=end)
            if markup != lens.markup or record.extent != old_extent:
                self.files.write(chat.info, name, markup, record)

    def checkpoint_path(self, chat: Chat, name: str) -> Path:
        """Return the file in which a model's finished work is kept until the lens is saved."""
        return self.files.unsaved_path(chat.info, name).with_suffix(".stretches.json")

    def keep_unsaved(self, chat: Chat, name: str, markup: str) -> Path:
        """Keep text that could not be saved, until a later save of that lens succeeds."""
        path = self.files.unsaved_path(chat.info, name)
        write_atomically(path, markup)
        return path

    def unsaved(self, chat: Chat, name: str) -> str | None:
        path = self.files.unsaved_path(chat.info, name)
        return read_text(path) if path.is_file() else None

    def has_changed_since_unsaved(self, chat: Chat, name: str) -> bool:
        """Whether the lens's file was edited on disk after `keep_unsaved`."""
        saved = self.path(chat, name)
        unsaved = self.files.unsaved_path(chat.info, name)
        return saved.is_file() and saved.stat().st_mtime_ns > unsaved.stat().st_mtime_ns

    def path(self, chat: Chat, name: str) -> Path:
        """Return the file in which the lens is saved, or would be."""
        return self.files.path(chat.info, name)

    def previous_versions(self, chat: Chat, name: str) -> list[Path]:
        """Return the files of the lens's earlier versions, oldest first."""
        return self.files.previous(chat.info, name)

    def identify(self, name: str) -> ChatInfo:
        """Find the chat, lens or series that has this name, without loading it."""
        name = names.checked_chat_name(name)
        base = names.base_of(name)
        if base is None:
            if name.startswith(names.SERIES):
                return series_info(name)
            return self.archive.find(name)
        if self._team:
            base = names.base_of(self._team.personal_name(name)) or base
        # A plain chat's name may contain '#'. Prefer an exact match, then a lens, then a prefix.
        plain = None
        with suppress(NotFoundError, AmbiguousNameError):
            plain = self.archive.find(name)
        if plain and name in (plain.name, plain.source_id, *plain.aliases):
            return plain
        try:
            below = self.identify(base.chat)
            lens = self._read(below, base.lens)
        except (NotFoundError, AmbiguousNameError):
            if plain:
                return plain
            raise
        return replace(lens_info(below, base.lens), person=lens.person)

    def _chats_with_ids(self, chat_ids: Sequence[str]) -> list[ChatInfo]:
        """Return those of the chats that the archive has, in this order."""
        chats = {chat.id: chat for chat in self.archive.chats()}
        return [chats[chat_id] for chat_id in chat_ids if chat_id in chats]

    def join_series(self, info: ChatInfo, members: list[ChatInfo], person: str = "") -> Chat:
        """Join the members, or their lenses. With `person`, only that person's lenses count."""
        glob, name = names.split_series(info.id)
        if not name:
            return series.Series(info, [self.archive.load(member.id) for member in members])
        if self._team:
            lenses = self._team.of_members([member.id for member in members], name, person)
        else:
            ids = {entry.chat_id for entry in self.lenses() if entry.name == name}
            lenses = {member.id: self._read(member, name) for member in members if member.id in ids}
        if not lenses:
            raise NotFoundError(f"{info.id}: no chat that matches '{glob}' has a lens '{name}'")
        nodes = series.join_branches(
            (member, [self._lens_node(member, lenses[member.id], member_label(member, name))])
            for member in members
            if member.id in lenses
        )
        return chain_as_chat(info, nodes)

    def _team_entries(self, team: TeamLenses, chat: ChatInfo | None) -> list[LensEntry]:
        lenses = team.over([chat.id], text=False) if chat else team.all()
        chats = self.archive.chats(sub_agents=True) if lenses and not chat else []
        chat_names = {chat.id: chat.name for chat in chats}
        entries = []
        for lens_id, lens in lenses.items():
            chat_id, _, name = lens_id.rpartition("#")
            if chat is None:
                entries.append(LensEntry(chat_id, _name_of(chat_id, chat_names), name, lens.person))
            elif chat_id == chat.id:
                entries.append(LensEntry(chat_id, chat.name, name, lens.person))
        return _sorted(entries)

    def _read_if_exists(self, chat: ChatInfo, name: str) -> Lens | None:
        if self._team:
            return self._team.read(chat, name)
        if ours := self.files.read(chat, name):
            return ours
        found = field_lenses_over(chat, self.archive)
        return next((read_field_lens(lens) for lens in found if lens.name == name), None)

    def _read_before_replacing(self, chat: ChatInfo, name: str) -> Lens | None:
        try:
            return self._read_if_exists(chat, name)
        except NewerRecordError:
            raise
        except FieldtermError:
            return None  # A file that is not text can be replaced. It becomes a previous version.

    def _read(self, chat: ChatInfo, name: str) -> Lens:
        if lens := self._read_if_exists(chat, name):
            return lens
        others = ", ".join(entry.name for entry in self.lenses(chat)) or "none"
        raise NotFoundError(f"{chat.name} has no lens '{name}' (it has {others})")

    def _lens_node(self, chat: ChatInfo, lens: Lens, label: str) -> Node:
        root = names.root_chat_of(chat.id)
        return lens_node(label, lens, lambda: self.open_chat(root))

    def _open_series(self, info: ChatInfo) -> Chat:
        name = info.id
        if self._team and (lens := self._team.lens_over_series(name)):
            return self.join_series(info, self._chats_with_ids(lens.members), lens.person)
        glob, _ = names.split_series(name)
        members = series.members(glob, self.archive.chats(), self.archive.roots())
        if not members:
            hint = "; * stops at a /, and ** does not" if "*" in glob and "/" not in glob else ""
            raise NotFoundError(f"{name}: no chat's name matches '{glob}'{hint}")
        return self.join_series(info, members)


def _name_of(chat_id: str, names_by_id: dict[str, str]) -> str:
    """Return the name of a chat, series or lens, given the names of the plain chats."""
    root = names.root_chat_of(chat_id)
    return names_by_id.get(root, root) + chat_id.removeprefix(root)


def _sorted(entries: list[LensEntry]) -> list[LensEntry]:
    return sorted(entries, key=lambda entry: (entry.chat_name, entry.name, entry.chat_id))
