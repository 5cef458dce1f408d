import asyncio
import errno
import itertools
import os
import random
import signal
import subprocess
import sys
import threading

import pytest
import xxhash

from fieldterm.agent.repo.changes import FileChange, apply_changes
from fieldterm.agent.repo.hashline import ShownLines, header, plan_edits, tag_of
from fieldterm.agent.tools.definition import ToolCancelledError
from fieldterm.errors import FieldtermError


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nb\nc\n", b"X\nY\nc\n"),
        (b"a\r\nb\r\nc", b"X\r\nY\r\nc"),
        (b"\xef\xbb\xbfa\r\nb\r\n", b"\xef\xbb\xbfX\r\nY\r\n"),
        (b"z\r\na\nb\ncaf\xe9\n", b"z\r\nX\nY\ncaf\xe9\n"),
        ("a\nb\né\n".encode("utf-16"), "X\nY\né\n".encode("utf-16")),
    ],
)
async def test_an_edit_keeps_the_mode_line_ends_and_encoding(checkout, before, after):
    file = checkout.put("f", before)
    file.chmod(0o751)
    result = await checkout.run("patch", path="f", old="a\nb", new="X\nY")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (after, 0o751)
    assert result.files == [FileChange("f", before, after)]
    assert "-a\n-b\n+X\n+Y\n" in result.diffs[0].text

    file.write_bytes(before)
    first = 2 if before.startswith(b"z") else 1
    patch = f"{await checkout.header('f')}\nSWAP {first}.={first + 1}:\n+X\n+Y"
    await checkout.call("edit", patch=patch)
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (after, 0o751)
    assert checkout.names() == ["f"]


@pytest.mark.parametrize(
    ("old", "reason"),
    [
        ("x = 1", r"more than once \(at lines 1, 3\)"),
        ("aa", "more than once"),
        ("2:  aaa", "Leave out the line numbers"),
        ("\taaa", "only in whitespace"),
        ("absent", "is not in f"),
        ("", "is empty"),
    ],
)
async def test_a_patch_needs_one_exact_match(checkout, old, reason):
    file = checkout.put("f", "x = 1\n  aaa\nx = 1\n")
    with pytest.raises(FieldtermError, match=reason):
        await checkout.call("patch", path="f", old=old, new="y")
    await checkout.call("patch", path="f", old="x = 1", new=r"\1", replace_all=True)
    assert file.read_text() == "\\1\n  aaa\n\\1\n"


async def test_write_creates_and_overwrites_only_on_request(checkout):
    result = await checkout.run("write", path="./new/deep/f", content="a\r\n")
    assert (result.data, result.diffs[0].action) == ({"written": ["new/deep/f"]}, "create")
    file = checkout.root / "new/deep/f"
    assert file.stat().st_mode == checkout.put("plain").stat().st_mode
    with pytest.raises(FieldtermError, match="exists"):
        await checkout.call("write", path="new/deep/f", content="b\n")
    await checkout.call("write", path="new/deep/f", content="b\n", overwrite=True)
    assert file.read_bytes() == b"b\r\n"
    file.chmod(0o444)
    with pytest.raises(FieldtermError, match="read-only"):
        await checkout.call("write", path="new/deep/f", content="c\n", overwrite=True)


async def test_a_file_saved_during_the_approval_is_not_overwritten(checkout):
    file = checkout.put("f", "old\n")
    arguments = {"path": "f", "content": "agent\n", "overwrite": True}
    assert "-old\n+agent" in checkout.tools["repo.write"].preview(arguments).diffs[0].text
    file.write_text("person\n")
    with pytest.raises(FieldtermError, match="changed while"):
        await checkout.call("write", **arguments)
    assert file.read_text() == "person\n"


async def test_a_write_that_is_stopped_midway_is_still_reported(checkout, monkeypatch):
    started, resume = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda handle: (started.set(), resume.wait(60)))

    async def write():
        with pytest.raises(ToolCancelledError) as stopped:
            await checkout.run("write", path="f", content="a")
        return stopped.value.result

    task = asyncio.create_task(write())
    await asyncio.to_thread(started.wait, 60)
    task.cancel()
    resume.set()
    assert (await task).files == [FileChange("f", None, b"a")]
    assert (checkout.root / "f").read_text() == "a"


@pytest.mark.parametrize("failing", ["fsync", "replace"])
def test_a_failure_at_the_second_file_leaves_the_first(checkout, monkeypatch, failing):
    files = [checkout.put(name, "old") for name in "ab"]
    real, calls = getattr(os, failing), itertools.count(1)

    def fail_once(*arguments, **options):
        if next(calls) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(*arguments, **options)

    monkeypatch.setattr(os, failing, fail_once)
    with pytest.raises(FieldtermError, match="b: No space left"):
        apply_changes(checkout.scope, [FileChange(name, b"old", b"new") for name in "ab"])
    assert [file.read_text() for file in files] == ["old", "old"]
    assert checkout.names() == ["a", "b"]


KILLED_WRITER = """
import itertools, os, signal, sys
from fieldterm.agent.repo.changes import FileChange, apply_changes
from fieldterm.agent.repo.scope import Scope

scope, old, new = Scope(sys.argv[1], write=("**",), sandbox="off"), b"old" * 50_000, b"new" * 50_000
paths = [os.path.join(scope.root, name) for name in "ab"]
apply_changes(scope, [FileChange(name, None, old) for name in "ab"])
for step in itertools.count():
    for path in paths:
        with open(path, "wb") as file:
            file.write(old)
    if (child := os.fork()) == 0:
        steps = itertools.count()

        def kill_at_step(frame, event, function):
            if event == "c_return" and function.__name__ in sys.argv[2:] and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.setprofile(kill_at_step)
        apply_changes(scope, [FileChange(name, old, new) for name in "ab"])
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    states = [{old: "old", new: "new"}.get(open(path, "rb").read(), "torn") for path in paths]
    print(status, *states)
    if status != -signal.SIGKILL:
        break
"""


def test_kill_9_after_any_step_of_an_edit_leaves_each_file_old_or_new(checkout):
    steps = ["open", "write", "flush", "fchmod", "fsync", "replace", "unlink"]
    command = [sys.executable, "-c", KILLED_WRITER, str(checkout.root), *steps]
    outcomes = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    killed = -signal.SIGKILL
    assert set(outcomes.splitlines()) == {
        f"{killed} old old", f"{killed} new old", f"{killed} new new", "0 new new",
    }  # fmt: skip


def random_operations(chance, lines):
    """Returns the operations of a patch, and the lines that splicing a list gives."""
    operations, expected = [], list(lines)

    def add(text, start, stop, has_lines=True):
        count = chance.randint(1, 3) if has_lines else 0
        new = [chance.choice(["", "+x", " DEL 1", f"new {chance.random()}"]) for _ in range(count)]
        operations.append("\n".join([text, *(f"+{line}" for line in new)]))
        expected[start:stop] = new

    add("INS.TAIL:", len(lines), len(lines))
    last = len(lines)
    while last > 0:  # Going from the end keeps the original's numbers true for `expected`.
        first = chance.randint(max(1, last - 2), last)
        if chance.random() < 0.3:
            add(f"INS.POST {last}:", last, last)
        if chance.random() < 0.3:
            add(f"SWAP {first}.={last}:", first - 1, last)
        elif chance.random() < 0.3:
            add(f"DEL {first}.={last}", first - 1, last, has_lines=False)
        if chance.random() < 0.3:
            add(f"INS.PRE {first}:", first - 1, first - 1)
        last = first - 1
    if chance.random() < 0.5:
        add("INS.HEAD:", 0, 0)
    chance.shuffle(operations)
    return operations, expected


def test_random_patches_equal_list_splices(checkout):
    chance = random.Random(1)
    for _ in range(300):
        lines = [f"line {number}" for number in range(chance.randint(0, 12))]
        end = chance.choice(["\n", "\r\n"]) if lines else "\n"
        checkout.put("f", "".join(line + end for line in lines))
        shown = ShownLines()
        tag = shown.add("f", lines, range(1, len(lines) + 1))
        operations, expected = random_operations(chance, lines)
        [edit] = plan_edits(checkout.scope, "\n".join([header("f", tag), *operations]), shown)
        assert edit.change.after.decode() == "".join(line + end for line in expected)


async def test_the_tag_is_of_the_whole_file_without_trailing_blanks(checkout):
    checkout.put("f", "a \t\r\nb\r\n")
    tag = xxhash.xxh32_hexdigest(b"a\nb\n")[-4:].upper()
    assert (await checkout.read("f:2", hashline=True))["text"] == f"[f#{tag}]\n2:b"


async def test_a_stale_second_file_leaves_the_first_as_it_was(checkout):
    first, second = checkout.put("a", "one\n"), checkout.put("b", "two\n")
    patch = f"{await checkout.header('a')}\nDEL 1.=1\n{await checkout.header('b')}\nDEL 1.=1"
    second.write_text("changed\n")
    with pytest.raises(FieldtermError, match="stale: b has changed"):
        await checkout.call("edit", patch=patch)
    assert (first.read_text(), second.read_text()) == ("one\n", "changed\n")


async def test_a_change_that_keeps_the_tag_is_still_stale(checkout):
    twin = next(text for text in map(str, itertools.count()) if tag_of([text]) == tag_of(["one"]))
    checkout.put("f", "one\n")
    patch = f"{await checkout.header('f')}\nDEL 1.=1"
    checkout.put("f", f"{twin}\n")
    with pytest.raises(FieldtermError, match="stale"):
        await checkout.call("edit", patch=patch)


async def test_the_new_tag_covers_the_lines_whose_numbers_the_model_knows(checkout):
    file = checkout.put("f", "a\nb\nc\nd\ne\nf")
    patch = f"{await checkout.header('f')}\nSWAP 3.=3:\n+C\n+C2"
    new_header, *rows = (await checkout.call("edit", patch=patch))["text"].split("\n")
    assert rows == ["2:b", "3:C", "4:C2", "5:d"]
    with pytest.raises(FieldtermError, match="not shown line 6"):
        await checkout.call("edit", patch=f"{new_header}\nDEL 6.=6")
    await checkout.call("edit", patch=f"{new_header}\nDEL 1.=1\nDEL 4.=4\nINS.TAIL:\n+g")
    assert file.read_text() == "b\nC\nd\ne\nf\ng"


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ("{header}\nDEL 2.=4", "not shown line 4"),
        ("{header}\nINS.PRE 5:\n+x", "not shown line 5"),
        ("{header}\nDEL 9.=9", "no line 9"),
        ("{header}\nDEL 1.=2\nSWAP 2.=3:\n+x", "overlap at line 2"),
        ("{header}\nDEL 1.=3\nINS.POST 1:\n+x", "overlap"),
        ("{header}\nDEL 1.=1\n{header}\nDEL 2.=2", "two headers"),
        ("{header}\nSWAP 1.=1:\n+a", "as it is"),
        ("{header}\nSWAP 1.=1:", r"no \+text"),
        ("{header}\nSWAP 1.=1:\n+x\n\n+y", "Line 5 of the patch"),
        ("{header}\nDEL 1.=1\n+x", "right after SWAP or INS"),
        ("{header}\nDEL 3.=1", "ends before"),
        ("{header}\nDEL 0.=1", "expected SWAP"),
        ("{header}", "no operation"),
        ("[f#0000]\nDEL 1.=1", "No read of f"),
        ("DEL 1.=1", "starts with"),
        ("", "empty"),
    ],
)
async def test_a_bad_hashline_patch_writes_nothing(checkout, patch, reason):
    file = checkout.put("f", "a\nb\nc\nd\ne\n")
    with pytest.raises(FieldtermError, match=reason):
        await checkout.call("edit", patch=patch.format(header=await checkout.header("f:1-3")))
    assert file.read_text() == "a\nb\nc\nd\ne\n"
