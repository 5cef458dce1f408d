"""What each source's log adds to the text of its calls."""

import json
from collections import Counter

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.sources.work import work_of
from fieldterm.chatlog.work.model import Hunk
from tests.chatlog.sources import codex_builders as codex
from tests.chatlog.sources import pi_builders as pi
from tests.chatlog.specimens import gemini, opencode
from tests.claude_logs import ClaudeLog
from tests.released import run_released, unpack_release
from tests.support import read_file

DIFF = "--- a.go\n+++ a.go\n@@ -7 +7 @@\n-return low\n+return high\n"
HUNKS = (Hunk(("-return low", "+return high"), 7, 7),)


def edits_in(chat):
    return [edit for block in chat.blocks() for edit in work_of(block).edits]


def claude_log(name, details, **arguments):
    log = ClaudeLog()
    log.user("Change it", gitBranch="main")
    call = log.call(name, file_path="/a.go", **arguments)
    log.result(call, "Updated.", toolUseResult=details, gitBranch="tides")
    return log


def replace_all_log():
    original = "\tlow + low\n" + "-\n" * 9 + "\treturn low\n"
    arguments = {"old_string": "low", "new_string": "high", "replace_all": True}
    return claude_log("Edit", {"originalFile": original}, **arguments)


def test_replace_all_counts_every_line_that_it_changed(home):
    chat = read_file(replace_all_log().write(home)).chat
    (edit,) = edits_in(chat)
    assert edit.added_lines == ["\thigh + high", "\treturn high"]
    assert [hunk.header for hunk in edit.hunks] == ["@@ -1,4 +1,4 @@", "@@ -8,4 +8,4 @@"]
    assert chat.info.git_branches == ("main", "tides")


def test_a_write_counts_what_it_replaced_and_keeps_its_tabs(home):
    patch = [{"oldStart": 1, "newStart": 1, "lines": [" a", "-  low", "+  high"]}]
    details = {"originalFile": "a\n\tlow\n", "structuredPatch": patch}
    log = claude_log("Write", details, content="a\n\thigh\n")
    (edit,) = edits_in(read_file(log.write(home)).chat)
    assert (edit.action, edit.hunks) == ("modify", (Hunk((" a", "-\tlow", "+\thigh"), 1, 1),))


@pytest.mark.parametrize("details", ["Error", {"originalFile": 7}, {"structuredPatch": [7]}])
def test_odd_details_leave_the_edit_that_the_call_gives(home, details):
    log = claude_log("Edit", details, old_string="low", new_string="high")
    (edit,) = edits_in(read_file(log.write(home)).chat)
    assert edit.added_lines == ["high"]


def test_a_redacted_block_has_none_of_the_lines_around_its_edit(home):
    details = {"originalFile": "password = 'hunter2-hunter2'\nlow\n"}
    log = claude_log("Edit", details, old_string="low", new_string="high")
    *_, block = read_file(log.write(home)).chat.blocks()
    redacted = Redactor().block(block)
    assert "hunter2" in repr(work_of(block)) and "hunter2" not in repr(redacted)


def test_a_released_archive_gains_exact_edits_from_its_logs(home, tmp_path):
    from fieldterm.chatlog.store import Archive

    replace_all_log().write(home)
    run_released(unpack_release(tmp_path), "from fieldterm.cli import main; main(['index'])")
    with Archive.open() as archive:
        (info,) = archive.chats()
        assert [edit.added for edit in edits_in(archive.load(info.id))] == [1]
        index(archive)
        assert [edit.added for edit in edits_in(archive.load(info.id))] == [2]


def test_codex_gives_places_deleted_lines_and_its_repository(tmp_path):
    patch = (
        "*** Begin Patch\n*** Update File: a.go\n@@\n-return low\n+return high\n"
        "*** Delete File: b.go\n*** End Patch"
    )
    changes = {
        "/srv/shop/a.go": {"type": "update", "unified_diff": DIFF},
        "/srv/shop/b.go": {"type": "delete", "content": "one\ntwo\n"},
    }
    git = {"branch": "main", "commit_hash": "ab" * 20}
    git["repository_url"] = "https://ada:secret@example.com/ada/shop.git"
    calls = [
        codex.item("custom_tool_call", name="apply_patch", call_id="c1", input=patch),
        codex.event("patch_apply_end", call_id="c1", success=True, changes=changes),
        codex.output("c1", "Success. Updated the following files:"),
    ]
    lines = [codex.header(codex.uuid(1), git=git), *codex.turn(2, "Go", "Done", 1, *calls)]
    chat = read_file(codex.write_rollout(tmp_path, codex.uuid(1), lines)).chat
    updated, deleted = edits_in(chat)
    assert updated.hunks == HUNKS and deleted.removed_lines == ["one", "two"]
    assert (chat.info.git_branches, chat.info.git_commits) == (("main",), ("ab" * 20,))
    assert chat.info.git_remotes == ("example.com/ada/shop",)


def test_gemini_gives_its_diff(tmp_path):
    arguments = {"file_path": "a.go", "old_string": "low", "new_string": "high"}
    call = gemini.call("c1", "Done", "replace", args=arguments, resultDisplay={"fileDiff": DIFF})
    path = gemini.write_log(tmp_path, gemini.reply("r1", "", toolCalls=[call]))
    assert [edit.hunks for edit in edits_in(read_file(path).chat)] == [HUNKS]


def test_pi_gives_its_diff(tmp_path):
    call = pi.call("c1", "edit", path="a.go", oldText="low", newText="high")
    result = pi.result(2, 1, "c1", "Done", details={"diff": "-7 return low\n+7 return high"})
    path = pi.write_log(tmp_path, [pi.header(), pi.assistant(1, None, call), result])
    assert [edit.hunks for edit in edits_in(read_file(path).chat)] == [HUNKS]


def test_opencode_gives_its_diff_and_exit_status(tmp_path):
    arguments = {"filePath": "a.go", "oldString": "\treturn low", "newString": "\treturn high"}
    calls = [
        opencode.tool("edit", arguments, metadata={"diff": DIFF}),
        opencode.tool("bash", {"command": "make"}, "No rule", metadata={"exit": 2}),
    ]
    session = opencode.session(opencode.reply("r1", 0, *calls), projectID="ab" * 20)
    chat = read_file(opencode.write_json(tmp_path / "saved.json", session)).chat
    edited, ran = map(work_of, chat.blocks())
    assert edited.edits[0].hunks == (Hunk(("-\treturn low", "+\treturn high"), 7, 7),)
    assert ran.commands[0].exit_status == 2 and chat.info.git_commits == ("ab" * 20,)


def logged_counts(log):
    """The lines added and removed by each change, according to Claude Code's own patches."""
    records = [json.loads(line) for line in log.read_bytes().split(b"\n") if b"edPatch" in line]
    for result in {record["uuid"]: record.get("toolUseResult") for record in records}.values():
        if isinstance(result, dict) and result.get("structuredPatch"):
            marks = [line[0] for hunk in result["structuredPatch"] for line in hunk["lines"]]
            yield result["filePath"], marks.count("+"), marks.count("-")


def test_line_counts_equal_those_of_the_real_logs(real_logs):
    ours, theirs = Counter(), Counter()
    for log in real_logs.glob(".claude/projects/*/*.jsonl"):
        theirs.update(logged_counts(log))
        nodes = [node for chat in read_file(log).chats for node in chat.nodes.values()]
        edits = [edit for node in nodes for block in node.blocks for edit in work_of(block).edits]
        changes = [edit for edit in edits if edit.applied and edit.action == "modify"]
        ours.update((edit.path, edit.added, edit.removed) for edit in changes)
    assert ours == theirs and ours.total() > 1000
