import json
import subprocess
import sys

import pytest

from fieldterm.chatlog.hosts import sender
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources import read_head, reader_for
from fieldterm.chatlog.sources.vscode_copilot import READER
from fieldterm.chatlog.sources.work import work_of
from tests.chatlog.sources.copilot_builders import (
    SESSION,
    asked,
    event,
    push,
    request,
    returned,
    rounds,
    said,
    session,
    write_lines,
    write_operations,
)

FILE = {"scheme": "file", "path": "/srv/orchard/trees.py"}
TRANSCRIPT = f"GitHub.copilot-chat/transcripts/{SESSION}.jsonl"
TRANSCRIPT_START = event(0, "session.start", sessionId=SESSION, vscodeVersion="1.119.0")


@pytest.fixture
def storage(home):
    return home / ".config/Code/User/workspaceStorage/1f"


@pytest.fixture
def read(archive, storage):
    def read(first, *operations):
        write_operations(storage, first, *operations)
        assert index(archive, []).skipped == []
        (info,) = archive.chats()
        return archive.load(info.id)

    return read


def contents(chat):
    return [(block.kind, block.tool.name if block.tool else block.text) for block in chat.blocks()]


def terminal(command, exit_code, **fields):
    data = {"kind": "terminal", "commandLine": {"original": command}}
    data["terminalCommandState"] = {"exitCode": exit_code}
    return {"kind": "toolInvocationSerialized", "toolSpecificData": data, **fields}


@pytest.mark.parametrize(
    "user_folder",
    [
        ".config/Code/User",
        "Library/Application Support/Code - Insiders/User",
        ".vscode-server/data/User",
    ],
)
def test_sessions_are_found_and_nothing_else_of_a_workspace_is_read(archive, home, user_folder):
    storage = home / user_folder / "workspaceStorage/1f"
    write_operations(storage, session(request(1, "Prune", "Done")))
    write_lines(storage / "chatSessions/empty.json", [{**session(), "sessionId": "empty"}])
    write_lines(storage / "other.extension/log.jsonl", [{"a": 1}])
    (storage / "workspace.json").write_text('{"folder": "vscode-remote://ssh/srv/old%20orchard"}')
    assert index(archive, []).skipped == []
    (info,) = archive.chats()
    assert (info.source, info.folder) == ("vscode-copilot", "/srv/old orchard")


def test_a_response_reads_as_it_was_shown(read):
    edit = {"kind": "textEditGroup", "uri": FILE, "edits": [[{"text": "oak\n"}], []], "done": True}
    picture = {"kind": "image", "mimeType": "image/png", "value": {"0": 137, "1": 80}}
    implicit = {"id": "vscode.implicit.selection", "value": {"uri": FILE}}
    first = request(
        1,
        "Plant",
        {"kind": "thinking", "value": ["Which ", "tree?"]},
        "I will edit ",
        {"kind": "inlineReference", "inlineReference": FILE},
        ".",
        "\n```\n",
        {"kind": "codeblockUri", "uri": FILE, "isEdit": True},
        edit,
        "\n```\n",
        "Run:\n```sh\nmake\n```",
        variableData={"variables": [picture, implicit]},
    )
    failure = {"errorDetails": {"message": "Rate limited"}}
    chat = read(session(first, request(2, "Try Again", confirmation="Try Again", result=failure)))
    assert contents(chat) == [
        ("user", "Plant"),
        ("thinking", "Which tree?"),
        ("reply", "I will edit `trees.py`."),
        ("tool", "textEditGroup"),
        ("reply", "Run:\n```sh\nmake\n```"),
        ("context", "Try Again"),
        ("failure", "Rate limited"),
    ]
    blocks = list(chat.blocks())
    assert blocks[0].images[0].key
    assert work_of(blocks[3]).edits[0].added_lines == ["oak"]


def test_rounds_give_the_calls_and_the_response_gives_what_they_lack(read):
    change = {"filePath": FILE["path"], "oldString": "elm", "newString": "oak"}
    tree = {"node": {"children": [{"text": "1"}, {"text": "failed", "lineBreakBefore": True}]}}
    answers = {"answers": {"Tree": {"selected": ["Pear"], "freeText": "a small one"}}}
    result = rounds(
        ("run_in_terminal", {"command": "pytest"}, tree),
        ("replace_string_in_file", change, "String replacement failed: no match"),
        ("multi_replace_string_in_file", {"replacements": [change]}, "Edited"),
        ("vscode_askQuestions", {}, json.dumps(answers)),
    )
    edit = {"kind": "textEditGroup", "uri": FILE, "edits": [[{"text": "oak"}]]}
    parts = [terminal("pytest", 3), {"kind": "thinking", "value": "Wrong tree"}, edit, "Done"]
    chat = read(session(request(1, "Fix", *parts, result=result)))
    assert contents(chat) == [
        ("user", "Fix"),
        ("tool", "run_in_terminal"),
        ("thinking", "Wrong tree"),
        ("tool", "replace_string_in_file"),
        ("tool", "multi_replace_string_in_file"),
        ("tool", "vscode_askQuestions"),
        ("user", "Pear\na small one"),
        ("reply", "Done"),
    ]
    run, failed, applied, _ = (work_of(block) for block in chat.blocks() if block.tool)
    assert (run.commands[0].output, run.commands[0].exit_status) == ("1\nfailed", 3)
    assert (failed.edits[0].applied, applied.edits[0].applied) == (False, True)


def test_a_running_turn_is_replaced_and_nothing_is_repeated(read):
    running = session(request(1, "Plant", "Dig", result=None, modelState={"value": 2}))
    assert contents(read(running)) == [("user", "Plant"), ("reply", "Dig")]
    chat = read(
        running,
        {"kind": 2, "k": ["requests", 0, "response"], "i": 0, "v": [{"value": "Digging"}]},
        {"kind": 3, "k": ["requests", 0, "modelState"]},
        {"kind": 1, "k": ["requests", 0, "result"], "v": {"metadata": {"promptTokens": 70}}},
        {"kind": 1, "k": ["requests", 0, "completionTokens"], "v": 4},
        {"kind": 1, "k": ["customTitle"], "v": "Planting"},
    )
    assert contents(chat) == [("user", "Plant"), ("reply", "Digging")]
    assert (chat.info.title, chat.info.input_tokens, chat.info.output_tokens) == ("Planting", 70, 4)


def test_a_replaced_turn_is_a_branch_that_outlives_the_rewriting_of_the_log(read):
    one, two, three = (request(n, f"Ask {n}", f"Say {n}") for n in (1, 2, 3))
    chat = read(session(one, two), push(three, i=1))
    before = {block.address: block.text for block in chat.blocks()}
    assert chat.info.branches == 2
    assert chat.nodes[chat.info.head].blocks[0].text == "Say 3"
    chat = read(session(one, three, request(4, "Ask 4")))
    assert before.items() <= {block.address: block.text for block in chat.blocks()}.items()
    assert [block.text for block in chat.blocks() if block.dropped] == ["Ask 2", "Say 2"]


def test_a_transcript_gives_way_to_the_session_that_is_saved_later(read, archive, storage):
    (storage / "chatSessions").mkdir(parents=True)
    events = [TRANSCRIPT_START, asked(1, "Plant"), said(2, "Done")]
    write_lines(storage / TRANSCRIPT, events)
    index(archive, [])
    assert archive.chats()[0].user_turns == 1
    first = session(request(1, "Plant", "Done", timestamp="2026-06-01T10:00:01Z"))
    assert contents(read(first)) == [("user", "Plant"), ("reply", "Done")]
    write_lines(storage / TRANSCRIPT, [*events, asked(3, "Water")])
    chat = read(first, push(request(2, "Water", timestamp="2026-06-01T10:00:03Z")))
    assert contents(chat) == [("user", "Plant"), ("reply", "Done"), ("user", "Water")]


def test_a_transcript_on_a_server_is_tied_to_the_checkout_that_it_edits(archive, home, tmp_path):
    checkout = tmp_path / "orchard"
    (checkout / "src").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", checkout], check=True)
    arguments = json.dumps({"filePath": f"{checkout}/src/a.py", "content": "oak\n"})
    events = [
        asked(1, "Plant"),
        said(2, "", ("c1", "create_file", arguments)),
        returned(3, "c1", ""),
    ]
    storage = home / ".vscode-server/data/User/workspaceStorage/1f"
    write_lines(storage / TRANSCRIPT, [TRANSCRIPT_START, *events])
    index(archive, [])
    (info,) = archive.chats()
    assert (info.source, info.project, info.root) == ("vscode-copilot", "orchard", str(checkout))


def test_two_exports_of_one_file_name_are_two_chats(archive, tmp_path):
    for number in (1, 2):
        export = {"responderUsername": "GitHub Copilot", "requests": [request(number, "Hello")]}
        write_lines(tmp_path / "exports" / str(number) / "chat.json", [export])
    index(archive, [tmp_path / "exports"])
    assert len(archive.chats()) == 2
    other = write_lines(tmp_path / "api.json", [{"requests": [{"url": "/trees"}]}])
    assert reader_for(other, read_head(other)) is None


def test_a_damaged_operation_is_counted_and_the_rest_is_read(archive, storage):
    lost = {"kind": 1, "k": ["requests", 7, "result"], "v": {}}
    write_operations(storage, session(), lost, push("junk", request(1, "Plant", {"kind": "new"})))
    assert "requests/7/result" in str(index(archive, []).skipped)
    assert contents(archive.load(archive.chats()[0].id)) == [("user", "Plant")]


def test_a_copied_log_is_recognised_whatever_the_order_of_its_keys(tmp_path):
    path = write_lines(tmp_path / "copy.jsonl", [{"v": session(), "kind": 0}])
    assert reader_for(path, read_head(path)) is READER


def test_another_machine_sends_its_chats_and_nothing_else_of_a_workspace(home, storage):
    log = write_operations(storage, session())
    write_lines(storage / "other.extension/secrets.json", [{"token": "x"}])
    places = [(place.variable, place.below, place.defaults) for place in READER.places]
    wanted = json.dumps({"paths": [], "places": places, "known": {}, "forgotten": []})
    sent = subprocess.check_output(
        [sys.executable, "-I", sender.__file__], input=wanted.encode(), env={"HOME": str(home)}
    )
    assert str(log).encode() in sent and b"secrets.json" not in sent
