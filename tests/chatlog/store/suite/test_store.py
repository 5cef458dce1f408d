"""`Store` and `DerivationQueue`, on each back end."""

import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fieldterm.chatlog.store import StoreError, interface
from fieldterm.chatlog.store.project_interface import ProjectStore
from fieldterm.chatlog.store.records import WORK, ChatChange, ForgottenChat
from fieldterm.chatlog.store.turn_interface import TurnIndex
from fieldterm.chatlog.store.work_interface import WorkStore
from fieldterm.errors import FieldtermError
from tests.chatlog.store.suite.support import no_image


def in_another_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def test_notes(store):
    for note in ("one", "two", "one"):
        store.set_note(note)
    store.set_note("two", present=False)
    store.set_note("three", present=False)
    assert store.notes() == {"one"}


def test_a_transaction_is_unseen_until_it_ends_and_undone_if_it_fails(store):
    with store.transaction():
        store.set_note("kept")
        assert (store.notes(), in_another_thread(store.notes)) == ({"kept"}, set())
    with pytest.raises(ZeroDivisionError), store.transaction():
        store.set_note("undone")
        store.files.add_roots(["/logs"])
        raise ZeroDivisionError
    assert (in_another_thread(store.notes), store.files.roots()) == ({"kept"}, [])


def test_a_snapshot_sees_one_moment(store, coding):
    with store.snapshot():
        assert store.chats.get(coding.moon)
        in_another_thread(store.chats.forget, [ForgottenChat(coding.gauge, "", "print")])
        assert store.chats.chunk_numbers(coding.gauge) == [0]
    assert store.chats.chunk_numbers(coding.gauge) == []


def test_reads_that_were_named_ahead_give_the_same_answers(store, coding):
    reads = [store.notes, store.chats.totals, lambda: store.chats.get(coding.gauge)]
    expected = [read() for read in reads]
    with store.snapshot():
        store.prefetch(reads)
        assert [read() for read in reads] == expected


def test_upkeep_changes_no_chat(store, coding):
    before = store.chats.all()
    store.tune_for_bulk_writes()
    store.erase_deleted_data()
    store.verify()
    assert (store.chats.all(), store.damaged_copies(), store.disk_is_full) == (before, [], False)


def test_a_failure_becomes_a_message_with_its_cause(store):
    error = store.handle_failure(StoreError("the cause"))
    assert isinstance(error, FieldtermError) and "the cause" in str(error)
    store.close()
    store.close()


def test_the_queue_gives_the_newest_chats_first(store, coding):
    gauge, moon, agent = coding
    store.queue.add_all("words")
    store.queue.add_all("words")
    assert (store.queue.size("words"), store.queue.size("other")) == (3, 0)
    assert store.queue.chats("words", 2) == [agent, moon]
    store.queue.remove("words", agent)
    store.chats.forget([ForgottenChat(moon, "", "print")])
    assert store.queue.chats("words", 5) == [gauge]


def test_a_change_of_folder_queues_the_chats_work(store, coding):
    gauge = store.chats.get(coding.gauge)
    store.chats.write([ChatChange(gauge.id, gauge.revision, outdates_work=True)], no_image)
    assert store.queue.chats(WORK, 5) == [gauge.id]


@pytest.mark.parametrize(
    ("part", "attribute"),
    [
        (interface.Store, "store"),
        (interface.ChatStore, "chats"),
        (interface.FileStore, "files"),
        (interface.TextIndex, "text"),
        (interface.DerivationQueue, "queue"),
        (WorkStore, "work"),
        (ProjectStore, "projects"),
        (TurnIndex, "turns"),
    ],
)
def test_this_suite_uses_every_method_of_the_interface(part, attribute):
    suite = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    used = set(re.findall(rf"\b{attribute}\.(\w+)", suite))
    methods = {name for name, value in vars(part).items() if inspect.isfunction(value)}
    assert methods and methods - used == set()
