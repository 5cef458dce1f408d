"""Round trips, transactions, and a server that is lost, slow or hung."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from fieldterm.chatlog.store import Archive, StoreError
from fieldterm.chatlog.store.errors import UnreachableError
from fieldterm.chatlog.store.postgres import database
from fieldterm.chatlog.store.preloading import PreloadingArchive
from tests.engine.helpers import wait_until
from tests.round_trips import RoundTripProxy


def backend_of(store):
    return store.database.connection.value("SELECT pg_backend_pid()")


def disconnect(team_database, store):
    team_database.server.execute(f"SELECT pg_terminate_backend({backend_of(store)}, 60000)")


@contextmanager
def frozen(backend):
    os.kill(backend, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(backend, signal.SIGCONT)


@pytest.mark.parametrize("kind", [Archive, PreloadingArchive])
@pytest.mark.parametrize("by", ["id", "name"])
def test_finding_and_opening_a_chat_takes_few_round_trips(team_database, add_chat, by, kind):
    ann, chat_id = add_chat()
    name = getattr(ann.get(chat_id), by)
    with RoundTripProxy(team_database.server.socket) as proxy:
        address = f"127.0.0.1:{proxy.port}/{team_database.name}"
        with Archive.open_team(f"postgresql://ann@{address}?sslmode=disable") as opened:
            team = kind(opened.folder, opened.store)
            team.store.verify()
            with proxy.counting() as traffic:
                chat = team.load(team.find(name).id)
            assert 2 <= traffic.round_trips <= 4
            assert chat.info.root == "/home/someone/tides"
            assert "at noon" in chat.branch()[1].text


def test_a_snapshot_sees_one_moment(team_database):
    store, other = team_database.archive().store, team_database.archive().store
    with store.snapshot():
        assert store.notes() == set()
        other.files.add_roots(["/logs"])
        assert store.files.roots() == []
    assert store.files.roots() == ["/logs"]


def test_a_transaction_whose_error_was_ignored_does_not_seem_to_commit(team_database):
    store = team_database.archive().store
    with pytest.raises(StoreError, match="rolled back"), store.transaction():
        store.set_note("halfway")
        with suppress(StoreError):
            store.database.connection.value("SELECT 1 / 0")
    assert store.notes() == set()


def test_an_error_in_a_batch_is_the_one_that_is_reported(team_database, caplog):
    db = team_database.archive().store.database.connection
    with pytest.raises(StoreError, match="division by zero"):
        db.batch([("SELECT 1 / 0", ()), *[("SELECT 1", ())] * 500])
    assert db.value("SELECT 2") == 2
    assert not caplog.records


def test_text_that_the_server_cannot_hold_is_mended(team_database):
    db = team_database.archive().store.database.connection
    row = db.row("SELECT %s::text, %s::text[]", ["a\0\ud800", ["b\0"]])
    assert row == ("a\ufffd?", ["b\ufffd"])


def test_a_lost_connection_is_made_again(team_database):
    store = team_database.archive().store
    store.set_note("before")
    disconnect(team_database, store)
    assert store.notes() == {"before"}


def test_a_transaction_does_not_carry_on_over_a_new_connection(team_database):
    store = team_database.archive().store
    with pytest.raises(UnreachableError), store.transaction():
        store.set_note("first")
        disconnect(team_database, store)
        with suppress(UnreachableError):
            store.set_note("second")
        store.set_note("third")
    assert store.notes() == set()


def test_a_slow_statement_is_stopped(team_database):
    store = team_database.archive().store
    store.database.set_timeout(0.05)
    store.database.connection.raw.max_silence = None
    with pytest.raises(UnreachableError, match="statement timeout"):
        store.database.connection.value("SELECT pg_sleep(60)")


@pytest.mark.parametrize("statements", [1, 3])
def test_a_hung_server_is_given_up_on(team_database, statements):
    store = team_database.archive().store
    with frozen(backend_of(store)), pytest.raises(UnreachableError, match="no answer"):
        store.database.connection.raw.max_silence = 0.1
        store.database.connection.batch([("SELECT 1", ())] * statements)
    assert store.notes() == set()


def test_closing_ends_the_wait_of_another_thread(team_database):
    store = team_database.archive().store
    with ThreadPoolExecutor(1) as thread:
        db = thread.submit(lambda: store.database.connection).result()
        with frozen(thread.submit(backend_of, store).result()):
            waiting = thread.submit(store.notes)
            wait_until(db.raw.lock.locked)
            store.close()
            assert isinstance(waiting.exception(timeout=20), UnreachableError)


def test_a_server_that_never_greets_is_given_up_on(monkeypatch):
    monkeypatch.setattr(database, "CONNECT_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        team = Archive.open_team(f"postgresql://127.0.0.1:{silent.getsockname()[1]}/team")
        with pytest.raises(UnreachableError, match="timeout"):
            team.chats()


def test_one_member_writing_does_not_make_another_wait(team_database, add_chat):
    ann, chat_id = add_chat("ann")
    with ann.store.transaction():
        ann.store.chats.remove([chat_id])
        bob, other_id = add_chat("bob", session="bbbbbbbb")
    assert [chat.id for chat in bob.chats()] == [other_id]
