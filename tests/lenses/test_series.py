import pytest

from fieldterm.chatlog.model import ChatInfo
from fieldterm.errors import FieldtermError, NotFoundError
from fieldterm.lenses.globs import Glob
from fieldterm.lenses.series import join_branches, members
from tests.lenses.documents import KITE, Documents, lens
from tests.support import make_chat


def texts(blocks):
    return [block.text for block in blocks]


@pytest.mark.parametrize(
    ("glob", "matched"),
    [
        ("a*", ["a", "ab", "a.c"]),
        ("a**", ["a", "ab", "a/b", "a.c"]),
        ("a?b", []),
        ("a.?", ["a.c"]),
        ("[ab]", ["a", "b"]),
        ("[!a]", ["b"]),
        ("{a/[a-c],b}", ["a/b", "b"]),
    ],
)
def test_globs(glob, matched):
    assert [n for n in ["a", "ab", "a/b", "a.c", "b"] if Glob(glob).matches(n)] == matched


@pytest.mark.parametrize("glob", ["a[", "{a,b", "[z-a]"])
def test_a_bad_glob_is_named(glob):
    with pytest.raises(FieldtermError, match="the glob"):
        Glob(glob)


def test_chats_without_an_order_go_oldest_first():
    chats = [
        ChatInfo(id=name, source="s", source_id=name, name=name, created=created)
        for name, created in [("a", 30), ("b", 10), ("c", 20)]
    ]
    assert [chat.name for chat in members("*", chats, [])] == ["b", "c", "a"]


def test_field_chats_go_by_root_then_by_name_and_clashing_ids_lose_nothing(library, tmp_path):
    for root, name in [("z", "kite-10"), ("z", "kite-9"), ("a", "kite-1")]:
        turn, tail = f"<<you>>\n{name}", "\n<<ai>>\nDone."
        Documents(library.archive, tmp_path / root).write(name, turn, tail=tail)
    series = library.open_chat("series:kite-*")
    branch = series.branch()
    assert texts(branch) == ["kite-9", "Done.", "kite-10", "Done.", "kite-1", "Done."]
    assert branch[0].address == "t-1.b0"
    assert series.resolve(f"t-1.b0..{branch[-1].address}") == branch
    assert (series.info.id, series.info.user_turns) == ("series:kite-*", 3)


def test_history_that_a_fork_shares_is_given_once():
    shared = ("a", None, ("user", "Start"))
    chats = [make_chat(shared, (tip, "a", ("reply", tip)), name=tip) for tip in ("one", "two")]
    nodes = join_branches((chat.info, chat.path_to(chat.head)) for chat in chats)
    assert [(n.id, n.parent) for n in nodes] == [("a", None), ("one", "a"), ("two", "one")]


def test_a_series_of_lenses_skips_chats_without_one_and_takes_a_lens(library, documents):
    for name in ("kite-1", "kite-2", "kite-3, red"):
        documents.write(name, *KITE)
    for name in ("kite-1", "kite-3, red"):
        library.save(library.open_chat(name), "story", lens(("t-1.b0", name)))
    series = library.open_chat("series:kite-*@story")
    assert texts(series.branch()) == ["kite-1", "kite-3, red"]
    whole = "lens:kite-1#story.b0..lens:kite-3_ red#story.b0"
    assert library.save(series, "saga", lens((whole, "Kites."))).ok
    assert texts(library.open_chat("series:kite-*@story#saga").branch()) == ["Kites."]


def test_no_members_is_an_error(library, kites):
    with pytest.raises(NotFoundError, match="no chat's name matches"):
        library.open_chat("series:boat*")
    with pytest.raises(NotFoundError, match="has a lens 'story'"):
        library.open_chat("series:kite*@story")
