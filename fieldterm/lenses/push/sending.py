"""Makes the team's copies of this archive's lenses match those that may be shared."""

import math
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.errors import StoreError
from fieldterm.chatlog.store.lens_interface import PushedLens, TeamLens
from fieldterm.errors import FieldtermError, NotFoundError, describe
from fieldterm.lenses import names, series
from fieldterm.lenses.as_chat import chain_as_chat, lens_info, lens_node, series_info
from fieldterm.lenses.citations import resolve_each
from fieldterm.lenses.library import LensEntry, Library
from fieldterm.lenses.push.privacy import reason_to_hold_back
from fieldterm.lenses.push.redaction import redacted_lens
from fieldterm.lenses.push.report import LensPush
from fieldterm.lenses.record import Lens, encode_record
from fieldterm.lenses.team_lenses import read_team_lens

MAX_LENS_BYTES = 4 << 20
"""The server refuses more than this, for the markup and for the record."""
_ORIGIN_NOTE = "lenses are pushed as "
_HELD_BACK_NOTE = "lens held back: "


@dataclass(frozen=True, slots=True)
class _Candidate:
    entry: LensEntry
    lens: Lens
    project: str
    members: list[str]
    saved: float
    stamp: str
    """Changes when the lens does."""
    signature: str
    """Changes when the lens does, or what is under it."""


class _HeldBackError(FieldtermError):
    """The lens must not be pushed."""


class LensSender:
    def __init__(
        self,
        local: Archive,
        team: Archive,
        shared: Mapping[str, str],
        *,
        compare_all: bool = False,
        dry_run: bool = False,
    ) -> None:
        """`shared` has the team project of each chat that is pushed, by its id."""
        assert team.store.lenses
        self._local = local
        self._library = Library(local)
        self._team_library = Library(team)
        self._store = team.store.lenses
        self._shared = shared
        self._compare_all = compare_all
        self._dry_run = dry_run
        self._entries = self._library.lenses()
        self._ids = set(map(_id_of, self._entries))
        self._chats = {chat.id: chat for chat in local.chats(sub_agents=True)}
        self._notes = local.store.notes()
        self._origin = _origin(local, self._notes)
        self._on_server = self._store.pushed()
        self._signatures: dict[str, str] = {}
        """Of the lenses that the server is known to have as they are now, by id."""
        self._result = LensPush()

    def run(self) -> LensPush:
        for entry in sorted(self._entries, key=_lower_first):
            name = f"{entry.chat_name}#{entry.name}"
            try:
                if (candidate := self._candidate(entry)) and self._push(candidate):
                    self._result.sent.append(name)
            except StoreError:
                raise
            except (FieldtermError, OSError) as error:
                self._result.held_back[name] = describe(error)
        gone = [
            lens_id
            for lens_id, pushed in self._on_server.items()
            if pushed.origin == self._origin and lens_id not in self._signatures
        ]
        if gone and not self._dry_run:
            self._store.remove(gone)
        self._result.removed = len(gone)
        return self._result

    def _candidate(self, entry: LensEntry) -> _Candidate | None:
        """None if the lens is over nothing that is pushed. This loads no chat."""
        root = names.root_chat_of(entry.chat_id)
        members, lenses_below = self._members(root)
        projects = {self._shared.get(member) for member in members}
        if not any(projects):
            return None
        project = projects.pop()
        if projects or project is None:
            raise _HeldBackError("its chats do not all go to one team project")
        if entry.chat_id != root:
            lenses_below.append(entry.chat_id)
        if any(lens_id not in self._signatures for lens_id in lenses_below):
            raise _HeldBackError("it is over a lens that is not pushed")

        info = self._info(entry.chat_id)
        lens = self._library.read(Chat(info, []), entry.name)
        try:
            saved = self._library.files.path(info, entry.name).stat().st_ctime
        except FileNotFoundError:  # It is a lens of Field's.
            saved = math.inf
        # The server sees the signature, so it is made from no text of the lens.
        stamp = short_id(repr([saved, lens.record.written, len(lens.markup)]))
        below = [self._signatures[lens_id] for lens_id in lenses_below]
        signature = short_id(repr([stamp, project, members, below]))
        return _Candidate(entry, lens, project, members, saved, stamp, signature)

    def _members(self, root: str) -> tuple[list[str], list[str]]:
        """The ids of the plain chats under a root, and of their lenses if it is made of those."""
        if not root.startswith(names.SERIES):
            return [root] if root in self._chats else [], []
        glob, lens_name = names.split_series(root)
        main_chats = [chat for chat in self._chats.values() if not chat.parent]
        ids = [chat.id for chat in series.members(glob, main_chats, self._local.roots())]
        if not lens_name:
            return ids, []
        ids = [chat_id for chat_id in ids if f"{chat_id}#{lens_name}" in self._ids]
        return ids, [f"{chat_id}#{lens_name}" for chat_id in ids]

    def _info(self, chat_id: str) -> ChatInfo:
        if chat_id in self._chats:
            return self._chats[chat_id]
        if base := names.base_of(chat_id):
            return lens_info(self._info(base.chat), base.lens)
        return series_info(chat_id)

    def _push(self, candidate: _Candidate) -> bool:
        """Returns False if the server has the lens already."""
        lens_id = _id_of(candidate.entry)
        mine = PushedLens(self._origin, candidate.signature, candidate.lens.record.written)
        theirs = self._on_server.get(lens_id)
        if theirs and theirs.origin != mine.origin and theirs.written >= mine.written:
            # Another machine of this member's has the same lens, or a later version.
            self._signatures[lens_id] = theirs.signature
            return False
        must_send = theirs != mine or self._compare_all
        if must_send:
            chat = self._checked_chat(candidate)
            if not self._dry_run:
                self._store.write(self._team_copy(candidate, chat), mine)
        self._signatures[lens_id] = mine.signature
        return must_send

    def _checked_chat(self, candidate: _Candidate) -> Chat:
        """Open the chat under the lens, or raise if the lens may tell of any other.

        A refusal stands until the lens changes: the chat that caused it may since be forgotten.
        """
        lens_id = _id_of(candidate.entry)
        if Redactor().text(lens_id) != lens_id:
            raise _HeldBackError("its name looks as if it holds a secret")
        prefix = f"{_HELD_BACK_NOTE}{short_id(lens_id)} "
        current = f"{prefix}{candidate.stamp} "
        for note in self._notes:
            if note.startswith(current):
                raise _HeldBackError(note.removeprefix(current))
            if note.startswith(prefix):
                self._local.store.set_note(note, present=False)
        chat = self._library.open_chat(candidate.entry.chat_id)
        if reason := reason_to_hold_back(
            self._local, chat, candidate.lens, candidate.members, candidate.saved
        ):
            self._local.store.set_note(current + reason)
            raise _HeldBackError(reason)
        return chat

    def _team_copy(self, candidate: _Candidate, chat: Chat) -> TeamLens:
        team_chat = self._team_chat(candidate)
        lens = redacted_lens(self._local, chat, candidate.lens, candidate.members, team_chat)
        here = resolve_each(chat, candidate.lens.blocks)
        for ours, theirs in zip(here, resolve_each(team_chat, lens.blocks), strict=True):
            if len(theirs.unresolved) > len(ours.unresolved):
                raise _HeldBackError("the team's copy of its chat lacks a block that it cites")
        record = encode_record(lens.record)
        if max(len(lens.markup.encode()), len(record)) > MAX_LENS_BYTES:
            raise _HeldBackError(f"it is larger than {MAX_LENS_BYTES >> 20} MB")
        return TeamLens(
            project=candidate.project,
            root=names.root_chat_of(chat.info.id),
            chat=chat.info.id,
            name=lens.name,
            members=candidate.members,
            markup=lens.markup,
            record=record.decode(),
        )

    def _team_chat(self, candidate: _Candidate) -> Chat:
        """The chat under the lens, as the team will read it."""
        members = [self._team_member(member, candidate.project) for member in candidate.members]
        chat_id = candidate.entry.chat_id
        root = names.root_chat_of(chat_id)
        if base := names.base_of(chat_id):
            for lens in self._store.lenses([root], text=True):
                if (lens.person, lens.chat, lens.name) == (self._store.member, *base):
                    info = self._info(chat_id)
                    # Digests are of text alone, so its images need not be found.
                    node = lens_node(lens.name, read_team_lens(lens), partial(Chat, info, []))
                    return chain_as_chat(info, [node])
            raise NotFoundError("it is over a lens that is not pushed")
        if root.startswith(names.SERIES):
            return self._team_library.join_series(series_info(root), members, self._store.member)
        return self._team_library.archive.load(root)

    def _team_member(self, chat_id: str, project: str) -> ChatInfo:
        chat = self._team_chats.get(chat_id)
        if chat is None or chat.project != project:
            raise _HeldBackError(f"its chat is not in the team's project {project}")
        if chat.person != self._store.member and chat.created != self._chats[chat_id].created:
            raise _HeldBackError("the team has a different chat with the id of its chat")
        return chat

    @cached_property
    def _team_chats(self) -> dict[str, ChatInfo]:
        return {chat.id: chat for chat in self._team_library.archive.chats(sub_agents=True)}


def _id_of(entry: LensEntry) -> str:
    return f"{entry.chat_id}#{entry.name}"


def _lower_first(entry: LensEntry) -> tuple[bool, int]:
    return entry.chat_id.startswith(names.SERIES), entry.chat_id.count("#")


def _origin(local: Archive, notes: set[str]) -> str:
    """A random name for this archive, so that it never removes what another machine pushed."""
    known = sorted(note for note in notes if note.startswith(_ORIGIN_NOTE))
    note = known[0] if known else _ORIGIN_NOTE + uuid.uuid4().hex
    local.store.set_note(note)
    return note.removeprefix(_ORIGIN_NOTE)
