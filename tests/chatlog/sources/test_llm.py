import sqlite3
import time
from contextlib import closing

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources import read_head
from fieldterm.chatlog.sources.default_paths import usual_places
from fieldterm.chatlog.sources.llm import READER
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.tool_text import split_tool_text
from tests.chatlog.sources.llm_builders import LlmLog, call, result
from tests.support import read_file, said

PNG = b"\x89PNG small"


@pytest.fixture
def log():
    return LlmLog()


@pytest.fixture
def read(log, tmp_path):
    return lambda: read_file(log.write(tmp_path))


def texts(chat):
    return [block.text for block in chat.branch()]


@pytest.mark.parametrize("repeated", [True, False])
def test_a_chat_carried_across_the_upgrade_keeps_its_addresses(log, read, repeated):
    log.response("r1", "1", "2")
    before = read().chat.branch()
    above = log.message(log.message(None, "user", "1"), "assistant", "2") if repeated else None
    log.ask("old", above, "3", "4")
    chat = read().chat
    assert (texts(chat), len(chat.nodes), chat.branch()[:2]) == (list("1234"), 4, before)


def test_a_call_in_both_generations_counts_once(log, read):
    log.response("both", "1", "2")
    log.ask("old", None, "1", "2", id="both")
    chat = read().chat
    assert texts(chat) == ["1", "2"]
    assert [node.usage.input for node in chat.nodes.values() if node.usage] == [10]


def test_threads_that_share_messages_are_not_branches_of_each_other(log, archive, tmp_path):
    system = log.message(None, "system", "Be brief.")
    for thread, request in ("a", "Same"), ("b", "Same"), ("c", "Other"):
        log.ask(thread, system, request, "Yes.")
    index(archive, [log.write(tmp_path)])
    assert [(c.branches, c.blocks, c.input_tokens) for c in archive.chats()] == [(1, 3, 10)] * 3


def test_retries_are_branches_and_an_identical_one_still_costs(log, read):
    tips = [log.ask("a", None, "Knot?", reply) for reply in ("Reef.", "Reef.", "Bowline.")]
    log.thread("a", tip_message_hash=tips[0])
    chat = read().chat
    assert (texts(chat), len(chat.tips())) == (["Knot?", "Reef."], 2)
    assert [node.usage.input for node in chat.nodes.values() if node.usage] == [20, 10]


def test_a_fork_has_its_history_but_not_the_tokens_for_it(log, archive, tmp_path):
    shared = log.ask("a", None, "1", "2")
    log.ask("a", shared, "3", "4")
    log.ask("b", shared, "5", "6", tokens=(3, 1))
    log.thread("b", forked_from="a")
    index(archive, [log.write(tmp_path)])
    found = {c.source_id: (texts(archive.load(c.id)), c.input_tokens) for c in archive.chats()}
    assert found == {"a": (list("1234"), 20), "b": (list("1256"), 3)}


def test_fragments_are_context_in_both_generations(log, read):
    log.row("fragments", id=1, content="Rope facts")
    log.row("fragments", id=2, content="More facts")
    log.response("r1", "Why?", "So.")
    log.row("prompt_fragments", response_id="r1", fragment_id=2, order=1)
    log.row("prompt_fragments", response_id="r1", fragment_id=1, order=0)
    runs = [{"fragment": 1}, {"literal": "\n"}, {"fragment": 2}, {"literal": "\nWhy?"}]
    log.ask("new", None, ("text", {"text_ref": runs}), "So.")
    expected = [
        ("user", "Why?"),
        ("context", "Rope facts"),
        ("context", "More facts"),
        ("reply", "So."),
    ]
    assert [said(chat.branch()) for chat in read().chats] == [expected] * 2


def test_results_find_their_calls_when_ids_repeat_or_are_absent(log, read):
    first = log.turn("a", log.message(None, "user", "Go"), call("f", "c1"), call("f", "c2"))
    results = result("f", "B", "c2", exception="ValueError: B"), result("f", "A", "c1")
    second = log.turn(
        "a", log.message(first, "tool", *results), call("f", "c1"), call("g"), call("g")
    )
    results = result("g", "D"), result("g", "E"), result("f", "C", "c1")
    served = call("web_search", "s"), result("web_search", "F", "s", server_executed=True)
    log.turn("a", log.message(second, "tool", *results), *served)
    outcome = read()
    tools = outcome.chat.branch()[1:]
    assert [split_tool_text(block)[1][0] for block in tools] == list("ABCDEF")
    assert [block.failed for block in tools] == [False, True, False, False, False, False]
    assert (tools[-1].tool.family, outcome.reading.unknown) == ("web", {})


def test_an_old_result_is_stored_with_the_next_response(log, read):
    log.response("r2", "", "It is 5.", system="Be brief.")
    log.response("r1", "Add.", "", system="Be brief.", response_json='{"content": {"$": "r"}}')
    log.row("tool_calls", response_id="r1", name="add", arguments='{"a": 2}')
    log.row("tool_results", id=1, response_id="r2", name="add", output="5")
    assert texts(read().chat) == ["Be brief.", "Add.", "add\na: 2\n=> 5", "It is 5."]


def test_only_pictures_in_the_database_are_copied(log, read, tmp_path):
    (on_disk := tmp_path / "rope.png").write_bytes(PNG + b"!")
    log.row("attachments", id="a", type="image/png", content=PNG)
    log.row("attachments", id="b", type="image/png", path=str(on_disk))
    log.row("attachments", id="c", type="application/pdf", url="https://a.test/k.pdf")
    attached = [("attachment", {"attachment": {"id": key}}) for key in "abc"]
    log.turn("a", log.message(None, "user", "See", *attached), "Seen.")
    outcome = read()
    stored, named = outcome.chat.branch()[0].images
    assert (outcome.blobs, named) == ({stored.key: PNG}, Image("", "image/png", str(on_disk)))
    assert texts(outcome.chat)[1] == "Attached: https://a.test/k.pdf"


@pytest.mark.parametrize(
    "written", ["2026-03-04T05:06:07+00:00", "2026-03-04 05:06:07+00:00", "2026-03-04 05:06:07"]
)
def test_every_form_of_time_is_utc(log, read, monkeypatch, written):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    log.response("r1", "1", "2", datetime_utc=written)
    assert read().chat.info.updated == 1772600767


def test_absent_columns_damage_and_unknown_parts_lose_nothing_else(log, read):
    log.row("responses", id="r1", prompt="1", response=b"\xff")
    log.turn(
        "a",
        log.message("b2:gone", "user", "2"),
        ("reasoning", {"redacted": True}),
        ("new", {}),
        "3",
    )
    log.rows["parts"][1]["payload"] = "{"
    outcome = read()
    assert [texts(chat) for chat in outcome.chats] == [["1", "\ufffd"], ["2", "new\n{}", "3"]]
    assert (len(outcome.reading.skipped), outcome.reading.unknown) == (2, {"part new": 1})


def test_reading_changes_nothing_and_does_not_lock_llm_out(log, tmp_path):
    for thread in "ab":
        log.ask(thread, None, thread, "Yes.")
    path = log.write(tmp_path)
    before, parts = path.read_bytes(), READER.read(Reading(path, print))
    next(parts)
    with closing(sqlite3.connect(path, timeout=0)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
    assert len(list(parts)) == 1
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_only_the_database_is_looked_at_and_never_the_keys_beside_it(home, tmp_path, monkeypatch):
    assert home / ".config/io.datasette.llm/logs.db" in usual_places()
    monkeypatch.setenv("LLM_USER_PATH", str(tmp_path))
    assert [place for place in usual_places() if tmp_path in (place, *place.parents)] == [
        tmp_path / "logs.db"
    ]
    assert not any(place.can_be_pulled for place in READER.places)


def test_another_database_is_not_claimed(log, tmp_path):
    log.row("embeddings", id=1)
    path = log.write(tmp_path)
    assert not READER.claims(path, read_head(path))
