import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from fieldterm.chatlog.search.vectors import embedding_lock, forget_vectors, vectors_path
from tests.claude_logs import START, ClaudeLog, address
from tests.released import run_released, unpack_release

BREAD = "baking a loaf"


@pytest.fixture
def bakery(home):
    boats = ClaudeLog()
    boats.turn("When can the ferry leave the harbour?", "It sails at high water.")
    boats.write(home)
    log = ClaudeLog("bbbbbbbb", "bakery", START + 40 * 86400)
    log.turn("My sourdough will not rise.", "Feed the starter, and warm the dough.")
    log.write(home)
    return log


def projects(run, query):
    hits = run("search", "--semantic", query, "--json").json
    return [hit["name"].partition("/")[0] for hit in hits]


def rows(archive, columns):
    with closing(sqlite3.connect(vectors_path(archive))) as db:
        return sorted(db.execute(f"SELECT {columns} FROM passages"))


def test_a_paraphrase_is_found_on_first_use(run, model, bakery):
    assert run("search", BREAD, "--json").json == []
    assert projects(run, BREAD) == ["bakery", "bakery", "tides", "tides"]
    assert projects(run, "boat departure time") == ["tides", "tides", "bakery", "bakery"]


def test_a_chat_is_found_by_meaning_alone(run, model, bakery):
    assert run("search", "--chats", "baking loaf", "--json").json == []
    first, _ = run("search", "--chats", "--semantic", "baking loaf", "--json").json
    assert first["name"] == bakery.name
    assert "dough" in first["hits"][0]["snippet"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("baking loaf project:tides", ["tides"]),
        ("baking loaf after:2026-04", ["bakery"]),
        ("baking loaf -sourdough -dough", ["tides"]),
        ('baking loaf "high water"', ["tides"]),
        ("baking loaf tool:Bash", []),
    ],
)
def test_filters_and_quotes_bind_chats_found_by_meaning(run, model, bakery, query, expected):
    found = run("search", "--chats", "--semantic", "--json", "--", query).json
    assert [chat["name"].partition("/")[0] for chat in found] == expected


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ("project:tides", "tides tides"),
        ("source:chatgpt", ""),
        ("kind:user", "bakery tides"),
        ("-kind:user", "bakery tides"),
        ("before:2026-04", "tides tides"),
        ("after:2026-04 -starter", "bakery"),
        ("tool:Bash", ""),
        ("failed", ""),
    ],
)
def test_filters_hold_for_meaning_too(run, model, bakery, filters, expected):
    assert projects(run, f"{BREAD} {filters}") == expected.split()


def test_only_new_text_is_embedded(run, model, bakery, home):
    assert run("embed", "--json").json == {"passages": 4, "embedded": 4}
    assert run("embed", "--json").json == {"passages": 4, "embedded": 0}
    asked = bakery.user("The cat is asleep on the oven.")
    bakery.write(home)
    assert run("embed", "--json").json == {"passages": 5, "embedded": 1}
    assert run("search", "--semantic", "napping kitten", "--json").json[0]["address"] == address(
        asked
    )


def test_a_search_does_not_wait_for_much_embedding(run, model, bakery, monkeypatch):
    monkeypatch.setattr("fieldterm.cli.embed.MAX_PASSAGES_EMBEDDED_BY_SEARCH", 3)
    outcome = run("search", "--semantic", "ferry timetable", "--json")
    assert len(outcome.json) == 1
    assert "does not cover all of 2 chats" in outcome.err


def test_a_search_does_not_wait_for_another_embedder(run, model, bakery, archive):
    with embedding_lock(archive):
        assert "does not cover" in run("search", "--semantic", BREAD).err
        assert "Another fieldterm is embedding" in run("embed").err


def test_embedding_resumes_after_a_kill(run, model, home, archive):
    for number in range(30):
        log = ClaudeLog(f"{number:08}", start=START + number * 100)
        log.turn(f"Gauge {number} " + "reads low. " * 60, f"Mend {number} " + "with care. " * 60)
        log.write(home)
    command = [sys.executable, "-c", "from fieldterm.cli import main; main(['embed'])"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Embedding 10%"))
        process.send_signal(signal.SIGKILL)
    assert run("embed", "--json").json["embedded"] < 60
    resumed = rows(archive, "chat, address, vector")
    assert run("embed", "--remove", "--json").json == {"removed": True}
    assert run("embed", "--json").json == {"passages": 60, "embedded": 60}
    assert rows(archive, "chat, address, vector") == resumed


def test_forgetting_leaves_no_trace(run, model, bakery, archive):
    run("embed")
    chat = archive.find(bakery.name).id
    gone = [row[1:] for row in rows(archive, "chat, digest, vector") if row[0] == chat]
    forget_vectors(archive, chat)
    left = b"".join(path.read_bytes() for path in archive.folder.glob("vectors.db*"))
    assert len(gone) == len(rows(archive, "chat")) == 2
    assert not any(trace in left for trace in (chat.encode(), *gone[0], *gone[1]))


def test_the_first_releases_vectors_are_kept(run, model, bakery, tmp_path, monkeypatch):
    script = "from fieldterm.cli import main; main(['embed', '--json'])"
    assert '"embedded":4' in run_released(unpack_release(tmp_path), script).replace(" ", "")
    monkeypatch.setattr("fieldterm.cli.embed.MAX_PASSAGES_EMBEDDED_BY_SEARCH", 0)
    assert projects(run, BREAD) == ["bakery", "bakery", "tides", "tides"]
    assert run("embed", "--json").json == {"passages": 4, "embedded": 0}


def test_damaged_vectors_are_made_again_and_newer_ones_refused(run, model, bakery, archive):
    vectors_path(archive).write_bytes(b"rubbish" * 999)
    assert projects(run, BREAD)[0] == "bakery"
    with closing(sqlite3.connect(vectors_path(archive))) as db:
        db.execute("PRAGMA user_version = 99")
    assert "newer fieldterm" in run("embed").err
    assert run("search", "ferry", "--json").json


@pytest.mark.parametrize("command", [("embed",), ("search", "--semantic", BREAD)])
def test_nothing_is_downloaded_without_consent(run, bakery, monkeypatch, command):
    monkeypatch.setenv("FIELDTERM_EMBEDDING_MODEL", "invented/model")
    monkeypatch.setattr("fieldterm.cli.embed.download_model", pytest.fail)
    outcome = run(*command)
    assert outcome.code == 1
    assert "fieldterm embed --yes" in outcome.err


def test_a_wrong_folder_is_named(run, monkeypatch, tmp_path):
    monkeypatch.setenv("FIELDTERM_EMBEDDING_MODEL", str(tmp_path))
    assert "is not an embedding model" in run("embed").err
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("rubbish")
    assert f"Cannot load the embedding model in {tmp_path}" in run("embed").err


def test_search_by_words_imports_nothing_heavy(bakery, archive):
    heavy = {"numpy", "onnxruntime", "rapidfuzz", "filelock", "psutil"}
    heavy |= {"fieldterm.lenses.search.index"}
    script = f"""
import sys
from fieldterm.cli import main
main(["search", "ferry"])
import fieldterm.chatlog.search.vectors
sys.exit(str(sys.modules.keys() & {heavy}))
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "harbour" in ran.stdout
    assert ran.stderr.endswith("set()\n")
