"""A long chat is merged and read a part at a time, with the same result as the whole gives."""

import random

import pytest

from fieldterm.chatlog.addresses import node_of, short_id
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store import Archive, merge
from fieldterm.chatlog.store.forget import remove_chats
from fieldterm.chatlog.store.window import load_window
from fieldterm.chatlog.views import read
from tests.chatlog.store.connections import connection_of
from tests.claude_logs import ClaudeLog, address
from tests.long_chats import long_log, small_chunks  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_chunks")


def append(archive, home, log, new_records):
    with log.path(home).open("ab") as file:
        file.writelines(log.lines()[-new_records:])
    index(archive, quick=True)


def stored_state(archive):
    state = {}
    for info in archive.all_chats():
        chat = archive.load(info.id)
        [counted] = archive.store.chats.activity(info.id)
        counted.activity.usage.sort(key=repr)
        info.revision = 0
        blocks = [(block.address, block.text) for block in chat.blocks()]
        parents = {node.id: node.parent for node in chat.nodes.values()}
        state[info.id] = info, counted, blocks, parents
    return state


def assert_same_as_read_whole(archive, folder):
    with Archive.open(folder) as fresh:
        index(fresh, quick=True)
        assert stored_state(archive) == stored_state(fresh)


@pytest.fixture
def whole_counts(monkeypatch):
    """Has an item for each time that a whole chat was counted."""
    calls = []

    def count_whole(*arguments, real=merge.count_whole):
        calls.append(arguments)
        return real(*arguments)

    monkeypatch.setattr(merge, "count_whole", count_whole)
    return calls


@pytest.mark.parametrize("seed", range(3))
def test_a_growing_chat_equals_one_read_whole(archive, home, tmp_path, whole_counts, seed):
    rng = random.Random(seed)
    log, replies = long_log(40)
    log.write(home)
    index(archive, quick=True)
    for step in range(25):
        written = len(log.records)
        match rng.randrange(6):
            case 0:
                log.user(f"Again {step}", parent=rng.choice(replies[-3:]), seconds=400)
            case 1:
                call = log.call("Bash", command="tides")
                append(archive, home, log, 1)
                written += 1
                log.result(call, "No.", failed=True)
            case 2:
                log.thinking("Hm.", id=f"m{step}", usage=(7, 1))
                append(archive, home, log, 1)
                written += 1
                replies.append(log.reply("So.", id=f"m{step}", usage=(7, 90)))
            case 3:
                log.add("system", subtype="informational", content=f"Note {step}")
            case _:
                replies.append(log.turn(f"More {step}"))
        append(archive, home, log, len(log.records) - written)

    assert len(whole_counts) == 1
    assert_same_as_read_whole(archive, tmp_path / "fresh")
    assert_windows_agree(archive, archive.find(log.name).id)


def assert_windows_agree(archive, chat_id):
    whole = archive.load(chat_id)
    branch = whole.branch()
    addresses = [block.address for block in branch]
    for around in ["start", "end", *addresses[::7]]:
        window = load_window(archive, chat_id, around)
        shown = [block.address for block in window.branch()]
        start, stop = window.blocks_before, window.blocks_before + len(shown)
        assert shown == addresses[start:stop] and len(shown) < len(addresses) / 2
        assert {"start": addresses[0], "end": addresses[-1]}.get(around, around) in shown
        assert window.requests_before == sum(block.kind == "user" for block in branch[:start])
        assert window.branch_blocks == len(branch)
        assert window.has_start == (start == 0)
        assert (window.head in window.cut_tips) == (window.head != whole.head)


@pytest.mark.parametrize("change", ["far rewind", "repeated record", "new root"])
def test_a_record_that_concerns_the_distant_past(archive, home, tmp_path, change):
    log, replies = long_log(60)
    log.write(home)
    index(archive, quick=True)
    if change == "far rewind":
        log.user("Back to the start", parent=replies[2])
    elif change == "new root":
        log.user("Afresh", parent=None)
    else:
        log.records.append(log.records[4] | {"parentUuid": log.last})
    append(archive, home, log, 1)
    log.turn("And on")
    append(archive, home, log, 2)
    assert_same_as_read_whole(archive, tmp_path / "fresh")
    chat = archive.load(archive.find(log.name).id)
    assert load_window(archive, chat.info.id, "end").branch_blocks == len(chat.branch())


def test_history_that_a_fork_shares_is_counted_once_as_both_grow(archive, home, tmp_path):
    log, _ = long_log(40)
    fork = ClaudeLog("bbbbbbbb", start=log.time + 5000)
    log.write(home)
    copied = [record | {"forkedFrom": {"sessionId": log.session}} for record in log.records]
    fork.records = copied[:-20]
    fork.write(home)
    index(archive, quick=True)
    fork.records, fork.last = copied, log.last
    append(archive, home, fork, 20)
    for step in range(12):
        for each in (log, fork):
            each.user(f"Apart {step}")
            each.reply("Yes.", usage=(3, 4))
            append(archive, home, each, 2)
    assert_same_as_read_whole(archive, tmp_path / "fresh")


def test_a_late_request_can_still_give_the_title(archive, home):
    log = ClaudeLog()
    log.user("ok")
    for number in range(80):
        log.reply(f"Step {number}")
    log.write(home)
    index(archive, quick=True)
    log.user("Explain the tide tables")
    append(archive, home, log, 1)
    assert archive.find(log.name).title == "Explain the tide tables"


def test_forgetting_removes_the_outline_and_the_hints_for_old_records(archive, home):
    log, replies = long_log(40)
    log.note("summary", leafUuid=replies[1], summary="Neap tides")
    log.write(home)
    index(archive, quick=True)
    log.turn("More")
    append(archive, home, log, 2)
    chat = archive.find(log.name)
    assert chat.title == "Neap tides"
    remove_chats(archive, [chat])
    for table in ("outlines", "node_chunks", "title_hints"):
        assert connection_of(archive).execute(f"SELECT * FROM {table}").fetchall() == []


def test_a_window_holds_a_short_side_branch_and_skips_a_long_one(archive, home):
    log, replies = long_log(30)
    short = log.turn("A short detour")
    log.turn("The long detour", parent=replies[-1])
    fork = log.last
    for number in range(60):
        log.turn(f"Detour {number}")
    log.turn("Back again", parent=fork)
    for number in range(30):
        log.turn(f"On {number}")
    log.write(home)
    index(archive, quick=True)
    chat_id = archive.find(log.name).id

    window = load_window(archive, chat_id, address(short))
    assert window.tip_through(short_id(short)) == short_id(short) not in window.cut_tips
    assert node_of(address(short)) not in window.on_head
    assert load_window(archive, chat_id, "ffffffffffff.b0") is None
    whole = [block.address for block in archive.load(chat_id).branch()]
    window = load_window(archive, chat_id, address(fork))
    shown = [block.address for block in window.branch()]
    assert shown == whole[window.blocks_before :][: len(shown)]
    assert "Back again" in [block.text for block in window.branch()]
    assert "Detour 40" not in [block.text for block in window.blocks()]


def test_read_prints_a_range_without_loading_the_whole(archive, home, run, monkeypatch):
    log, replies = long_log(60)
    log.write(home)
    index(archive, quick=True)
    whole = archive.load(archive.find(log.name).id)
    near, far = (f"{address(replies[20])}..{address(replies[last])}" for last in (21, 59))
    assert read(whole, archive.get, far).text in run("read", log.name, far).out
    monkeypatch.delattr(Archive, "load")
    assert read(whole, archive.get, near).text in run("read", log.name, near).out


def test_a_short_chat_has_no_window(archive, home):
    log, _ = long_log(3)
    log.write(home)
    index(archive, quick=True)
    assert load_window(archive, archive.find(log.name).id) is None
