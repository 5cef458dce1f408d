"""The nodes that a range puts in an excerpt."""

from fieldterm.chatlog.export.excerpt import make_excerpt
from fieldterm.chatlog.model import ChatInfo
from fieldterm.lenses.series import Series
from tests.support import make_chat


def nodes_of(excerpt):
    return [
        (node.id, node.parent, [block.address for block in node.blocks])
        for node in excerpt.path_to(excerpt.ends[0])
    ]


def test_a_range_keeps_its_addresses_and_the_empty_nodes_within_it():
    chat = make_chat(
        ("a", None, ("user", "Ask")),
        ("b", "a", ("thinking", "Hm"), ("reply", "One")),
        ("c", "b"),
        ("d", "c", ("reply", "Two"), ("reply", "Three")),
    )
    excerpt = make_excerpt(chat, None, "b.b1..d.b0")
    assert nodes_of(excerpt) == [("b", None, ["b.b1"]), ("c", "b", []), ("d", "c", ["d.b0"])]


def test_a_range_from_a_side_branch_into_a_later_chat_of_a_series():
    first = make_chat(
        ("a", None, ("user", "Ask")),
        ("side", "a", ("reply", "Abandoned")),
        ("b", "a", ("reply", "Kept")),
        name="first",
    )
    second = make_chat(("c", None, ("user", "More")), ("d", "c", ("reply", "Done")), name="second")
    series = Series(ChatInfo(id="s", source="series", source_id="s", name="s"), [first, second])
    excerpt = make_excerpt(series, None, "side.b0..d.b0")
    assert nodes_of(excerpt) == [
        ("side", None, ["side.b0"]),
        ("c", "side", ["c.b0"]),
        ("d", "c", ["d.b0"]),
    ]
