import base64
import json

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources import read_head, reader_for
from fieldterm.chatlog.sources.dialogue.interruptions import is_interruption, is_refused
from fieldterm.chatlog.sources.work import work_of
from tests.chatlog.sources.copilot_builders import (
    SESSION,
    asked,
    event,
    returned,
    said,
    shutdown,
    start,
    write_events,
)


@pytest.fixture
def read(archive, tmp_path):
    def read(*events):
        write_events(tmp_path / "logs", [start(), *events])
        assert index(archive, [tmp_path / "logs"]).skipped == []
        (info,) = archive.chats()
        return archive.load(info.id)

    return read


def texts(chat, kind):
    return [block.text for block in chat.blocks() if block.kind == kind]


def calls(chat):
    return [block for block in chat.blocks() if block.tool]


def test_a_session_is_found_with_its_title_and_its_side_files_are_quiet(archive, home):
    log = write_events(home / ".copilot", [start(), asked(1, "Prune")])
    (log.parent / "files").mkdir()
    (log.parent / "files" / "notes.jsonl").write_text('{"a": 1}\n')
    assert index(archive, []).skipped == []
    log.with_name("workspace.yaml").write_text("cwd: /srv/orchard\nname: 'Pruning: 2'\n")
    index(archive, [])
    (info,) = archive.chats()
    assert (info.name, info.title) == ("orchard/0a1b2c3d", "Pruning: 2")
    assert reader_for(log, read_head(log)).resume_command(info) == [
        "copilot",
        f"--resume={SESSION}",
    ]


def test_all_that_the_person_typed_and_nothing_else_is_user(read):
    refusal = {"message": "The user rejected this tool call. User feedback: Spare the elm"}
    picture = {"type": "blob", "mimeType": "image/png", "data": base64.b64encode(b"png").decode()}
    chat = read(
        event(1, "system.message", content="You are an orchard keeper"),
        asked(2, "Prune", attachments=[picture, {"type": "file", "path": "/srv/orchard/map"}]),
        asked(3, "Carry on", isAutopilotContinuation=True),
        asked(4, "How to graft", source="skill-graft"),
        said(5, "", ("c1", "ask_user", {"question": "Which?"}), ("c2", "bash", {"command": "saw"})),
        returned(6, "c1", "User responded: The pear"),
        event(7, "tool.execution_complete", toolCallId="c2", success=False, error=refusal),
        event(8, "abort", reason="user"),
        event(9, "tool.user_requested", toolCallId="c3", arguments={"command": "ls"}),
        returned(10, "c3", "map"),
    )
    blocks = list(chat.blocks())
    assert texts(chat, "user") == ["Prune", "The pear", "Spare the elm", "!ls"]
    assert texts(chat, "context") == [
        "Attached: /srv/orchard/map",
        "Carry on",
        "How to graft",
        "map",
    ]
    assert blocks[0].images[0].key
    assert [is_refused(call) for call in calls(chat)] == [False, True]
    assert sum(map(is_interruption, blocks)) == 1


def test_edits_commands_and_commits_are_reported(read):
    chat = read(
        said(
            1,
            "",
            ("c1", "edit", {"path": "a.py", "old_str": "elm", "new_str": "oak"}),
            ("c2", "create", {"path": "b.py", "file_text": "ash\n"}),
            ("c3", "apply_patch", "*** Begin Patch\n*** Add File: c.py\n+yew\n*** End Patch"),
            ("c4", "bash", {"command": "pytest"}),
            ("c5", "bash", {"command": "git commit -m Plant"}),
        ),
        returned(2, "c1", "Updated", detailedContent="--- a\n+++ b\n@@ -7,1 +7,1 @@\n-elm\n+oak\n"),
        returned(3, "c2", "Created"),
        returned(4, "c3", "Added"),
        returned(5, "c4", "1 failed\n<exited with exit code 2>"),
        returned(6, "c5", "[graft 1a2b3c4] Plant\n<shellId: 0 completed with exit code 0>"),
    )
    works = [work_of(call) for call in calls(chat)]
    edits = [edit for work in works for edit in work.edits if edit.applied]
    assert [(edit.path, edit.action, edit.added_lines) for edit in edits] == [
        ("a.py", "modify", ["oak"]),
        ("b.py", "create", ["ash"]),
        ("c.py", "create", ["yew"]),
    ]
    assert edits[0].hunks[0].new_start == 7
    assert [call.failed for call in calls(chat)[3:]] == [True, False]
    assert works[3].commands[0].exit_status == 2
    assert len(works[4].commits) == 1


def test_interleaved_sub_agents_become_chats_of_their_own(read, archive):
    chat = read(
        asked(1, "Survey"),
        said(
            2, "", ("a", "task", {"description": "North"}), ("b", "task", {"description": "South"})
        ),
        asked(3, "Count the north", agent="a"),
        said(4, "Two pears", parentToolCallId="b"),
        said(5, "One elm", agent="a"),
        said(6, "Three trees"),
    )
    assert texts(chat, "reply") == ["Three trees"]
    north, south = (archive.load(call.tool.child) for call in calls(chat))
    assert (north.info.title, north.info.parent) == ("North", chat.info.id)
    assert [(block.kind, block.text) for block in north.blocks()] == [
        ("context", "Count the north"),
        ("reply", "One elm"),
    ]
    assert texts(south, "reply") == ["Two pears"]
    assert north.info.source_id != SESSION  # Or the session's id would name two chats.


@pytest.mark.parametrize(("second", "totals"), [((250, 12), (250, 12)), ((60, 5), (160, 10))])
def test_tokens_count_once_whether_or_not_a_resume_restarts_them(read, second, totals):
    first = [said(1, "Elm"), shutdown(2, 100, 5)]
    read(*first)
    info = read(*first, said(3, "Oak"), shutdown(4, *second, cached=40)).info
    assert (info.input_tokens, info.output_tokens) == totals


def test_a_rewound_turn_stays_in_our_copy_as_a_branch(read):
    kept = [asked(1, "One"), said(2, "Elm")]
    before = {block.address: block.text for block in read(*kept, asked(3, "Two")).blocks()}
    rewind = event(4, "session.info", infoType="rewind", message="Rewound")
    chat = read(*kept, rewind, asked(5, "Three"))
    assert before.items() <= {block.address: block.text for block in chat.blocks()}.items()
    assert [block.text for block in chat.blocks() if block.dropped] == ["Two"]
    assert chat.info.branches == 2


def test_a_split_event_is_joined_and_damage_is_counted(archive, tmp_path):
    split = json.dumps(asked(1, 'Fix\n{"a": 1}\n\nnow\u2028'), ensure_ascii=False)
    lines = [json.dumps(start()), split.replace("\\n", "\n"), '{"type": "user.mess']
    lines += [json.dumps(event(2, "orchard.frost")), json.dumps(said(3, "Fixed")), "\0\0\0"]
    write_events(tmp_path / "logs", []).write_text("\n".join(lines))
    report = index(archive, [tmp_path / "logs"])
    chat = archive.load(archive.chats()[0].id)
    assert [block.text for block in chat.blocks()] == ['Fix\n{"a": 1}\n\nnow', "Fixed"]
    assert len(report.skipped) == 1 and "line 9" in str(report.skipped)


def test_a_title_with_an_impossible_escape_does_not_lose_the_session(archive, home):
    log = write_events(home / ".copilot", [start(), asked(1, "Prune")])
    log.with_name("workspace.yaml").write_text('name: "\\U00110000"\n')
    assert "not valid YAML" in str(index(archive, []).skipped)
    assert [info.title for info in archive.chats()] == ["Prune"]
