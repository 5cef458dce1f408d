"""The plain structs that are written to a `TurnIndex` and read from it."""

from typing import Literal

import msgspec
from msgspec import Struct

from fieldterm.chatlog.model import Kind
from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.errors import DamagedArchiveError

Role = Literal["request", "pasted", "answer", "reply", "work", "code", "output"]
"""What a passage is to its turn. `pasted` is the rest of a long request, `answer` is a reply
that ends the turn, `work` is a changed file's path or a commit's subject, and `code` is the changed
lines. `output` is any other text. It is not stored, because the index of blocks finds it."""

ROLE_WEIGHTS: dict[Role, float] = {
    "request": 3.0, "answer": 1.5, "reply": 1.0, "work": 1.0,
    "pasted": 0.7, "code": 0.5, "output": 0.15,
}  # fmt: skip
_USUAL_LENGTHS: dict[Role, int] = {
    "request": 25, "answer": 90, "reply": 90, "work": 15, "pasted": 250, "code": 200, "output": 1,
}  # fmt: skip
_LENGTH_EFFECT = 0.6  # BM25's b.
SATURATION = 1.5  # BM25's k1.
IMPACTS = (0.25, 0.48, 0.72)
"""A term is listed under the one of these that is nearest to its share of a full BM25 score."""


class Passage(Struct, array_like=True, gc=False):
    """The terms of one block, or of a part of it."""

    position: int
    kind: Kind
    role: Role
    terms: str
    """In order, with one space between each and the next."""


class TurnContent(Struct, array_like=True, gc=False):
    passages: list[Passage]
    terms_by_impact: list[str]
    """For each of `IMPACTS`, the terms that the turn is listed under. Removing it needs them."""


class StoredTurn(Struct, gc=False):
    key: int
    """The key of its first block in the `TextIndex`."""
    chat: str
    chunk: int
    time: float
    fingerprint: int
    packed: bytes
    """Empty if the turn is not indexed yet, and stands for a single block."""


class ChatHeading(Struct, gc=False):
    """The few facts about a chat that ranking it needs."""

    id: str
    name: str
    title: str
    parent: str
    updated: float
    forked: bool
    user_turns: int


_CONTENT = msgspec.msgpack.Decoder(TurnContent)


def pack_turn(content: TurnContent) -> bytes:
    return chunks.compress(msgspec.msgpack.encode(content))


def unpack_turn(packed: bytes) -> TurnContent:
    try:
        return _CONTENT.decode(chunks.decompress(packed))
    except msgspec.DecodeError as error:
        raise DamagedArchiveError(f"a stored turn cannot be decoded: {error}") from None


def occurrence_weights(passages: list[Passage]) -> dict[Role, float]:
    """What one occurrence of a term counts for in each role of a turn, as in BM25F."""
    lengths: dict[Role, int] = {}
    for passage in passages:
        lengths[passage.role] = lengths.get(passage.role, 0) + passage.terms.count(" ") + 1
    return {
        role: ROLE_WEIGHTS[role]
        / (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * length / _USUAL_LENGTHS[role])
        for role, length in lengths.items()
    }
