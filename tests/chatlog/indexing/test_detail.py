import pytest

from fieldterm.chatlog.indexing import detail, index
from tests.archives import found
from tests.chatlog.store.connections import connection_of
from tests.claude_logs import ClaudeLog


@pytest.fixture
def logs(archive, home, monkeypatch):
    """Stored, with their tool output still to index, a chunk at a time."""
    monkeypatch.setattr(detail, "_BYTES_PER_COMMIT", 0)
    made = [ClaudeLog(letter * 8) for letter in "abc"]
    for number, log in enumerate(made):
        log.user("Count the fruit")
        log.result(log.call("Bash", command="ls"), f"quinces in crate{number}")
        log.write(home)
    index(archive, quick=True)
    return made


def test_a_chunk_that_changes_after_it_was_unpacked_is_indexed_as_it_now_is(archive, home, logs):
    steps = detail.index_detail(archive)
    assert next(steps) == 1
    for number, log in enumerate(logs):
        if not found(archive, f"crate{number}"):
            log.write(home, log.data().replace(b"quinces", b"medlars"))
    index(archive, quick=True)
    assert list(steps) == [2, 3]
    assert (len(found(archive, "medlars")), len(found(archive, "quinces"))) == (2, 1)


def test_a_slot_with_no_chunk_does_not_hold_up_the_rest(archive, logs):
    connection_of(archive).execute("INSERT INTO unindexed VALUES (1)")
    index(archive)
    assert detail.backlog_size(archive) == 0 and len(found(archive, "quinces")) == 3
