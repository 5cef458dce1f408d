"""A server that is down, silent or newer is reported with --team, and never waited for without."""

import socket
import subprocess
import sys

import pytest

from fieldterm.chatlog.team.settings import changing_team_settings
from fieldterm.folders import data_folder
from tests.cli.team.members import adas_chat, cys_chat

CHAT = "tides/aaaaaaaa"
LOCAL_COMMANDS = [
    "index", "list", "search midnight", "search --chats midnight", f"read {CHAT}", f"show {CHAT}",
    f"tree {CHAT}", f"outline {CHAT}", f"diff {CHAT}", f"related {CHAT}", f"export {CHAT}",
    f"label {CHAT} --star", f"lens draft {CHAT} story", "lens list", "projects", "stats",
    "recall datum", "doctor --json",
]  # fmt: skip


@pytest.fixture
def silent_server(home):
    """A port that takes connections and never answers, as the team of a machine that pushes."""
    adas_chat().write(home)
    cys_chat().write(home)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        with changing_team_settings(data_folder()) as settings:
            port = listener.getsockname()[1]
            settings.url = f"postgresql://ada@127.0.0.1:{port}/chats?connect_timeout=2"
            settings.projects = {"tides": "tides"}
            settings.automatic = True
        yield listener


def was_contacted(listener):
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def test_only_the_flag_makes_a_command_contact_the_server(silent_server, run):
    for command in LOCAL_COMMANDS:
        outcome = run(*command.split())
        assert outcome.code == 0 or command.startswith("doctor"), outcome.err
        assert not was_contacted(silent_server), command
    assert outcome.json["team"]["url"].startswith("postgresql://ada@127.0.0.1")

    timed_out = run("list", "--team")
    assert timed_out.code == 1 and "Cannot reach the team's archive" in timed_out.err
    assert was_contacted(silent_server)
    assert run("team", "leave").code == 0 and not was_contacted(silent_server)


def test_a_local_command_does_not_load_the_driver(silent_server):
    script = (
        "import sys; from fieldterm.cli import main;"
        " assert main(['search', 'midnight']) == 0; assert 'psycopg' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_server_that_is_down_is_a_problem_for_doctor_only_on_request(run, tmp_path):
    problems = run("doctor", "--json").json["problems"]
    with changing_team_settings(data_folder()) as settings:
        settings.url = f"host={tmp_path} port=1"
    assert run("doctor", "--json").json["problems"] == problems
    assert "Cannot reach" in run("doctor", "--team", "--json").json["problems"][-1]


def test_a_server_that_is_down_is_reported_briefly_and_a_dry_run_goes_on(home, run, tmp_path):
    adas_chat().write(home)
    run("index")
    assert run("lens", "draft", CHAT, "story").code == 0
    with changing_team_settings(data_folder()) as settings:
        settings.url = f"host={tmp_path} port=1"
        settings.projects = {"tides": "tides"}
    listed = run("team", "push", "--dry-run")
    assert listed.code == 0 and CHAT in listed.out
    assert listed.err.startswith("Lenses are not listed. Cannot reach")
    assert listed.err.endswith("=1: No such file or directory. Your own archive is not affected.\n")


def test_a_chat_that_the_team_lacks_is_to_be_looked_for_in_the_teams_list(members, run):
    members.join("ada", "tides")
    assert "`fieldterm list --team`" in run("read", CHAT, "--team").err


def test_a_newer_schema_is_refused_by_name(members, run):
    adas_chat().write(members.join("ada", "tides"))
    members.database.connect().execute("INSERT INTO migrations VALUES ('999_10_future')")
    for command in ("list --team", "search midnight --team", "team status"):
        refused = run(*command.split())
        assert refused.code == 1 and "Upgrade fieldterm" in refused.err
    assert "Upgrade fieldterm" in run("team", "init", members.database.url("ada")).err
    assert CHAT in run("search", "midnight").out


@pytest.mark.parametrize("text", ["{", '{"version": 2}', '{"url": 3}', '{"kept-back": []}'])
def test_unreadable_settings_are_named_and_kept(home, run, text):
    adas_chat().write(home)
    run("index")
    (path := data_folder() / "team.json").write_text(text)
    assert CHAT in run("list").out
    for command in ("list --team", "team leave", f"team init host={home}"):
        assert f"{path} cannot be read" in run(*command.split()).err
    assert f"{path} cannot be read" in run("doctor", "--json").json["problems"][-1]
    assert path.read_text() == text
