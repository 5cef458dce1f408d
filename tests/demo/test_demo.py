import io

import pytest
from PIL import Image

from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.indexing.detail import backlog_size
from fieldterm.chatlog.search import parse_query, search
from fieldterm.chatlog.text import iso_time
from fieldterm.demo import install_demo
from fieldterm.lenses.checks import check_lens
from fieldterm.lenses.library import Library


@pytest.fixture
def library(archive):
    install_demo(archive)
    return Library(archive)


def test_every_chat_is_labelled_dated_and_present(library, archive):
    index(archive)  # A run of the indexer must not take them for deleted.
    chats = archive.chats()
    assert [chat.name for chat in chats] == [
        "tides/rollover", "tides/offline", "greenhouse/frost", "greenhouse/battery", "kitchen/rye",
    ]  # fmt: skip
    for chat in archive.chats(sub_agents=True):
        assert (chat.source, chat.source_gone) == ("demo", False)
        assert iso_time(chat.updated).startswith("2026-")


def test_the_main_chat_shows_each_kind_of_thing(library, archive):
    chat = library.open_chat("tides/rollover")
    blocks = chat.branch()
    tools = [block.tool for block in blocks if block.tool]
    assert {block.kind for block in blocks} == {"user", "reply", "thinking", "tool", "failure"}
    assert (chat.info.user_turns, chat.info.branches) == (8, 2)
    assert all(tool.ms for tool in tools)
    assert any(tool.failed for tool in tools) and any(tool.changed for tool in tools)
    (child,) = [archive.get(tool.child) for tool in tools if tool.child]
    assert (child.name, child.parent) == ("tides/audit", chat.info.id)
    (image,) = [image for block in blocks for image in block.images]
    assert Image.open(io.BytesIO(archive.image_bytes(image))).format == "PNG"


@pytest.mark.parametrize(
    ("query", "address"), [("misplaces", "x2.b2"), ("ZoneInfoNotFoundError", "a2.b3")]
)
def test_replies_and_tool_output_are_searchable(library, archive, query, address):
    assert backlog_size(archive) == 0
    assert [hit.address for hit in search(archive, parse_query(query), 5)] == [address]


@pytest.mark.parametrize(
    ("over", "name", "count"), [("tides/rollover", "story", 6), ("tides/rollover#story", "gist", 2)]
)
def test_the_lenses_are_grounded_and_fresh(library, run, over, name, count):
    chat = library.open_chat(over)
    lens = library.read(chat, name)
    report = check_lens(chat, lens.markup)
    assert (len(lens.blocks), lens.record.model) == (count, "demo")
    assert report.ok and not report.ungrounded
    assert [entry["stale"] for entry in run("lens", "list", over, "--json").json] == [False]


def test_one_story_block_cites_the_abandoned_branch(library):
    chat = library.open_chat("tides/rollover")
    ends = [chat.resolve(block.sources[0])[-1] for block in library.read(chat, "story").blocks]
    assert sum(node_of(end.address) not in chat.on_head for end in ends) == 1


def test_installing_again_adds_nothing(library, archive):
    before = [(chat.id, chat.blocks) for chat in archive.chats(sub_agents=True)]
    install_demo(archive)
    assert [(chat.id, chat.blocks) for chat in archive.chats(sub_agents=True)] == before
