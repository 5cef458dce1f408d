"""`TurnIndex`, on each back end."""

import pytest

from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.index_entries import BLOCKS_PER_CHUNK
from fieldterm.chatlog.store.queries import ChatFilter, Term, TextQuery
from fieldterm.chatlog.store.records import BlockLocation, ForgottenChat
from fieldterm.chatlog.store.turn_entries import turn_entries
from fieldterm.chatlog.store.turn_records import IMPACTS, ChatHeading, unpack_turn
from fieldterm.chatlog.store.work_records import ChunkWork
from tests.claude_logs import START, ClaudeLog


@pytest.fixture
def turns(store):
    return store.turns


@pytest.fixture
def tides(add):
    old, new = ClaudeLog("aaaaaaaa"), ClaudeLog("bbbbbbbb", start=START + 1000)
    old.turn("Reef knot", "Mast")
    old.turn("Reef moor", "Keel")
    new.turn("Reef moon", "Hull")
    return add(old, new)


def postings_of(turns, term):
    return sorted(key for n in range(len(IMPACTS)) for key in turns.postings(term, n, None))


def test_terms_are_counted_by_turn(turns, tides):
    assert turns.size() == 3
    assert turns.frequencies(["reef", "keel", "none"]) == {"reef": 3, "keel": 1}
    assert list(turns.starting_with("m", 2).items()) == [("mast", 1), ("moon", 1)]
    assert turns.starting_with("%", 5) == turns.starting_with("m", 5, unless="keel") == {}
    assert turns.starting_with("ma", 5, unless="none") == {"mast": 1}


def test_postings_lead_to_turns_newest_chunk_first(turns, tides):
    old, new = tides
    places = [(new, 0, 0), (old, 0, 0), (old, 9, 0), (old, 0, 2)]
    keys = turns.keys_at([BlockLocation(*place) for place in places])
    assert len(keys) == 3 and postings_of(turns, "reef") == keys
    limited = [turns.postings("reef", impact, 1) for impact in range(len(IMPACTS))]
    assert [each for each in limited if each] == [keys[:1]]
    reply = keys[2] + 1
    (turn,) = turns.turns_at([reply, 0]).values()
    assert (turn.key, turn.chat, turn.chunk, turn.time) == (keys[2], old, 0, START + 3)
    assert [each.terms for each in unpack_turn(turn.packed).passages] == ["reef moor", "keel"]
    assert turns.chunk_keys(ChatFilter(ids=[new])) == {keys[0] // BLOCKS_PER_CHUNK}


def test_posting_lists_share_a_budget(turns, tides):
    impact = next(n for n in range(len(IMPACTS)) if turns.postings("reef", n, 1))
    keys, lists = postings_of(turns, "reef"), [("reef", impact)] * 3
    assert list(turns.posting_lists(lists, None, 1)) == [keys] * 3
    assert list(turns.posting_lists(lists, 5, 1)) == [keys, keys[:2], keys[:1]]


def test_chats_by_their_words_and_titles(turns, tides):
    old, new = tides
    chunk_keys = turns.chunk_keys(ChatFilter(ids=[old]))
    assert turns.chats_with("prose", TextQuery([[Term("reef moor")]])) == {old: [*chunk_keys]}
    assert turns.chats_with("detail", TextQuery([[Term("reef")]])) == {}
    firsts = turns.keys_at([BlockLocation(new, 0, 0), BlockLocation(old, 0, 0)])
    assert turns.first_blocks(ChatFilter(), [], 5) == firsts
    assert turns.first_blocks(ChatFilter(), [], 1) == firsts[:1]
    assert turns.first_blocks(ChatFilter(), ["KNOT", "none"], 5) == firsts[1:]
    heading = ChatHeading(old, "tides/aaaaaaaa", "Reef knot", "", START + 4, False, 2)
    assert turns.headings([old, "none"]) == {old: heading}


def test_turns_are_replaced_cleared_and_forgotten(store, turns, tides):
    old, new = tides
    entries = turn_entries(chunks.unpack_for_reading(store.chats.chunk(old, 0)), ChunkWork())
    turns.replace_many({old: {0: []}, "none": {0: entries}})
    assert turns.size() == 1
    turns.replace(old, {0: entries[:1], 9: entries})
    assert (turns.size(), turns.frequencies(["reef", "keel"])) == (2, {"reef": 2})
    store.chats.forget([ForgottenChat(new, "", "print")])
    assert (turns.starting_with("m", 5), postings_of(turns, "moon")) == ({"mast": 1}, [])
    turns.clear()
    assert (turns.size(), postings_of(turns, "reef")) == (0, [])
    (key,) = turns.keys_at([BlockLocation(old, 0, 1)])
    assert turns.turns_at([key])[key].packed == b""
