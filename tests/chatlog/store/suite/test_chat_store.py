"""`ChatStore`, on each back end."""

import pytest

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.counts import Activity, UsageTotal
from fieldterm.chatlog.store.errors import ConflictError
from fieldterm.chatlog.store.queries import ChatFilter, NameFilter
from fieldterm.chatlog.store.records import ChatChange, ForgottenChat, Totals
from tests.chatlog.store.coding_logs import DAY, FOLDER, gauge_chat
from tests.chatlog.store.suite.support import PICTURE, ids_of, no_image, picture_chat
from tests.claude_logs import START, ClaudeLog


def test_an_empty_store(store):
    chats = store.chats
    assert chats.is_empty()
    assert chats.totals() == Totals(0, 0, 0)
    assert chats.all() == chats.activity() == chats.folders() == chats.recent_projects(5) == []
    assert chats.dropped_nodes("none") == chats.chunk_numbers("none") == []
    assert chats.get("none") is chats.chunk("none", 0) is chats.chunk_nodes("none", 0) is None
    assert chats.image("none") is None


def test_chats_are_described_and_listed_newest_first(store, coding):
    gauge, moon, agent = coding
    chats = store.chats
    info = chats.get(gauge)
    assert (info.name, info.title, info.folder) == ("tides/aaaaaaaa", "Mend the gauge.", FOLDER)
    assert (info.blocks, info.tool_calls, info.failures, info.input_tokens) == (6, 4, 1, 100)
    assert (info.created, info.updated, info.forked) == (START + 1, START + 10, False)
    assert ids_of(chats.all()) == ids_of(chats.newest(sub_agents=True)) == [agent, moon, gauge]
    assert ids_of(chats.newest(sub_agents=False)) == [moon, gauge]
    assert ids_of(chats.newest(sub_agents=False, limit=1)) == [moon]
    assert ids_of(chats.children_of(moon)) == [agent]
    assert not chats.is_empty()
    assert chats.totals() == Totals(2, 1, 10)
    assert (chats.folders(), chats.recent_projects(5)) == ([FOLDER], ["tides"])
    assert chats.source_paths([gauge, "none"]) == {gauge: info.path}


def test_part_of_a_name_is_text_and_no_pattern(store, coding):
    assert ids_of(store.chats.with_name_containing("des/aaaa")) == [coding.gauge]
    for text in ("des/%", "des/a_a", "'; --", "TIDES/"):
        assert store.chats.with_name_containing(text) == []


def test_filters(store, coding):
    gauge, moon, agent = coding
    everything = set(coding)
    cases = [
        (ChatFilter(), everything),
        (ChatFilter(ids=[]), set()),
        (ChatFilter(ids=[gauge, moon], excluded_ids=[moon]), {gauge}),
        (ChatFilter(updated_after=START + DAY), {moon, agent}),
        (ChatFilter(created_before=START + DAY), {gauge}),
        (ChatFilter(sources=NameFilter(["CLAUDE"])), everything),
        (ChatFilter(sources=NameFilter(["codex"])), set()),
        (ChatFilter(projects=NameFilter(["Ti"])), everything),
        (ChatFilter(projects=NameFilter(["t%"])), set()),
        (ChatFilter(projects=NameFilter(excluded=["tides"])), set()),
        (ChatFilter(hosts=NameFilter(["local"])), everything),
        (ChatFilter(hosts=NameFilter(["harbour"])), set()),
        (ChatFilter(people=NameFilter(["me"])), everything),
        (ChatFilter(people=NameFilter(["nobody"])), set()),
        (ChatFilter(files=NameFilter(["gauge.py"])), {gauge}),
        (ChatFilter(files=NameFilter(["auge.py", "gauge_py", "missing.py"])), set()),
        (ChatFilter(files=NameFilter(["pages/[id].tsx"])), {gauge}),
        (ChatFilter(files=NameFilter(["pages/[id].*"])), {gauge}),
        (ChatFilter(files=NameFilter(["docs/"])), {moon, agent}),
        (ChatFilter(files=NameFilter(["mo?n.*"])), {moon, agent}),
        (ChatFilter(files=NameFilter(excluded=["*.md"])), {gauge}),
        (ChatFilter(branches=NameFilter(["fix/*"])), {gauge}),
        (ChatFilter(branches=NameFilter(["fix"])), set()),
        (ChatFilter(commits=NameFilter(["ABC1"])), {gauge}),
        (ChatFilter(commits=NameFilter(["abc1234" + "0" * 33])), {gauge}),
        (ChatFilter(commits=NameFilter(["abc2"])), set()),
    ]
    for chats, expected in cases:
        assert set(store.chats.ids_matching(chats)) == expected, chats


def test_chunks_come_back_in_order(store, add, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CHARS", 200)
    (gauge,) = add(gauge_chat())
    numbers = store.chats.chunk_numbers(gauge)
    assert len(numbers) > 1 and numbers == list(range(len(numbers)))
    packed = [store.chats.chunk(gauge, number) for number in numbers]
    assert list(store.chats.all_chunk_nodes(gauge)) == [(n, packed[n].nodes) for n in numbers]
    assert store.chats.all_chunk_tools(gauge) == {n: packed[n].tools for n in numbers}
    assert store.chats.chunk_nodes(gauge, 1) == packed[1].nodes
    nodes = [node for chunk in packed for node in chunks.unpack_for_reading(chunk)]
    assert "level = read()" in "".join(block.text for node in nodes for block in node.blocks)


def test_a_chat_grows_and_keeps_what_its_source_drops(archive, add):
    log = ClaudeLog()
    log.turn("When is high water?")
    (chat,) = add(log)
    log.turn("And low water?")
    add(log)
    assert (archive.get(chat).blocks, archive.store.chats.dropped_nodes(chat)) == (4, [])
    del log.records[2:]
    log.user("And the moon?", parent=log.records[1]["uuid"], uuid="another")
    add(log)
    dropped = {short_id("aaaaaaaa-2"), short_id("aaaaaaaa-3")}
    assert set(archive.store.chats.dropped_nodes(chat)) == dropped
    assert dropped < archive.load(chat).nodes.keys()


def test_a_stale_change_undoes_its_whole_batch(store, coding):
    gauge, moon = store.chats.get(coding.gauge), store.chats.get(coding.moon)
    fresh = ChatChange(gauge.id, gauge.revision, updated=5.0)
    with pytest.raises(ConflictError):
        store.chats.write([fresh, ChatChange(moon.id, moon.revision + 1, updated=5.0)], no_image)
    assert store.chats.get(gauge.id) == gauge
    store.chats.write([fresh], no_image)
    changed = store.chats.get(gauge.id)
    assert (changed.revision, changed.updated) == (gauge.revision + 1, 5.0)
    assert changed.title == gauge.title


def test_activity_of_a_chat_includes_its_sub_agents(store, coding):
    assert {each.id for each in store.chats.activity()} == set(coding)
    assert {each.id for each in store.chats.activity(coding.moon)} == {coding.moon, coding.agent}
    activity = Activity(usage=[UsageTotal("model-1", 0, 0, input=2**40, output=3)])
    store.chats.set_activity({coding.gauge: activity})
    (found,) = store.chats.activity(coding.gauge)
    assert (found.project, found.user_turns, found.activity) == ("tides", 1, activity)
    assert store.chats.get(coding.gauge).input_tokens == 2**40


def test_a_fork_shares_history_with_its_original(store, add):
    original, fork, other = ClaudeLog("aaaaaaaa"), ClaudeLog("bbbbbbbb"), ClaudeLog("cccccccc")
    for log in (original, fork):
        log.user("When is high water?")
        log.reply("At noon.", id="shared", usage=(100, 10))
    fork.turn("And low water?")
    other.turn("What is a neap tide?")
    first, second, third = add(original, fork, other)
    assert store.chats.sharing_history_with(second) == [first, second]
    assert store.chats.sharing_history_with(third) == [third]
    assert sum(each.activity.input_tokens for each in store.chats.activity()) == 100


def test_an_image_goes_with_the_last_chat_that_shows_it(archive, store, add):
    first, second = add(picture_chat("aaaaaaaa"), picture_chat("bbbbbbbb"))
    (key,) = [image.key for block in archive.load(first).blocks() for image in block.images]
    store.chats.forget([ForgottenChat(first, "", "one")])
    assert store.chats.image(key) == PICTURE
    store.chats.forget([ForgottenChat(second, "", "two")])
    assert store.chats.image(key) is None


def test_only_an_image_that_a_chat_shows_is_restored(store, coding):
    gauge = store.chats.get(coding.gauge)
    store.chats.write([ChatChange(gauge.id, gauge.revision, image_keys={"shown"})], no_image)
    assert store.chats.image("shown") is None
    assert store.chats.restore_images([("shown", b"\0one"), ("unused", b"two")]) == 1
    assert (store.chats.image("shown"), store.chats.image("unused")) == (b"\0one", None)


def test_a_forgotten_chat_leaves_only_its_record(store, coding):
    gauge = coding.gauge
    store.chats.forget([ForgottenChat(gauge, "/logs/gauge", "print")])
    store.chats.restore_forgotten([ForgottenChat(gauge, "", "x"), ForgottenChat("old", "/o", "y")])
    assert store.chats.forgotten_fingerprints() == {gauge: "print", "old": "y"}
    assert store.chats.source_paths([gauge, "old"]) == {gauge: "/logs/gauge", "old": "/o"}
    assert ids_of(store.chats.all()) == [coding.agent, coding.moon]
    assert store.chats.chunk_numbers(gauge) == store.work.edits_of_chat(gauge) == []
    assert store.work.commits_of_chats([gauge]) == []
    assert store.work.evidence("branch", [gauge]) == {}
