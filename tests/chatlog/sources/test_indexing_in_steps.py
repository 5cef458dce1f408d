"""Files that are indexed while they are being written must end up as if indexed once."""

from random import Random

import pytest
from msgspec.structs import replace

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store import Archive
from tests.chatlog.sources import random_logs
from tests.chatlog.sources.test_conformance import every_source, write
from tests.chatlog.specimens import opencode

WRITERS = [
    random_logs.write_claude_code,
    random_logs.write_codex,
    random_logs.write_gemini,
    random_logs.write_pi,
]


def every_line(data, random):
    return [at + 1 for at, byte in enumerate(data) if byte == ord("\n")]


def anywhere(data, random):
    return sorted(random.sample(range(len(data)), min(len(data), 5)))


def held(archive):
    """Each fact on its own, so that a difference is easy to see."""
    facts = {}
    for info in archive.chats(sub_agents=True):
        facts[info.id] = replace(info, revision=0)
        for node in archive.load(info.id).nodes.values():
            facts[info.id, node.id] = replace(node, blocks=[])
            for block in node.blocks:
                fields = block.kind, block.text, block.tool, block.images, block.dropped
                facts[info.id, block.address] = fields
    return facts


def assert_same_as_indexed_once(folder, scratch, cuts, random, backwards=False):
    """Writes the folder's files again, one after another, and indexes at every cut."""
    paths = sorted(folder.rglob("*"), reverse=backwards)
    files = {path: path.read_bytes() for path in paths if path.is_file()}
    for path in files:
        path.unlink()
    with Archive.open(scratch / "steps") as steps, Archive.open(scratch / "once") as once:
        for path, data in files.items():
            for size in [*cuts(data, random), len(data)]:
                path.write_bytes(data[:size])
                index(steps, [folder])
        index(once, [folder])
        assert held(once) and held(steps) == held(once)


@every_source
@pytest.mark.parametrize("cuts", [every_line, anywhere])
@pytest.mark.parametrize("backwards", [False, True])
def test_each_sources_specimen(tmp_path, source, cuts, backwards):
    write(source, tmp_path / "logs", grown=True)
    assert_same_as_indexed_once(tmp_path / "logs", tmp_path, cuts, Random(source), backwards)


def test_the_parts_of_an_old_opencode_message_may_arrive_last(archive, tmp_path):
    session = opencode.session(*(opencode.user(f"q{n}", n, f"Ask {n}") for n in range(4)))
    opencode.write_storage(tmp_path / "logs", session)
    parts = tmp_path / "logs" / "storage" / "part" / "msg_q0"
    away = parts.rename(tmp_path / "away")
    index(archive, [tmp_path / "logs"])
    away.rename(parts)
    index(archive, [tmp_path / "logs"])
    assert [chat.user_turns for chat in archive.chats()] == [4]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cuts", [every_line, anywhere])
@pytest.mark.parametrize("write_log", WRITERS)
def test_random_logs(tmp_path, write_log, cuts, seed):
    random = Random(seed)
    write_log(tmp_path / "logs", random)
    assert_same_as_indexed_once(tmp_path / "logs", tmp_path, cuts, random)
