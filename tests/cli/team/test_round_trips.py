"""How often a command waits for the server, once it has connected."""

import pytest

from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.team.connection import open_team_archive
from fieldterm.chatlog.team.settings import changing_team_settings
from fieldterm.folders import data_folder
from tests import round_trips
from tests.claude_logs import START, ClaudeLog
from tests.round_trips import RoundTripProxy

COMMANDS = ["read --full", "outline", "tree --json", "show", "diff", "stats", "trajectory view"]


@pytest.fixture
def proxy(members, monkeypatch, run):
    """Ada has pushed a chat of many chunks, whose three sub-agents each wrote a file."""
    monkeypatch.setattr(chunks, "CHUNK_CHARS", 300)
    monkeypatch.setattr(round_trips, "_QUIET_SECONDS", 0.1)  # These pipelines are long.
    home = members.join("ada", "harbour")
    log = ClaudeLog("aaaaaaaa")
    for number in range(3):
        agent = ClaudeLog(log.session, start=START + 50, agent=f"abc1234{number}")
        agent.turn("Write the table")
        path = f"/home/someone/tides/table{number}.py"
        agent.result(agent.call("Write", file_path=path, content="ROWS = 1\n"), "File created")
        agent.write(home)
        log.turn(f"Make table {number}")
        call = log.call("Task", prompt="Go " * 100)
        log.result(call, f"Made {number}.", toolUseResult={"agentId": agent.agent})
    log.write(home)
    assert run("team", "push", "tides", "--as", "harbour", "--yes").code == 0
    with RoundTripProxy(members.database.server.socket) as proxy:
        with changing_team_settings(data_folder()) as settings:
            settings.url = f"postgresql://ada@127.0.0.1:{proxy.port}/{members.database.name}"
        yield proxy


def test_a_chat_opens_within_four_round_trips_by_any_of_its_names(proxy, run):
    with proxy.counting() as connecting, open_team_archive() as team:
        assert team.store.database.connection
    chat_id = run("show", "tides/aaaaaaaa", "--json").json["chat"]
    cases = [(command, "tides/aaaaaaaa") for command in COMMANDS]
    cases += [("show", name) for name in (chat_id, "aaaa", "harbour/aaaaaaaa")]
    for command, name in cases:
        with proxy.counting() as traffic:
            outcome = run(*command.split(), name, "--team")
        assert 0 < traffic.round_trips - connecting.round_trips <= 4, (command, name)
        assert ("table2.py" if command in ("show", "diff") else "Make table") in outcome.out


def test_a_nested_snapshot_cannot_end_the_one_around_it(members):
    members.join("ada", "tides")
    with open_team_archive() as team, team.store.snapshot():
        with team.store.snapshot():
            assert team.store.chats.is_empty()
            team.store.prefetch([], last=True)
            assert team.chats() == []
        members.database.connect("ada").execute("INSERT INTO chats VALUES ('late', 'tides')")
        assert team.get("late") is None
