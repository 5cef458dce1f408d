import os
import subprocess
import sys

import pytest

from fieldterm.folders import data_folder
from fieldterm.screens.reader.screen import ReaderScreen
from tests.claude_logs import ClaudeLog
from tests.screens.driver import run_app


@pytest.fixture
def log(home, tmp_path):
    (tmp_path / "my project").mkdir()
    log = ClaudeLog()
    log.turn("Mend the sail", cwd=str(tmp_path / "my project"))
    log.write(home)
    other = ClaudeLog("bbbbbbbb", "dinghy")
    other.turn("Mend the oar")
    other.write(home)
    return log


@pytest.fixture
def claude(tmp_path, monkeypatch):
    """Stands where the agent's command would be, and notes how it was run."""
    (program := tmp_path / "bin" / "claude").parent.mkdir()
    program.write_text(f'#!/bin/sh\necho "$PWD: $*" > {tmp_path}/ran\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return tmp_path / "ran"


def titles(run, query):
    chats = {chat["id"]: chat["title"] for chat in run("list", "--json").json}
    return [chats[hit["chat"]] for hit in run("search", f"mend {query}", "--json").json]


def test_labels_show_filter_and_outlive_growth_and_a_lost_database(run, log, home):
    source = log.path(home).read_bytes()
    run("label", "aaaaaaaa", "--title", "Rigging", "--star", "--tag", "Boat", "--tag", "todo")
    assert log.path(home).read_bytes() == source
    log.turn("And the mast")
    log.write(home)
    for path in data_folder().glob("archive.db*"):
        path.unlink()
    assert "★ Rigging #boat #todo" in run("list").out
    assert titles(run, "tag:boat") == titles(run, "tag:starred") == ["Rigging"]
    assert titles(run, "-tag:boat") == ["Mend the oar"]
    after = run("label", "aaaaaaaa", "--title", "", "--no-star", "--untag", "todo", "--json").json
    assert (after["title"], after["starred"], after["tags"]) == ("Mend the sail", False, ["boat"])
    run("forget", "aaaaaaaa")
    assert "boat" not in (data_folder() / "labels.json").read_text()


@pytest.mark.parametrize("text", ["{", '{"version": 2}'])
def test_a_labels_file_that_cannot_be_read_is_reported_and_kept(run, log, text):
    run("index")
    (path := data_folder() / "labels.json").write_text(text)
    assert run("list").code == 0 and "labels.json" in run("doctor").out
    assert run("label", "aaaaaaaa", "--star").code == 1 and path.read_text() == text
    assert "is not a tag" in run("label", "aaaaaaaa", "--tag", "two words").err


def test_resume_shows_a_command_that_a_shell_takes(run, log, claude, tmp_path):
    shown = run("resume", "aaaaaaaa", "--show").out
    assert not claude.exists()
    subprocess.run(["sh", "-c", shown], check=True)
    assert claude.read_text() == f"{tmp_path}/my project: --resume {log.path(tmp_path).stem}\n"
    assert "folder is not on this machine" in run("resume", "bbbbbbbb").err


def test_an_id_cannot_pass_for_an_option(run, log, home, claude):
    log.path(home).rename(log.path(home).with_name("--dangerous.jsonl"))
    (chat,) = (chat for chat in run("list", "--json").json if "sail" in chat["title"])
    assert run("resume", chat["id"], "--show").code == 1


async def test_the_keys_in_the_app(run, archive, log, claude, tmp_path):
    run("index")
    async with run_app(archive) as app:
        await app.type("fsail", "enter")
        assert isinstance(app.screen, ReaderScreen)
        await app.press("r")
        assert claude.read_text().startswith(f"{tmp_path}/my project: --resume")
        await app.press("*", "R")
        await app.type("Rigging", "enter", "#")
        await app.type("boat, todo", "enter")
        assert "★ Rigging #boat #todo" in app.text
        await app.press("v", "E", "enter", "down", "enter")
        await app.type(str(tmp_path / "part.md"), "enter")
        assert "No secrets were recognised" in app.messages
        assert "Mend the sail" in (tmp_path / "part.md").read_text()
        assert "Done." not in (tmp_path / "part.md").read_text()
        await app.press("escape", "escape", "escape")
        assert "★ Rigging #boat #todo" in app.text
        await app.type("foar", "tab", "r")
        assert "dinghy && claude --resume" in app.text


def test_another_package_adds_a_source_as_the_manual_shows(home, tmp_path):
    from tests.conftest import ROOT

    manual = (ROOT / "docs" / "adding-a-source.md").read_text()
    (tmp_path / "shanty.py").write_text(manual.split("```python\n")[1].split("```")[0])
    (about := tmp_path / "shanty-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: shanty\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[fieldterm.sources]\nshanty = shanty:READER\nbad = none:X\n"
    )
    (logs := home / ".shanty" / "logs").mkdir(parents=True)
    (logs / "a.shanty").write_text("shanty 1 voyage-7\nme: Heave away\nai: Haul away\nsong: La\n")

    def fieldterm(*arguments, **variables):
        command = [os.path.join(os.path.dirname(sys.executable), "fieldterm"), *arguments]
        return subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True
        ).stdout

    fieldterm("index", logs)
    assert "Haul" not in fieldterm("search", "haul")
    fieldterm("index", PYTHONPATH=str(tmp_path))
    assert "Haul away" in fieldterm("search", "haul source:shanty", PYTHONPATH=str(tmp_path))
    report = fieldterm("doctor", PYTHONPATH=str(tmp_path))
    assert "shanty: song × 1" in report and "'bad' (none:X) was left out" in report
