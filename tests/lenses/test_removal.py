import json

import pytest

from fieldterm.demo import install_demo
from tests.claude_logs import ClaudeLog, address
from tests.released import run_released, unpack_release

CHAT = "tides/rollover"


@pytest.fixture
def stacked(archive, run, tmp_path):
    """The demo's `story`, its `gist` over that, and `top` over the gist."""
    install_demo(archive)
    (top := tmp_path / "top.md").write_text("<<ai>>\n<<source:lens:gist.b0>>\nIn short.")
    assert run("lens", "write", f"{CHAT}#story#gist", "top", top).code == 0


def lenses(run):
    return {
        f"{row['chat']}#{row['name']}": row["stale"] for row in run("lens", "list", "--json").json
    }


def test_a_rename_names_the_lenses_above_and_keeps_them_valid(stacked, run):
    before = run("read", f"{CHAT}#story#gist").out
    renamed = run("lens", "rename", CHAT, "story", "tale", "--json")
    assert renamed.json["above"] == [f"{CHAT}#story#gist", f"{CHAT}#story#gist#top"]
    assert f"{CHAT}#story#gist" in renamed.err
    assert lenses(run) == dict.fromkeys(
        [f"{CHAT}#tale", f"{CHAT}#tale#gist", f"{CHAT}#tale#gist#top"], False
    )
    assert "lens:tale.b0" in run("lens", "read", f"{CHAT}#tale", "gist").out
    assert run("read", f"{CHAT}#tale#gist").out == before.replace("story", "tale")


@pytest.mark.parametrize(("new", "cause"), [("story", "already has"), ("a b", "cannot name")])
def test_a_refused_rename_changes_nothing(stacked, run, new, cause):
    run("lens", "draft", CHAT, "other")
    before = lenses(run)
    refused = run("lens", "rename", CHAT, "other", new)
    assert (refused.code, lenses(run)) == (1, before) and cause in refused.err


def test_a_delete_names_the_lenses_above_and_asks(stacked, run):
    markup = run("lens", "read", CHAT, "story").out
    refused = run("lens", "delete", CHAT, "story")
    assert refused.code == 1 and f"{CHAT}#story#gist#top" in refused.err
    assert len(lenses(run)) == 3
    deleted = run("lens", "delete", CHAT, "story", "--yes")
    assert lenses(run) == {}
    kept = deleted.err.rpartition("kept as ")[2].strip()
    assert run("lens", "write", CHAT, "story", kept).code == 0
    assert run("lens", "read", CHAT, "story").out == markup


def test_a_lens_over_a_series_is_named_before_it_goes_stale(home, run, tmp_path):
    for session in ("aaaaaaaa", "bbbbbbbb"):
        (log := ClaudeLog(session)).turn(f"Chart the {session} tides", "They are charted.")
        log.write(home)
    run("index")
    for chat in ("tides/aaaaaaaa", "tides/bbbbbbbb"):
        run("lens", "draft", chat, "notes")
    (over := tmp_path / "over.md").write_text("<<ai>>\n<<source:lens:tides/aaaaaaaa#notes.b0>>\nA.")
    assert run("lens", "write", "series:tides/*@notes", "all", over).code == 0
    refused = run("lens", "rename", "tides/aaaaaaaa", "notes", "memo")
    assert refused.code == 1 and "series:tides/*@notes#all" in refused.err
    assert run("lens", "rename", "tides/aaaaaaaa", "notes", "memo", "--yes").code == 0
    assert lenses(run)["series:tides/*@notes#all"] is True


def test_a_released_lens_over_a_worktrees_lenses_still_resolves(home, run, tmp_path):
    log = ClaudeLog(project="pond/.claude/worktrees/otter")
    log.turn("Mend the sluice", "The sluice is mended.")
    log.write(home)
    script = """
import sys
from fieldterm.cli import main
assert main(["index"]) == main(["lens", "write", "otter/aaaaaaaa", "notes", sys.argv[1]]) == 0
assert main(["lens", "write", "series:otter/*@notes", "all", sys.argv[2]]) == 0
"""
    sources = [address(log.records[1]["uuid"]), "lens:otter/aaaaaaaa#notes.b0"]
    files = [tmp_path / "notes.md", tmp_path / "all.md"]
    for file, source in zip(files, sources, strict=True):
        file.write_text(f"<<ai>>\n<<source:{source}>>\nMended.")
    run_released(unpack_release(tmp_path / "release"), script, *files)
    run("index")
    assert lenses(run) == {"pond/aaaaaaaa#notes": False, "series:otter/*@notes#all": False}


def test_markdown_quotes_each_citation_in_a_footnote_without_its_secrets(home, run, tmp_path):
    key = "ghp_" + "a1B2" * 9
    log = ClaudeLog()
    asked = log.user("Why is it late?")
    answer = log.reply(f"I looked. {'The gauge sticks, ' * 8}with {key} in it. That is all.")
    log.write(home)
    run("index")
    markup = f"<<ai>>\n<<source:{address(asked)}..{address(answer)}>>\nThe gauge sticks."
    (file := tmp_path / "lens.md").write_text(markup)
    run("lens", "write", "tides", "notes", file)
    text = run("export", "tides#notes", "--format", "md").out
    assert "Sources: [^1]\n" in text and "ghp_" not in text
    footnote = text.splitlines()[-1]
    assert footnote.startswith("[^1]: The model, 2026-03-01: “The gauge sticks,")
    assert footnote.endswith(f"({address(asked)}..{address(answer)}, 2 blocks)")


@pytest.mark.parametrize("name", ["tides", "tides#notes"])
def test_a_page_can_leave_out_what_is_not_cited(home, run, tmp_path, name):
    log = ClaudeLog()
    cited = log.turn("Why is it late?", "The gauge sticks.")
    log.turn("And my salary?", "That is private.")
    log.write(home)
    run("index")
    page = ["export", name, "--format", "html", "--cited-only"]
    assert run(*page).code == 1
    (file := tmp_path / "lens.md").write_text(f"<<ai>>\n<<source:{address(cited)}>>\nStuck.")
    run("lens", "write", "tides", "notes", file)
    assert "salary" in run(*page[:-1]).out
    text = json.loads(run(*page, "--json").out)["text"]
    assert "The gauge sticks." in text and 'href="#cite-1"' in text and "salary" not in text
