"""`TextIndex`, on each back end."""

import pytest

from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.index_entries import index_entries, tag
from fieldterm.chatlog.store.queries import ChatFilter, NameFilter, Term, TextQuery
from fieldterm.chatlog.store.records import BlockLocation, ForgottenChat
from tests.claude_logs import START, ClaudeLog

OLD = ["High water at the café.", "Water, water: the waterline is high."]
NEW = ["Is low_water near 潮汐表?", "Ask the harbour."]


@pytest.fixture
def text(store):
    return store.text


@pytest.fixture
def tides(add):
    old, new = ClaudeLog("aaaaaaaa"), ClaudeLog("bbbbbbbb", start=START + 1000)
    old.turn(*OLD)
    old.result(old.call("Bash", command="sound"), "No depth.", failed=True)
    new.turn(*NEW)
    return add(old, new)


def having(*words, prefix=False, **rest):
    return TextQuery([[Term(word, prefix)] for word in words], **rest)


def found(text, query, tier="prose", chats=None):
    keys = [key for _, key in text.matches(tier, query, chats, scored=False)]
    return [indexed.block.text for indexed in text.blocks(keys)]


def test_words_phrases_prefixes_and_tags(text, tides):
    cases = [
        (having("WATER"), [NEW[0], *OLD]),
        (having("high", "water"), OLD),
        (having("high water"), OLD[:1]),
        (having("water high"), []),
        (having("cafe"), OLD[:1]),
        (having("潮汐"), NEW[:1]),
        (having("汐潮"), []),
        (having("waterl"), []),
        (having("the waterl", prefix=True), OLD[1:]),
        (having("water' & !(\\"), [NEW[0], *OLD]),
        (TextQuery([[Term("harbour"), Term("waterline")]]), [NEW[1], OLD[1]]),
        (having("water", excluded_terms=[Term("high water")]), [NEW[0], OLD[1]]),
        (having("water", tag_groups=[[tag("kind", "reply")]]), OLD[1:]),
        (TextQuery(excluded_tags=[tag("kind", "reply")]), [NEW[0], OLD[0]]),
        (having("depth"), []),
    ]
    for query, expected in cases:
        assert found(text, query) == expected, query
    assert found(text, having("water"), chats=ChatFilter(ids=tides[1:])) == NEW[:1]
    (call,) = found(text, having("depth", tag_groups=[[tag("failed")]]), "detail")
    assert "sound" in call


def test_a_block_with_more_of_a_word_scores_lower(text, tides):
    scores = [score for score, _ in text.matches("prose", having("water"), None, scored=True)]
    assert scores[2] < scores[1] < 0
    assert {score for score, _ in text.matches("prose", having("water"), None, scored=False)} == {0}


def test_blocks_by_key_and_by_location(store, text, tides):
    old, _ = tides
    ((_, key),) = text.matches("prose", having("waterline"), None, scored=False)
    places = [BlockLocation(old, 0, 1), BlockLocation(old, 0, 99), BlockLocation(old, 9, 0)]
    block, *missing = text.blocks_at(places)
    assert (block.block.text, block.time, block.chunk) == (OLD[1], START + 2, 0)
    assert (block.chat_id, block.chat_name, block.chat_title) == (old, "tides/aaaaaaaa", OLD[0])
    assert (missing, text.blocks([key, 0, key])) == ([None, None], [block, None, block])
    with store.snapshot():
        text.prefetch([key, 0])
        assert text.blocks([key]) == [block]
    store.chats.forget([ForgottenChat(old, "", "print")])
    assert (text.blocks([key]), found(text, having("water"))) == ([None], NEW[:1])
    assert text.completions("prose", "water", 5) == []


def test_counts_and_vocabulary(text, tides):
    assert text.estimated_chunks() == 2
    assert text.count_blocks("prose", ["water", "high", "none"], 10) == [3, 2, 0]
    assert text.count_blocks("prose", ["water"], 2) == [2]
    assert text.has_common_word("prose", ["none", "water"], 2)
    assert not text.has_common_word("prose", ["none", "water"], 3)
    assert text.completions("prose", "wat", 5) == ["water", "waterline"]
    assert text.completions("prose", "water", 5) == ["waterline"]
    assert text.completions("prose", "h", 1) == ["harbour"]
    assert list(text.vocabulary("prose", "wat", 5)) == [("water", 3), ("waterline", 1)]


def test_edits_and_commits_are_matches_newest_first(text, coding):
    chats = ChatFilter(files=NameFilter(["gauge.py"]), commits=NameFilter(["abc1234"]))
    matches = list(text.work_matches(chats))
    assert [chat for chat, _ in matches] == [coding.gauge] * 2
    blocks = text.blocks([key for _, key in matches])
    assert [indexed.block.tool.name for indexed in blocks] == ["Bash", "Edit"]


def test_after_a_rebuild_and_its_backlog_the_same_blocks_are_found(text, tides):
    """A back end may index both tiers at once, and so never have a backlog."""
    before = found(text, TextQuery()), found(text, TextQuery(), "detail")
    progress = []
    text.rebuild(lambda done, total: progress.append((done, total)))
    assert progress[-1] == (2, 2)
    while text.backlog_size():
        (chunk,) = text.next_in_backlog(1)
        entries = index_entries(chunks.unpack_for_reading(chunk.packed), "detail")
        text.add_detail([(chunk, list(entries))])
    assert (found(text, TextQuery()), found(text, TextQuery(), "detail")) == before
    text.rebuild(lambda done, total: None)
    text.clear_backlog()
    assert (text.backlog_size(), text.next_in_backlog(1)) == (0, [])
