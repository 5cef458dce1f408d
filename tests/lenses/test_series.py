import json
from itertools import combinations_with_replacement

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.views import address_range
from fieldterm.errors import FieldtermError, NotFoundError
from fieldterm.lenses.globs import Glob
from fieldterm.lenses.jobs import LensJob, OfflineAuthor
from fieldterm.lenses.markup import LensBlock
from fieldterm.lenses.requests import LensRequest
from fieldterm.lenses.series import join_branches, members
from tests.claude_logs import START, ClaudeLog, address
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


@pytest.fixture
def pond(archive, home):
    """Three chats of two turns each, and a way to index them again."""
    logs = [
        ClaudeLog(letter * 8, "pond", start=START + 1000 * number)
        for number, letter in enumerate("abc")
    ]
    for log, animal in zip(logs, ("newts", "toads", "herons"), strict=True):
        log.turn(f"Count the {animal}.", f"There are seven {animal}.")
        log.turn(f"Weigh the {animal}.", f"The {animal} are heavy.")
        log.write(home)
    index(archive)
    return logs


def rewind(log, home, archive):
    log.turn("Draw them instead.", "They are drawn.", parent=log.records[1]["uuid"])
    log.write(home)
    index(archive)


@pytest.mark.parametrize("member", range(3))
def test_every_citation_outlives_a_rewind(library, archive, home, pond, member):
    before = library.open_chat("series:pond/*")
    addresses = [block.address for block in before.branch()]
    ranges = [f"{first}..{last}" for first, last in combinations_with_replacement(addresses, 2)]
    rewind(pond[member], home, archive)
    after = library.open_chat("series:pond/*")
    abandoned = addresses[4 * member + 2 : 4 * member + 4]
    assert not set(abandoned) & {block.address for block in after.branch()}
    for item in ranges:
        was, now = texts(before.resolve(item)), texts(after.resolve(item))
        assert (now[0], now[-1]) == (was[0], was[-1])
        if not set(abandoned).isdisjoint(item.split("..")):
            assert now == was


@pytest.mark.parametrize("member", range(3))
@pytest.mark.parametrize("is_older_record", [False, True])
def test_a_rewind_leaves_a_series_lens_only_stale(
    run, library, archive, home, pond, member, is_older_record
):
    assert run("lens", "draft", "series:pond/*", "all").code == 0
    if is_older_record:
        path = library.path(library.open_chat("series:pond/*"), "all").with_suffix(".json")
        record = json.loads(path.read_text())
        del record["extent"]["abandoned"]
        path.write_text(json.dumps(record))
    rewind(pond[member], home, archive)
    (row,) = run("lens", "list", "--json").json
    assert row["reasons"] == ["the chat has 2 new blocks since the lens was written"]
    assert run("lens", "update", "series:pond/*", "all").code == 0
    updated = run("lens", "read", "series:pond/*", "all", "--json").json
    assert not updated["stale"] and len(updated["blocks"]) > 1
    assert updated["record"]["stats"]["chatBlocks"] == "12"
    assert address(pond[member].last) in updated["markup"]


def test_a_suffixed_id_still_resolves_after_the_clash_has_gone(library, documents):
    documents.write("kite-1", *KITE)
    documents.write("kite-2", "<<you>>\nOne.", "\n<<you>>\nTwo.")
    cited = library.open_chat("series:kite-*").branch()[-1].address
    documents.write("kite-1", KITE[0])
    assert "~" in cited and texts(library.open_chat("series:kite-*").resolve(cited)) == ["Two."]


@pytest.mark.parametrize("member", range(3))
def test_an_updated_story_leaves_out_a_forgotten_chat(run, pond, member):
    def read_lens(name):
        return run("lens", "read", "series:pond/**@story" + name[0], name[1], "--json").json

    animals = ["newts", "toads", "herons"]
    levels = [("", "story"), ("#story", "overview")]
    assert run("lens", "story", "pond").code == 0
    assert run("lens", "draft", "series:pond/**@story#story", "overview").code == 0
    assert run("forget", pond[member].name, "--yes").code == 0
    assert run("lens", "story", "pond").code == 0
    forgotten = animals.pop(member)
    for level in levels:
        assert forgotten not in read_lens(level)["markup"] and not read_lens(level)["stale"]
    assert all(animal in read_lens(levels[0])["markup"] for animal in animals)


async def test_a_model_is_not_shown_what_it_wrote_of_a_forgotten_chat(run, library, pond):
    shown = []

    class Summariser(OfflineAuthor):
        name = "a-model"

        async def write_blocks(self, chat, name, blocks, brief, earlier):
            shown.extend(earlier)
            return [LensBlock("summary", " ".join(texts(blocks)), (address_range(blocks),))]

    request = LensRequest("story", "pond", "story")
    await LensJob(library, Summariser(), print).run(request)
    run("forget", pond[1].name, "--yes")
    written = await LensJob(library, Summariser(), print).run(request)
    (story,) = texts(library.open_chat(written.top).branch())
    assert "newts" in story and "herons" in story and "toads" not in story and not shown


def test_a_list_of_names_matches_just_those():
    glob = Glob(r"{a\,b,c\*,d}")
    assert [n for n in ["a,b", "a", "c*", "cc", "d"] if glob.matches(n)] == ["a,b", "c*", "d"]


@pytest.mark.parametrize(
    ("glob", "name", "matches"),
    [
        ("{a}*", "ab", True),
        ("{1..3}*", "2", False),
        ("[^a]", "^", True),
        ("[^a]", "b", False),
        ("a[/]b", "a/b", True),
        ("a[!x]b", "a/b", False),
        ("*/b", "../b", True),
        ("a//*", "a/b", False),
        ("a*", "a/", False),
        ("{*,x}{*,y}", "a/b", False),
    ],
)
def test_globs_do_not_follow_the_special_rules_of_a_shell(glob, name, matches):
    assert Glob(glob).matches(name) == matches
