"""`team init`, `status`, `grant`, `revoke` and `leave`, and what `doctor` says of a team."""

import sys

import pytest

from fieldterm.chatlog.team.settings import read_team_settings
from fieldterm.folders import data_folder
from tests.cli.team.members import adas_chat, bos_chat, cys_chat


def test_the_first_to_join_is_the_administrator_and_others_need_a_grant(postgres_server, run):
    postgres_server.add_role("ada")
    with postgres_server.database(schema=False) as database:
        assert run("team", "init", database.url("ada")).code == 1  # She does not own the database.
        assert "You are its administrator" in run("team", "init", database.url()).out
        refused = run("team", "init", database.url("ada"))
        assert refused.code == 1 and "fieldterm team grant ada PROJECT" in refused.err
        assert run("team", "status", "--json").json["member"] == "admin"

        assert "tides, which has 0 chats" in run("team", "grant", "ada", "tides").out
        joined = run("team", "init", database.url("ada"), "--json")
        assert (joined.json["member"], joined.json["is_administrator"]) == ("ada", False)
        assert "takes the place of" in joined.err


def test_status_shows_only_ones_own_projects(members, run):
    members.push("cy", cys_chat())
    members.push("bo", bos_chat())
    members.database.add_member("di", "tides")
    members.push("ada", adas_chat())
    status = run("team", "status", "--json").json
    assert status["projects"] == [
        {"name": "tides", "members": ["ada", "bo", "di"], "chats": {"ada": 1, "bo": 1}}
    ]
    assert status["shared"] == {"tides": "tides"}
    assert "tides  2 chats" in run("team", "status").out
    members.join("admin")
    projects = run("team", "status", "--json").json["projects"]
    assert [project["name"] for project in projects] == ["payroll", "tides"]


def test_a_revoke_hides_the_project_and_keeps_its_chats(members, run):
    members.push("ada", adas_chat())
    members.join("admin")
    mistyped = run("team", "revoke", "ada", "tides", "tidse")
    assert mistyped.code == 1 and "nothing was changed" in mistyped.err
    assert run("team", "revoke", "ada", "tides", "--json").json["changed"] == ["tides"]
    assert len(run("list", "--team", "--json").json) == 1

    members.become("ada")
    assert run("list", "--team", "--json").json == []
    assert "tides (you do not have it)" in run("team", "status").out
    [problem] = [
        each for each in run("doctor", "--team", "--json").json["problems"] if "ada" in each
    ]
    assert "project tides" in problem


def test_only_the_administrator_grants_and_names_stay_text(members, run):
    members.join("ada", "tides")
    for action in ("grant", "revoke"):
        refused = run("team", action, "ada", "tides")
        assert refused.code == 1 and "administrator" in refused.err
    members.join("admin")
    assert "no role named 'nobody'" in run("team", "grant", "nobody", "tides").err
    role, project = 'Zoë O\'Hara "100%s"', "a'; --\x1b[2J"
    members.database.server.add_role(role)
    assert run("team", "grant", role, project, "tides", "--json").json["changed"] == [
        project,
        "tides",
    ]
    assert "already has tides" in run("team", "grant", role, "tides").out
    shown = run("team", "status").out
    assert role in shown and "\x1b" not in shown


def test_leaving_clears_the_choices_but_not_what_was_kept_back(members, run):
    log = adas_chat()
    members.push("ada", log)
    kept = run("team", "keep", log.name, "--json").json["chat"]
    url = members.database.url("ada")
    run("team", "init", url)
    assert read_team_settings(data_folder()).projects == {"tides": "tides"}
    assert run("team", "leave").code == 0
    assert "not joined" in run("list", "--team").err
    run("team", "init", url)
    settings = read_team_settings(data_folder())
    assert (settings.projects, settings.kept_back) == ({}, {kept})


@pytest.mark.parametrize(
    "command",
    ["team status", "team leave", "team grant a b", "list --team", "mcp --team", "doctor --team"],
)
def test_without_a_team_a_command_says_how_to_join_one(run, command):
    outcome = run(*command.split())
    assert outcome.code == 1 and "team init URL" in outcome.out + outcome.err


@pytest.mark.parametrize(
    "arguments",
    [
        ["init", ""],
        ["init", "mysql://ada:hunter2@localhost/chats"],
        ["init", "postgresql://ada:hunter2%zz@localhost/chats"],
        ["postgresql://ada:hunter2@localhost/chats"],
        ["status", "postgresql://ada:x@hunter2@localhost/chats"],
        ["status", "password=hunter2"],
    ],
)
def test_a_mistaken_url_is_refused_and_its_password_is_not_repeated(run, arguments):
    refused = run("team", *arguments)
    assert refused.code in (1, 2) and "hunter2" not in refused.out + refused.err
    assert "Cannot reach" not in refused.err
    assert not read_team_settings(data_folder()).url


def test_without_psycopg_the_extra_is_named(run, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "'psycopg[binary]>=" in run("team", "init", f"host={tmp_path} port=1").err


def test_a_member_who_comes_before_the_administrator_is_told_who_must_begin(members, run):
    server = members.database.server
    server.add_role("ada")
    with server.database(schema=False) as empty:
        refused = run("team", "init", empty.url("ada"))
    assert refused.code == 1 and "The role that owns the database must run" in refused.err
