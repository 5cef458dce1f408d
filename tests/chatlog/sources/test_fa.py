import pytest

from fieldterm.chatlog.sources.fa import READER
from tests.chatlog.sources.pi_builders import assistant, entry, header, user, write_log
from tests.support import read_file

OPENING = [user(1, None, "a"), assistant(2, 1, "b"), user(3, 2, "c")]


@pytest.fixture
def read(home):
    return lambda *more: read_file(write_log(home / ".fah/sessions", [header(), *OPENING, *more]))


def test_the_place_or_the_header_tells_it_from_pi(run, home, tmp_path):
    write_log(home / ".fah/sessions/--srv--", [header(), *OPENING])
    run("index", "--quick")
    assert [chat["source"] for chat in run("list", "--json").json] == ["fa"]
    assert read_file(write_log(tmp_path, [header(metadata={}), *OPENING])).chat.info.source == "fa"


@pytest.mark.parametrize(("target", "branch"), [("00000002", ["a", "b"]), (None, [])])
def test_a_leaf_moves_the_tip_and_is_no_node(read, target, branch):
    found = read(entry(4, 3, "checkpoint", goal="x"), entry(5, 4, "leaf", targetId=target))
    assert [block.text for block in found.chat.branch()] == branch
    assert len(found.chat.nodes) == 3 and not found.reading.unknown


def test_an_entry_after_a_leaf_becomes_the_tip(read):
    chat = read(entry(4, 3, "leaf", targetId="00000002"), user(5, 2, "d")).chat
    assert [block.text for block in chat.branch()] == ["a", "b", "d"]


def test_only_a_named_session_can_be_resumed(read):
    assert READER.resume_command(read().chat.info) == []
    named = read(entry(4, 3, "session_info", name="pruning")).chat.info
    assert READER.resume_command(named) == ["fa", "--session", "pruning"]
