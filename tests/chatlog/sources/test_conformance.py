"""What every reader must do. A new source joins by adding a module to tests/chatlog/specimens."""

import re
from importlib import import_module

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources import read_head, reader_for, readers
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.store import Archive
from tests.chatlog.store.connections import connection_of

every_source = pytest.mark.parametrize("source", [reader.name for reader in readers()])


def write(source, folder, grown=False):
    folder.mkdir(exist_ok=True)
    return import_module(f"tests.chatlog.specimens.{source.replace('-', '_')}").write(folder, grown)


def blocks_in(archive):
    chats = (archive.load(info.id) for info in archive.chats(sub_agents=True))
    return {(chat.info.id, b.address): b for chat in chats for b in chat.blocks()}


def assert_holds(archive, expected):
    chats = archive.chats()
    blocks = [block for info in chats for block in archive.load(info.id).blocks()]
    for kind, texts in (("user", expected.requests), ("reply", expected.replies)):
        assert sorted(block.text for block in blocks if block.kind == kind) == sorted(texts)
    assert sum(chat.input_tokens for chat in chats) == expected.input_tokens
    assert sum(chat.output_tokens for chat in chats) == expected.output_tokens


def assert_valid_tree(path):
    """As the reader gives it, before the archive has mended anything."""
    reader, nodes, heads = reader_for(path, read_head(path)), {}, {}
    for part in reader.read(Reading(path, lambda key, data: None)) if reader else ():
        ids = [node.id for node in part.nodes]
        assert len(set(ids)) == len(ids), path
        assert part.info.source in [each.name for each in readers()]
        nodes.setdefault(part.info.id, {}).update({node.id: node for node in part.nodes})
        heads[part.info.id] = part.info.head
    for chat, tree in nodes.items():
        assert heads[chat] is None or heads[chat] in tree, path
        rooted = {None}
        for node in tree.values():
            assert reader.name == "field" or re.fullmatch(r"[\w-]{1,12}", node.id), path
            walked = set()
            while node.id not in rooted and node.parent not in rooted:
                assert node.id not in walked and node.parent in tree, path
                walked.add(node.id)
                node = tree[node.parent]
            rooted |= {node.id, *walked}


@every_source
def test_nothing_is_lost_or_doubled_and_tokens_count_once(archive, tmp_path, source):
    expected = write(source, tmp_path / "logs", grown=True)
    assert len(expected.requests) > 1 and len(expected.replies) > 1
    assert index(archive, [tmp_path / "logs"]).skipped == []
    assert {chat.source for chat in archive.chats()} == {source}
    assert_holds(archive, expected)
    for path in filter(lambda path: path.is_file(), (tmp_path / "logs").rglob("*")):
        assert_valid_tree(path)


@every_source
def test_addresses_survive_growth_and_reindexing(archive, tmp_path, source):
    early = write(source, tmp_path / "logs")
    index(archive, [tmp_path / "logs"])
    assert_holds(archive, early)
    before = {key: block.text for key, block in blocks_in(archive).items()}
    late = write(source, tmp_path / "logs", grown=True)
    assert len(late.requests) > len(early.requests)
    index(archive, [tmp_path / "logs"])
    assert_holds(archive, late)
    after = blocks_in(archive)
    assert all(after[key].text.startswith(text) for key, text in before.items())
    assert not any(block.dropped for block in after.values())
    with Archive.open(tmp_path / "afresh") as afresh:
        index(afresh, [tmp_path / "logs"])
        assert {k: b.text for k, b in blocks_in(afresh).items()} == {
            k: b.text for k, b in after.items()
        }


@every_source
def test_a_file_that_is_cut_short_is_never_fatal_and_loses_nothing_stored(
    archive, tmp_path, source
):
    write(source, tmp_path / "logs", grown=True)
    index(archive, [tmp_path / "logs"])
    before = {key: block.text for key, block in blocks_in(archive).items()}
    for path in filter(lambda path: path.is_file(), (tmp_path / "logs").rglob("*")):
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    index(archive, [tmp_path / "logs"])
    after = blocks_in(archive)
    assert before.keys() <= after.keys()


def test_every_sample_is_read_as_a_valid_tree_with_nothing_skipped(archive, samples):
    assert index(archive, [samples]).skipped == []
    held = {path for (path,) in connection_of(archive).execute("SELECT path FROM holdings")}
    for credit in samples.glob("*/*/SOURCE.txt"):
        assert any(path.startswith(str(credit.parent.resolve())) for path in held), credit.parent
    for path in filter(lambda path: path.is_file(), samples.rglob("*")):
        assert_valid_tree(path)
