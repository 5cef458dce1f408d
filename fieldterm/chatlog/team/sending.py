"""Redacts a chat and its sub-agents, and sends what the team does not have."""

import hashlib
from contextlib import suppress
from copy import deepcopy

from msgspec import Struct
from msgspec.structs import replace

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.errors import ConflictError
from fieldterm.chatlog.store.records import ChatDescription, PackedChunk
from fieldterm.chatlog.team.connection import members_of
from fieldterm.chatlog.team.ledger import Pushed
from fieldterm.chatlog.team.redacted import RedactedNode, redact_description, redact_node
from fieldterm.chatlog.team.settings import read_team_settings
from fieldterm.chatlog.team.team_copy import TeamCopy

_ATTEMPTS = 3
_HEADER_EVIDENCE = ("branch", "commit", "origin")


class ChatToSend(Struct):
    """One chat of a family, with what was pushed of it before."""

    earlier: Pushed
    stamp: str
    project: str
    """The team's project."""
    chars: int

    @property
    def is_new(self) -> bool:
        return self.stamp != self.earlier.stamp


class Sent(Struct):
    pushed: Pushed
    bytes: int = 0
    """The size of the chunks that were sent."""
    secrets: int = 0
    """How many were masked in the chunks that had changed."""


def send_family(local: Archive, team: Archive, family: list[ChatToSend]) -> list[Sent]:
    """Push the chats that have something new, and return them once all are committed.

    One redactor reads the family in order, since one block may repeat a secret with nothing
    around it to show what it is. Of the text that was pushed before, it reads only the chunks that
    taught it a secret. So the result is the same however often the chat was pushed as it grew.
    """
    settings = read_team_settings(local.folder)  # They may change during a long push.
    projects = set(settings.projects.values())
    for chat in family:
        if chat.earlier.chat in settings.kept_back or chat.project not in projects:
            return []
    for _ in range(_ATTEMPTS):
        # This person's other machine may be pushing the same chat.
        with suppress(ConflictError), local.store.snapshot():
            return _FamilySender(local, team, settings.images).send(family)
    if team.store.chats.get(family[0].earlier.chat):
        return []  # The next push tries again.
    return [
        _refused(chat, "its id is taken in a project that you were not given") for chat in family
    ]


class _FamilySender:
    def __init__(self, local: Archive, team: Archive, images: bool) -> None:
        self._local = local.store
        self._team = team.store
        self._member = members_of(team).me()
        self._images = images
        self._redactor = Redactor()
        self._has_new_secret = False
        """A secret was found in new text, so what follows must be redacted again."""

    def send(self, family: list[ChatToSend]) -> list[Sent]:
        for chat in family:
            if not chat.is_new:
                self._recall_secrets(chat.earlier)
        results: dict[str, Sent] = {}
        remembered_after: dict[str, int] = {}
        refusal = ""
        for chat in family:
            chat_id = chat.earlier.chat
            if refusal:  # The secrets of a refused chat were not read, and these may repeat them.
                results[chat_id] = _refused(chat, refusal)
            elif chat.is_new or self._has_new_secret or chat.earlier.refusal:
                results[chat_id] = self._send_chat(chat)
                refusal = results[chat_id].pushed.refusal
            remembered_after[chat_id] = self._redactor.remembered
        # A sub-agent may report a secret that only its own tool calls show to be one.
        for chat in family:
            chat_id = chat.earlier.chat
            first = results.get(chat_id, Sent(chat.earlier))
            has_learnt_more = self._redactor.remembered > remembered_after[chat_id]
            if has_learnt_more and first.pushed.revision and self._has_secret(first.pushed):
                self._has_new_secret = True
                again = self._send_chat(replace(chat, earlier=first.pushed))
                results[chat_id] = Sent(again.pushed, first.bytes + again.bytes, first.secrets)
        return list(results.values())

    def _has_secret(self, pushed: Pushed) -> bool:
        return any(self._chunk_with_secret(pushed.chat, number) for number in pushed.chunks)

    def _chunk_with_secret(self, chat_id: str, number: int) -> PackedChunk | None:
        """Our chunk, if its text has a secret that the redactor has learnt."""
        packed = self._local.chats.chunk(chat_id, number)
        nodes = chunks.unpack(packed) if packed else []
        texts = (block.text for node in nodes for block in node.blocks)
        return packed if any(map(self._redactor.has_remembered_secret, texts)) else None

    def _recall_secrets(self, pushed: Pushed) -> None:
        for number in sorted(pushed.chunks_with_secrets):
            if packed := self._local.chats.chunk(pushed.chat, number):
                self._redacted(packed)

    def _redacted(self, packed: PackedChunk) -> list[RedactedNode]:
        nodes = chunks.unpack(packed)
        return [redact_node(self._redactor, node, images=self._images) for node in nodes]

    def _send_chat(self, chat: ChatToSend) -> Sent:
        earlier = chat.earlier
        info = self._local.chats.get(earlier.chat)
        if info is None:  # It has just been forgotten.
            return Sent(Pushed(chat=earlier.chat))
        stored = self._team.chats.get(info.id)
        if stored and stored.person != self._member:
            return _refused(chat, f"{stored.person} has pushed it")
        if stored is None or stored.revision < earlier.revision:  # As after a restored backup.
            earlier = Pushed(chat=info.id)
        project = stored.project if stored else chat.project

        def describe() -> ChatDescription:
            # A copy is used so that each secret is first learnt from a chunk, and not from a title.
            return redact_description(deepcopy(self._redactor), info, project)

        copy = TeamCopy(self._team.chats, info, stored, describe, self._local.chats.image)
        node_ids = {
            node.id
            for _, packed_nodes in self._local.chats.all_chunk_nodes(info.id)
            for node in chunks.unpack_outline(packed_nodes)
        }
        if not copy.is_same_chat(node_ids):
            return _refused(chat, "the team has a different chat with its id")
        copy.remove_replaced(node_ids)
        sent = Sent(Pushed(chat=info.id, stamp=chat.stamp))
        self._add_chunks(copy, info, earlier, sent)
        evidence = self._local.projects.evidence_of_chats([info.id]).get(info.id, set())
        header = {
            (kind, self._redactor.excerpt(value))
            for kind, value in evidence
            if kind in _HEADER_EVIDENCE
        }
        copy.finish(node_ids, self._local.chats.dropped_nodes(info.id), header)
        sent.pushed.revision, sent.bytes = copy.revision, copy.sent_bytes
        return sent

    def _add_chunks(self, copy: TeamCopy, info: ChatInfo, earlier: Pushed, sent: Sent) -> None:
        redactor = self._redactor
        added = set()
        last_lesson = -1  # The last chunk that taught the redactor a secret.
        for number in self._local.chats.chunk_numbers(info.id):
            packed = self._local.chats.chunk(info.id, number)
            assert packed
            sent.pushed.chunks[number] = digest = _digest(packed, info.folder, self._images)
            has_changed = digest != earlier.chunks.get(number)
            must_send = has_changed or self._has_new_secret
            if not (must_send or number in earlier.chunks_with_secrets):
                continue
            count_before, remembered_before = redactor.count, redactor.remembered
            nodes = self._redacted(packed)
            if number in earlier.chunks_with_secrets:
                sent.pushed.chunks_with_secrets.add(number)
            if redactor.remembered > remembered_before:
                sent.pushed.chunks_with_secrets.add(number)
                self._has_new_secret = must_send
                last_lesson = number
            if has_changed:
                sent.secrets += redactor.count - count_before
            if must_send:
                copy.add(number, nodes)
                added.add(number)
        # People often paste a secret by itself, and only its later use shows what it is.
        for number in sent.pushed.chunks:
            may_be_unmasked = number <= last_lesson and (self._has_new_secret or number in added)
            if may_be_unmasked and (packed := self._chunk_with_secret(info.id, number)):
                copy.add(number, self._redacted(packed))


def _digest(packed: PackedChunk, folder: str, images: bool) -> str:
    """A hash of all that decides what is sent for a chunk."""
    digest = hashlib.sha256(repr((folder, images)).encode())
    digest.update(packed.nodes)
    digest.update(packed.tools)
    return digest.hexdigest()[:16]


def _refused(chat: ChatToSend, reason: str) -> Sent:
    return Sent(Pushed(chat=chat.earlier.chat, stamp=chat.stamp, refusal=reason))
