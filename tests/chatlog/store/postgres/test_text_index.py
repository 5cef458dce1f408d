"""The team's text index, held to SQLite's answers for the same chats."""

import random

import pytest

from fieldterm.chatlog.indexing.detail import index_detail
from fieldterm.chatlog.model import Block, Node, Tool
from fieldterm.chatlog.search import parse_query, search
from fieldterm.chatlog.search.spelling import did_you_mean
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.index_entries import TIERS, index_entries
from fieldterm.chatlog.store.postgres import text_segments
from fieldterm.chatlog.store.queries import Term, TextQuery
from fieldterm.chatlog.store.records import (
    BlockLocation,
    ChatChange,
    ChatDescription,
    ChunkChange,
    ForgottenChat,
)
from fieldterm.chatlog.store.work_records import ChunkWork
from fieldterm.lenses.search import search_chats_and_lenses
from tests.round_trips import RoundTripProxy

WORDS = ["the", "tide", "tides", "tide_table", "Café", "cafe", "os.path", "満潮", "潮汐", "it's"]
WORDS += ["gauge", "gaug", "a\\b", "50%", "é" * 40, "ж" * 40 + "a", "ж" * 40 + "b", "rye", "moon"]


def write(archive, chat, blocks, *, project="tides", time=1e9, revision=0, forked=False):
    """Store a chat of one chunk. A string stands for a request."""
    blocks = [Block("user", block) if isinstance(block, str) else block for block in blocks]
    nodes = [Node(f"n{number}", None, [block], time) for number, block in enumerate(blocks)]
    description = ChatDescription(
        source="claude", source_id=chat, name=chat, aliases=(), title=chat, project=project,
        folder="", parent="", head=None, forked=forked, order="", path="",
    )  # fmt: skip
    prose = list(index_entries(nodes, "prose"))
    chunk = ChunkChange(0, time, chunks.pack(nodes), prose, ChunkWork(), [])
    change = ChatChange(chat, revision, [chunk], description=description, updated=time)
    archive.store.chats.write([change], lambda key: None)
    list(index_detail(archive))


def output(text, tool="Bash"):
    return Block("tool", text, Tool(tool))


def found(archive, query, limit=20, **options):
    hits = search(archive, parse_query(query), limit, **options)
    return [(hit.chat, hit.address) for hit in hits]


@pytest.fixture
def team(team_database):
    team_database.add_member("ann", "tides")
    return team_database.archive("ann")


@pytest.fixture
def both(archive, team, monkeypatch):
    """The local archive and the team's, with the same random chats in several segments each."""
    monkeypatch.setattr(text_segments, "WORDS_PER_SEGMENT", dict.fromkeys(TIERS, 40))
    rng = random.Random(1)
    weights = [1 / rank for rank in range(1, len(WORDS) + 1)]
    for number in range(8):
        texts = [" ".join(rng.choices(WORDS, weights, k=rng.randrange(12))) for _ in range(24)]
        kinds = [str, lambda text: Block("reply", text), output, lambda text: output(text, "Read")]
        blocks = [rng.choice(kinds)(text) for text in texts]
        for each in (archive, team):
            write(each, f"chat{number}", blocks, time=1e9 + number * 1000)
    return archive, team


def test_random_queries_give_the_same_hits_in_the_same_order(both):
    local, team = both
    rng = random.Random(2)
    forms = [
        "{}",
        "{}",
        "{}*",
        "-{}",
        '"{} {}"',
        '"{} {}"*',
        "kind:user",
        "tool:read",
        "-tool:bash",
    ]
    answered = 0
    for _ in range(60):
        parts = rng.choices(forms, k=rng.randint(1, 3))
        query = " ".join(form.format(*rng.sample(WORDS, 2)) for form in parts)
        typing = rng.random() < 0.3
        expected = found(local, query, 200, typing=typing)
        assert found(team, query, 200, typing=typing) == expected, query
        answered += bool(expected)
    assert answered > 30


def test_scores_are_those_of_fts5_on_every_page(both):
    query = TextQuery([[Term("gauge"), Term("cafe")], [Term("tid", prefix=True)]], [Term("rye")])
    for tier in TIERS:
        local, team = (
            [
                score
                for score, _ in each.store.text.matches(tier, query, None, scored=True, window=7)
            ]
            for each in both
        )
        assert len(local) > 14
        assert team == pytest.approx(local)


def test_the_vocabulary_is_the_same(both):
    local, team = (each.store.text for each in both)
    for tier in TIERS:
        for prefix in ("t", "tide", "gaug", "ж" * 40, "zz"):
            assert list(team.vocabulary(tier, prefix, 3)) == list(local.vocabulary(tier, prefix, 3))
            assert team.completions(tier, prefix, 2) == local.completions(tier, prefix, 2)
        words = [*WORDS, "absent", "", "'"]
        assert team.count_blocks(tier, words, 30) == local.count_blocks(tier, words, 30)
        [count] = local.count_blocks(tier, ["cafe"], 1000)
        assert team.has_common_word(tier, ["absent", "cafe"], count - 1)
        assert not team.has_common_word(tier, ["absent", "cafe"], count)
    assert did_you_mean(both[1], "guage") == "gauge"


def test_a_block_too_large_for_a_tsvector_is_searched_to_its_end(team):
    many_words = " ".join(f"word{number:012}" for number in range(70_000))
    write(team, "large", [output(f"{many_words} {'x' * 5000} slack water"), output("water slack")])
    assert found(team, '"slack water"') == [("large", "n0.b0")]
    assert found(team, "x" * 5000) == found(team, "word000000069999") == [("large", "n0.b0")]
    assert found(team, "x" * 4999) == found(team, "absent") == []


@pytest.mark.parametrize("query", ["a'b", "a\\", "a:*&!(b", "a%s", "a%", "a_", "a\ud800", "a/{b}"])
def test_typed_text_is_never_syntax(archive, team, query):
    for each in (archive, team):
        write(each, "chat", ["a b", "a s", "ax"])
    assert found(team, query) == found(archive, query) != []


def test_a_rewritten_or_forgotten_chunk_leaves_nothing_in_the_index(team, team_database):
    write(team, "chat", ["neap", output("neap")])
    write(team, "chat", ["spring"], revision=1)
    assert (found(team, "neap"), found(team, "spring")) == ([], [("chat", "n0.b0")])
    team.store.chats.forget([ForgottenChat("chat", "", "")])
    assert team_database.connect().execute("SELECT * FROM text_segments").fetchall() == []


def test_a_rebuild_restores_the_members_own_entries(team, team_database):
    team_database.add_member("bob", "tides")
    write(team_database.archive("bob"), "bobs", ["neap"])
    write(team, "anns", ["neap", output("neap")], time=2e9)
    expected = found(team, "neap")
    team_database.connect("ann").execute("DELETE FROM text_segments WHERE tier = 'detail'")
    assert len(found(team, "neap")) == 2
    progress = []
    team.store.text.rebuild(lambda *step: progress.append(step))
    assert (found(team, "neap"), progress) == (expected, [(1, 1)])


def test_another_project_shows_in_no_hit_word_or_score(team, team_database):
    def answers():
        index = team.store.text
        query = TextQuery([[Term("neap")], [Term("tide")]])
        return (
            list(index.matches("prose", query, None, scored=True)),
            list(index.vocabulary("prose", "ne", 10)),
            index.count_blocks("prose", ["neap", "nettle"], 10),
            index.estimated_chunks(),
            index.blocks_at([BlockLocation("secret", 0, 0)]),
        )

    write(team, "open", ["neap tide", "rye", "moon", "gauge"])
    before = answers()
    team_database.add_member("bob", "bakery")
    write(team_database.archive("bob"), "secret", ["neap tide nettle"], project="bakery")
    assert answers() == before
    assert before[1:] == ([("neap", 1)], [1, 0], 1, [None])
    statement = "SELECT * FROM segments_matching('prose', 'nettle')"
    assert team_database.connect("ann").execute(statement).fetchall() == []
    assert len(team_database.connect("bob").execute(statement).fetchall()) == 1


def test_a_common_word_is_counted_in_a_sample_of_what_the_member_may_read(
    team, team_database, monkeypatch
):
    monkeypatch.setitem(text_segments.WORDS_PER_SEGMENT, "prose", 1)
    write(team, "long", ["neap rye"] * 50 + ["neap"] * 4950)
    team_database.add_member("bob", "bakery")
    statement = "SELECT count(*), sum(weight) FROM sampled_segments('prose', %s::tsquery)"
    ann, bob = map(team_database.connect, ("ann", "bob"))
    assert ann.execute(statement, ["rye"]).fetchone() == (50, 50)
    rows, estimate = ann.execute(statement, ["neap"]).fetchone()
    assert rows < 500 and estimate == pytest.approx(5000, rel=0.2)
    assert bob.execute(statement, ["neap"]).fetchone() == (0, None)


def test_the_totals_follow_the_segments(team, team_database):
    admin = team_database.connect()
    sums = "SELECT owner, project, tier, sum(block_count), sum(word_count) FROM text_segments"

    def totals():
        kept = set(admin.execute("TABLE text_totals"))
        assert kept == set(admin.execute(f"{sums} GROUP BY 1, 2, 3"))
        return {(project, tier): blocks for _, project, tier, blocks, _ in kept}

    write(team, "one", ["neap tide", "rye", output("gauge")])
    write(team, "two", ["moon"])
    assert totals() == {("tides", "prose"): 3, ("tides", "detail"): 1}
    write(team, "one", ["neap"], revision=1)
    assert totals() == {("tides", "prose"): 2}
    team_database.add_member("ann", "bakery")
    admin.execute("UPDATE chats SET project = 'bakery' WHERE id = 'two'")
    assert totals() == {("tides", "prose"): 1, ("bakery", "prose"): 1}
    admin.execute("DELETE FROM chats")
    assert totals() == {}


@pytest.mark.parametrize(("column", "data"), [("nodes", b"junk"), ("tools", b"junk"), ("tools", 0)])
def test_a_damaged_chunk_is_left_out_of_a_search(team, team_database, column, data):
    write(team, "sound", [output("neap")])
    write(team, "damaged", [output("neap")], time=2e9)
    data = data or chunks.pack([]).tools
    statement = f"UPDATE chunks SET {column} = %s WHERE chat = 'damaged'"
    team_database.connect("ann").execute(statement, [data])
    assert found(team, "neap") == [("sound", "n0.b0")]


def test_a_search_takes_at_most_four_round_trips(archive, team, team_database):
    for number in range(25):
        blocks = [f"common {number}", output(f"common printed {number}"), output("rare")]
        write(team, f"chat{number}", blocks, time=1e9 + number * 1000)
    for number in range(40):
        write(team, f"fork{number}", ["copied", "copied twice"], forked=True)
    write(team, "last", ["a rare request"])
    with RoundTripProxy(team_database.server.socket) as proxy:
        url = f"postgresql://ann@127.0.0.1:{proxy.port}/{team_database.name}?sslmode=disable"
        with Archive.open_team(url, archive.folder) as remote:
            search_chats_and_lenses(remote, parse_query("first"))  # Connects, and lists lenses.
            for text, typing, count in [
                ("common", False, 20),
                ("printed", False, 20),
                ("rare by:ann", False, 20),
                ("copied", False, 2),
                ("tool:bash", False, 20),
                ("absent", False, 0),
                ("comm", True, 20),
                ("print", True, 20),
            ]:
                with proxy.counting() as traffic:
                    hits = search_chats_and_lenses(remote, parse_query(text), typing=typing)
                assert len(hits) == count
                assert all(hit.person == "ann" for hit in hits)
                assert traffic.round_trips <= 4, text
