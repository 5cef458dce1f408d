"""Values that no program should write, and that must cost no more than their own record."""

import io
import json
import re
import sqlite3
import sys
from contextlib import closing

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.limits import MAX_COUNT
from fieldterm.chatlog.model import Node, Usage
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.sources.claude_code.user_text import split_user_text
from fieldterm.chatlog.sources.codex.messages import shell_blocks
from fieldterm.chatlog.sources.field.edn import parse_edn
from fieldterm.chatlog.sources.shared.json_stream import stream_objects
from fieldterm.chatlog.store.counts import count_nodes
from fieldterm.chatlog.tool_text import call_block
from tests.chatlog.sources.test_conformance import assert_holds, write
from tests.chatlog.specimens import opencode
from tests.claude_logs import ClaudeLog
from tests.support import make_chat, read_file

TOKEN_COUNT = re.compile(
    r'("(?:\w+_tokens|input|output|cached|thoughts|total|reasoning|read|cache[RW]\w+)": ?)([\d.]+)'
)
# So long that work in its square would not end, while work in its length takes no time.
LONG = 1_000_000


def rewrite(folder, pattern, replacement):
    count = 0
    for path in folder.rglob("*.json*"):
        text, found = re.subn(pattern, replacement, path.read_text())
        path.write_text(text)
        count += found
    assert count


def pi_log(tmp_path, *messages):
    lines = ['{"type": "session", "id": "s", "cwd": "/srv"}']
    lines += [f'{{"type": "message", "message": {message}}}' for message in messages]
    (path := tmp_path / "log.jsonl").write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("source", ["atif", "claude-code", "codex", "gemini", "opencode", "pi"])
def test_token_counts_may_be_written_as_strings(archive, tmp_path, source):
    expected = write(source, tmp_path / "logs", grown=True)
    rewrite(tmp_path / "logs", TOKEN_COUNT, r'\1"\2"')
    index(archive, [tmp_path / "logs"])
    assert expected.input_tokens and expected.output_tokens
    assert_holds(archive, expected)


@pytest.mark.parametrize("number", ["9223372036854775807", "9" * 19, "-9223372036854775808"])
def test_absurd_figures_in_our_own_log_count_as_absent(archive, tmp_path, number):
    expected = write("fieldterm", tmp_path / "logs", grown=True)
    rewrite(tmp_path / "logs", r'"usage":\["",100', f'"usage":["",{number}')
    rewrite(tmp_path / "logs", r'"time":\d+', '"time":1e308')
    assert index(archive, [tmp_path / "logs"]).skipped == []
    expected.input_tokens = 0
    assert_holds(archive, expected)


def test_times_may_be_written_as_strings(tmp_path):
    write("chatgpt", tmp_path / "logs")
    rewrite(tmp_path / "logs", r'"create_time": [\d.]+', '"create_time": "1770000000.5"')
    chat = read_file(tmp_path / "logs" / "conversations.json").chat
    assert {node.time for node in chat.nodes.values()} == {1770000000.5}


def test_a_sum_of_tokens_stays_small_enough_to_store():
    spent = Usage("", MAX_COUNT - 1)
    activity = count_nodes(
        Node(str(n), None, [], model="ab"[n % 2], usage=spent) for n in range(6)
    ).activity
    assert activity.input_tokens == activity.usage[0].input == MAX_COUNT


def test_a_number_among_a_replys_content_is_passed_over(tmp_path):
    path = pi_log(tmp_path, '{"role": "assistant", "content": [7, "Ripe."]}')
    assert [block.text for block in read_file(path).chat.blocks()] == ["Ripe."]


@pytest.mark.parametrize(
    "message",
    [
        '{"role": %s}',
        '{"role": "bashExecution", "exitCode": %s}',
        '{"role": "user", "content": [{"type": %s}]}',
        '{"role": "assistant", "content": [{"type": "toolCall", "arguments": {"a": %s}}]}',
    ],
)
def test_nesting_just_short_of_what_can_be_decoded_spares_the_next_line(tmp_path, message):
    depths = range(sys.getrecursionlimit() - 150, sys.getrecursionlimit())
    deep = (message % ("[" * depth + "]" * depth) for depth in depths)
    path = pi_log(tmp_path, *deep, '{"role": "user", "content": "Still here?"}')
    assert read_file(path).chat.branch()[-1].text == "Still here?"


def test_deeply_nested_arguments_are_redacted_as_text():
    value = json.loads("[" * 600 + '"ghp_' + "a1" * 15 + '"' + "]" * 600)
    redacted = Redactor().block(call_block("dig", "other", {"hole": value}))
    assert redacted.text == "dig\nhole: " + "[" * 600 + '"[REDACTED]"' + "]" * 600


def test_maps_as_keys_of_maps_do_not_double_at_each_level():
    (key,) = parse_edn("{" * 22 + '"it\'s" 1' + "} 1" * 21 + "}")
    assert len(key) <= 100


def test_many_notes_under_one_record_make_one_line(tmp_path):
    log = ClaudeLog("00000001")
    log.user("Go")
    note = {"type": "system", "content": "Retrying", "parentUuid": log.last}
    log.records += [note | {"uuid": f"note-{number}"} for number in range(500)]
    chat = read_file(log.write(tmp_path)).chat
    assert (len(chat.branch()), len(chat.tips())) == (501, 1)


def test_tags_that_are_never_closed_are_read_in_one_pass():
    command = "<command-name>" * (LONG // 14)
    assert split_user_text(command) == ("", command)
    assert shell_blocks([f"<user_shell_command><command>ls</command>{' ' * LONG}x"]) == []


def test_a_long_name_is_redacted_in_one_pass():
    info = make_chat(name="a" * LONG).info
    assert Redactor().info(info).name == info.name


def test_a_long_stretch_of_damage_in_an_export_is_passed_in_one_go():
    damage, problems = (b'{"a": x' + b" " * 10) * 100_000, []
    stream = io.BytesIO(b"[" + damage + b'{"mapping": 1}]')
    assert [record for _, record in stream_objects(stream, "mapping", problems.append)] == [
        {"mapping": 1}
    ]
    assert len(problems) == 1


def test_a_row_that_a_damaged_index_has_lost_costs_only_itself(tmp_path):
    messages = opencode.user("a", 1, "Lost"), opencode.user("b", 2, "Kept")
    path = opencode.write_database(tmp_path, opencode.session(*messages))
    with closing(sqlite3.connect(path)) as db:
        query = "SELECT rootpage FROM sqlite_master WHERE tbl_name = 'part' AND type = 'index'"
        ((page,),), ((size,),) = db.execute(query), db.execute("PRAGMA page_size")
    data = path.read_bytes()
    at = data.index(b"prt_a_0", (page - 1) * size)
    path.write_bytes(data[:at] + b"prt_0_0" + data[at + 7 :])
    read = read_file(path)
    assert [block.text for block in read.chat.blocks()] == ["Kept"]
    assert read.reading.skipped == ["part prt_a_0: not a JSON object"]
