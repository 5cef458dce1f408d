"""`team push` with a real server: what goes, and that it arrives once and whole."""

import io
import subprocess
import sys
from unittest.mock import Mock

import pytest

from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.errors import UnreachableError
from fieldterm.chatlog.store.postgres.chats import PostgresChatStore
from fieldterm.chatlog.team import automatic, clones, sending, team_copy, workers
from fieldterm.chatlog.team.automatic import AutomaticPush
from fieldterm.chatlog.team.ledger import locked_ledger
from fieldterm.chatlog.team.push import push as push_archive
from fieldterm.chatlog.team.settings import changing_team_settings, read_team_settings
from fieldterm.folders import data_folder
from fieldterm.processes import module_command
from tests.archives import orchard
from tests.claude_logs import START, ClaudeLog
from tests.team_pushes import all_stored_text, team_contents


def chat(session="aaaaaaaa", project="tides", request="When is high water?"):
    log = ClaudeLog(session, project)
    log.turn(request, "At noon.")
    return log


def sub_agent_of(log, request="Look at the charts"):
    agent = ClaudeLog(log.session, log.project, start=START + 50, agent="abc12345")
    agent.turn(request)
    log.result(log.call("Task", prompt="Go"), "Done.", toolUseResult={"agentId": agent.agent})
    return agent


def names(database):
    return sorted(info.name for info in database.archive().all_chats())


def blocks(archive, name):
    loaded = archive.load(archive.find(name).id)
    return [(block.address, block.text, block.dropped) for block in loaded.blocks()]


def clean_push(pusher, database):
    """What the team holds after everything is removed and pushed in one go."""
    assert pusher("team", "unshare", "tides").code == 0
    assert names(database) == []
    pusher.push("tides")
    return team_contents(database.archive())


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CHARS", 600)
    monkeypatch.setattr(team_copy, "_MAX_OPEN_CHUNKS", 2)


def test_only_the_chosen_project_goes_with_the_same_addresses(machine, team_database):
    ann = machine("ann", "diary")
    log = chat()
    ann.write(log, sub_agent_of(log), log, chat("bbbbbbbb", "diary", "My quinces are private"))
    ann("label", log.name, "--title", "Nickname")
    assert ann.push()["chats"] == 0
    assert ann.push("tides")["chats"] == 2

    team = team_database.archive(folder=ann.home / "elsewhere")
    assert [(info.name, info.person) for info in team.chats()] == [(log.name, "ann")]
    with Archive.open() as local:
        for name in (log.name, "tides/agent-abc12345"):
            assert blocks(team, name) == blocks(local, name)
    stored = all_stored_text(team_database)
    assert "high water" in stored
    assert "quinces" not in stored and "bbbbbbbb" not in stored and "Nickname" not in stored


def test_the_first_push_shows_what_will_go_and_asks(machine, team_database, monkeypatch):
    ann = machine("ann")
    ann.write(chat())
    refused = ann("team", "push", "tides")
    assert refused.code == 1 and "nothing was pushed" in refused.err
    assert "tides: 1 chat" in refused.err and "When is high water?" in refused.err
    listed = ann("team", "push", "tides", "--dry-run", "--json").json["chats"]
    assert [each["name"] for each in listed] == ["tides/aaaaaaaa"]
    assert names(team_database) == [] and read_team_settings(data_folder()).projects == {}

    terminal = io.StringIO("y\n")
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", terminal)
    assert "Pushed 1 chat" in ann("team", "push", "tides").out
    ann.write(chat("bbbbbbbb"))
    later = ann("team", "push")
    assert "Pushed 1 chat" in later.out and later.err == ""
    assert "nothing was pushed" in ann("team", "push", "--images").err


def test_a_project_must_exist_here_and_be_given_there(machine, team_database):
    ann = machine("ann")
    ann.write(chat(project="harbour"))
    assert "No project is named 'nope'" in ann("team", "push", "nope", "--yes").err
    refused = ann("team", "push", "harbour", "--yes")
    assert refused.code == 1 and "You have: tides" in refused.err
    ann.push("harbour", "--as", "tides")
    assert [info.project for info in team_database.archive().chats()] == ["tides"]
    assert "unshare" in ann("team", "push", "harbour", "--as", "other").err


def test_later_pushes_redact_and_send_only_what_is_new(
    machine, team_database, small_chunks, monkeypatch
):
    ann = machine("ann")
    ann.write(*orchard(3, turns=12))
    first = ann.push("tides")
    redacted = []
    redact = sending.redact_node
    monkeypatch.setattr(
        sending, "redact_node", lambda *given, **more: redacted.append(1) or redact(*given, **more)
    )
    ann.write(orchard(3, turns=13)[2])
    second = ann.push()
    assert second["chats"] == 1 and 0 < second["bytes"] < first["bytes"] / 8
    assert 0 < len(redacted) < 10
    grown = team_contents(team_database.archive())
    assert ann.push("--all")["bytes"] == 0
    assert grown == clean_push(ann, team_database)


def test_a_push_with_nothing_new_does_not_connect(machine, monkeypatch):
    ann = machine("ann")
    ann.write(chat())
    ann.push("tides")
    monkeypatch.setattr(Archive, "open_team", None)
    assert ann("team", "push").out == "Nothing new to push.\n"


def test_a_rewritten_log_and_a_queued_message_end_as_a_clean_push(machine, team_database):
    ann = machine("ann")
    log = chat()
    log.turn("A turn that the log will lose")
    for operation in ("enqueue", "remove"):
        log.note("queue-operation", operation=operation, content="And low water?")
    ann.write(log)
    ann.push("tides")
    assert "And low water?" in all_stored_text(team_database)
    log.turn("And low water?", parent=log.records[1]["uuid"])
    del log.records[2:4]
    ann.write(log)
    ann.push()
    with Archive.open() as local:
        assert blocks(team_database.archive(), log.name) == blocks(local, log.name)
        assert any(dropped for _, _, dropped in blocks(local, log.name))
    assert team_contents(team_database.archive()) == clean_push(ann, team_database)


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_push_that_is_cut_off_at_each_write_ends_as_a_clean_one(
    machine, team_database, small_chunks, monkeypatch, is_committed
):
    ann = machine("ann")
    ann.write(*orchard(2, turns=7))
    write = PostgresChatStore.write
    cuts = 0

    def write_until_cut(*arguments):
        nonlocal writes
        writes += 1
        if writes < 2 + cuts // 2 or is_committed:
            write(*arguments)
        if writes >= 2 + cuts // 2:
            raise UnreachableError("the connection was lost")

    with monkeypatch.context() as patch:
        patch.setattr(PostgresChatStore, "write", write_until_cut)
        writes = 0
        while (outcome := ann("team", "push", "tides", "--yes")).code:
            assert "the connection was lost" in outcome.err
            cuts, writes = cuts + 1, 0
    assert cuts >= 2
    assert team_contents(team_database.archive()) == clean_push(ann, team_database)


def test_workers_send_what_one_process_would(machine, team_database, monkeypatch):
    ann = machine("ann")
    ann.write(*orchard(5))
    with monkeypatch.context() as patch:
        patch.setattr(workers, "MIN_CHARS_FOR_WORKERS", 0)
        patch.setattr(workers, "send_family", None)  # Only a worker has the real one.
        patch.setattr(workers.os, "cpu_count", lambda: 2)
        assert ann.push("tides")["chats"] == 5
    assert team_contents(team_database.archive()) == clean_push(ann, team_database)


def test_what_a_failed_worker_left_is_sent_by_its_parent(machine, monkeypatch):
    ann = machine("ann")
    ann.write(*orchard(4))
    monkeypatch.setattr(workers, "MIN_CHARS_FOR_WORKERS", 0)
    monkeypatch.setattr(workers, "module_command", lambda *arguments: ["false"])
    assert ann.push("tides")["chats"] == 4


def test_a_damaged_record_and_a_restored_server_are_repaired(machine, team_database):
    ann = machine("ann")
    ann.write(chat(), chat("bbbbbbbb"))
    ann.push("tides")
    [record] = (data_folder() / "team-pushed").iterdir()
    record.write_bytes(record.read_bytes()[:-20] + b"\xff")
    assert ann.push()["bytes"] == 0
    team_database.connect().execute("DELETE FROM chats")
    ann.write(chat("cccccccc"))
    assert ann.push()["chats"] == 3


def test_a_forgotten_chat_that_a_backup_restores_is_removed_again(machine, team_database):
    ann = machine("ann")
    ann.write(chat())
    ann.push("tides")
    server = team_database.connect()
    server.execute("CREATE TEMP TABLE backup AS TABLE chats")
    ann("forget", "tides/aaaaaaaa", "--yes")
    server.execute("INSERT INTO chats TABLE backup")
    ann.write(chat("bbbbbbbb"))
    assert ann.push()["withdrawn"] == 1
    assert names(team_database) == ["tides/bbbbbbbb"]


def test_unrelated_chats_with_one_id_are_not_mixed(machine, team_database):
    laptop, desktop = machine("ann", name="laptop"), machine("ann", name="desktop")
    other = ClaudeLog()
    other.user("Something else", uuid="other-1")
    laptop.write(chat())
    laptop.push("tides")
    desktop.write(other)
    assert "a different chat" in desktop.push("tides")["skipped"][other.name]
    assert "Something else" not in all_stored_text(team_database)


def test_an_id_that_is_taken_in_a_closed_project_skips_only_that_chat(machine):
    ann, bob = machine("ann", "closed"), machine("bob")
    ann.write(chat())
    ann.push("tides", "--as", "closed")
    bob.write(chat(), chat("bbbbbbbb"))
    report = bob.push("tides")
    assert report["chats"] == 1 and list(report["skipped"]) == ["tides/aaaaaaaa"]


@pytest.mark.parametrize("newer_first", [False, True])
def test_one_chat_from_two_machines_is_one_chat(machine, team_database, small_chunks, newer_first):
    laptop, desktop = machine("ann", name="laptop"), machine("ann", name="desktop")
    [older], [newer] = orchard(1, turns=4), orchard(1, turns=6)
    older.user("Only on the laptop", uuid="laptop-1")
    laptop.write(older)
    desktop.write(newer)
    for pusher in (desktop, laptop) if newer_first else (laptop, desktop):
        pusher.push("tides")
    team = team_database.archive()
    [info] = team.chats()
    merged = team.load(info.id)
    assert info.blocks == len(list(merged.blocks())) == 6 * 3 + 1 and info.branches == 2
    assert [block.text for block in merged.branch()][-3] == "apples 0 5"
    assert not any(block.dropped for block in merged.blocks())


def test_two_machines_that_push_one_chat_at_once_lose_nothing(
    machine, team_database, small_chunks, monkeypatch
):
    """The desktop's whole push falls just before the laptop's first write, and then its second."""
    laptop, desktop = machine("ann", name="laptop"), machine("ann", name="desktop")
    [older], [newer] = orchard(1, turns=4), orchard(1, turns=6)
    older.user("Only on the laptop", uuid="laptop-1")
    laptop.write(older)
    desktop.write(newer)
    for pusher in (laptop, desktop):
        pusher.push("tides")
    expected = blocks(team_database.archive(), older.name)
    write = PostgresChatStore.write

    def write_after_the_desktop(*arguments):
        nonlocal writes
        writes += 1
        if writes == moment:
            with Archive.open(desktop.home / data_folder().relative_to(laptop.home)) as other:
                assert push_archive(other, compare_all=True).chats == 1
        write(*arguments)

    monkeypatch.setattr(PostgresChatStore, "write", write_after_the_desktop)
    for moment in (1, 2):
        team_database.connect().execute("DELETE FROM chats")
        writes = 0
        assert laptop.push("--all")["skipped"] == {} and writes > moment
        team = team_database.archive()
        assert sorted(blocks(team, older.name)) == sorted(expected)
        assert [info.blocks for info in team.chats()] == [len(expected)]


@pytest.mark.parametrize("turns_between", [0, 12])
def test_a_secret_is_masked_where_it_was_pasted_before_it_could_be_recognised(
    machine, team_database, small_chunks, turns_between
):
    secret = "Zq8vK2mXp9Lr4TnB"
    ann = machine("ann")
    log = chat(request=f"Log in with {secret} please")
    for number in range(turns_between):
        log.turn(f"Chart harbour {number}. " * 10)
    ann.write(log)
    ann.push("tides")
    assert secret in all_stored_text(team_database)
    for _ in range(2):
        log.result(log.call("Bash", command=f"export DB_PASSWORD={secret}"), "")
        ann.write(log)
        ann.push()
        assert secret.lower() not in all_stored_text(team_database).lower()
    assert team_contents(team_database.archive()) == clean_push(ann, team_database)


@pytest.mark.parametrize("is_in_parent", [False, True])
def test_a_secret_that_one_chat_gives_away_is_masked_in_its_family_and_their_lenses(
    machine, team_database, is_in_parent
):
    secret = "Zq8vK2mXp9Lr4TnB"
    ann = machine("ann")
    log = chat()
    agent = sub_agent_of(log)
    telling, repeating = (log, agent) if is_in_parent else (agent, log)
    telling.result(telling.call("Bash", command="cat .env"), f"DB_PASSWORD={secret}")
    for _ in range(2):
        repeating.turn(f"Does {secret} work?", f"Yes, {secret} works.")
        ann.write(log, agent)
        name = "tides/agent-abc12345" if is_in_parent else log.name
        assert ann("lens", "draft", name, f"story{len(repeating.records)}").code == 0
        assert ann.push("tides")["lenses"]["sent"]
        stored = all_stored_text(team_database)
        assert "REDACTED" in stored and secret.lower() not in stored.lower()
    assert team_contents(team_database.archive()) == clean_push(ann, team_database)


def test_a_chat_that_another_member_pushed_is_left_alone(machine, team_database):
    ann, bob = machine("ann"), machine("bob")
    log = chat()
    ann.write(log)
    ann.push("tides")
    log.turn("Bob's addition")
    bob.write(log, chat("bbbbbbbb"))
    report = bob.push("tides")
    assert report["chats"] == 1 and report["skipped"] == {log.name: "ann has pushed it"}
    assert bob.push()["skipped"] == {}
    assert bob("forget", log.name, "--yes").code == 0
    assert len(blocks(team_database.archive(), log.name)) == 2


def test_a_chat_that_is_kept_back_stays_back_on_every_machine(machine, team_database):
    laptop, desktop = machine("ann", name="laptop"), machine("ann", name="desktop")
    log = chat()
    logs = sub_agent_of(log), log, chat("bbbbbbbb")
    laptop.write(*logs)
    laptop.push("tides")
    assert laptop("team", "keep", log.name, "--json").json["withdrawn"] == 2
    log.turn("More")
    for pusher in (laptop, desktop):
        pusher.write(*logs)
        pusher.push("tides")
    assert names(team_database) == ["tides/bbbbbbbb"]
    assert "charts" not in all_stored_text(team_database)
    assert laptop("team", "keep", log.name, "--undo").code == 0
    assert laptop.push()["chats"] == 2


@pytest.mark.parametrize("command", ["keep", "unshare"])
def test_a_running_push_obeys_a_change_of_mind(machine, team_database, monkeypatch, command):
    ann = machine("ann")
    ann.write(*orchard(2))
    send_family = workers.send_family

    def send_and_change_mind(local, team, family):
        sent = send_family(local, team, family)
        with changing_team_settings(local.folder) as settings:
            if command == "keep":
                settings.kept_back.add(local.find("tides/00000000").id)
            else:
                settings.projects = {}
        return sent

    monkeypatch.setattr(workers, "send_family", send_and_change_mind)
    ann.push("tides")
    assert names(team_database) == ["tides/00000001"]


def test_keeping_a_chat_back_names_its_forks(machine):
    ann = machine("ann")
    ann.write(*orchard(2))
    assert "tides/00000001 has a copy" in ann("team", "keep", "tides/00000000").err


def test_forget_reaches_the_team_even_if_the_server_was_down(machine, team_database, monkeypatch):
    ann = machine("ann")
    ann.write(chat(request="quinces"), chat("bbbbbbbb", request="medlars"), chat("cccccccc"))
    ann.push("tides")
    assert ann("forget", "tides/aaaaaaaa", "--yes").code == 0
    assert "quinces" not in all_stored_text(team_database)

    team_database.server.execute(f"ALTER DATABASE {team_database.name} ALLOW_CONNECTIONS false")
    outcome = ann("forget", "tides/bbbbbbbb", "--yes")
    assert outcome.code == 0 and "The team may still have a copy" in outcome.err
    team_database.server.execute(f"ALTER DATABASE {team_database.name} ALLOW_CONNECTIONS true")
    assert ann.push()["withdrawn"] == 1
    assert names(team_database) == ["tides/cccccccc"]
    assert "medlars" not in all_stored_text(team_database)


def test_forget_connects_only_if_this_machine_may_have_pushed_the_chat(
    machine, team_database, monkeypatch
):
    laptop, desktop = machine("ann", name="laptop"), machine("ann", name="desktop")
    laptop.write(chat(), chat("bbbbbbbb"))
    with monkeypatch.context() as patch:  # The push is cut off before it records its success.
        patch.setattr(clones, "send_placements", Mock(side_effect=UnreachableError("lost")))
        assert laptop("team", "push", "tides", "--yes").code == 1
    assert "The team's copy was removed" in laptop("forget", "tides/aaaaaaaa", "--yes").out
    assert "tides/aaaaaaaa" not in names(team_database)

    laptop.push()
    desktop.write(chat("bbbbbbbb"))
    with monkeypatch.context() as patch:
        patch.setattr(Archive, "open_team", None)
        outcome = desktop("forget", "tides/bbbbbbbb", "--yes")
    assert outcome.code == 0 and "never pushed it" in outcome.err
    assert "Removed 1 chat" in desktop("team", "push").out and names(team_database) == []


def test_a_dry_run_lists_the_lenses_that_would_go(machine, team_database):
    ann = machine("ann")
    ann.write(chat(), chat("bbbbbbbb"))
    ann("team", "keep", "tides/bbbbbbbb")
    for name in ("tides/aaaaaaaa", "tides/bbbbbbbb", "series:tides/**"):
        assert ann("lens", "draft", name, "story").code == 0
    listed = ann("team", "push", "tides", "--dry-run").out
    assert "  tides/aaaaaaaa#story\n" in listed and "bbbbbbbb#story" not in listed
    assert "series:tides/**#story is held back" in listed
    assert team_database.archive().store.lenses.lenses(text=False) == []
    expected = ann("team", "push", "tides", "--dry-run", "--json").json["lenses"]
    assert ann.push("tides")["lenses"] == expected
    again = ann("team", "push", "--dry-run").out
    assert "no chat has anything new" in again and "#story" not in again


def test_a_revoked_member_cannot_push_but_can_take_chats_back(machine, team_database):
    ann = machine("ann", "other")
    ann.write(chat())
    ann.push("tides")
    team_database.archive().store.members.revoke("ann", "tides")
    ann.write(chat("bbbbbbbb"))
    refused = ann("team", "push")
    assert refused.code == 1 and "not given the team's project 'tides'" in refused.err
    ann("forget", "tides/aaaaaaaa", "--yes")
    assert names(team_database) == []


def finished(push):
    """Run one automatic push to its end, and return its problem."""
    assert push.poll() == ""
    push._process.wait()
    return push.poll()


def test_automatic_pushes_are_off_until_chosen_and_report_a_problem_once(
    machine, team_database, monkeypatch
):
    monkeypatch.setattr(automatic, "SECONDS_BETWEEN_PUSHES", 0)
    ann = machine("ann")
    ann.write(chat())
    ann.push("tides")
    push = AutomaticPush(data_folder())
    assert push.poll() == "" and push._process is None

    ann.push("--auto")
    ann.write(chat("bbbbbbbb"))
    push.is_due = True
    with locked_ledger(data_folder(), None):
        assert finished(push) == "" and push.is_due
    assert finished(push) == "" and not push.is_due
    assert len(names(team_database)) == 2

    with changing_team_settings(data_folder()) as settings:
        settings.url = settings.url.replace(team_database.name, "no_such_database")
    push.is_due = True
    assert finished(push).startswith("Not pushed to the team yet")
    assert finished(push) == "" and push.is_due


def test_the_watcher_pushes_what_it_has_indexed(machine, team_database):
    ann = machine("ann")
    ann.write(chat())
    ann.push("tides", "--auto")
    chat("bbbbbbbb").write(ann.home)
    server = team_database.connect()
    server.execute(
        "LISTEN pushed; CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN NOTIFY pushed; RETURN NULL; END';"
        " CREATE TRIGGER announce AFTER INSERT ON chats EXECUTE FUNCTION announce()"
    )
    command = module_command("fieldterm.chatlog.indexing.watcher", str(data_folder()))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE):
        assert list(server.notifies(timeout=120, stop_after=1))
        assert names(team_database) == ["tides/aaaaaaaa", "tides/bbbbbbbb"]
