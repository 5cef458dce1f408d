"""What a file holds decides how it is read, whatever it is called."""

import json

import pytest
import zstandard

from fieldterm.chatlog.sources import read_head, reader_for
from tests.chatlog.sources import codex_builders as codex
from tests.chatlog.sources.test_conformance import write
from tests.chatlog.specimens import gemini
from tests.support import read_file, said

NAMES = ["saved.json", "saved.jsonl", "saved.txt", "saved"]
ONE_FILE_SOURCES = [
    "atif", "chatgpt", "claude-ai", "claude-code", "codex", "fieldterm", "gemini", "llm", "pi",
]  # fmt: skip


def specimen(source, folder):
    write(source, folder, grown=True)
    files = (path for path in folder.rglob("*") if path.is_file())
    return max(files, key=lambda path: path.stat().st_size)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("source", ONE_FILE_SOURCES)
def test_a_renamed_file_reads_the_same(tmp_path, source, name):
    path = specimen(source, tmp_path / "logs")
    before = [said(chat.blocks()) for chat in read_file(path).chats]
    read = read_file(path.rename(tmp_path / name))
    assert before and [said(chat.blocks()) for chat in read.chats] == before
    assert not read.reading.skipped


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [
        gemini.HEADER | {"messages": [gemini.user("q", "Hi")]},
        {
            "session": {"id": "s", "instructions": ""},
            "items": [codex.message("user", "Hi")["payload"]],
        },
    ],
    ids=["gemini", "codex"],
)
def test_a_whole_document_under_any_name(tmp_path, document, indent, name):
    (path := tmp_path / name).write_text(json.dumps(document, indent=indent))
    read = read_file(path)
    assert said(read.chat.blocks()) == [("user", "Hi")] and not read.reading.skipped


@pytest.mark.parametrize("name", NAMES)
def test_a_compressed_rollout_under_any_name(tmp_path, name):
    lines = [codex.header(codex.uuid(1)), codex.message("user", "Hi")]
    (path := tmp_path / name).write_bytes(zstandard.compress(codex.as_bytes(lines)))
    assert said(read_file(path).chat.blocks()) == [("user", "Hi")]


@pytest.mark.parametrize("source", ["claude-code", "codex", "fieldterm", "gemini", "pi"])
def test_a_note_that_quotes_a_log_is_no_chat(tmp_path, source):
    quoted = specimen(source, tmp_path / "logs").read_bytes()
    (note := tmp_path / "note.md").write_bytes(b"It looks so:\n```\n" + quoted + b"```\n")
    assert reader_for(note, read_head(note)) is None


@pytest.mark.parametrize("ending", [".tmp-4021", ".unreadable-1770000000000"])
def test_what_gemini_leaves_from_a_failed_write_is_no_chat(tmp_path, ending):
    log = specimen("gemini", tmp_path / "logs")
    leftover = log.rename(log.with_name(log.name + ending))
    assert reader_for(leftover, read_head(leftover)) is None
