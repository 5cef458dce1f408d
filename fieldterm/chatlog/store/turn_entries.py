"""Makes the entries under which a chunk's turns are indexed.

After a change to what is found here, raise the version of "turns" in `indexing.derivations`.
"""

import zlib
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.sources.dialogue import awaits_person, todos
from fieldterm.chatlog.sources.work import may_edit, work_of
from fieldterm.chatlog.store.chunk_turns import REQUEST_KINDS, ChunkTurn, chunk_turns
from fieldterm.chatlog.store.records import TurnEntry
from fieldterm.chatlog.store.turn_records import (
    IMPACTS,
    SATURATION,
    Passage,
    Role,
    TurnContent,
    occurrence_weights,
    pack_turn,
)
from fieldterm.chatlog.store.work_records import ChunkWork
from fieldterm.chatlog.terms import joined_terms
from fieldterm.chatlog.text import without_colour_codes

_TYPED_CHARS = 600
"""A person seldom types more than this, so the rest of a request is taken to be pasted."""
_MAX_PASTED_CHARS = 8000
_MAX_REPLY_CHARS = 20_000
_MAX_PLAN_CHARS = 3000
_MAX_CODE_CHARS_PER_EDIT = 1500
_MAX_CODE_CHARS_PER_TURN = 6000
_PATH_PARTS = 2
_SHARES_BETWEEN_IMPACTS = [(low + high) / 2 for low, high in pairwise(IMPACTS)]
_FREQUENCIES_BETWEEN_IMPACTS = [
    SATURATION * share / (1 - share) for share in _SHARES_BETWEEN_IMPACTS
]
_Text = tuple[int, Block, Role, str]
"""A block's position, the block, and the role and the text of one of its passages."""


def turn_entries(nodes: Iterable[Node], work: ChunkWork) -> list[TurnEntry]:
    """An entry for each turn of a chunk in which this work was done."""
    subjects = {commit.position: commit.subject for commit in work.commits}
    return [_entry(turn, subjects) for turn in chunk_turns(nodes)]


def _entry(turn: ChunkTurn, subjects: dict[int, str]) -> TurnEntry:
    passages = []
    fingerprint = zlib.crc32(turn.blocks[0].address.encode())
    for position, block, role, text in [*_conversation(turn), *_work(turn, subjects)]:
        if terms := joined_terms(without_colour_codes(text)):
            passages.append(Passage(position, block.kind, role, terms))
            fingerprint = zlib.crc32(terms.encode(), fingerprint)
    terms_by_impact = _terms_by_impact(passages)
    packed = pack_turn(TurnContent(passages, terms_by_impact))
    return TurnEntry(turn.position, turn.time, fingerprint, packed, terms_by_impact)


def _conversation(turn: ChunkTurn) -> Iterator[_Text]:
    responses = [placed for placed in turn.blocks if placed.block.kind in ("reply", "tool")]
    todo_lists = [placed for placed in turn.blocks if todos.changes_list(placed.block)]
    for placed in turn.blocks:
        position, block = placed.position, placed.block
        if block.kind in REQUEST_KINDS:
            typed, pasted = _split_request(block.text)
            yield position, block, "request", typed
            yield position, block, "pasted", pasted
        elif block.kind == "reply":
            role: Role = "answer" if placed is responses[-1] else "reply"
            yield position, block, role, block.text[:_MAX_REPLY_CHARS]
        elif block.kind == "summary":
            yield position, block, "pasted", block.text[:_MAX_PASTED_CHARS]
        elif awaits_person(block) or (todo_lists and placed is todo_lists[-1]):
            yield position, block, "pasted", block.text[:_MAX_PLAN_CHARS]


def _split_request(text: str) -> tuple[str, str]:
    """What was typed, and what was pasted. People type before what they paste, or after it."""
    if len(text) <= _TYPED_CHARS:
        return text, ""
    start = text[:_TYPED_CHARS].rpartition(" ")[0] or text[:_TYPED_CHARS]
    middle, _, last_paragraph = text[len(start) :].rstrip().rpartition("\n\n")
    if len(last_paragraph) > _TYPED_CHARS // 2 or not middle:
        return start, text[len(start) : _MAX_PASTED_CHARS]
    return f"{start}\n{last_paragraph}", middle[:_MAX_PASTED_CHARS]


def _work(turn: ChunkTurn, subjects: dict[int, str]) -> Iterator[_Text]:
    seen_paths = set()
    code_chars = 0
    for placed in turn.blocks:
        position, block = placed.position, placed.block
        if position in subjects:
            yield position, block, "work", subjects[position]
        if not may_edit(block):
            continue
        for edit in work_of(block).edits:
            if not edit.applied:
                continue
            if edit.path not in seen_paths:
                seen_paths.add(edit.path)
                parts = edit.path.replace("\\", "/").split("/")
                yield position, block, "work", " ".join(parts[-_PATH_PARTS:])
            if code_chars < _MAX_CODE_CHARS_PER_TURN:
                lines = dict.fromkeys(edit.added_lines + edit.removed_lines)
                code = "\n".join(lines)[:_MAX_CODE_CHARS_PER_EDIT]
                code_chars += len(code)
                yield position, block, "code", code


def _terms_by_impact(passages: list[Passage]) -> list[str]:
    frequencies: dict[str, float] = {}
    for role, weight in occurrence_weights(passages).items():
        terms = " ".join(passage.terms for passage in passages if passage.role == role)
        for term, count in Counter(terms.split()).items():
            frequencies[term] = frequencies.get(term, 0) + count * weight
    by_impact: list[list[str]] = [[] for _ in IMPACTS]
    for term, frequency in frequencies.items():
        by_impact[bisect(_FREQUENCIES_BETWEEN_IMPACTS, frequency)].append(term)
    return [" ".join(terms) for terms in by_impact]
