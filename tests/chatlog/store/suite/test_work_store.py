"""`WorkStore`, on each back end."""

import pytest

from fieldterm.chatlog.store.work_records import (
    ChangedFile,
    ChunkWork,
    EditedFile,
    StoredCommit,
    StoredEdit,
    StoredLink,
    line_hash,
)
from tests.chatlog.store.coding_logs import FOLDER
from tests.claude_logs import START, address


@pytest.fixture
def work(store):
    return store.work


def test_an_edit_is_found_by_its_name_time_and_lines(work, coding):
    (found,) = work.edits_named(["gauge.py", "missing.py"])
    assert (found.chat, found.address) == (coding.gauge, address("aaaaaaaa-1"))
    assert (found.path, found.full_path) == ("src/gauge.py", f"{FOLDER}/src/gauge.py")
    assert found.added == (line_hash("level=read()"), line_hash("\tlog( level )"))
    assert found.removed == (line_hash("level = 0"),)
    assert work.edits_named(["gauge.py"], since=START, with_lines=set(found.removed)) == [found]
    assert not work.edits_named(["gauge.py"], with_lines={line_hash("level = 1")})
    assert not work.edits_named(["gauge.py"], with_lines=set())
    assert not work.edits_named(["gauge.py"], until=START)
    assert not work.edits_named(["gauge.py"], since=START + 60)
    assert not work.edits_named([])


def test_a_chats_files_commits_and_branches(work, coding):
    gauge, moon, agent = coding
    files = [(file.path, file.added, file.removed) for file in work.changed_files([gauge, moon])]
    assert files == [("src/gauge.py", 2, 1), ("pages/[id].tsx", 1, 1)]
    assert [file.path for file in work.changed_files([agent])] == ["docs/moon.md"]
    (made,) = work.commits_with_hash("abc1234" + "0" * 33)
    assert (made.chat, made.subject) == (gauge, "Mend the gauge")
    assert work.commits_between(made.time, made.time) == work.commits_of_chats(coding) == [made]
    assert not work.commits_between(START + 60, START + 120)
    assert not work.commits_with_hash("abc1235" + "0" * 33)
    assert work.evidence("branch") == {gauge: ["fix/gauge"], moon: ["main"]}
    assert work.evidence("branch", [moon]) == {moon: ["main"]}
    assert work.evidence("branch", []) == {}


def test_a_file_is_placed_by_its_first_edit(work, coding):
    first = address("abc12345-1")
    time = work.edits_of_chat(coding.agent)[0].time
    moon = EditedFile(coding.agent, coding.moon, FOLDER, f"{FOLDER}/docs/moon.md", first, time)
    assert work.edited_files(names=["moon.md"]) == [moon]
    assert work.edited_files(chat_ids=coding)[2:] == [moon]
    assert work.edited_files(chat_ids=[]) == work.edited_files() == []


def test_replaced_work_comes_back_whole_and_in_order(store, work, coding):
    chat = coding.gauge
    edits = [
        StoredEdit(chat, "z.b0", 0, "b/é.py", (2**32 - 1, 0), (), "/b/é.py", 3),
        StoredEdit(chat, "y.b0", 7.25, "b/é.py", (1,), (2, 3), "/b/é.py", 1),
        StoredEdit(chat, "y.b0", 7.25, "B/'{a,b}\\%.py", (), (), "/B/'{a,b}\\%.py", 1),
    ]
    commits = [StoredCommit(chat, "x.b0", 8.5, "", 'NULL "quoted"', 2)]
    links = [StoredLink(chat, "w.b1", "plan", "two"), StoredLink(chat, "w.b0", "plan", "one")]
    work.replace(chat, 0, ChunkWork(edits, commits, {("branch", "Zed")}, links))
    assert work.edits_of_chat(chat) == edits
    assert work.edits_named(["é.py"], since=100) == edits[:1]  # It has no time.
    assert work.changed_files([chat])[0] == ChangedFile(chat, "b/é.py", 2, 3, 2, 7.25, "z.b0")
    assert [file.address for file in work.edited_files(names=["é.py"])] == ["z.b0"]
    assert work.commits_of_chats([chat]) == commits
    assert (work.links_of_chat(chat), work.links_with_key("one")) == (links, links[1:])
    # The branch that the reader reported is in no chunk, so it stays.
    assert work.evidence("branch", [chat]) == {chat: ["Zed", "fix/gauge"]}
    assert store.chats.unreconciled() == [chat]


def test_a_very_long_name_or_value_is_stored(work, coding):
    chat, long = coding.gauge, "".join(f"{line_hash(str(n)):x}" for n in range(2000))
    edit = StoredEdit(chat, "a.b0", 1, long, (), (), f"/{long}")
    link = StoredLink(chat, "a.b0", "plan", long)
    commit = StoredCommit(chat, "a.b0", 1, "abc1234", long)
    work.replace(chat, 0, ChunkWork([edit], [commit], {("mention", long)}, [link]))
    assert (work.edits_named([long]), work.links_with_key(long)) == ([edit], [link])
    assert work.commits_of_chats([chat]) == [commit]
    assert work.evidence("mention", [chat]) == {chat: [long]}
