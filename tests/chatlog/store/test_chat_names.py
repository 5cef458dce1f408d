import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.errors import AmbiguousNameError, NotFoundError
from tests.claude_logs import ClaudeLog


@pytest.fixture(autouse=True)
def chats(archive, home):
    for log in (
        ClaudeLog("aaaa1111"),
        ClaudeLog("aaaa2222"),
        ClaudeLog("bbbb1111", project='50%_"é'),
        ClaudeLog("aaaa1111", agent="f00dfeed99"),
        *(ClaudeLog(f"cccc{number:04}", project="many") for number in range(12)),
    ):
        log.turn("Hello")
        log.write(home)
    index(archive)


def test_every_name_of_every_chat_finds_it(archive):
    for chat in archive.chats(sub_agents=True):
        for name in (chat.id, chat.id[:9], chat.name, chat.source_id, *chat.aliases):
            assert archive.find(name).id == chat.id


@pytest.mark.parametrize(
    ("prefix", "source_id"),
    [
        ("aaaa1", "aaaa1111"),
        ("tides/aaaa2", "aaaa2222"),
        ("50%", "bbbb1111"),
        ("agent-f0", "f00dfeed"),
    ],
)
def test_a_unique_prefix_is_enough(archive, prefix, source_id):
    assert archive.find(prefix).source_id.startswith(source_id)


def test_an_ambiguous_name_lists_the_candidates(archive):
    with pytest.raises(AmbiguousNameError, match=r"(?s)2 chats.*tides/aaaa.*tides/aaaa"):
        archive.find("aaaa")
    with pytest.raises(AmbiguousNameError, match=r"(?s)12 chats.*and 2 more"):
        archive.find("many/")


@pytest.mark.parametrize("name", ["", "%", "____", "ides/aaaa1111", "' OR 1 --", "\udcff", "\0"])
def test_a_name_is_never_a_pattern(archive, name):
    with pytest.raises(NotFoundError, match="fieldterm list"):
        archive.find(name)
