"""Each limit of docs/archive.md at its real size: the item is named, and the rest loads."""

import json

from fieldterm.chatlog import limits
from fieldterm.chatlog.indexing import index
from tests.archives import found
from tests.chatlog.sources.chatgpt_builders import save, simple, zipped
from tests.claude_logs import ClaudeLog


def only_skip(archive, *paths):
    (skip,) = index(archive, paths).skipped
    return f"{skip.path}: {skip.reason}"


def with_line(home, line):
    (log := ClaudeLog()).turn("apples", "pears")
    first, second = log.lines()
    return log.write(home, first + line + b"\n" + second)


def test_a_line_that_is_too_long(archive, home):
    path = with_line(home, b'{"type": "%s"}' % (b"x" * limits.MAX_LINE_BYTES))
    assert only_skip(archive) == f"{path}: line 2: longer than the limit of 64 MB"
    assert found(archive, "apples") and found(archive, "pears")
    path.unlink()


def test_a_line_that_is_nested_too_deep(archive, home):
    path = with_line(home, b'{"content": %s}' % (b"[" * 100_000 + b"]" * 100_000))
    assert only_skip(archive).startswith(f"{path}: line 2: nested")
    assert found(archive, "apples") and found(archive, "pears")


def test_a_conversation_that_is_nested_too_deep(archive, home):
    deep = json.loads("[" * limits.MAX_NESTING + "]" * limits.MAX_NESTING)
    export = [simple("one"), simple("two") | {"extra": deep}, simple("three")]
    reason = only_skip(archive, save(home / "conversations.json", export))
    assert "conversations.json" in reason and "nested more than 200 deep" in reason
    assert sorted(found(archive, "asked")) == ["Asked in one", "Asked in three"]


def test_a_zip_member_that_expands_too_far(archive, home):
    swollen = b"[" + b" " * limits.ZIP_EXPANSION_FROM + json.dumps(simple("two")).encode() + b"]"
    files = {"conversations-000.json": [simple("one")], "conversations-001.json": swollen}
    reason = only_skip(archive, save(home / "export.zip", zipped(files)))
    assert "conversations-001.json: it unpacks to over 200 times its size" in reason
    assert found(archive, "asked") == ["Asked in one"]
