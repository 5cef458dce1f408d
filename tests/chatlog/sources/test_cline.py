import json
from pathlib import Path

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources.work import work_of
from tests.chatlog.specimens.cline import (
    START,
    ask,
    message,
    request,
    say,
    write_session,
    write_task,
)
from tests.support import read_file, said

ROO = "rooveterinaryinc.roo-cline"
OPENING = [say(0, "task", "Plant an oak"), request(1, "<task>Plant an oak</task>")]
BLOCK = "------- SEARCH\nelm\n=======\noak\n+++++++ REPLACE"
ROO_BLOCK = "<<<<<<< SEARCH\n:start_line:3\n-------\nelm\n=======\noak\n>>>>>>> REPLACE"
PATCH = "*** Begin Patch\n*** Update File: a.txt\n@@\n-elm\n+oak\n*** End Patch"
COMMITTED = "[main 1234abc] Plant"


def task_of(folder, *records, **more):
    return read_file(write_task(folder, [*OPENING, *records], **more)).chat


def work_in(chat, field):
    return [each for block in chat.blocks() for each in getattr(work_of(block), field)]


@pytest.mark.parametrize(
    ("tool", "fields", "action", "removed"),
    [
        ("editedExistingFile", {"content": BLOCK}, "modify", ["elm"]),
        ("editedExistingFile", {"content": PATCH}, "modify", ["elm"]),
        ("editedExistingFile", {"content": "oak\n"}, "overwrite", []),
        ("newFileCreated", {"content": "oak\n"}, "create", []),
        ("appliedDiff", {"diff": ROO_BLOCK}, "modify", ["elm"]),
        ("appliedDiff", {"content": "@@ -3 +3 @@\n-elm\n+oak"}, "modify", ["elm"]),
        (
            "appliedDiff",
            {"batchDiffs": [{"path": "a.txt", "diffs": [{"content": ROO_BLOCK}]}]},
            "modify",
            ["elm"],
        ),
    ],
)
def test_each_form_of_edit(tmp_path, tool, fields, action, removed):
    call = ask(2, "tool", {"tool": tool, "path": "a.txt", **fields})
    [edit] = work_in(task_of(tmp_path, call, request(3, "[a_tool] Result:\nSaved")), "edits")
    assert (edit.path, edit.action) == ("a.txt", action)
    assert (edit.removed_lines, edit.added_lines) == (removed, ["oak"])


def test_a_refused_edit_counts_no_lines_and_its_reason_is_the_persons(tmp_path):
    chat = task_of(
        tmp_path,
        ask(2, "tool", {"tool": "editedExistingFile", "path": "a.txt", "content": BLOCK}),
        say(3, "user_feedback", "Not there", images=["data:image/png;base64,AAAA"]),
        request(4, "[replace_in_file for 'a.txt'] Result:\n\nThe user denied this operation."),
    )
    _, call, reason = chat.blocks()
    assert call.tool.cancelled == "refused" and work_in(chat, "edits")[0].added == 0
    assert (reason.kind, reason.text) == ("user", "Not there") and reason.images[0].key


def test_a_commands_output_is_joined_and_gives_its_commit(tmp_path):
    chat = task_of(
        tmp_path,
        ask(2, "command", "git commit -m PlantREQ_APP"),
        ask(3, "command_output", COMMITTED),
        say(3, "command_output", " 1 file changed"),
        request(4, "[execute_command for 'git commit -m Plant'] Result:\nCommand executed."),
    )
    [command] = work_in(chat, "commands")
    assert (command.text, command.exit_status) == ("git commit -m Plant", None)
    assert command.output == f"{COMMITTED}\n 1 file changed"
    assert [commit.hash for commit in work_in(chat, "commits")] == ["1234abc"]
    assert chat.info.folder == "/srv/orchard"


def test_roo_has_results_only_in_the_models_history_and_stores_total_tokens(tmp_path):
    result = {"type": "tool_result", "content": "Command executed. Exit code: 2\nOutput:\nno"}
    environment = {"type": "text", "text": "<environment_details><model>oak-2</model>"}
    chat = task_of(
        tmp_path,
        ask(2, "command", "make"),
        say(3, "api_req_started", {"tokensIn": 100, "cacheReads": 90, "tokensOut": 1}),
        extension=ROO,
        api_conversation_history=[
            {"role": "user", "ts": START + 1, "content": []},
            {"role": "user", "ts": START + 4, "content": [result, environment]},
        ],
    )
    [command] = work_in(chat, "commands")
    last = chat.nodes[chat.info.head]
    assert (command.exit_status, command.failed) == (2, True)
    assert (chat.info.source, last.model, last.usage.input) == ("roo", "oak-2", 10)


def test_a_subtask_is_a_sub_agent_whose_prompt_nobody_typed(tmp_path):
    call = ask(2, "tool", {"tool": "newTask", "content": "Dig"})
    parent = task_of(tmp_path, call, extension=ROO, task="1", history_item={"childIds": ["2"]})
    child = task_of(tmp_path, extension=ROO, task="2", history_item={"parentTaskId": "1"})
    assert parent.branch()[-1].tool.child == child.info.id
    assert child.info.parent == parent.info.id and child.branch()[0].kind == "context"


def test_questions_answers_and_unknown_records(tmp_path):
    question = {"question": "Which?", "options": ["Red", "White"], "selected": "Red"}
    records = [*OPENING, ask(2, "followup", question), say(3, "novelty"), say(4, "task_progress")]
    read = read_file(write_task(tmp_path, [*records, ask(5, "command", "ma", partial=True)]))
    assert said(read.chat.blocks())[1:] == [("reply", "Which?\n\n- Red\n- White"), ("user", "Red")]
    assert read.reading.unknown == {"novelty": 1}


def test_turns_that_a_restored_checkpoint_removes_stay_in_the_archive(archive, tmp_path):
    write_task(tmp_path / "logs", [*OPENING, say(2, "text", "Elm")])
    index(archive, [tmp_path / "logs"])
    write_task(tmp_path / "logs", [*OPENING, say(9, "text", "Oak")])
    index(archive, [tmp_path / "logs"])
    chat = archive.load(archive.chats()[0].id)
    assert [block.text for block in chat.branch()] == ["Plant an oak", "Oak"]
    assert "Elm" in [block.text for block in chat.blocks()]


@pytest.mark.parametrize("layout", ["task", "session"])
def test_a_file_that_is_cut_off_keeps_its_whole_records(tmp_path, layout):
    if layout == "task":
        path = write_task(tmp_path, [say(0, "task", "Kept"), say(1, "text", "Lost")])
    else:
        path = write_session(tmp_path, [message(0, "user", "Kept"), message(1, "user", "Lost")])
    path.write_text(path.read_text().partition("Lost")[0])
    read = read_file(path)
    assert said(read.chat.blocks()) == [("user", "Kept")]
    assert read.reading.skipped == ["message 2: the file is cut off"]


def test_a_sessions_calls(tmp_path):
    def use(name, **arguments):
        return {"type": "tool_use", "id": name, "name": name, "input": arguments}

    def result(name, content):
        return {"type": "tool_result", "tool_use_id": name, "content": content}

    outcomes = [
        {"query": "git", "result": COMMITTED, "success": True},
        {"query": "make", "result": "", "error": "Command exited with code 2", "success": False},
    ]
    calls = (
        use("run_commands", commands=["git commit -m Plant", {"command": "make", "args": ["a b"]}]),
        use("editor", path="a.txt", new_text="oak"),
        use("ask_question", question="Which?"),
    )
    results = (
        result("run_commands", outcomes),
        result("editor", json.dumps({"query": "edit", "result": "Made", "success": True})),
        result("ask_question", "Red"),
    )
    path = write_session(tmp_path, [message(1, "assistant", *calls), message(2, "user", *results)])
    path.with_name("17_abcde.json").write_text('{"cwd": "/srv/orchard"}')
    chat = read_file(path).chat
    assert [(c.text, c.exit_status) for c in work_in(chat, "commands")] == [
        ("git commit -m Plant", 0),
        ("make 'a b'", 2),
    ]
    assert [(e.action, e.added) for e in work_in(chat, "edits")] == [("create", 1)]
    assert len(work_in(chat, "commits")) == 1 and said(chat.blocks())[-1] == ("user", "Red")
    assert chat.info.name == "orchard/17_abcde"

    helper = read_file(write_session(tmp_path, [message(1, "user", "Dig")], "subagent", "h")).chat
    assert helper.info.parent == chat.info.id != helper.info.id
    assert said(helper.blocks()) == [("context", "Dig")]


def test_the_usual_places_on_linux_and_macos(archive, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    storage = Path("User/globalStorage")
    history = [{"role": "user", "content": [{"type": "text", "text": "Plant an oak"}]}]
    write_task(tmp_path / ".config/Code" / storage, OPENING, ROO, api_conversation_history=history)
    mac = tmp_path / "Library/Application Support/Cursor" / storage
    write_task(mac, OPENING, "kilocode.kilo-code", task="2")
    write_session(tmp_path / ".cline/data", [message(1, "user", "Hi")])
    assert index(archive).skipped == []
    assert sorted(chat.source for chat in archive.chats()) == ["cline", "kilo", "roo"]


def test_a_session_with_no_manifest_has_the_folder_that_the_model_was_told(tmp_path):
    path = write_session(tmp_path, [message(1, "user", "Hi")])
    told = {"system_prompt": "1. Platform: linux\n2. Working Directory: /srv/orchard\n"}
    path.write_text(json.dumps(json.loads(path.read_text()) | told))
    assert read_file(path).chat.info.folder == "/srv/orchard"
