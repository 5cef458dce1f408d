"""Properties of trees, ranges and the views over them."""

import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fieldterm.chatlog.addresses import AddressError, join_range, node_of
from fieldterm.chatlog.branches import side_branches, tree_rows
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.tool_text import call_block
from fieldterm.chatlog.views import outline, read
from tests.support import make_chat

KINDS = ["user", "reply", "thinking", "tool", "tool", "status", "context", "failure"]
TEXTS = ["short", "long " * 100, "[n0.b0] user", "a\n[n1.b0..n2.b0] 2 tool calls", "a\u2028[n0.b0]"]
HEADING = re.compile(r"^\[(n\S+)\]", re.MULTILINE)


@st.composite
def blocks(draw):
    kind, text = draw(st.sampled_from(KINDS)), draw(st.sampled_from(TEXTS))
    return (
        call_block("Bash", "computing", {"command": text}) if kind == "tool" else Block(kind, text)
    )


@st.composite
def chats(draw):
    nodes = []
    for number in range(draw(st.integers(1, 14))):
        parent = draw(st.just(number - 1) | st.integers(-1, number - 1))
        held = draw(st.lists(blocks(), max_size=4))
        nodes.append((f"n{number}", f"n{parent}" if parent >= 0 else None, *held))
    return make_chat(*draw(st.permutations(nodes)), head=draw(st.sampled_from(nodes))[0])


def addresses(blocks):
    return [block.address for block in blocks]


def headed_addresses(chat, text):
    return [block.address for span in HEADING.findall(text) for block in chat.resolve(span)]


def find_no_chat(chat_id):
    return None


@given(st.lists(st.tuples(st.integers(0, 9), st.none() | st.integers(0, 11)), max_size=14))
def test_any_links_become_a_forest_with_every_node(links):
    chat = make_chat(*((f"n{n}", None if p is None else f"n{p}") for n, p in links))
    given_parents = {f"n{n}": f"n{p}" for n, p in reversed(links)}
    assert set(chat.nodes) == set(given_parents)
    seen = set()
    for node in chat.nodes.values():
        assert node.parent is None or node.parent in seen
        seen.add(node.id)
        parent = given_parents[node.id]
        if node.parent != parent and parent in chat.nodes:
            assert chat.path_to(parent)[0] is node  # Cut only to break a cycle.


@given(chats())
def test_a_range_is_a_slice_of_the_branch_that_leads_to_its_end(chat):
    everything = addresses(chat.blocks())
    assert len(set(everything)) == len(everything)
    for last in everything:
        line = addresses(chat.branch(node_of(last)))
        line = line[: line.index(last) + 1]
        for first in everything:
            if first in line:
                assert addresses(chat.resolve(join_range(first, last))) == line[line.index(first) :]
            else:
                with pytest.raises(AddressError, match="is not before"):
                    chat.resolve(f"{first}..{last}")


@given(chats())
def test_every_node_leads_to_a_tip_and_the_current_one_if_it_can(chat):
    for node in chat.nodes.values():
        tip = chat.tip_through(node.id)
        assert node in chat.path_to(tip)
        assert tip == chat.head if node.id in chat.on_head else tip in chat.tips()


@given(chats())
def test_the_current_and_side_branches_hold_each_block_once(chat):
    found = addresses(chat.branch())
    for start, side in side_branches(chat):
        above = addresses(chat.branch(start)) if start else []
        assert addresses(chat.branch(node_of(side[-1].address))) == above + addresses(side)
        found += addresses(side)
    assert sorted(found) == sorted(addresses(chat.blocks()))


@given(chats())
def test_the_tree_has_each_request_once_numbered_along_its_branch(chat):
    rows = tree_rows(chat)
    requests = [row for row in rows if row.number]
    assert sorted(row.block.address for row in requests) == sorted(
        block.address for block in chat.blocks() if block.kind == "user"
    )
    for row in requests:
        along = [block.address for block in chat.branch(row.node.id) if block.kind == "user"]
        assert along[row.number - 1] == row.block.address
    assert all(row.guide == "" for row in rows if row.node.id in chat.on_head)


@given(chats())
@example(make_chat(("s", None), ("a", "s"), ("b", "s"), ("main", None)))
def test_a_side_branch_is_drawn_with_its_fork(chat):
    depth = 0
    for row in tree_rows(chat):
        assert len(row.guide) <= depth + 2 * row.guide.endswith("├─")
        depth = len(row.guide)


def test_a_regenerated_reply_has_a_row():
    chat = make_chat(
        ("q", None, ("user", "Ask")), ("a", "q", ("reply", "One")), ("b", "q", ("reply", "Two"))
    )
    rows = [(row.guide, row.block.text) for row in tree_rows(chat)]
    assert rows == [("", "Ask"), ("├─", "One"), ("", "Two")]


@given(chats())
def test_the_outline_heads_each_block_once(chat):
    assert sorted(headed_addresses(chat, outline(chat, find_no_chat))) == sorted(
        addresses(chat.blocks())
    )


@given(chats(), st.integers(1, 1500), st.booleans(), st.data())
def test_paging_loses_and_repeats_nothing(chat, size, full, data):
    wanted, span = addresses(chat.branch(data.draw(st.sampled_from(chat.tips())))), None
    if wanted and data.draw(st.booleans()):
        span = join_range(wanted[0], wanted[-1])
    else:
        wanted = addresses(chat.branch())
    whole = read(chat, find_no_chat, span, full=full, page_chars=None)
    pages = [read(chat, find_no_chat, span, full=full, page_chars=size)]
    while pages[-1].next and len(pages) <= len(wanted):
        pages.append(read(chat, find_no_chat, pages[-1].next, full=full, page_chars=size))
    text = "\n".join(page.text for page in pages)
    assert headed_addresses(chat, text) == wanted
    assert HEADING.findall(text) == HEADING.findall(whole.text)
    for page in pages:
        starts = [heading.start() for heading in HEADING.finditer(page.text)]
        assert len(starts) <= 1 or len(page.text) - starts[0] <= size + 2 * len(starts)


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ("", "not an address"), ("n0", "not an address"), ("n0.b-1", "not an address"),
        ("n0.b٠", "not an address"), ("n0.b0..", "not an address"),
        ("n9.b0", "no node 'n9'"), ("n0.b1", "b0 to b0"), ("n1.b0", "no blocks"),
    ],
)  # fmt: skip
def test_a_bad_address_is_refused_with_its_cause(item, cause):
    with pytest.raises(AddressError, match=cause):
        make_chat(("n0", None, ("user", "Hi")), ("n1", "n0")).resolve(item)


def test_a_very_deep_chat_given_backwards():
    nodes = [(f"n{n}", f"n{n - 1}", ("user", "Hi")) for n in range(5000)]
    chat = make_chat(*reversed(nodes), head="n4999")
    assert len(chat.resolve("n0.b0..n4999.b0")) == len(tree_rows(chat)) == 5000
