"""A large archive is searched another way while typing. It must find the same blocks."""

import pytest

from fieldterm.chatlog.search import as_you_type, parse_query, search
from fieldterm.chatlog.store.sqlite import text_index
from fieldterm.demo import install_demo


def found(archive, typed):
    hits = search(archive, parse_query(typed), 500, typing=True)
    return sorted((hit.chat, hit.address) for hit in hits)


@pytest.mark.parametrize("completions", [2, 24])
@pytest.mark.parametrize(
    "typed",
    ["tid", "the sta", "local_day", '"the stat', "kind:tool pyt", "-zone tid", "project:tides the"],
)
def test_the_plan_for_a_large_archive_finds_the_same(archive, monkeypatch, typed, completions):
    install_demo(archive)
    small = found(archive, typed)
    monkeypatch.setattr(as_you_type, "LARGE_ARCHIVE_CHUNKS", 0)
    monkeypatch.setattr(as_you_type, "COMMON_WORD_BLOCKS", 5)
    monkeypatch.setattr(as_you_type, "MAX_COMPLETIONS", completions)
    monkeypatch.setattr(text_index, "MAX_CHATS_TO_LIST", 1)
    assert small and found(archive, typed) == small


def test_a_common_word_lists_the_newest_chat_first(archive, monkeypatch):
    install_demo(archive)
    monkeypatch.setattr(as_you_type, "LARGE_ARCHIVE_CHUNKS", 0)
    monkeypatch.setattr(as_you_type, "COMMON_WORD_BLOCKS", 5)
    hits = search(archive, parse_query("kind:user the "), 500, typing=True)
    days = [hit.time // 86400 for hit in hits]
    assert len(set(days)) > 2 and days == sorted(days, reverse=True)
