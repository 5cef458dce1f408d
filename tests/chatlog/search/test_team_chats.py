"""Ranking chats in a team's archive: as the local archive does, in few round trips, and safely."""

import random
from contextlib import closing

import psycopg
import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.search import parse_query
from fieldterm.chatlog.search.chats import finder, search_chats
from fieldterm.chatlog.search.chats.candidates import Budget
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.index_entries import BLOCKS_PER_CHUNK
from fieldterm.chatlog.store.records import BlockLocation
from fieldterm.chatlog.store.turn_records import Passage, TurnContent, pack_turn
from fieldterm.lenses.search.chats import find_chats
from tests.archives import write_all
from tests.chatlog.store.coding_logs import edit
from tests.claude_logs import START, ClaudeLog
from tests.round_trips import RoundTripProxy

WORDS = "tide gauge buoy harbour configuration worktree estuary anchor lantern compass".split()  # noqa: SIM905
QUERIES = [
    "tide gauge",
    "where did we mend the harbour lantern and the compass near the estuary",
    "config work tree",
    "lantren",
    "confgurtion",
    "barnacle",
    "seaweed coast",
    "the",
    "anch*",
    "nothingness",
    '"tide gauge" buoy',
    '"tide gauge" "buoy harbour"',
    "tide -buoy",
    "tide -buoy source:claude",
    "source:claude",
    "kind:user anchor compass",
    "tool:Bash",
    "file:chart.py",
    "file:chart.py tide",
]


def logs():
    """Chats of random words, with tool output, an edit and a sub-agent."""
    noise = random.Random(1)
    found = []
    for number in range(30):
        log = ClaudeLog(f"{number:08}", start=START + number * 1000)
        for _ in range(noise.randint(1, 4)):
            log.turn(*(" ".join(noise.choices(WORDS, k=noise.randint(2, 7))) for _ in "ab"))
        found.append(log)
    found[0].result(found[0].call("Bash", command="scrape"), "one barnacle")
    edit(found[1], "chart.py", "old", "new tide")
    call = found[2].call("Task", prompt="Look around")
    found[2].result(call, "Reported.", toolUseResult={"agentId": "abc12345"})
    sub_agent = ClaudeLog(f"{2:08}", start=START + 2500, agent="abc12345")
    sub_agent.turn("Look around", "Seaweed by the coast.")
    return [*found, sub_agent]


def found(archive, text, **options):
    return [
        (result.chat, round(result.score, 9), [(h.address, h.snippet, h.call) for h in result.hits])
        for result in find_chats(archive, parse_query(text), **options)
    ]


@pytest.fixture
def team(team_database, home, archive):
    write_all(logs(), home)
    team = team_database.archive(folder=archive.folder)
    index(team)
    return team


@pytest.fixture
def proxy(team_database):
    with RoundTripProxy(team_database.server.socket) as proxy:
        yield proxy


@pytest.fixture
def remote(team, team_database, proxy):
    url = f"postgresql://admin@127.0.0.1:{proxy.port}/{team_database.name}?sslmode=disable"
    with closing(Archive.open_team(url)) as remote:
        remote.store.verify()
        yield remote


def test_the_ranking_is_the_local_one_in_four_round_trips(archive, remote, proxy):
    index(archive)
    found(remote, "tide")  # The first search also fetches the team's lenses.
    near = [BlockLocation(chat.id, 0, 0) for chat in archive.chats()[:3]]
    searches = [(text, {}) for text in QUERIES]
    searches += [("harbour lant", {"typing": True}), ("buoy", {"near": near, "limit": 5})]
    for text, options in searches:
        expected = found(archive, text, **options)
        assert bool(expected) == (text != "nothingness"), text
        with proxy.counting() as traffic:
            assert found(remote, text, **options) == expected, text
        assert 1 < traffic.round_trips <= 4, text


@pytest.mark.parametrize("budget", [Budget(postings=25, turns=6), Budget(postings=1, turns=40)])
def test_a_spent_budget_leaves_the_same_candidates(archive, team, monkeypatch, budget):
    index(archive)
    monkeypatch.setattr(finder, "BUDGET", budget)
    monkeypatch.setattr(finder, "BUDGET_ON_SERVER", budget)
    for text in ("tide gauge buoy", "anchor lantern -compass"):
        assert found(team, text, limit=3) == found(archive, text, limit=3) != []


def test_named_reads_share_a_round_trip_and_do_not_outlast_their_snapshot(remote, proxy):
    store = remote.store
    with proxy.counting() as traffic, store.snapshot():
        store.prefetch([store.turns.size, store.chats.is_empty])
        assert traffic.round_trips == 0
        assert store.chats.totals().chats == 30
        assert store.turns.size() and not store.chats.is_empty()
        assert traffic.round_trips == 1
        store.prefetch([], last=True)
    with store.snapshot():
        turns = store.turns.size()
        assert store.database.connection.value("SHOW transaction_isolation") == "repeatable read"
    assert turns > 30


def test_postings_follow_their_turns(team, team_database):
    connection = team_database.connect()

    def check():
        stored = connection.execute(
            "SELECT term, project, unnest(low || middle || high) FROM turn_postings"
        ).fetchall()
        turns = connection.execute("SELECT slot, position, project, terms_by_impact FROM turns")
        assert sorted(stored) == sorted(
            (term, project, slot * BLOCKS_PER_CHUNK + position)
            for slot, position, project, terms in turns
            for term in ["", *" ".join(terms).split()]
        )
        assert not connection.execute("SELECT 1 FROM turn_postings WHERE turns = 0").fetchall()
        return len(stored)

    count = check()
    ids = [chat.id for chat in team.chats()]
    connection.execute("UPDATE chats SET project = 'moved' WHERE id = ANY (%s)", [ids[::2]])
    assert check() == count
    connection.execute("DELETE FROM chats WHERE id = ANY (%s)", [ids[::3]])
    assert 0 < check() < count
    team.store.turns.clear()
    assert check() == 0


def test_terms_are_counted_only_in_a_members_projects(team, team_database):
    [secret] = search_chats(team, parse_query("seaweed"))
    admin = team_database.connect()
    admin.execute("UPDATE chats SET project = 'open'")
    admin.execute("UPDATE chats SET project = 'shut' WHERE %s IN (id, parent)", [secret.chat])
    team_database.add_member("ann", "open")
    ann = team_database.archive("ann")
    assert found(ann, "seaweed") == [] != found(ann, "tide")
    assert (
        ann.store.turns.starting_with("sea", 10) == {} != team.store.turns.starting_with("sea", 10)
    )
    assert 0 < ann.store.turns.size() < team.store.turns.size()

    connection = team_database.connect("ann")
    for statement in (
        "DELETE FROM turn_postings",
        "INSERT INTO turn_postings VALUES ('x', 'open', 'ann', 0, DEFAULT, '{1}', '{}', '{}')",
        "CREATE TEMP TABLE fake (LIKE turns); CREATE TRIGGER t AFTER INSERT ON fake"
        " REFERENCING NEW TABLE AS new_turns EXECUTE FUNCTION update_turn_postings()",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute(statement)


def test_a_teammates_damaged_turn_spoils_no_other_result(team, team_database):
    [bad, *others] = [chat for chat, _, _ in found(team, "tide", limit=50)]
    connection = team_database.connect()
    for packed in (
        b"not compressed",
        chunks.compress(b"not MessagePack"),
        chunks.compress(bytes(17 << 20)),
        pack_turn(TurnContent([Passage(-5 * BLOCKS_PER_CHUNK, "user", "request", "tide")], [])),
    ):
        connection.execute(
            "UPDATE turns SET packed = %s WHERE slot IN (SELECT slot FROM chunks WHERE chat = %s)",
            [packed, bad],
        )
        assert [chat for chat, _, _ in found(team, "tide", limit=50)] == others


def test_a_damaged_chat_above_a_sub_agent_does_not_end_the_search(team, team_database):
    [result] = search_chats(team, parse_query("seaweed"))
    team_database.connect().execute(
        "UPDATE chunks SET nodes = 'bad' WHERE chat = %s", [result.chat]
    )
    [result] = search_chats(team, parse_query("seaweed"))
    assert [(hit.snippet, hit.call) for hit in result.hits] == [("Seaweed by the coast.", "")]
