"""All lenses, ours and Field's, and the chats that are made of lenses and series."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from fieldterm.chatlog.addresses import node_of, split_range
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.store import Archive
from fieldterm.errors import AmbiguousNameError, FieldtermError, NotFoundError
from fieldterm.files import read_text, write_atomically
from fieldterm.lenses import names, series, staleness
from fieldterm.lenses.as_chat import chain_as_chat, lens_info, lens_node, series_info
from fieldterm.lenses.checks import CheckReport, check_lens
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.field_lenses import found_over, match_to_chats, read_field_lens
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


@dataclass(frozen=True, slots=True)
class LensEntry:
    chat_id: str
    chat_name: str
    name: str


class Library:
    base_of = staticmethod(names.base_of)
    review = staticmethod(staleness.review)

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._shelf = LensFiles(archive.folder / "lenses")
        self.locked = self._shelf.locked

    def open_chat(self, name: str) -> Chat:
        """A plain chat, `CHAT#LENS` to any depth, or `series:GLOB[@LENS]`."""
        info = self.identify(name)
        if base := names.base_of(info.id):
            node = self._lens_node(self.identify(base[0]), base[1], label=base[1])
            return chain_as_chat(info, [node])
        if info.id.startswith(names.SERIES):
            return self._open_series(info)
        return self.archive.load(info.id)

    def lenses(self, chat: ChatInfo | None = None) -> list[LensEntry]:
        """The lenses directly over a chat, or every lens there is. Loads no chat."""
        if chat is not None:
            fields = (lens.name for lens in found_over(chat, self.archive))
            over = {*self._shelf.names(chat), *fields}
            return [LensEntry(chat.id, chat.name, name) for name in sorted(over)]
        found = self.archive.found_lenses()
        chats = self.archive.chats(sub_agents=True)
        chat_names = {chat.id: chat.name for chat in chats}
        entries = []
        for chat_id, name in {*self._shelf.all_lenses(), *match_to_chats(found, chats)}:
            bottom = names.root_chat_of(chat_id)
            chat_name = chat_names.get(bottom, bottom) + chat_id.removeprefix(bottom)
            entries.append(LensEntry(chat_id, chat_name, name))
        return sorted(entries, key=lambda entry: (entry.chat_name, entry.name, entry.chat_id))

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
        caught_up: bool = False,
        spend: ModelUsage | None = None,
    ) -> CheckReport:
        """Save the lens if it passes its check.

        Blocks left as they were stay as stale as they were, unless `afresh` vouches for them.
        `rewritten` vouches for some: they were written anew, even if the words came out the same.
        `caught_up` says that all of the chat was considered, even what is not cited.
        """
        names.checked_name(name)
        with self.locked():
            try:
                earlier = self._find(chat.info, name)
            except NewerRecordError:
                raise
            except FieldtermError:
                earlier = None  # A file that is not text can still be replaced, and is kept.
            report = check_lens(chat, markup)
            if not report.ok:
                return report
            blocks = parse_lens(markup)
            if earlier and not set(earlier.blocks).isdisjoint(blocks):
                brief = brief or earlier.record.brief
            kept_from = None if from_scratch else earlier
            seals, extent = staleness.seal_lens(chat, blocks, model, kept_from, rewritten)
            spent = earlier.record.spend if earlier and not from_scratch else ModelUsage()
            record = Record(
                chat=chat.info.name,
                chat_id=chat.info.id,
                name=name,
                brief=brief.encode(errors="replace").decode(),
                written=int(time.time() * 1000),
                model=model,
                stats=report.stats,
                extent=staleness.extent_of(chat) if caught_up else extent,
                seals=seals,
                spend=spent + (spend or ModelUsage()),
            )
            self._shelf.write(chat.info, name, normalize_markup(markup), record)
        return report

    def add_block(self, chat: Chat, name: str, block: LensBlock) -> CheckReport:
        """Add a block where it belongs in the order of the chat, creating the lens if need be."""
        with self.locked():
            lens = self._find(chat.info, name)
            at = _place_for(chat, block, lens.blocks) if lens else 0
            return self.save(chat, name, splice(lens.markup if lens else "", at, at, [block]))

    def replace_block(
        self, chat: Chat, name: str, index: int, block: LensBlock | None
    ) -> CheckReport:
        """Replace a block where it stands; None removes it."""
        with self.locked():
            lens = self.read(chat, name)
            if not 0 <= index < len(lens.blocks):
                raise NotFoundError(f"the lens '{name}' has no block {index}")
            return self.save(
                chat, name, splice(lens.markup, index, index + 1, [block] if block else [])
            )

    def recite(self, chat: Chat, name: str, moved: Callable[[str], list[str]]) -> None:
        """Write each of a lens's citations another way. It stays as stale or as fresh as it was."""

        def sources(old: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(item for each in old for item in moved(each)))

        with self.locked():
            lens = self.read(chat, name)
            splices = [
                Splice(at, at + 1, [LensBlock(block.role, block.text, new)])
                for at, block in enumerate(lens.blocks)
                if (new := sources(block.sources)) != block.sources
            ]
            markup = splice_all(lens.markup, splices) if splices else lens.markup
            record = lens.record
            record.seals = [replace(seal, sources=sources(seal.sources)) for seal in record.seals]
            if extent := record.extent:
                record.extent = replace(extent, end=split_range(moved(extent.end)[-1])[1])
            if markup != lens.markup or record.extent != extent:
                self._shelf.write(chat.info, name, markup, record)

    def checkpoint_path(self, chat: Chat, name: str) -> Path:
        """Where a model's finished stretches are kept until the lens is saved."""
        return self._shelf.unsaved_path(chat.info, name).with_suffix(".stretches.json")

    def keep_unsaved(self, chat: Chat, name: str, markup: str) -> Path:
        """Keep text that was refused, until a save of that lens succeeds."""
        path = self._shelf.unsaved_path(chat.info, name)
        write_atomically(path, markup)
        return path

    def unsaved(self, chat: Chat, name: str) -> str | None:
        path = self._shelf.unsaved_path(chat.info, name)
        return read_text(path) if path.is_file() else None

    def has_changed_since_unsaved(self, chat: Chat, name: str) -> bool:
        """Whether the lens's file was edited on disk after `keep_unsaved`."""
        saved, unsaved = self.path(chat, name), self._shelf.unsaved_path(chat.info, name)
        return saved.is_file() and saved.stat().st_mtime_ns > unsaved.stat().st_mtime_ns

    def path(self, chat: Chat, name: str) -> Path:
        """Where the lens is saved, or would be."""
        return self._shelf.path(chat.info, name)

    def previous_versions(self, chat: Chat, name: str) -> list[Path]:
        """Oldest first."""
        return self._shelf.previous(chat.info, name)

    def identify(self, name: str) -> ChatInfo:
        """Who a name stands for, without loading anything."""
        name = names.checked_chat_name(name)
        base = names.base_of(name)
        if base is None:
            return series_info(name) if name.startswith(names.SERIES) else self.archive.find(name)
        # A chat's own name may hold a '#'. In full it wins; as a prefix, a lens does.
        plain = None
        with suppress(NotFoundError, AmbiguousNameError):
            plain = self.archive.find(name)
        if plain and name in (plain.name, plain.source_id, *plain.aliases):
            return plain
        try:
            below = self.identify(base[0])
            self._read(below, base[1])
        except (NotFoundError, AmbiguousNameError):
            if plain:
                return plain
            raise
        return lens_info(below, base[1])

    def _find(self, chat: ChatInfo, name: str) -> Lens | None:
        if ours := self._shelf.read(chat, name):
            return ours
        found = found_over(chat, self.archive)
        return next((read_field_lens(lens) for lens in found if lens.name == name), None)

    def _read(self, chat: ChatInfo, name: str) -> Lens:
        if lens := self._find(chat, name):
            return lens
        others = ", ".join(entry.name for entry in self.lenses(chat)) or "none"
        raise NotFoundError(f"{chat.name} has no lens '{name}' (it has {others})")

    def _lens_node(self, chat: ChatInfo, name: str, label: str) -> Node:
        bottom = names.root_chat_of(chat.id)
        return lens_node(label, self._read(chat, name), lambda: self.open_chat(bottom))

    def _open_series(self, info: ChatInfo) -> Chat:
        name = info.id
        glob, lens = names.split_series(name)
        members = series.members(glob, self.archive.chats(), self.archive.roots())
        if not members:
            hint = "; * stops at a /, and ** does not" if "*" in glob and "/" not in glob else ""
            raise NotFoundError(f"{name}: no chat's name matches '{glob}'{hint}")
        if not lens:
            return series.Series(info, [self.archive.load(member.id) for member in members])
        having = {entry.chat_id for entry in self.lenses() if entry.name == lens}
        if not (members := [member for member in members if member.id in having]):
            raise NotFoundError(f"{name}: no chat that matches '{glob}' has a lens '{lens}'")
        nodes = series.join_branches(
            (member, [self._lens_node(member, lens, label=f"{member.name}#{lens}")])
            for member in members
        )
        return chain_as_chat(info, nodes)


def _place_for(chat: Chat, block: LensBlock, blocks: Sequence[LensBlock]) -> int:
    """The index of the first block that starts later in the chat."""
    start = _start_of(chat)
    own = start(block)
    return next((index for index, other in enumerate(blocks) if start(other) > own), len(blocks))


def in_chat_order(
    chat: Chat, kept: Sequence[LensBlock], added: Sequence[LensBlock]
) -> list[LensBlock]:
    """Each added block goes before the first kept one that starts later in the chat."""
    if not kept:
        return list(added)
    start = _start_of(chat)
    waiting = deque(sorted(added, key=start))
    blocks = []
    for block in kept:
        its_start = start(block)
        while waiting and start(waiting[0]) < its_start:
            blocks.append(waiting.popleft())
        blocks.append(block)
    return [*blocks, *waiting]


def _start_of(chat: Chat) -> Callable[[LensBlock], tuple[int, int]]:
    """Gives where in the chat a lens block's evidence begins, to sort by."""
    order = {node_id: number for number, node_id in enumerate(chat.nodes)}

    def start(block: LensBlock) -> tuple[int, int]:
        cited = resolve_sources(chat, (item.partition("..")[0] for item in block.sources)).blocks
        places = ((order[node_of(b.address)], chat.locate(b.address)[1]) for b in cited)
        return min(places, default=(-1, 0))

    return start
