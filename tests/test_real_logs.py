"""The real logs come out whole, and an upgrade moves nothing that a lens cites."""

import json
import shutil
from pathlib import Path

from benchmarks.completeness import compare
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store import Archive
from fieldterm.lenses.library import Library
from tests.released import run_released, unpack_release

# Indexes, drafts a lens over every chat, and prints each block and each citation's addresses.
WRITE_ARCHIVE = """
import contextlib, json, sys
import fieldterm
from fieldterm.chatlog.store import Archive
from fieldterm.cli import main
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import parse_lens

assert fieldterm.__file__.startswith(sys.argv[1])
with contextlib.redirect_stdout(sys.stderr):
    assert main(["index"]) == 0
chats = {}
with Archive.open() as archive:
    for info in archive.chats():
        with contextlib.redirect_stdout(sys.stderr):
            assert main(["lens", "draft", info.id, "story"]) == 0
        chat = archive.load(info.id)
        (file,) = (archive.folder / "lenses").glob(f"*--{info.id}/story.md")
        sources = [item for block in parse_lens(file.read_text()) for item in block.sources]
        chats[info.name] = {
            "path": info.path,
            "blocks": {block.address: block.text for block in chat.blocks()},
            "cited": {item: [b.address for b in chat.resolve(item)] for item in sources},
        }
json.dump(chats, sys.stdout)
"""


def test_all_that_the_logs_hold_is_in_the_archive_once(archive, real_logs):
    index(archive, [real_logs], quick=True)
    for name, row in compare(archive).items():
        assert row.in_logs > 0, name
        assert (row.missing, row.extra) == (0, 0), name
    assert [chat.name for chat in archive.chats() if chat.branches > 1] == []


def test_an_upgrade_keeps_every_name_address_and_citation(home, real_logs, tmp_path, run):
    shutil.copytree(real_logs, home, dirs_exist_ok=True)
    release = unpack_release(tmp_path)
    before = json.loads(run_released(release, WRITE_ARCHIVE, release))
    deleted = list(before)[::3]
    for name in deleted:
        Path(before[name]["path"]).unlink()

    assert run("index").code == 0
    gained = 0
    with Archive.open() as archive:
        for name, old in before.items():
            chat = archive.load(archive.find(name).id)
            blocks = {block.address: block for block in chat.blocks()}
            assert {at: blocks[at].text for at in old["blocks"]} == old["blocks"]
            assert not any(block.dropped for block in blocks.values())
            gained += len(blocks) - len(old["blocks"])
            assert chat.info.source_gone == (name in deleted)
            assert chat.info.branches == 1 or name in deleted
            for item, addresses in old["cited"].items():
                # A range may now pass over blocks that were missing or shown as abandoned.
                cited = [block.address for block in chat.resolve(item)]
                assert [at for at in cited if at in set(addresses)] == addresses
                assert (cited[0], cited[-1]) == (addresses[0], addresses[-1])
            assert Library(archive).read(chat, "story").blocks
    assert len(before) == 97 and gained > 0
