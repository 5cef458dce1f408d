"""An archive as the first release wrote it. Never regenerate it: later releases must open it."""

import gzip
from pathlib import Path

from fieldterm.chatlog.indexing.scan import scan
from fieldterm.chatlog.store import Archive
from tests.archives import contents, found

FIXTURE = Path(__file__).with_name("format-1.db.gz")
EXPECTED = {
    "tides/aaaaaaaa": [
        ("820e243dd85b.b0", "user", "When is high water?", False, [b"pixels"]),
        ("2ebf41112467.b0", "tool", "Bash\ncommand: almanac\n=> 12:04", False, []),
        ("a37da044d0cf.b0", "reply", "At noon.", False, []),
        ("b80053195d52.b0", "user", "And low water?", False, []),
        ("90ae3b6fa9e7.b0", "user", "Und Ebbe, 潮?", False, []),
        ("e43a2ef5222e.b0", "reply", "At six.", True, []),
    ],
    "tides/agent-abc12345": [
        ("50dc08dfe66c.b0", "context", "Check the moon.", False, []),
        ("88c59cad46f3.b0", "reply", "Full.", False, []),
    ],
}


def test_it_opens_whole_with_the_same_addresses(tmp_path):
    (tmp_path / "archive.db").write_bytes(gzip.decompress(FIXTURE.read_bytes()))
    chats = contents(tmp_path)[0]
    assert {name: blocks for name, (_, _, blocks) in chats.items()} == EXPECTED
    assert chats["tides/agent-abc12345"][0].parent == chats["tides/aaaaaaaa"][0].id
    assert chats["tides/aaaaaaaa"][0].output_tokens == 7
    with Archive.open(tmp_path) as archive:
        assert found(archive, "noon") == ["At noon."] and len(found(archive, "almanac")) == 1


def test_its_deleted_sources_are_noticed(tmp_path):
    (tmp_path / "archive.db").write_bytes(gzip.decompress(FIXTURE.read_bytes()))
    with Archive.open(tmp_path) as archive:
        paths = sorted(chat.path for chat in archive.all_chats())
        assert len(paths) == 2 and sorted(scan(archive, paths).gone) == paths
