"""`why` and `blame` over chats that other members wrote to a team's archive."""

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store.errors import AccessError
from fieldterm.chatlog.store.work_records import ChunkWork
from tests.chatlog.attribution.history import BASE, HEIGHT, HOUR, SLACK, CodingLog
from tests.claude_logs import START

PATH = "src/tides.py"


@pytest.fixture
def team(team_database, repo, home, tmp_path, monkeypatch, run):
    """Ann wrote one function and Bob another. Cat, who runs the commands, committed both."""
    ann, bob = CodingLog("aaaaaaaa"), CodingLog("bbbbbbbb", "Find slack water.", START + 60)
    ann.append(PATH, HEIGHT)
    bob.edit(PATH, HEIGHT, HEIGHT + SLACK)
    bob.shell("sed -i s/old/new/ notes.txt")
    for person, log in (("ann", ann), ("bob", bob)):
        log.write(tmp_path / person)
        monkeypatch.setenv("HOME", str(tmp_path / person))
        team_database.add_member(person, "tides")
        index(team_database.archive(person, tmp_path / person))
    monkeypatch.setenv("HOME", str(home))
    repo.commit({PATH: BASE + HEIGHT + SLACK}, START + HOUR / 2)
    assert run("team", "init", team_database.add_member("cat", "tides")).code == 0
    return team_database


@pytest.fixture
def why(run, repo):
    def why(*flags):
        chats = run("why", "HEAD", "--repo", repo.folder, "--json", *flags).json["chats"]
        return {chat["person"]: chat["request"] for chat in chats}

    return why


def test_each_line_is_credited_to_its_person(team, run, repo, why):
    assert why() == {}
    assert why("--team") == {"ann": "Work out the height.", "bob": "Find slack water."}
    assert "tides/bbbbbbbb  by bob  Find" in run("why", "HEAD", "--repo", repo.folder, "--team").out
    lines = run("blame", PATH, "--repo", repo.folder, "--team", "--json").json
    assert [line["person"] for line in lines] == [None, *["ann"] * 3, *["bob"] * 3]
    assert "  by ann\n> Work out" in run("blame", PATH, "--repo", repo.folder, "--team").out


def test_only_the_projects_that_were_given_count(team, run, why):
    team.add_member("bob", "private")
    team.connect("bob").execute("UPDATE chats SET project = 'private' WHERE owner = 'bob'")
    assert why("--team").keys() == {"ann"}


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE chunks SET nodes = 'not a chunk'",
        "UPDATE edits SET address = 'no address'",
        "UPDATE edits SET address = '000000000000.b0'",
    ],
)
def test_a_damaged_chat_loses_only_its_own_request(team, run, repo, why, damage):
    team.connect("bob").execute(damage)
    assert why("--team") == {"ann": "Work out the height.", "bob": None}
    assert run("blame", PATH, "--repo", repo.folder, "--team").code == 0


def test_weaker_evidence_passes_over_damaged_tool_text(team, run, repo, why):
    team.connect("bob").execute(
        "INSERT INTO evidence (chat, chunk, project, kind, value)"
        " SELECT id, -1, project, 'commit', %s FROM chats WHERE owner = 'bob'",
        [repo.first],
    )
    repo.commit({"notes.txt": "new"}, START + HOUR * 0.6)
    assert why("--team").keys() == {"bob"}
    team.connect("bob").execute("UPDATE chunks SET tools = 'not a chunk'")
    assert why("--team") == {}


def test_nobody_can_pass_work_off_as_a_teammates(team, why):
    ann = team.archive("ann").find("tides/aaaaaaaa").id
    team.connect("bob").execute("UPDATE chats SET parent = %s", [ann])
    with pytest.raises(AccessError):
        team.archive("bob").store.work.replace(ann, 0, ChunkWork())
    assert why("--team") == {"ann": "Work out the height.", "bob": "Find slack water."}
