import base64
import os
import pty
import subprocess

import pytest
import zstandard

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store.forget import remove_chats, with_sub_agents
from fieldterm.lenses.library import Library
from tests.archives import contents, finish, found, orchard, start, write_all
from tests.chatlog.store.connections import connection_of
from tests.claude_logs import ClaudeLog

WORD = "qzxsecretword"


def picture(data):
    source = {"media_type": "image/png", "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


@pytest.fixture
def log(archive, home):
    """The word is in a request, a title from another file, a call, a picture and a sub-agent."""
    other, log = ClaudeLog("bbbbbbbb"), ClaudeLog()
    log.user([{"type": "text", "text": f"Keep {WORD}"}, picture(WORD.encode()), picture(b"both")])
    log.result(log.call("Bash", command=f"echo {WORD}"), WORD)
    other.note("summary", summary=f"On {WORD}", leafUuid=log.reply(f"Kept {WORD}."))
    other.user([{"type": "text", "text": "pears"}, picture(b"both")])
    (agent := ClaudeLog(agent="abc12345")).turn(f"Find {WORD}")
    write_all([log, other, agent, *orchard(words=500)], home)
    index(archive)
    return log


def traces(archive):
    """The files that hold the word's end (an index shares its start), and the packed values."""
    files = [f.name for f in archive.folder.rglob("*") if f.is_file() and b"secretword" in read(f)]
    packed = (
        "SELECT nodes FROM chunks UNION SELECT tools FROM chunks UNION SELECT state FROM cursors"
    )
    rows = connection_of(archive).execute(packed).fetchall()
    return files + ["packed" for (data,) in rows if WORD.encode() in zstandard.decompress(data)]


def read(file):
    """Not in this process: closing the file would end its SQLite locks."""
    return subprocess.check_output(["cat", file])


def cite(archive, name, lens):
    library = Library(archive)
    chat = library.open_chat(name)
    assert library.save(chat, lens, f"<<ai>>\n<<source:{chat.branch()[0].address}>>\nNoted.").ok


def test_no_byte_is_left_and_it_is_never_read_again(run, archive, home, log):
    assert "packed" in traces(archive) and len(set(traces(archive))) > 1
    outcome = run("forget", log.name, "--json")
    assert len(outcome.json["sub_agents"]) == 1 and "agent-abc12345" in outcome.err
    assert traces(archive) == []
    chats = contents()[0]
    assert len(chats) == 7 and chats["tides/bbbbbbbb"][2][0][-1] == [b"both"]

    log.turn(f"More {WORD}")
    (late := ClaudeLog(agent="def67890")).turn(f"Again {WORD}")
    write_all([log, late], home)
    index(archive)
    log.path(home).parent.rename(log.path(home).parent.with_name("moved"))
    assert index(archive).chats == 7
    assert traces(archive) == found(archive, WORD) == []


def test_index_finishes_a_forget_that_was_cut_off(archive, log):
    remove_chats(archive, with_sub_agents(archive, archive.find(log.name)))
    assert traces(archive)
    index(archive)
    assert traces(archive) == []


def test_a_renamed_log_is_told_from_another_of_its_name(run, archive, home):
    def write(folder, text):
        (log := ClaudeLog("notes", project=folder)).turn(text)
        return log.write(home)

    write("one", "apples")
    index(archive)
    second = write("two", WORD)
    index(archive)
    assert run("forget", "two/notes").code == 0
    second.parent.rename(second.parent.with_name("moved"))
    assert index(archive).chats == 1 and run("forget", "one/notes").code == 0
    write("three", "plums")
    assert index(archive).chats == 1 and found(archive, "plums") and not traces(archive)


def test_a_fork_takes_over_the_tokens_of_shared_history(run, archive, log):
    assert archive.find("tides/00000001").output_tokens == 30
    run("forget", "tides/00000000")
    assert archive.find("tides/00000001").output_tokens == 40


def test_lenses_that_cite_it_are_named_and_stay(run, archive, log):
    citing = [(log.name, "a"), (f"{log.name}#a", "b"), ("series:tides/*", "c")]
    citing += [("series:tides/*@a", "d"), ("tides/agent-abc12345", "e")]
    others = [("tides/bbbbbbbb", "x"), ("series:tides/b*", "y"), ("series:tides/*@x", "z")]
    for name, lens in citing + others:
        cite(archive, name, lens)
    expected = sorted(f"{name}#{lens}" for name, lens in citing)
    files = sorted((archive.folder / "lenses").rglob("*"))
    refused = run("forget", log.name)
    assert refused.code == 1 and "--yes" in refused.err and found(archive, WORD)
    assert all(name in refused.err for name in expected)
    assert sorted(run("forget", log.name, "--yes", "--json").json["lenses"]) == expected
    assert sorted((archive.folder / "lenses").rglob("*")) == files
    assert run("lens", "list").code == 0


@pytest.mark.parametrize(("answer", "code"), [(b"\n", 1), (b"y\n", 0)])
def test_a_terminal_is_asked(archive, log, answer, code):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    outcome = finish(start("forget", log.name, stdin=terminal))
    os.close(keyboard)
    os.close(terminal)
    assert outcome[0] == code and "[y/N]" in outcome[1]
    assert bool(found(archive, WORD)) == bool(code)


@pytest.mark.parametrize(("name", "cause"), [("absent", "No chat"), ("tides/0", "names 6 chats")])
def test_an_unclear_name_is_refused(run, archive, log, name, cause):
    outcome = run("forget", name, "--yes")
    assert outcome.code == 1 and cause in outcome.err and len(archive.chats()) == 8
