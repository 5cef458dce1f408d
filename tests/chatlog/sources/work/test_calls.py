"""Work from a block alone, as for a chat whose log is gone."""

import json

import pytest

from fieldterm.chatlog.sources.work import may_edit, may_have_work, work_of
from fieldterm.chatlog.tool_text import add_result, call_block

PATCH = """*** Begin Patch
*** Add File: new.py
+print("é")
*** Update File: old.py
*** Move to: moved.py
@@ def tide():
-    return 1
+    return 2

@@
+# The end.
*** End of File
*** Delete File: gone.py
*** End Patch"""
APPLIED = "Success. Updated the following files:\nA new.py\n"
HERE_DOCUMENT = f"apply_patch <<'EOF'\n{PATCH}\nEOF\n"


def tool_block(name, arguments, result="ok", failed=False):
    block = call_block(name, "other", arguments)
    if result is not None:
        add_result(block, result)
    block.tool.failed = failed
    return block


def counts(block):
    return [(edit.path, edit.action, edit.added, edit.removed) for edit in work_of(block).edits]


REPLACEMENTS = [
    ("Edit", {"file_path": "a", "old_string": "x\ny", "new_string": "x\nz\nw"}),
    ("MultiEdit", {"file_path": "a", "edits": [{"old_string": "y", "new_string": "z\nw"}]}),
    ("replace", {"file_path": "a", "old_string": "y", "new_string": "z\nw"}),
    ("edit", {"filePath": "a", "oldString": "y", "newString": "z\nw"}),
    ("edit", {"path": "a", "oldText": "y", "newText": "z\nw"}),
    ("edit", {"path": "a", "edits": [{"oldText": "y", "newText": "z\nw"}]}),
    ("patch_box", {"box": "a", "old": "y", "new": "z\nw"}),
]


@pytest.mark.parametrize(("name", "arguments"), REPLACEMENTS)
def test_a_replacement_counts_only_if_it_was_applied(name, arguments):
    block = tool_block(name, arguments, "")
    assert may_edit(block) and counts(block) == [("a", "modify", 2, 1)]
    (failed,) = work_of(tool_block(name, arguments, "No.", failed=True)).edits
    (pending,) = work_of(tool_block(name, arguments, None)).edits
    assert failed.failed and pending.pending and failed.hunks and pending.hunks
    assert failed.added == failed.removed == pending.added == pending.removed == 0


def test_a_write_creates_only_if_its_result_says_so():
    arguments = {"file_path": "a", "content": "one\r\ntwo\x0cstill two\n"}
    assert counts(tool_block("Write", arguments, "File created")) == [("a", "create", 2, 0)]
    assert counts(tool_block("Write", arguments)) == [("a", "overwrite", 2, 0)]


def test_a_box_is_named_by_its_name_and_is_no_file():
    block = tool_block("set_box", {"box": "b17", "code": "x = 1"})
    block.tool.changed = ("Chart",)
    assert counts(block) == [("Chart", "overwrite", 1, 0)] and work_of(block).edits[0].is_box


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("apply_patch", PATCH),
        ("apply_patch", {"input": PATCH}),
        ("apply_patch", {"patchText": PATCH}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("local_shell", {"command": ["bash", "-lc", HERE_DOCUMENT]}),
        ("exec_command", {"cmd": HERE_DOCUMENT}),
        ("exec", f"text(await tools.apply_patch({json.dumps(PATCH)}));"),
        ("exec", f"const patch = `{PATCH}`;\nawait tools.apply_patch(patch);"),
    ],
)
def test_every_form_of_a_patch(name, arguments):
    block = tool_block(name, arguments, APPLIED)
    assert may_edit(block) and not work_of(block).commands
    assert counts(block) == [
        ("new.py", "create", 1, 0),
        ("moved.py", "modify", 2, 1),
        ("gone.py", "delete", 0, 0),
    ]
    added, moved, _ = work_of(block).edits
    assert added.added_lines == ['print("é")'] and moved.moved_from == "old.py"
    aborted = work_of(tool_block(name, arguments, "aborted by user"))
    assert [edit.failed for edit in aborted.edits] == [True] * 3


def test_a_patch_stands_if_the_rest_of_its_command_fails():
    arguments = {"cmd": f"cd src && {HERE_DOCUMENT}make test", "workdir": "/srv/shop"}
    block = tool_block("exec_command", arguments, f"{APPLIED}\nExit code: 2", failed=True)
    assert counts(block)[0] == ("/srv/shop/src/new.py", "create", 1, 0)
    assert work_of(block).commands[0].exit_status == 2


def test_a_patch_that_is_only_printed_is_no_edit():
    assert not counts(tool_block("shell", {"command": f"cat <<EOF\napply_patch\n{PATCH}\nEOF"}))


@pytest.mark.parametrize(
    ("name", "result", "failed", "output", "status"),
    [
        ("Bash", "Exit code 3\nlow", True, "low", 3),
        ("Bash", "Exit code 3", False, "Exit code 3", 0),
        ("Bash", "Refused.", True, "Refused.", None),
        ("Bash", "Command running in background", False, "Command running in background", None),
        ("Bash", None, False, "", None),
        ("bash", "low\n\nCommand exited with code 3", True, "low", 3),
        ("shell", "low\nExit code: 3", True, "low", 3),
        ("shell", "Exit code: 0\nWall time: 1\nOutput:\nExit code: 3", False, "Exit code: 3", 0),
        ("exec_command", "Chunk ID: 1\nProcess exited with code 3\nOutput:\nlow", True, "low", 3),
        ("exec_command", "Chunk ID: 1\nProcess running\nOutput:\nlow", False, "low", None),
        ("run_shell_command", "Output: low\nExit Code: 3\nProcess Group PGID: 9", True, "low", 3),
        ("run_shell_command", "Output: (empty)\nProcess Group PGID: 9", False, "", 0),
    ],
)
def test_a_command_has_its_output_and_status(name, result, failed, output, status):
    (command,) = work_of(tool_block(name, {"command": "tides"}, result, failed)).commands
    assert (command.text, command.output, command.exit_status) == ("tides", output, status)


def test_a_commit_in_a_script_or_in_later_output():
    report = "[main 1234abc] Add tides\n 1 file changed"
    script = """await tools.exec_command({"workdir": "/srv", cmd: 'git commit -m "Add tides"'})"""
    work = work_of(tool_block("exec", script, f"Script completed\nOutput:\n{report}"))
    assert [(commit.hash, commit.folder) for commit in work.commits] == [("1234abc", "/srv")]
    later = tool_block("write_stdin", {"chars": ""}, f"Chunk ID: 1\nOutput:\n{report}")
    assert [commit.subject for commit in work_of(later).commits] == ["Add tides"]


@pytest.mark.parametrize("name", ["Edit", "write", "apply_patch", "Bash", "shell", "exec"])
@pytest.mark.parametrize("odd", [None, 7, [1], {"a": 1}])
def test_a_call_of_an_odd_shape_has_no_work(name, odd):
    keys = ("file_path", "old_string", "edits", "content", "input", "workdir", "code")
    assert not work_of(tool_block(name, dict.fromkeys(keys, odd)))


def test_the_text_of_another_tool_is_never_loaded():
    block = tool_block("Read", {"file_path": "a"})
    block.fetch = lambda _: pytest.fail("The text was loaded.")
    assert not (may_have_work(block) or may_edit(block) or work_of(block))
