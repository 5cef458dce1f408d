"""What a source loses, the archive keeps."""

import errno
import json
import shutil

import pytest
from msgspec.structs import replace

from fieldterm.chatlog.indexing import index, ingest
from fieldterm.chatlog.sources import claude_code
from fieldterm.chatlog.sources.claude_code import blocks as claude_blocks
from fieldterm.chatlog.sources.claude_code import user_text
from fieldterm.lenses.library import Library
from tests.archives import found
from tests.chatlog.sources.chatgpt_builders import chain, message, save
from tests.claude_logs import ClaudeLog, address


@pytest.fixture
def log(archive, home):
    log = ClaudeLog()
    log.turn("apples", "Ripe.")
    log.turn("pears", "Hard.")
    log.write(home)
    index(archive)
    return log


def stored(archive):
    index(archive)
    (info,) = archive.chats()
    return archive.load(info.id)


def texts(chat):
    return [f"({block.text})" if block.dropped else block.text for block in chat.blocks()]


def test_only_the_added_bytes_are_parsed(archive, home, log, monkeypatch):
    parsed, real = [], claude_code.DECODER

    class Counting:
        def decode(self, line):
            parsed.append(len(line))
            return real.decode(line)

    monkeypatch.setattr(claude_code, "DECODER", Counting())
    size = len(log.data())
    log.turn("plums", "Soft.")
    log.write(home)
    assert texts(stored(archive))[-2:] == ["plums", "Soft."]
    assert sum(parsed) == len(log.data()) - size


def test_lines_cut_from_a_log_stay_readable_searchable_and_citable(archive, home, log, run):
    log.turn("plums", "Soft.", parent=log.records[1]["uuid"])
    log.write(home, b"".join(log.lines()[:2] + log.lines()[4:]))
    chat, lost = stored(archive), address(log.records[2]["uuid"])
    assert texts(chat) == ["apples", "Ripe.", "(pears)", "(Hard.)", "plums", "Soft."]
    assert found(archive, "pears") == ["pears"]
    assert "no longer in the source" in run("read", log.name, lost).out
    assert run("tree", log.name, "--json").json["nodes"][2]["blocks"][0]["dropped"]
    assert Library(archive).save(chat, "note", f"<<ai>>\n<<source:{lost}>>\nOn pears.").ok
    log.write(home)
    assert texts(stored(archive)) == ["apples", "Ripe.", "pears", "Hard.", "plums", "Soft."]


@pytest.mark.parametrize("place", [".", "backup"])
@pytest.mark.parametrize("seconds", [0, 1])
def test_any_start_of_a_log_changes_nothing(archive, home, place, seconds):
    log = ClaudeLog()
    log.turn("apples", "Ripe.")
    log.user("pears")
    log.reply("Feeling one.", id="m", usage=(5, 1))
    log.result(log.call("Bash", "m", command="squeeze"), "firm")
    log.reply("Hard.", usage=(9, 2))
    for record in [] if seconds else log.records:
        record["timestamp"] = log.records[0]["timestamp"]
    log.note("ai-title", aiTitle="Fruit")
    log.write(home)

    def state():
        chat = stored(archive)
        return replace(chat.info, revision=0, path=""), texts(chat), chat.on_head

    whole = state()
    for count in range(1, len(log.records)):
        index(archive, [log.write(home / place, b"".join(log.lines()[:count]))])
        assert state() == whole
    log.turn("plums", "Soft.")
    log.write(home)
    assert [block.text for block in stored(archive).branch()][-3:] == ["Hard.", "plums", "Soft."]


@pytest.mark.parametrize("grows", [False, True])
def test_a_result_that_comes_after_its_call_was_indexed(archive, home, log, grows):
    call = log.call("Bash", command="count")
    path = log.write(home)
    index(archive)
    log.result(call, "<persisted-output>\nSaved to: /x/tool-results/big.txt\nPreview: one")
    log.write(home)
    assert texts(stored(archive))[4].endswith("Preview: one")
    log.reply("Counting.")
    log.write(home)
    index(archive)
    save(path.with_suffix("") / "tool-results/big.txt", b"one two quinces")
    if grows:
        log.reply("Counted.")
        log.write(home)
    assert texts(stored(archive))[4] == "Bash\ncommand: count\n=> one two quinces"
    assert index(archive).files_read == 0


@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), MemoryError()])
def test_a_read_error_is_reported_but_not_remembered(archive, home, log, monkeypatch, error):
    def fail(path):
        raise error

    log.turn("plums", "Soft.")
    path = log.write(home)
    with monkeypatch.context() as failing:
        failing.setattr(ingest, "read_head", fail)
        assert [skip.path for skip in index(archive).skipped] == [str(path)]
    assert index(archive).skipped == []
    assert texts(stored(archive))[-1] == "Soft."


def test_damaged_content_is_remembered(archive, home, log):
    log.write(home, log.data() + b"not JSON\n")
    assert len(index(archive).skipped) == 1
    again = index(archive)
    assert (again.files_read, len(again.skipped)) == (0, 1)


def test_a_readers_new_version_reads_its_files_again_once(archive, home, log, monkeypatch):
    real = user_text.split_user_text
    monkeypatch.setattr(
        claude_blocks, "split_user_text", lambda text: (text, "") if text == "pears" else real(text)
    )
    log.turn("plums", "Soft.")
    log.write(home)  # Grown, so that only a reading from the start meets the pears.
    monkeypatch.setattr(claude_code.READER, "version", claude_code.READER.version + 1)
    chat = stored(archive)
    assert chat.block(address(log.records[2]["uuid"])).kind == "context"
    assert texts(chat) == ["apples", "Ripe.", "pears", "Hard.", "plums", "Soft."]
    assert index(archive).files_read == 0
    monkeypatch.setattr(claude_code.READER, "version", claude_code.READER.version + 1)
    assert index(archive).files_read == 1


def test_a_moved_log_is_the_same_chat_and_goes_on_growing(archive, home, log):
    moved = log.path(home).parent.with_name("renamed")
    log.path(home).parent.rename(moved)
    info = stored(archive).info
    assert (info.path, info.source_gone) == (str(moved / log.path(home).name), False)
    log.user("plums")
    (moved / log.path(home).name).write_bytes(log.data())
    assert texts(stored(archive)) == ["apples", "Ripe.", "pears", "Hard.", "plums"]


@pytest.mark.parametrize("loss", ["emptied", "deleted", "root deleted"])
def test_a_chat_outlives_its_file(archive, home, log, run, loss):
    if loss == "emptied":
        log.write(home, b"")
    else:
        shutil.rmtree(log.path(home).parent if loss == "deleted" else home / ".claude")
    assert "(source deleted)" in run("list").out
    read = run("read", log.name).out
    assert "source deleted" in read and "Hard." in read
    assert found(archive, "pears") == ["pears"]


def test_a_chat_outlives_a_remembered_folder(archive, home):
    (log := ClaudeLog()).turn("apples")
    log.write(home / "drive")
    index(archive, [home / "drive"])
    shutil.rmtree(home / "drive")
    assert stored(archive).info.source_gone


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
def test_older_and_newer_exports_in_either_order(archive, home, order):
    said = [message("user", "apples"), message("assistant", "Ripe.")]
    old = chain(*said, message("user", "pears"), update_time=100, title="Then")
    new = chain(*said, update_time=200, title="Now")
    new["mapping"]["n9"] = {"id": "n9", "parent": "n2", "message": message("user", "plums")}
    for name in order:
        export = {"old": old, "new": new | {"current_node": "n9"}}[name]
        index(archive, [save(home / name / "conversations.json", [export])])
    chat = stored(archive)
    assert sorted(texts(chat)) == ["(pears)", "Ripe.", "apples", "plums"]
    assert (chat.info.title, chat.branch()[-1].text) == ("Now", "plums")


@pytest.mark.parametrize("fate", ["recorded", "cleared"])
def test_fields_unrecorded_text(archive, home, fate):
    first, tail = "<<you>>\nBake.\n<<ai>>\nBaked.", "\n<<you>>\nSlice it."

    def write(transcript, *turns):
        metadata = """{"boxes" [{"id" "b1" "properties" {"name" "Oven"
            "ai4_chat_history" #afield/file "t.md" "ai4_session" #afield/file "s.jsonl"}}]}"""
        lines = [
            {"t": "turn", "id": f"n{n}", "parent": f"n{n - 1}" if n else None, "markdown": text}
            for n, text in enumerate(turns)
        ] + [{"t": "head", "id": f"n{len(turns) - 1}"}]
        session = "".join(f"{json.dumps(line)}\n" for line in lines)
        for name, text in {
            "metadata.edn": metadata,
            "t.md": transcript,
            "s.jsonl": session,
        }.items():
            save(home / "bakery" / name, text.encode())
        index(archive, [home / "bakery"])

    write(first + tail, first)
    assert stored(archive).block("unrecorded-tail.b0").text == "Slice it."
    write(first + tail, first, tail) if fate == "recorded" else write(first, first)
    last = "Slice it." if fate == "recorded" else "(Slice it.)"
    assert texts(stored(archive)) == ["Bake.", "Baked.", last]
    assert found(archive, "slice") == ["Slice it."]


def test_a_long_output_outlives_the_file_that_held_it(archive, home):
    (log := ClaudeLog()).user("Count them.")
    preview = "<persisted-output>\nSaved to: /x/tool-results/big.txt\nPreview: one"
    call = log.call("Bash", command="count")
    log.result(call, preview)
    saved = save(log.write(home).with_suffix("") / "tool-results/big.txt", b"one two quinces")
    index(archive)
    saved.unlink()
    log.write(home, log.data().replace(b"Count them.", b"Count them all."))
    block = stored(archive).block(address(call))
    assert block.text.endswith("one two quinces") and block.dropped
    assert len(found(archive, "quinces")) == 1


def test_a_line_removed_from_a_reply_moves_no_address(archive, home):
    (log := ClaudeLog()).user("List them.")
    for text in ("apples", "pears", "plums"):
        log.reply(text, id="one-reply")
    log.write(home)
    addresses = [block.address for block in stored(archive).blocks()]
    log.write(home, b"".join(line for line in log.lines() if b"pears" not in line))
    assert texts(chat := stored(archive))[1:] == ["apples", "(pears)", "plums"]
    assert [block.address for block in chat.blocks()] == addresses
    log.reply("figs", id="one-reply")
    log.write(home, b"".join(line for line in log.lines() if b"pears" not in line))
    assert texts(stored(archive))[1:] == ["apples", "(pears)", "plums", "figs"]
    log.write(home)
    assert texts(stored(archive))[1:] == ["apples", "pears", "plums", "figs"]
