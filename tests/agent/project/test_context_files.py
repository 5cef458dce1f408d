import os

import pytest

from fieldterm.agent.customization.context_files import BUDGET_BYTES, context_file_parts
from fieldterm.folders import config_folder
from tests.agent.project.helpers import write


def read(folder):
    warnings = []
    parts = context_file_parts(folder, warnings.append)[1:]
    return {part.name: part.text for part in parts}, warnings


def test_files_join_from_the_user_down_to_the_working_folder(checkout):
    write(config_folder() / "AGENTS.md", "Mine.")
    write(checkout.root.parent / "AGENTS.md", "Above the checkout.")
    names = [
        "AGENTS.md", "GEMINI.md", "GOAL.md", "DESIGN.md", ".github/copilot-instructions.md",
        ".github/instructions/py.instructions.md", "a/CLAUDE.md", "a/b/AGENTS.md",
    ]  # fmt: skip
    for name in [*names, "a/b/c/AGENTS.md", "other/AGENTS.md"]:
        checkout.write(name, f"---\napplyTo: '*.none'\n---\nText of {name}")
    (checkout.root / "CLAUDE.md").symlink_to("AGENTS.md")

    parts, warnings = read(checkout.root / "a/b")
    assert next(iter(parts.values())).endswith("Mine.")
    assert list(parts)[1:] == names
    assert parts["a/CLAUDE.md"].startswith("## a/CLAUDE.md\n")
    assert "applyTo: '*.none'" in parts[".github/instructions/py.instructions.md"]
    assert not warnings


def test_the_budget_goes_to_the_nearest(checkout):
    write(config_folder() / "AGENTS.md", "Mine.")
    checkout.write("AGENTS.md", "é far " * 4000)
    checkout.write("a/AGENTS.md", "near " * 4000)
    parts, warnings = read(checkout.root / "a")
    assert list(parts) == ["AGENTS.md", "a/AGENTS.md"]
    assert parts["a/AGENTS.md"].count("near") == 4000
    assert parts["AGENTS.md"].endswith("left out.]")
    assert abs(sum(len(text.encode()) for text in parts.values()) - BUDGET_BYTES) < 150
    assert "the end of AGENTS.md" in warnings[0] and "config" in warnings[0]


@pytest.mark.parametrize("target", ["../private.md", ".env", ".git/notes.md"])
def test_a_link_cannot_bring_a_private_file(checkout, target):
    checkout.write(target, "private")
    (checkout.root / "AGENTS.md").symlink_to(target)
    parts, warnings = read(checkout.root)
    assert not parts
    assert "is a link" in warnings[0]


def test_files_as_people_save_them_and_files_that_are_not_text(checkout):
    (checkout.root / "AGENTS.md").write_bytes("one\r\ntwo\r\n".encode("utf-16"))
    (checkout.root / "CLAUDE.md").write_bytes(b"caf\xe9")
    (checkout.root / "GOAL.md").mkdir()
    os.mkfifo(checkout.root / "DESIGN.md")
    parts, warnings = read(checkout.root)
    assert parts == {"AGENTS.md": "## AGENTS.md\n\none\ntwo"}
    assert len(warnings) == 1 and "line 1 is not UTF-8" in warnings[0]
