"""One log at a time, through the reader alone."""

import base64
import codecs
import json

import pytest

from fieldterm.chatlog.sources import read_head, reader_for
from fieldterm.chatlog.sources.shared import json_lines
from fieldterm.chatlog.tool_text import split_tool_text
from tests.claude_logs import START, ClaudeLog, address
from tests.support import read_file, said

PICTURE = {
    "type": "image",
    "source": {
        "type": "base64",
        "media_type": "image/png",
        "data": base64.b64encode(b"png").decode(),
    },
}


@pytest.fixture
def log():
    return ClaudeLog()


@pytest.fixture
def read(log, home):
    return lambda data=None: read_file(log.write(home, data))


def texts(chat):
    return [block.text for block in chat.branch()]


def results(chat):
    return [split_tool_text(block)[1] for block in chat.branch() if block.tool]


def test_a_chat_is_named_by_its_folder_and_file(log, read):
    log.user("Plan accepted", cwd="/home/someone/tide_table.v2", sessionId="the-one-before")
    log.reply("Starting.", cwd="/elsewhere")
    chat = read().chat
    assert (chat.info.name, chat.info.source_id) == ("tide_table.v2/aaaaaaaa", log.session)
    assert (chat.info.folder, chat.info.updated) == ("/home/someone/tide_table.v2", START + 2)


def test_a_windows_folder_names_the_project(log, read):
    log.user("Hello", cwd="C:\\Users\\someone\\tides")
    assert read().chat.info.project == "tides"


def test_addresses_never_change_between_releases(log, read):
    log.user("Hello", uuid="u1")
    chat = read().chat
    assert (chat.info.id, chat.branch()[0].address) == ("f821c77d88ce", "b34513f82522.b0")


def test_the_lines_of_a_reply_are_one_node(log, read):
    log.user("When?")
    first = log.thinking("Look it up.", id="m")
    log.thinking("", id="m")
    log.reply(" \n", id="m")
    log.reply("Noon.", id="m")
    chat = read().chat
    assert said(chat.branch()) == [
        ("user", "When?"),
        ("thinking", "Look it up."),
        ("reply", "Noon."),
    ]
    assert chat.block(address(first, 1)).text == "Noon."


def test_a_rewind_forks_and_the_last_record_is_current(log, read):
    answer = log.turn("Start")
    abandoned = log.turn("Left", "Went left.")
    log.turn("Right", "Went right.", parent=answer, seconds=-3600)
    log.add("progress", parent=abandoned, data={})
    chat = read().chat
    assert texts(chat) == ["Start", "Done.", "Right", "Went right."]
    assert len(chat.tips()) == 2
    assert chat.block(address(abandoned)).text == "Went left."


def test_an_edited_first_request_is_a_second_root(log, read):
    log.turn("First try")
    log.turn("Second try", parent=None)
    chat = read().chat
    assert (texts(chat), len(chat.children[None])) == (["Second try", "Done."], 2)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_parallel_calls_and_progress_make_no_branch(log, read, order):
    log.user("Look")
    calls = [log.call("Read", id="m", file_path="a"), log.call("Grep", id="m", pattern="b")]
    for index in order:
        log.add("progress", parent=calls[index], data={"output": "half way"})
        log.result(calls[index], f"result {index}")
    log.reply("Seen.")
    chat = read().chat
    assert (len(chat.tips()), results(chat)) == (1, ["result 0", "result 1"])
    assert texts(chat)[-1] == "Seen."


def test_a_note_beside_a_result_makes_no_branch(log, read):
    log.user("Look")
    call = log.call("Read", file_path="a")
    log.add("system", content="A hook ran.")
    log.result(call, "text")
    answer = log.reply("Seen.")
    log.add("system", subtype="away_summary", content="You were reading.")
    log.turn("More", parent=answer)
    chat = read().chat
    kinds = [block.kind for block in chat.branch()]
    assert kinds == ["user", "tool", "status", "reply", "summary", "user", "reply"]
    assert len(chat.tips()) == 1


def test_the_chain_runs_through_hidden_and_unknown_records(log, read):
    answer = log.turn("One")
    log.turn("Abandoned")
    log.add("attachment", parent=answer, attachment={"type": "hook_success"})
    log.add("system", subtype="turn_duration", content="3 s")
    log.add("hologram", content="unseen")
    log.note("file-history-snapshot")
    log.note("weather")
    log.turn("Two")
    got = read()
    assert texts(got.chat) == ["One", "Done.", "Two", "Done."]
    assert got.reading.unknown == {"record hologram": 1, "record weather": 1}


def test_an_unknown_block_is_kept_and_counted(log, read):
    log.assistant({"type": "server_tool_use", "name": "almanac", "input": {"day": 3}})
    got = read()
    assert said(got.chat.branch()) == [("context", '[server_tool_use]\nalmanac\n{"day":3}')]
    assert got.reading.unknown == {"block server_tool_use": 1}


@pytest.mark.parametrize("known", [True, False])
def test_compaction_continues_the_branch(log, read, known):
    answer = log.turn("Before")
    log.add(
        "system",
        parent=None,
        subtype="compact_boundary",
        content="Compacted",
        logicalParentUuid=answer if known else None,
    )
    log.user("So far: tides.", isCompactSummary=True)
    log.turn("After")
    chat = read().chat
    assert said(chat.branch())[1:5] == [
        ("reply", "Done."),
        ("status", "Compacted"),
        ("summary", "So far: tides."),
        ("user", "After"),
    ]


def test_a_call_holds_its_result_time_and_changed_file(log, read):
    call = log.call("Edit", file_path="a.py", new_string="x = 1")
    log.result(call, "No match", failed=True, seconds=2.5, toolUseResult={"file": "second copy"})
    (block,) = read().chat.branch()
    tool = block.tool
    assert block.text == "Edit\nfile_path: a.py\nnew_string: x = 1\n=> No match"
    assert (tool.family, tool.failed, tool.ms, tool.changed) == ("editing", True, 2500, ("a.py",))


def test_either_half_of_a_call_can_be_missing(log, read):
    log.call("Bash", command="sleep 9")
    log.result("never-written", "stray output", parent=log.last)
    assert texts(read().chat) == ["Bash\ncommand: sleep 9", "unknown\n=> stray output"]


def test_pictures_in_requests_and_results(log, read):
    log.user([PICTURE, {"type": "text", "text": "This one"}])
    log.result(log.call("Read", file_path="a.png"), [{"type": "text", "text": "Shown"}, PICTURE])
    log.user([{"type": "image", "source": {"type": "url"}}])
    got = read()
    request, call, lost = got.chat.branch()
    assert got.blobs[request.images[0].key] == got.blobs[call.images[0].key] == b"png"
    assert (request.text, results(got.chat), lost.images[0].key) == ("This one", ["Shown"], "")


def test_an_api_error_is_a_failure_and_a_retry_a_status(log, read):
    log.user("Go")
    log.add("system", subtype="api_error")
    log.reply("API Error: 529", model="<synthetic>", isApiErrorMessage=True)
    chat = read().chat
    assert [block.kind for block in chat.branch()] == ["user", "status", "failure"]
    assert chat.nodes[chat.head].model == ""


def preview(path):
    return (
        f"<persisted-output>\nToo large. Saved to: {path}\n\nPreview:\nfirst\n</persisted-output>"
    )


@pytest.mark.parametrize("agent", [None, "abc"])
@pytest.mark.parametrize("there", [True, False])
def test_saved_output_replaces_its_preview(home, agent, there):
    log = ClaudeLog(agent=agent)
    text = preview(f"/another/machine/{log.session}/tool-results/b1.txt")
    log.result(log.call("Bash", command="make"), text)
    if there:
        saved = ClaudeLog().path(home).with_suffix("") / "tool-results/b1.txt"
        saved.parent.mkdir(parents=True)
        saved.write_text("first\nlast")
    assert results(read_file(log.write(home)).chat) == ["first\nlast" if there else text]


def test_a_preview_cannot_name_a_file_elsewhere(log, read, home):
    folder = log.path(home).with_suffix("") / "tool-results"
    folder.mkdir(parents=True)
    (home / "private.txt").write_text("not a tool's")
    (folder / "link.txt").symlink_to(home / "private.txt")
    previews = [preview(p) for p in (home / "private.txt", folder / "link.txt", folder / "../x")]
    for text in previews:
        log.result(log.call("Bash", command="make"), text)
    assert results(read().chat) == previews


@pytest.mark.parametrize(
    "opening",
    [
        "<local-command-stdout>", "<local-command-caveat>", "Caveat:", "<bash-stdout>",
        "<task-notification>", "<system-reminder>", "<ide_opened_file>", "<ide_selection>",
        "[Request interrupted by user", "Base directory for",
    ],
)  # fmt: skip
def test_injected_text_is_context(log, read, opening):
    log.user(f"{opening} words")
    assert [block.kind for block in read().chat.branch()] == ["context"]


@pytest.mark.parametrize("flag", [{"isMeta": True}, {"promptSource": "system"}])
def test_flagged_text_is_context(log, read, flag):
    log.user("Plain words", **flag)
    assert said(read().chat.branch()) == [("context", "Plain words")]


@pytest.mark.parametrize(
    ("content", "typed"),
    [
        ("<command-name>/plot</command-name><command-args>a b</command-args>", "/plot a b"),
        ("<command-message>plot</command-message>\n<command-name>/plot</command-name>", "/plot"),
        ("<bash-input>ls -l</bash-input>", "!ls -l"),
        ("<ide_selection>x = 1</ide_selection>\nWhy?", "Why?"),
        (["<ide_opened_file>a.py</ide_opened_file>", "Why?"], "Why?"),
        ("Why?\n<system-reminder>Be brief.</system-reminder>", "Why?"),
        ("What does <system-reminder> mean?", "What does <system-reminder> mean?"),
    ],
)
def test_what_was_typed_is_unwrapped_and_comes_first(log, read, content, typed):
    log.user(
        content if isinstance(content, str) else [{"type": "text", "text": t} for t in content]
    )
    first, *rest = read().chat.branch()
    assert (first.kind, first.text) == ("user", typed)
    assert all(block.kind == "context" for block in rest)


def test_a_prompt_typed_mid_turn_is_a_request_and_no_branch(log, read):
    log.user("Build")
    call = log.call("Bash", command="make")
    log.add("attachment", attachment={"type": "queued_command", "prompt": "And test"})
    log.result(call, "built")
    log.reply("Both done.")
    chat = read().chat
    assert said(chat.branch())[2:] == [("user", "And test"), ("reply", "Both done.")]
    assert (len(chat.tips()), results(chat)) == (1, ["built"])


def test_orphans_are_kept_and_join_the_record_before(log, read):
    log.turn("One", parent="in-another-file")
    log.turn("Two", parent="never-written")
    assert texts(read().chat) == ["One", "Done.", "Two", "Done."]


def test_parents_written_after_their_children(log, read):
    log.user("Look")
    log.result(log.call("Read", file_path="a"), "text")
    log.reply("Seen.")
    expected = read().chat.nodes
    log.records.reverse()
    assert read().chat.nodes == expected


def test_the_first_copy_of_a_uuid_counts(log, read):
    request = log.user("Original")
    answer = log.reply("Done.")
    log.user("Written again", uuid=request, parent=answer)
    assert texts(read().chat) == ["Original", "Done."]


def test_a_cycle_loses_nothing(log, read):
    log.user("A", uuid="a", parent="b")
    log.reply("B", uuid="b", parent="a")
    log.user("Self", uuid="c", parent="c")
    assert sorted(block.text for block in read().chat.blocks()) == ["A", "B", "Self"]


def test_records_alike_in_time_and_text_are_both_kept(log, read):
    log.user("yes")
    log.user("yes", seconds=0)
    assert texts(read().chat) == ["yes", "yes"]


def test_a_deep_chain_in_many_batches(log, read, monkeypatch):
    for number in range(1500):
        log.user(f"Step {number}")
        log.result(log.call("Bash", command="true"), "ok")
    whole = read().chat
    monkeypatch.setattr(json_lines, "BATCH_BYTES", 1000)
    assert len(whole.branch()) == 3000
    assert read().chat.nodes == whole.nodes


SAVED_AS = {
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\n"),
    "no last newline": lambda data: data[:-1],
    "half a last line": lambda data: data + b'{"parentUuid": "x", "type": "us',
    "joined lines": lambda data: data.replace(b"\n", b"", 1),
    "zeros after a crash": lambda data: data.replace(b"\n", b"\n\0\0\0", 1),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_way_a_file_is_saved_changes_nothing(log, read, form):
    log.turn("Marée\u2028haute\u2029?", "Midi 🌊")
    got = read(SAVED_AS[form](log.data()))
    assert (texts(got.chat), got.reading.skipped) == (["Marée\u2028haute\u2029?", "Midi 🌊"], [])


@pytest.mark.parametrize("bad", [rb"\ud83d", b"\xff"])
def test_unstorable_characters_are_replaced(log, read, bad):
    log.user("cut BAD here")
    details = {"agentId": "abc", "content": "BAD"}
    log.result(log.call("Task", prompt="Go"), "Gone", toolUseResult=details)
    got = read(log.data().replace(b"BAD", bad))
    assert texts(got.chat)[0] == "cut \ufffd here"
    assert got.chat.branch()[1].tool.child and not got.reading.skipped


def test_a_long_line_is_read_and_one_past_the_limit_is_named(log, read, monkeypatch):
    log.turn("x" * (2 << 20))
    assert len(texts(read().chat)[0]) == 2 << 20
    monkeypatch.setattr(json_lines, "MAX_LINE_BYTES", 1 << 20)
    got = read()
    assert (texts(got.chat), got.reading.skipped) == (
        ["Done."], ["line 1: longer than the limit of 1 MB"],
    )  # fmt: skip


@pytest.mark.parametrize(
    "line", [b"plain words", b"[1, 2]", b'{"uuid": 7}', b'{"type": "user", "uu', b"[" * 100_000]
)
def test_a_damaged_line_is_named_and_the_rest_loads(log, read, line):
    log.turn("One")
    first, second = log.lines()
    got = read(first + line + b"\n" + second)
    assert texts(got.chat) == ["One", "Done."]
    assert [reason[:7] for reason in got.reading.skipped] == ["line 2:"]


def test_a_record_after_a_cut_off_one_is_salvaged(log, read):
    log.turn("One")
    log.user("Two")
    first, second, third = log.lines()
    got = read(first + second[:60] + third)
    assert (texts(got.chat), len(got.reading.skipped)) == (["One", "Two"], 1)


def test_deep_arguments_cost_at_most_their_own_line(log, read):
    for depth in range(800, 1010):
        log.call("Bash", command=f"NEST{depth}")
    log.user("Still here")
    data = log.data()
    for depth in range(800, 1010):
        data = data.replace(f'"NEST{depth}"'.encode(), b"[" * depth + b"]" * depth)
    assert texts(read(data).chat)[-1] == "Still here"


@pytest.mark.parametrize(
    ("stamp", "time"),
    [("2026-03-01T14:00:00+02:00", START), (START * 1000, START), ("soon", 0), (None, 0)],
)
def test_times_in_other_forms(log, read, stamp, time):
    log.user("Hello", timestamp=stamp)
    assert [node.time for node in read().chat.nodes.values()] == [time]


@pytest.mark.parametrize(
    ("name", "claimed"),
    [("renamed.txt", True), ("notes.md", False), ("tool-results/b1.txt", False)],
)
def test_a_log_is_known_by_its_content(log, home, name, claimed):
    log.turn("Hello")
    path = home / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"A log looks like this:\n" * name.endswith(".md") + log.data())
    assert bool(reader_for(path, read_head(path))) == claimed


def test_a_log_quoted_inside_json_is_no_log(log, home):
    log.turn("Hello")
    path = home / "other.jsonl"
    path.write_text(json.dumps({"text": log.data().decode()}) + "\n")
    assert reader_for(path, read_head(path)) is None
