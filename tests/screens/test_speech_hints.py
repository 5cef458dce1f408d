"""The names that the transcriber is told to expect."""

import os

from fieldterm.agent.checkout.location import whole_scope
from fieldterm.chatlog.model import Block, Tool
from fieldterm.screens.speech_hints import interleave, names_in_checkout, names_in_turns


def test_names_come_from_the_last_turns_newest_first():
    blocks = [
        Block("user", "Why does TideTable fail, e.g. today?"),
        Block("tool", "other_name", Tool("read", gist="src/harbour.py")),
        Block("thinking", "private_name"),
        Block("reply", "The `ebb` branch of parse_row breaks TideTable."),
    ]
    assert names_in_turns(blocks) == ["ebb", "parse_row", "TideTable", "harbour.py"]


def test_names_come_from_the_last_changed_files_that_git_would_keep(tmp_path):
    root = tmp_path / "dinghy"
    (root / "rig").mkdir(parents=True)
    for age, name in enumerate(["built.log", "rig/halyard.py", "rig/__init__.py", "keel.md"]):
        (root / name).touch()
        os.utime(root / name, (1000 - age, 1000 - age))
    (root / ".gitignore").write_text("*.log\n")
    assert names_in_checkout(whole_scope(root)) == ["dinghy", "halyard", "rig", "keel"]


def test_no_source_crowds_out_another():
    assert interleave(["a", "b", "c"], ["x", "a"], []) == ["a", "x", "b", "c"]
