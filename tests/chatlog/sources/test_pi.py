import codecs
import json

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources.pi import READER
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared import json_lines
from fieldterm.chatlog.tool_text import split_tool_text
from tests.chatlog.sources.pi_builders import (
    USAGE,
    assistant,
    call,
    entry,
    header,
    message,
    result,
    user,
    write_log,
)
from tests.support import read_file, said

OPENING = [user(1, None, "Name a tree"), assistant(2, 1, "Elm")]


@pytest.fixture
def read(tmp_path):
    return lambda *entries: read_file(write_log(tmp_path, [header(), *entries]))


def texts(blocks):
    return [block.text for block in blocks]


def version_1(entries):
    first = {key: value for key, value in entries[0].items() if key != "version"}
    return [
        first,
        *({k: v for k, v in e.items() if k not in ("id", "parentId")} for e in entries[1:]),
    ]


def test_the_current_branch_leads_to_the_last_entry_of_any_type(read):
    entries = [*OPENING, user(3, 2, "Taller"), user(4, 2, "Shorter")]
    assert texts(read(*entries).chat.branch()) == ["Name a tree", "Elm", "Shorter"]
    assert texts(read(*entries, entry(5, 3, "label")).chat.branch())[-1] == "Taller"
    assert texts(read(*entries, user(5, None, "Afresh")).chat.branch()) == ["Afresh"]


def test_hidden_and_unknown_entries_are_links_in_the_chain(read):
    found = read(
        entry(1, None, "model_change", modelId="m"),
        user(2, 1, "a"),
        entry(3, 2, "context_edit", targetId="00000002", replacement=None),
        entry(4, 3, "novel"),
        message(5, 4, "oracle", content="b"),
        assistant(6, 5, {"type": "smell"}, "c"),
    )
    assert texts(found.chat.branch()) == ["a", "b", "[smell]", "c"]
    assert found.reading.unknown == {"record novel": 1, "role oracle": 1, "block smell": 1}


def test_text_that_no_person_typed_is_not_a_request(read):
    skill = '<skill name="prune" location="/s">\nCut.\n</skill>\n\nthe elm'
    chat = read(
        user(1, None, skill),
        entry(2, 1, "custom_message", content="a"),
        message(3, 2, "hookMessage", content="b"),
        entry(4, 3, "compaction", summary="c", retainedTail=[{"role": "user", "content": "x"}]),
        entry(5, 4, "branch_summary", summary="d", fromId="root"),
        message(6, 5, "bashExecution", command="ls", output="e", exitCode=0),
    ).chat
    kinds = ["user", "context", "context", "context", "summary", "summary", "user", "context"]
    assert [block.kind for block in chat.branch()] == kinds
    assert [b.text for b in chat.blocks() if b.kind == "user"] == ["/skill:prune the elm", "!ls"]


def test_parallel_calls_join_their_results_without_signatures_or_details(read):
    thought = {"type": "thinking", "thinking": "Hmm", "thinkingSignature": "OPAQUE"}
    chat = read(
        assistant(1, None, thought, call("a", "edit", path="x.py"), call("b", command="ls")),
        result(2, 1, "b", "no", isError=True),
        result(3, 2, "a", "ok", details={"diff": "OPAQUE"}),
        result(4, 3, "z", "stray", toolName="read"),
    ).chat
    _, edit, shell, stray = chat.branch()
    assert [split_tool_text(block)[1] for block in (edit, shell, stray)] == ["ok", "no", "stray"]
    assert (edit.tool.changed, edit.tool.ms, edit.failed) == (("x.py",), 2000, False)
    assert (shell.tool.family, shell.failed) == ("computing", True)
    assert len(chat.tips()) == 1 and "OPAQUE" not in str(texts(chat.blocks()))


def test_aborted_and_failed_replies(read):
    chat = read(
        assistant(1, None, call("a"), stopReason="aborted", usage={"input": 0}),
        assistant(2, 1, stopReason="error", errorMessage="400"),
    ).chat
    assert [block.kind for block in chat.branch()] == ["tool", "status", "failure"]


def test_a_picture(read):
    found = read(user(1, None, [{"type": "image", "data": "cG5n", "mimeType": "image/png"}]))
    assert found.blobs[found.chat.branch()[0].images[0].key] == b"png"


def test_every_kind_of_usage_counts_once(archive, tmp_path):
    entries = [
        user(1, None, "a"),
        assistant(2, 1, call("c")),
        result(3, 2, "c", "ok", usage=USAGE),
        entry(4, 3, "usage", usage=USAGE),
        entry(5, 4, "compaction", summary="s", usage=USAGE, tokensBefore=9000),
        assistant(6, 1, "elsewhere"),
    ]
    index(archive, [write_log(tmp_path, [header(), *entries, entries[1]])])
    (info,) = archive.chats()
    assert (info.input_tokens, info.output_tokens, info.branches) == (500, 25, 2)


@pytest.mark.parametrize("layout", [list, version_1])
def test_what_a_fork_copied_counts_in_the_original(archive, tmp_path, layout):
    write_log(tmp_path, layout([header(), *OPENING, user(3, 2, "x"), assistant(4, 3, "y")]))
    later = header("fork", parentSession="/gone/x_tree.jsonl", timestamp="2026-04-01T00:00:00Z")
    write_log(tmp_path, [later, *OPENING, user(5, 2, "x"), assistant(6, 5, "y")])
    index(archive, [tmp_path])
    assert {c.source_id: c.input_tokens for c in archive.chats()} == {"tree": 200, "fork": 100}


def test_addresses_survive_the_rewriting_of_a_version_1_log(tmp_path):
    entries = [
        header(),
        *OPENING,
        user(3, 2, "Same instant") | {"timestamp": OPENING[0]["timestamp"]},
    ]
    old = read_file(write_log(tmp_path, version_1(entries))).chat
    assert len(old.branch()) == 3
    assert read_file(write_log(tmp_path, entries)).chat.nodes == old.nodes


@pytest.mark.parametrize(
    "save",
    [
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data + b'{"type": "mess',
    ],
)
def test_encodings_and_line_ends_change_nothing(tmp_path, save):
    path = write_log(tmp_path, [header(), user(1, None, "a\u2028b HALF")])
    path.write_bytes(save(path.read_bytes().replace(b"HALF", rb"\ud83d")))
    found = read_file(path)
    assert said(found.chat.branch()) == [("user", "a\u2028b \ufffd")] and not found.reading.skipped


def test_damage_to_the_header_and_to_a_parent_loses_nothing_else(tmp_path):
    path = write_log(tmp_path, [header(), *OPENING, user(3, 2, "More")])
    lines = path.read_bytes().splitlines()
    path.write_bytes(b"\n".join([b"junk", lines[1], lines[2][:30], lines[3], b""]))
    found = read_file(path)
    assert texts(found.chat.branch()) == ["Name a tree", "More"]
    assert found.chat.info.source_id == "tree" and len(found.reading.skipped) == 2


def test_the_title_the_folder_and_resuming(read):
    names = [entry(n, n - 1, "session_info", name=f"Name {n}") for n in (3, 4)]
    info = read(*OPENING, *names).chat.info
    assert (info.title, info.name, info.folder) == ("Name 4", "orchard/tree", "/srv/orchard")
    assert READER.resume_command(info) == ["pi", "--session", "tree"]


@pytest.mark.parametrize("variable", ["", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"])
def test_logs_are_found_with_no_set_up(run, home, tmp_path, monkeypatch, variable):
    if variable:
        monkeypatch.setenv(variable, str(tmp_path))
    write_log((tmp_path if variable else home / ".pi/agent") / "sessions", [header(), *OPENING])
    run("index", "--quick")
    assert [chat["source"] for chat in run("list", "--json").json] == ["pi"]


def test_a_long_log_comes_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(json_lines, "BATCH_BYTES", 500)
    path = write_log(tmp_path, [header(), *(user(n + 1, n or None, "x") for n in range(300))])
    sizes = [len(part.nodes) for part in READER.read(Reading(path, print))]
    assert sum(sizes) == 300 and max(sizes) < 80


def test_the_real_samples_hold_what_their_raw_lines_do(archive, samples):
    assert index(archive, [samples / "pi"]).skipped == []
    assert len(archive.chats()) == len(list(samples.glob("pi/**/*.jsonl")))
    for info in archive.chats():
        with open(info.path, "rb") as file:
            raw = [each["message"] for each in map(json.loads, file) if "message" in each]
        replies = [each for each in raw if each["role"] == "assistant"]
        content = [part for each in replies for part in each["content"]]
        inputs = [r["usage"][key] for r in replies for key in ("input", "cacheRead", "cacheWrite")]
        blocks = list(archive.load(info.id).blocks())
        assert info.user_turns == sum(each["role"] in ("user", "bashExecution") for each in raw)
        assert info.tool_calls == sum(part["type"] == "toolCall" for part in content)
        assert info.input_tokens == sum(inputs)
        assert info.output_tokens == sum(each["usage"]["output"] for each in replies)
        assert sum(b.failed for b in blocks if b.tool) == sum(r.get("isError", 0) for r in raw)
        assert [block.text for block in blocks if block.kind == "reply"] == [
            text for part in content if (text := part.get("text", "").strip())
        ]


def test_a_renamed_log_with_a_note_above_it_is_still_claimed(tmp_path):
    log = write_log(tmp_path, [header(), *OPENING]).read_bytes()
    (path := tmp_path / "x.jsonl").write_bytes(b"# Saved today\n" + log)
    assert texts(read_file(path).chat.branch()) == ["Name a tree", "Elm"]
