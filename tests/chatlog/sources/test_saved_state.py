"""A reader's saved state is used whole or not at all."""

import msgspec
import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources import read_head, reader_for
from fieldterm.chatlog.sources.opencode import database
from fieldterm.chatlog.sources.reader import CannotResumeError, Reading
from fieldterm.chatlog.sources.shared import saved_state
from tests.chatlog.sources.test_conformance import assert_holds, write

every_resuming_source = pytest.mark.parametrize(
    "source", ["claude-code", "codex", "pi", "opencode"]
)


@pytest.fixture(autouse=True)
def resume_small_databases(monkeypatch):
    monkeypatch.setattr(database, "READ_WHOLE_BELOW_BYTES", 0)


def read(path, offset=0, state=b""):
    reading = Reading(path, lambda key, data: None, offset=offset, state=state)
    if reader := reader_for(path, read_head(path)):
        list(reader.read(reading))
    return reading


@every_resuming_source
def test_a_state_with_no_version_or_another_version_is_refused(tmp_path, source):
    write(source, folder := tmp_path / "logs")
    readings = [read(path) for path in folder.rglob("*") if path.is_file()]
    first = next(reading for reading in readings if reading.offset and reading.state)
    assert read(first.path, first.offset, first.state).offset == first.offset

    version, state = msgspec.msgpack.decode(first.state)
    for other in (state, [version - 1, state], [version + 1, state]):
        with pytest.raises(CannotResumeError):
            read(first.path, first.offset, msgspec.msgpack.encode(other))


@every_resuming_source
def test_a_log_that_grew_is_read_whole_when_its_state_is_refused(
    archive, tmp_path, monkeypatch, source
):
    write(source, tmp_path / "logs")
    index(archive, [tmp_path / "logs"])
    monkeypatch.setattr(saved_state, "STATE_VERSION", saved_state.STATE_VERSION + 1)
    expected = write(source, tmp_path / "logs", grown=True)
    assert index(archive, [tmp_path / "logs"]).skipped == []
    assert_holds(archive, expected)
