"""Teammates' clones of one repository, under different names."""

import pytest

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team.clones import matching_projects
from fieldterm.chatlog.team.connection import open_team_archive
from tests.chatlog.store.coding_logs import commit
from tests.claude_logs import ClaudeLog


def clone_chat(session, folder_name, *hashes):
    log = ClaudeLog(session, project=folder_name)
    log.user("Commit it.")
    for short_hash in hashes:
        commit(log, short_hash, "Mend the gauge")
    return log


@pytest.fixture
def become(team_database, tmp_path, monkeypatch, run):
    """Move to a new member's machine, which has these logs."""

    def become(person, projects, *logs):
        monkeypatch.setenv("HOME", str(tmp_path / person))
        for log in logs:
            log.write(tmp_path / person)
        assert run("index").code == 0
        assert run("team", "init", team_database.add_member(person, *projects)).code == 0

    return become


def matches():
    with Archive.open() as local, open_team_archive() as team:
        return matching_projects(local, team)


def test_a_clone_is_pushed_to_its_repositorys_project(become, run, team_database):
    become("ann", ["tides"], clone_chat("aaaaaaaa", "tides", "abc1234", "def5678"))
    assert run("team", "push", "tides", "--yes").code == 0
    fork, unrelated = clone_chat("bbbbbbbb", "ebb", "abc1234"), clone_chat("cccccccc", "moon")
    become("bob", ["tides"], fork, unrelated)
    assert matches() == {"ebb": "tides"}
    assert run("team", "push", "ebb", "--yes").code == 0

    team = team_database.archive("ann")
    placed = {(chat.person, chat.project, chat.root) for chat in team.chats()}
    assert placed == {
        ("ann", "tides", "/home/someone/tides"),
        ("bob", "tides", "/home/someone/ebb"),
    }
    assert team.find("tides/bbbbbbbb").id == team.find("ebb/bbbbbbbb").id
    assert [folder.path for folder in team.store.projects.folders()] == ["/home/someone/tides"]

    assert run("forget", "ebb/bbbbbbbb").code == 0
    left = team_database.connect().execute("SELECT path FROM chat_folders").fetchall()
    assert left == [("/home/someone/tides",)]


def test_a_repository_in_two_projects_or_in_one_not_given_matches_none(become, run):
    for person, session, project in (("ann", "aaaaaaaa", "tides"), ("bob", "bbbbbbbb", "public")):
        become(person, [project], clone_chat(session, project, "abc1234"))
        assert run("team", "push", project, "--yes").code == 0
    become("cat", ["tides", "public"], clone_chat("cccccccc", "ebb", "abc1234"))
    assert matches() == {}
    become("dan", ["other"], clone_chat("dddddddd", "ebb", "abc1234"))
    assert matches() == {}
