"""In every source, a person's words are `user`, and the program's are neither that nor `reply`."""

import json
import sqlite3
from contextlib import closing

import pytest

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.indexing import index
from tests.archives import found
from tests.chatlog.sources import atif_builders as atif
from tests.chatlog.sources import chatgpt_builders as chatgpt
from tests.chatlog.sources import codex_builders as codex
from tests.chatlog.sources import pi_builders as pi
from tests.chatlog.specimens import fieldterm as own
from tests.chatlog.specimens import gemini, opencode
from tests.support import read_file, said

THREAD, CHILD = codex.uuid(1), codex.uuid(9)
QUOTED = (
    'User has answered your questions: "Which "liner"?"="The "thick", "black" one", '
    '"When?"="Unanswered", "Who?"="Ann". You can now continue with the user\'s answers in mind.'
)
QUESTIONS = {"questions": [{"question": text} for text in ('Which "liner"?', "When?", "Who?")]}
FEEDBACK = "The user rejected permission to use this specific tool call with the following feedback"


def kinds(chat):
    return [block.kind for block in chat.branch()]


def requests(chat):
    assert all(len(children) == 1 for children in chat.children.values())
    return [block.text for block in chat.branch() if block.kind == "user"]


def rollout(folder, *lines):
    return codex.write_rollout(folder, THREAD, [codex.header(THREAD), *lines])


def goal(objective):
    return codex.event("thread_goal_updated", goal={"objective": objective, "status": "active"})


@pytest.mark.parametrize(
    ("wrapper", "heading"),
    [
        ("# Files mentioned by the user:\n\n## a.png: /srv/a.png", "## My request:"),
        ("# Files mentioned by the user:\n\n## a.png: /srv/a.png", "## My request for Codex:"),
        ("# Context from my IDE setup:\n\n## Active file: a.py", "## My request:"),
        ('<in-app-browser-context source="ui">A tab</in-app-browser-context>', "## My request:"),
        ("<in-app-browser-context>A tab</in-app-browser-context>", ""),
    ],
)
def test_codex_wrappers_are_context_and_the_request_is_the_title(
    archive, tmp_path, wrapper, heading
):
    rollout(tmp_path / "logs", *codex.turn(2, f"\n{wrapper}\n\n{heading}\nWhy?\n", "Rust.", 1))
    index(archive, [tmp_path / "logs"])
    (info,) = archive.chats()
    assert (info.title, info.user_turns) == ("Why?", 1)
    expected = [("user", "Why?"), ("context", wrapper), ("reply", "Rust.")]
    assert said(archive.load(info.id).branch()) == expected


@pytest.mark.parametrize(
    "notice",
    [
        "<heartbeat>\n  <automation_id>daily</automation_id>\n</heartbeat>",
        "Warning: apply_patch was requested via shell.",
        "Warning: The maximum number of unified exec processes you can keep open is 60.",
        "# Files mentioned by the user:\n\n## a.png: /srv/a.png\n\n## My request:",
    ],
)
def test_codex_notices_are_context_even_if_an_event_repeats_them(tmp_path, notice):
    chat = read_file(rollout(tmp_path, *codex.turn(2, notice, "Seen.", 1))).chat
    assert said(chat.branch()) == [("context", notice), ("reply", "Seen.")]


@pytest.mark.parametrize("typed", ["Warning: the lids are loose", "Explain\n## My request:\nthis"])
def test_a_codex_request_that_only_resembles_a_wrapper_stays_whole(tmp_path, typed):
    assert requests(read_file(rollout(tmp_path, *codex.turn(2, typed, "Seen.", 1))).chat) == [typed]


def test_a_codex_goal_is_one_request_unless_the_model_set_it(tmp_path):
    nudge = codex.message("user", '<codex_internal_context source="goal">Go on.')
    own = codex.call("c1", "create_goal", '{"objective": "Sweep up"}')
    lines = [goal("Fill the jars"), nudge, goal("Fill the jars"), nudge, goal("Label them")]
    lines += [own, goal("Sweep up"), *codex.turn(2, "/goal Lock up", "Yes.", 1, goal("Lock up"))]
    chat = read_file(rollout(tmp_path, *lines)).chat
    assert requests(chat) == ["Fill the jars", "Label them", "/goal Lock up"]


@pytest.mark.parametrize(
    "markup",
    ["<oai-mem-citation>\nMEMORY.md:1\n</oai-mem-citation>", '::git-stage{cwd="/"}\n::git-push{}'],
)
def test_markup_for_the_codex_app_is_no_reply(tmp_path, markup):
    quoted = f"It looks so:\n```\n{markup}\n```"
    replies = (codex.message("assistant", text) for text in (f"Nine.\n\n{markup}", markup, quoted))
    chat = read_file(rollout(tmp_path, *replies)).chat
    assert said(chat.branch()) == [("reply", "Nine."), ("context", markup), ("reply", quoted)]


def test_answers_to_codex_questions(tmp_path):
    answers = {"a": {"answers": ["Plum", "user_note: ripe ones"]}, "b": {"answers": []}}
    tag = "send_user_message_question_reply"
    later = f'<{tag}>\n[{{"question": "How many?", "answer": "Six"}}]\n</{tag}>'
    lines = [
        codex.call("c1", "request_user_input", "{}"),
        codex.output("c1", json.dumps({"answers": answers})),
        codex.call("c2"),
        codex.output("c2", json.dumps({"answers": answers})),
        *codex.turn(2, later, "Packed.", 1),
    ]
    assert requests(read_file(rollout(tmp_path, *lines)).chat) == ["Plum\nripe ones", "Six"]


@pytest.mark.parametrize("earlier", [[], [codex.event("error", message="Out of credit.")]])
def test_a_failed_codex_turn_gives_its_cause_once(tmp_path, earlier):
    end = codex.event("task_complete", error={"message": "Out of credit."})
    chat = read_file(rollout(tmp_path, codex.message("user", "Count"), *earlier, end)).chat
    assert said(chat.branch()) == [("user", "Count"), ("failure", "Out of credit.")]


def test_newer_codex_records_are_known_and_move_no_address(tmp_path):
    newer = [
        goal("Fill the jars"),
        codex.event("task_complete", error={"message": "Out of credit."}),
        codex.line("security_risk_score", score=0.1),
        codex.line("realtime_item", type="transcript_segment", role="user", text="Hello"),
        codex.line("inter_agent_communication", author="/root/a", content="Nine jars"),
    ]
    start, compaction = codex.message("assistant", "Looking."), codex.item("context_compaction")
    rest = [codex.call("c1"), compaction, codex.event("turn_aborted", reason="interrupted")]
    without = read_file(rollout(tmp_path, start, *rest)).chat
    read = read_file(rollout(tmp_path, start, *newer, *rest))
    assert not read.reading.unknown
    texts = {block.address: block.text for block in read.chat.branch()}
    assert {block.address: block.text for block in without.branch()}.items() < texts.items()
    assert {"Hello", "Nine jars"} < set(texts.values())


def spawn(*between):
    arguments = json.dumps({"task_name": "count", "message": "gAAAAAB" + "x9" * 40})
    started = codex.output("c1", '{"task_name": "/root/count"}')
    return [codex.call("c1", "spawn_agent", arguments), *between, started]


@pytest.mark.parametrize(
    "event",
    [
        codex.event("sub_agent_activity", event_id="c1", agent_thread_id=CHILD),
        codex.event(
            "item_completed",
            item={"type": "SubAgentActivity", "id": "c1", "agent_thread_id": CHILD},
        ),
    ],
)
def test_a_codex_spawn_is_linked_by_its_event_and_shows_no_cipher_text(tmp_path, event):
    (block,) = read_file(rollout(tmp_path, *spawn(event))).chat.branch()
    assert block.tool.child == chat_id("codex", CHILD)
    assert "gAAAA" not in block.text + block.tool.gist


def test_a_codex_spawn_with_no_event_is_linked_once_the_childs_header_is_there(archive, tmp_path):
    def add_child(thread, parent, task):
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent, "agent_path": task}}}
        codex.write_rollout(tmp_path / "logs", thread, [codex.header(thread, source=source)])
        index(archive, [tmp_path / "logs"])
        return archive.load(chat_id("codex", THREAD)).branch()[0].tool.child

    rollout(tmp_path / "logs", *spawn())
    assert add_child(codex.uuid(7), codex.uuid(2), "/root/count") == ""
    assert add_child(codex.uuid(8), THREAD, "/root/weigh") == ""
    assert add_child(CHILD, THREAD, "/root/count") == chat_id("codex", CHILD)


def test_a_deep_research_report_is_a_reply_after_its_call(archive, tmp_path):
    state = json.dumps({"report_message": chatgpt.message("assistant", "Neap tides are small.")})
    widget = chatgpt.message("tool", "", name="api_tool", chatgpt_sdk={"widget_state": state})
    messages = [
        chatgpt.message("user", "Research tides."),
        chatgpt.message("assistant", "{}", recipient="api_tool.call_tool"),
        widget,
        widget,
        chatgpt.message("assistant", "Started."),
    ]
    path = chatgpt.save(tmp_path / "logs" / "conversations.json", [chatgpt.chain(*messages)])
    assert kinds(read_file(path).chat) == ["user", "tool", "reply", "reply"]
    index(archive, [path])
    assert len(found(archive, "kind:reply neap")) == 1


def test_what_a_person_says_within_a_gemini_turn(tmp_path):
    def steer(words):
        return {"text": f"User steering update:\n<user_input>\n{words}\n</user_input>\nAdapt."}

    rejected = "Plan rejected. User feedback: Prune first\n\nThe plan is stored at: a.md"
    calls = [
        gemini.call("c1", '{"answers": {"0": "Plums", "1": "Today"}}', "ask_user"),
        gemini.call("c2", None, "exit_plan_mode"),
    ]
    ran = "I ran the following shell command:\n```sh\nls\n```\n\n"
    records = [
        gemini.reply("r1", "", toolCalls=calls),
        gemini.user("e1", [steer("Not a[0\\]"), gemini.response("c2", rejected, "exit_plan_mode")]),
        gemini.user("q2", [steer("Slower")]),
        gemini.user("q3", f"{ran}This produced the following result:\n```\nplum.txt\n```"),
        gemini.user("q4", "System: Please continue."),
        gemini.reply("r2", "Got it. Thanks for the context!"),
    ]
    chat = read_file(gemini.write_log(tmp_path, *records)).chat
    assert requests(chat) == ["Plums\nToday", "Prune first", "Not a[0]", "Slower", "!ls"]
    assert ("context", "plum.txt") in said(chat.branch()) and "reply" not in kinds(chat)
    assert chat.nodes[short_id("q2")].blocks[0].text == "Slower"


def test_what_a_person_says_within_an_opencode_turn(tmp_path):
    rejected = opencode.tool("bash", {"command": "rm"}, "", "error", error=f"{FEEDBACK}: Keep it")
    quoting = opencode.tool("read", {"filePath": "a"}, f"1: {FEEDBACK}: No")
    notice = opencode.text("The following tool was executed by the user", synthetic=True)
    messages = [
        opencode.reply("a", 1, opencode.tool("question", QUESTIONS, QUOTED)),
        opencode.reply("b", 2, rejected, rejected, quoting),
        opencode.user("c", 3, notice),
        opencode.reply("d", 4, opencode.tool("bash", {"command": "ls"}, "a.txt")),
    ]
    chat = read_file(opencode.write_database(tmp_path, opencode.session(*messages))).chat
    assert requests(chat) == ['The "thick", "black" one\nAnn', "Keep it", "!ls"]


def test_an_opencode_worktree_belongs_to_its_repository(tmp_path):
    folder = "/home/ann/.local/share/opencode/worktree/p1/calm-river"
    each = opencode.session(opencode.user("a", 0, "Hi"), directory=folder)
    with closing(sqlite3.connect(path := opencode.write_database(tmp_path, each))) as db:
        db.executescript(
            "CREATE TABLE project AS SELECT 'p1' AS id, '/farm/orchard' AS worktree;"
            "ALTER TABLE session ADD COLUMN project_id DEFAULT 'p1'"
        )
    info = read_file(path).chat.info
    assert (info.project, info.name, info.folder) == ("orchard", "orchard/one", folder)
    assert info.aliases == ("calm-river/one",)


def test_a_worktree_inside_a_repository_belongs_to_it(tmp_path):
    folder = "/srv/pond/.worktrees/otter"
    each = opencode.session(opencode.user("a", 0, "Hi"), directory=folder)
    paths = [
        codex.write_rollout(tmp_path, THREAD, [codex.header(THREAD, cwd=folder), goal("Hi")]),
        pi.write_log(tmp_path, [pi.header(cwd=folder), pi.user(1, None, "Hi")]),
        opencode.write_database(tmp_path, each),
        gemini.write_log(tmp_path, gemini.user("q", "Hi")),
    ]
    (paths[-1].parent.parent / ".project_root").write_text(folder)
    for path in paths:
        info = read_file(path).chat.info
        assert (info.project, info.folder) == ("pond", folder)


def test_pi_answers_attached_files_and_system_messages(tmp_path):
    file = '<file name="/srv/a.txt">\nElm\n</file>'
    entries = [
        pi.header(),
        pi.message(1, None, "system", content="Be brief."),
        pi.user(2, 1, f"{file}\nWhich tree?"),
        pi.assistant(3, 2, pi.call("c1", "question"), pi.call("c2", "question"), pi.call("c3")),
        pi.result(4, 3, "c1", "User selected: 2. Oak"),
        pi.result(5, 4, "c2", "User wrote: A tall one"),
        pi.result(6, 5, "c3", "User wrote: a line of some file"),
        pi.assistant(7, 6, "Oak."),
    ]
    read = read_file(pi.write_log(tmp_path, entries))
    assert requests(read.chat) == ["Which tree?", "Oak", "A tall one"]
    assert ("context", file) in said(read.chat.branch()) and not read.reading.unknown


def test_a_trajectory_converted_from_another_programs_log(tmp_path):
    def rejection(reason):
        text = f"The user doesn't want to proceed with this tool use. Then the user said:\n{reason}"
        return atif.step("agent", "", [("c", "Bash", {})], [atif.result("c", text)])

    child = atif.trajectory(atif.step("user", "Weigh it."), atif.step("agent", "12 kg"))
    steps = [
        atif.step("user", "<environment_context>/srv</environment_context>"),
        atif.step("agent", "", [("c", "AskUserQuestion", QUESTIONS)], [atif.result("c", QUOTED)]),
        rejection("Use rye"),
        rejection("Sift it"),
        atif.step("user", "Sift it"),
    ]
    run = atif.trajectory(*steps, subagent_trajectories=[child])
    main, sub_agent = read_file(chatgpt.save(tmp_path / "trajectory.json", run)).chats
    assert requests(main) == ['The "thick", "black" one\nAnn', "Use rye", "Sift it"]
    assert kinds(sub_agent) == ["context", "reply"] and sub_agent.info.title == "Weigh it."


def test_a_message_to_our_own_agent_in_mid_turn(tmp_path):
    own.write(tmp_path, grown=False)
    steer = {"type": "steer", "id": "also", "parent": "say1", "time": 1.0, "text": "And a shrub"}
    with (path := tmp_path / "chats/document.jsonl").open("a") as log:
        log.write(json.dumps(steer) + "\n")
    assert said(read_file(path).chat.branch())[-1] == ("user", "And a shrub")
