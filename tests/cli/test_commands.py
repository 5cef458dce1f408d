import json
import os
import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.store import Archive
from fieldterm.folders import cache_folder, data_folder
from fieldterm.settings import save_setting
from tests.chatlog.sources.chatgpt_builders import save, simple, zipped
from tests.chatlog.store.connections import connection_of
from tests.claude_logs import ClaudeLog, address
from tests.conftest import ROOT

COMMAND = [sys.executable, "-c", "import sys, fieldterm.cli; sys.exit(fieldterm.cli.main())"]
HOSTILE = "[/bold] <<you>> \x1b]0;title\x07 \x1b[2J \x9b2J é🌊 marker"


@pytest.fixture
def log(home):
    log, agent = ClaudeLog(), ClaudeLog(agent="f00dfeed")
    log.user("When is high water?", uuid="ask")
    log.result(log.call("Bash", command="foo(a-b)"), "barnacle", failed=True)
    log.result(log.call("Task", prompt="Check"), "Checked", toolUseResult={"agentId": agent.agent})
    answer = log.reply("At noon.", usage=(30, 3))
    log.turn("Try the harbour hours", uuid="left")
    log.turn("Try the estuary", "Low at six.", parent=answer)
    agent.turn("Check", "All is well.")
    log.write(home)
    agent.write(home)
    return log


def failure(outcome, code=1):
    assert outcome.code == code
    assert "Traceback" not in outcome.err and "went wrong" not in outcome.err
    return outcome.err


def test_index(run, log):
    outcome = run("index")
    assert outcome.out == "1 chat and 1 sub-agent, 10 blocks. Read 2 files; skipped 0.\n"
    assert (outcome.code, outcome.err) == (0, "")
    assert run("index", "--json").json == {
        "chats": 1, "sub_agents": 1, "blocks": 10, "files_read": 0, "skipped": [],
    }  # fmt: skip


def test_a_quick_index_leaves_tool_output_for_later_and_says_so(run, log):
    run("index", "--quick")
    assert len(run("search", "noon", "--json").json) == 1
    assert "not all searchable" in run("search", "barnacle").err
    assert "not all searchable" in run("doctor").out
    run("index")
    assert len(run("search", "barnacle", "--json").json) == 1


def test_list_needs_no_index_first(run, log, home):
    (chat,) = run("list", "--json").json
    assert chat.items() >= {
        "name": "tides/aaaaaaaa", "source": "claude-code", "title": "When is high water?",
        "project": "tides", "updated": "2026-03-01T12:00:10Z", "user_turns": 3, "branches": 2,
        "tool_calls": 2, "input_tokens": 30, "output_tokens": 3,
    }.items()  # fmt: skip
    parent, child = run("list", "--all").out.splitlines()
    assert parent.startswith("2026-03-01  tides/aaaaaaaa") and "↳ All is well." in child
    log.path(home).unlink()
    assert "(source deleted)" in run("list").out


def test_tree(run, log):
    tree = run("tree", "aaaa", "--json").json
    ids = [node["id"] for node in tree["nodes"]]
    assert all(n["parent"] in (None, *ids[:at]) for at, n in enumerate(tree["nodes"]))
    assert [node["on_head"] for node in tree["nodes"]] == [True] * 4 + [False] * 2 + [True] * 2
    assert tree["head"] == ids[-1]
    (call,) = tree["nodes"][1]["blocks"]
    assert (call["text"], call["failed"]) == ("Bash\ncommand: foo(a-b)\n=> barnacle", True)
    assert f"├─○ [{address('left')}] Try the harbour hours\n●" in run("tree", "aaaa").out


def test_outline(run, log):
    text = run("outline", log.name).out
    assert "2 tool calls · 2.0 s · 1 failed · 1 sub-agent" in text
    assert "sub-agent tides/agent-f00dfeed" in text
    assert text.index("estuary") < text.index("Abandoned branch") < text.index("harbour")
    assert run("outline", log.name, "--json").json["text"] + "\n" == text


def test_read(run, log):
    text = run("read", log.name).out
    assert f"[{address('ask')}] user\nWhen is high water?" in text
    assert "barnacle" not in text and "harbour" not in text
    assert "barnacle" in run("read", log.name, "--full").out
    abandoned = run("read", log.name, f"{address('ask')}..{address('left')}").out
    assert "harbour" in abandoned and "estuary" not in abandoned


def test_read_says_how_to_continue(run, log):
    pages = [run("read", log.name, "--full", "--page-size", 1).out]
    while command := pages[-1].partition("Continue with: fieldterm")[2]:
        pages.append(run(*shlex.split(command)).out)
    assert len(pages) == 6 and "barnacle" in pages[1] and "Low at six." in pages[-1]
    assert run("read", log.name, "--page-size", 1, "--json").json["next"]


def test_a_hit_on_an_abandoned_branch_can_be_read(run, log):
    (hit,) = run("search", "harbour", "--json").json
    assert (hit["address"], hit["kind"]) == (address("left"), "user")
    assert hit["snippet"] in run("read", hit["chat"], hit["address"]).out


@pytest.mark.parametrize(
    ("words", "count"),
    [
        (["foo("], 1), (["a-b"], 1), (['"'], 0), (["'"], 0), ([""], 0), (["*"], 0),
        (["AND"], 0), (["NEAR(a", "b)"], 0), (["text:noon"], 0), (["\udcff", "noon"], 1),
        (['"high', "water"], 1), (["try"], 2), (["try", "--limit", 1], 1),
        (["try", "-estuary"], 1), (["try", "-hours"], 1), (["--", "--noon"], 1),
        (["try", "--limit", "9" * 30], 2),
    ],
)  # fmt: skip
def test_queries(run, log, words, count):
    outcome = run("search", "--json", *words)
    assert (outcome.code, len(outcome.json)) == (0, count)


@given(st.lists(st.sampled_from([*"\"'()*-:^+{} \0\u0301_é海", "noon", "OR", "NOT", "tool:"])))
def test_any_query_searches(run, log, pieces):
    assert run("search", "--", "".join(pieces)).code == 0


@pytest.mark.parametrize(
    "command",
    ["list", "tree aaaa", "outline aaaa", "read aaaa", "read aaaa --full", "search marker"],
)
def test_chat_text_stays_text(run, home, command):
    log = ClaudeLog()
    log.turn(HOSTILE, HOSTILE)
    log.write(home)
    plain, as_json = run(*command.split()).out, run(*command.split(), "--json").out
    assert "␛[2J" in plain and (command.startswith("search") or "[/bold] <<you>>" in plain)
    assert not set("\x1b\x07\x9b") & set(plain + as_json)
    assert run("tree", "aaaa", "--json").json["nodes"][0]["blocks"][0]["text"] == HOSTILE


def test_damage_is_counted_and_the_rest_loads(run, log, home):
    first, *rest = log.lines()
    folder = log.write(home, b"".join([first, b"{broken\n", *rest])).parent
    save(folder / "noise.jsonl", bytes(range(256)))
    save(folder / "cut.zip", zipped({"conversations.json": [simple("c1")]})[:-30])
    save(folder / "conversations.json", [simple("c2"), {"title": "Bad", "mapping": 7}])
    outcome = run("index", "--json")
    reasons = {os.path.basename(s["path"]): s["reason"] for s in outcome.json["skipped"]}
    assert (outcome.code, outcome.json["chats"], outcome.err.count("Skipped in")) == (0, 2, 4)
    assert reasons[log.path(home).name].startswith("line 2: not valid JSON")
    assert "Bad" in reasons["conversations.json"]
    assert run("doctor", "--json").json["skipped"] == outcome.json["skipped"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent", None, "no such file"),
        ("empty.jsonl", b"", "No chats in"),
        ("notes.txt", b"Hello", "known format"),
        ("other.jsonl", b'{"a": 1}\n', "not a chat format"),
        ("blank.jsonl", b'{"parentUuid": null, "type": "assistant", "uuid": "a"}\n', "No chats in"),
        ("caf\udce9.jsonl", b"{}", "not UTF-8"),
    ],
)
def test_a_path_with_no_chats_fails_and_is_not_remembered(run, home, name, content, cause):
    if content is not None:
        (home / name).write_bytes(content)
    assert cause in failure(run("index", home / name))
    with Archive.open() as archive:
        assert archive.roots() == []


def test_the_files_of_a_field_document_are_not_reported_as_skipped(run, home):
    turn = {"t": "turn", "id": "t-1", "parent": None, "markdown": "<<you>>\nBake."}
    save(home / "bakery/metadata.edn", b'{"version" 2 "boxes" []}')
    save(home / "bakery/b1_ai4_chat_history_.md", turn["markdown"].encode())
    save(home / "bakery/b1_ai4_session_.jsonl", json.dumps(turn).encode() + b"\n")
    report = run("index", home / "bakery", "--json").json
    assert (report["chats"], report["skipped"]) == (1, [])


def test_an_empty_folder_fails_but_the_other_paths_load(run, log, home):
    (home / "empty").mkdir()
    outcome = run("index", home / "empty", log.path(home), "--json")
    assert "No chats in" in failure(outcome) and outcome.json["chats"] == 1


def test_with_no_chats_commands_say_where_they_looked(run, home):
    outcome = run("index")
    assert outcome.code == 0 and str(home / ".claude/projects") in outcome.err
    assert (run("list", "--json").json, run("list").out) == ([], "")
    assert "No chats yet" in run("list").err


@pytest.mark.parametrize(
    ("command", "code", "cause"),
    [
        ("read nothing", 1, "No chat is named 'nothing'"),
        ("tree tides/a", 1, "names 2 chats"),
        ("outline aaaa#absent", 1, "no lens 'absent'"),
        ("read aaaa 12", 1, "not an address"),
        (f"read aaaa {address('left')}..{address('ask')}", 1, "is not before"),
        ("search after:teatime", 1, "not a date"),
        ("read", 2, "CHAT"),
        ("search", 2, "QUERY"),
        ("search a --limit 0", 2, "above 0"),
        ("search a --jsno", 2, "--jsno"),
        ("list extra", 2, "extra"),
    ],
)
def test_refusals(run, log, command, code, cause):
    outcome = run(*command.split())
    assert cause in failure(outcome, code) and outcome.out == ""


def test_doctor(run, log, home):
    log.note("novelty")
    log.write(home)
    run("index")
    outcome = run("doctor", "--verify", "--json")
    assert (outcome.code, outcome.json["unknown"]) == (0, {"claude-code: record novelty": 1})
    assert {(p["exists"], p["chats"]) for p in outcome.json["places"]} == {(True, 1), (False, 0)}
    save_setting("theme", "drak")
    outcome = run("doctor")
    assert outcome.code == 1 and "no theme 'drak'" in outcome.out


def test_a_damaged_archive_is_set_aside_and_built_again(run, log):
    save(data_folder() / "archive.db", b"not a database" * 100)
    assert "set aside" in failure(run("list"))
    assert len(run("list", "--json").json) == 1
    assert "Set aside as damaged" in run("doctor").out


def test_a_newer_archive_is_left_alone(run, archive):
    connection_of(archive).execute("PRAGMA user_version = 99")
    assert "newer fieldterm" in failure(run("index"))
    assert connection_of(archive).execute("PRAGMA user_version").fetchone() == (99,)


def test_a_data_folder_that_cannot_be_made(run, home, monkeypatch):
    monkeypatch.setenv("FIELDTERM_HOME", str(save(home / "a-file", b"")))
    assert "a-file" in failure(run("list"))
    assert run("doctor").code == 1


def test_a_bug_is_one_line_and_a_saved_report(run, monkeypatch):
    monkeypatch.setattr(Archive, "chats", lambda *args, **flags: 1 / 0)
    outcome, report = run("list"), cache_folder() / "last-crash.txt"
    assert (outcome.code, outcome.err.count("\n")) == (1, 1) and str(report) in outcome.err
    assert "Traceback" in report.read_text()


def test_a_real_process_gives_valid_json_in_any_locale(home):
    log = ClaudeLog()
    log.turn("é🌊")
    log.write(home)
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [*COMMAND, "list", "--json"], cwd=ROOT, env=environment, capture_output=True
    )
    assert (done.returncode, done.stderr, json.loads(done.stdout)[0]["title"]) == (0, b"", "é🌊")


def test_a_real_process_ends_quietly_when_its_pipe_closes(home):
    log = ClaudeLog()
    log.turn("Talk", "on and on\n" * 100_000)
    log.write(home)
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*COMMAND, "read", "aaaa", "--full"], cwd=ROOT, stdout=pipe, stderr=pipe
    ) as process:
        assert process.stdout.readline() == b"# Talk\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
