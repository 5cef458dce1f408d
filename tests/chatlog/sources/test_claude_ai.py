import json
import tracemalloc

import pytest

from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources import looks_like_chat_file, read_head
from fieldterm.chatlog.sources.claude_ai import READER
from fieldterm.chatlog.sources.reader import Reading, SourceError
from fieldterm.chatlog.tool_text import split_tool_text
from tests.chatlog.sources import chatgpt_builders
from tests.chatlog.sources.chatgpt_builders import save, zipped
from tests.chatlog.sources.claude_ai_builders import (
    ROOT,
    claude,
    conversation,
    human,
    result,
    simple,
    use,
)
from tests.support import read_file, said

PLACEHOLDER = "\n```\nThis block is not supported on your current device yet.\n```\n"


@pytest.fixture
def read(tmp_path):
    return lambda *messages, **more: read_file(
        save(tmp_path / "conversations.json", [conversation(*messages, **more)])
    )


def ids(read):
    return [chat.info.source_id for chat in read.chats]


def texts(chat):
    return [block.text for block in chat.branch()]


def test_content_is_used_in_place_of_text_and_never_with_it(read):
    thought = {"type": "thinking", "thinking": "Hm."}
    chat = read(
        human("q", 0, "", text="Hot?"), claude("a", 1, thought, "Yes.", text="Hm.Yes.")
    ).chat
    assert said(chat.branch()) == [("user", "Hot?"), ("thinking", "Hm."), ("reply", "Yes.")]


def test_a_placeholder_is_not_a_reply(read):
    chat = read(claude("a", 1, text=f"Looking.{PLACEHOLDER * 2}Found.")).chat
    assert [block.kind for block in chat.branch()] == ["reply", "status", "reply"]
    assert texts(chat)[::2] == ["Looking.", "Found."]


def test_tags_in_old_replies_become_blocks_but_stay_as_typed_in_a_prompt(read):
    text = (
        "Here.<antThinking>A chart.</antThinking>\n"
        '<antArtifact identifier="chart" title="Heat > time">\n<svg/>\n</antArtifact>\nDone.'
    )
    blocks = read(human("q", 0, text), claude("a", 1, text=text)).chat.branch()
    assert [block.kind for block in blocks] == ["user", "reply", "thinking", "tool", "reply"]
    assert blocks[0].text == text
    arguments = {"id": "chart", "title": "Heat > time", "content": "<svg/>"}
    assert split_tool_text(blocks[3]) == (arguments, "")
    assert (blocks[3].tool.family, blocks[3].tool.changed) == ("editing", ("chart",))


def test_without_parents_messages_go_by_time_and_take_turns_on_a_tie(read):
    messages = human("q3", 9, "5"), claude("a1", 0, "2"), human("q1", 0, "1")
    chat = read(*messages, human("q2", 0, "3"), claude("a2", 0, "4")).chat
    assert texts(chat) == list("12345")


@pytest.mark.parametrize(("leaf", "last"), [("a1", "Old."), (None, "New."), ("gone", "New.")])
def test_branches_and_the_current_one(read, leaf, last):
    chat = read(
        claude("a2", 5, "New.", parent="q"),
        human("edited", 2, "Cold?", parent=ROOT),
        claude("a1", 1, "Old.", parent="q"),
        human("q", 0, "Hot?", parent=ROOT),
        current_leaf_message_uuid=leaf,
    ).chat
    assert (texts(chat), len(chat.tips()), len(chat.children[None])) == (["Hot?", last], 3, 2)


def test_null_parents_are_chained_until_real_ones_begin(read):
    null = {"parent_message_uuid": None}
    older = human("q", 0, "1", **null), claude("a", 1, "2", **null), human("r", 2, "3", **null)
    assert texts(read(*older, claude("b", 3, "4", parent="r")).chat) == list("1234")


def test_an_empty_message_passes_its_children_up_and_an_unknown_parent_is_a_root(read):
    chat = read(
        human("q", 0, "1", parent="unknown"),
        claude("empty", 1, "", parent="q"),
        human("r", 2, "2", parent="empty"),
    ).chat
    assert texts(chat) == ["1", "2"]


def test_a_cycle_loses_nothing(read):
    assert (
        len(read(human("q", 0, "1", parent="a"), claude("a", 1, "2", parent="q")).chat.branch())
        == 2
    )


def test_results_are_paired_by_id_or_else_by_name_and_order(read):
    content = (
        *(use("web_search", "t1", query="a"), use("web_search", "t2", query="b")),
        *(result("web_search", "B", "t2", is_error=True), result("web_search", "A", "t1")),
        *(use("repl", code="c"), use("view", path="d"), result("view", "D"), result("repl", "C")),
        result("lost", "E"),
    )
    blocks = read(claude("a", 0, *content)).chat.branch()
    assert [split_tool_text(block)[1] for block in blocks] == list("ABCDE")
    assert [block.failed for block in blocks] == [False, True, False, False, False]
    assert [b.tool.family for b in blocks] == ["web", "web", "computing", "reading", "other"]


def test_an_upload_alone_is_a_request_and_is_named_once(read):
    attachments = [{"file_name": "glaze.txt", "extracted_content": "40% feldspar"}]
    files = [{"file_name": "glaze.txt"}, {"file_name": "pot.png"}]
    blocks = read(human("q", 0, text="", attachments=attachments, files=files)).chat.branch()
    assert said(blocks) == [("user", ""), ("context", "Attached: glaze.txt\n40% feldspar")]
    assert blocks[0].images == (Image(caption="pot.png"),)


@pytest.mark.parametrize("typed", [["Hot?"], []])
def test_injected_memory_is_not_what_was_typed(read, typed):
    injected = {"type": "injected_prompt_block", "prompt": "Owns a kiln."}
    blocks = read(human("q", 0, injected, *typed, text="Owns a kiln.Hot?")).chat.branch()
    assert said(blocks) == [("user", "Hot?"), ("context", "Owns a kiln.")]


def test_withheld_and_cut_off_thinking_citations_and_unknown_blocks(read):
    thought = {"type": "thinking", "summaries": [{"summary": "Weighing"}], "cut_off": True}
    cited = {"type": "text", "text": "Yes.", "citations": [{"details": {"url": "https://a.test"}}]}
    outcome = read(
        claude("a", 0, {"type": "token_budget"}, thought, cited, {"type": "new", "x": 1})
    )
    assert said(outcome.chat.branch()) == [
        ("thinking", "Weighing"),
        ("failure", "The thinking was cut off."),
        ("reply", "Yes."),
        ("context", "Cited: https://a.test"),
        ("context", '{"type":"new","x":1}'),
    ]
    assert outcome.reading.unknown == {"block new": 1}


def test_empty_conversations_are_counted_apart_from_damage(tmp_path):
    hollow = conversation(human("q", 0, "", text=""), uuid="h")
    damaged = conversation(uuid="d") | {"chat_messages": 7}
    read = read_file(save(tmp_path / "a.json", [hollow, conversation(), damaged, simple("s")]))
    assert (ids(read), read.reading.unknown) == (["s"], {"empty conversation": 2})
    assert read.reading.skipped == ["conversation 3 ('Kilns'): its 'chat_messages' is not a list"]
    only_hollow = read_file(save(tmp_path / "a.json", [hollow])).reading
    assert only_hollow.skipped == ["this Claude.ai export has only empty conversations (1)"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("content", [[simple("é")], simple("é"), {"conversations": [simple("é")]}])
def test_every_shape_and_encoding_under_any_name(tmp_path, content, encoding):
    text = json.dumps(content, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    read = read_file(save(tmp_path / "saved.txt", text.encode(encoding)))
    assert (ids(read), read.reading.skipped) == (["é"], [])


def test_half_a_surrogate_pair_is_replaced(read):
    assert texts(read(human("q", 0, "a\ud83d")).chat) == ["a\ufffd"]


def test_a_zip_under_any_name_with_parts_and_inner_zips(tmp_path):
    files = {
        "users.json": [{"full_name": "Someone"}],
        "conversations-10.json": [simple("b")],
        "conversations-9.json": [simple("a")],
        "more.zip": zipped({"conversations.json": [simple("c")]}),
    }
    read = read_file(save(tmp_path / "download.dat", zipped(files)))
    assert (ids(read), read.reading.skipped) == (["a", "b", "c"], [])
    with pytest.raises(SourceError, match="cut off"):
        read_file(save(tmp_path / "cut.zip", zipped(files)[:300]))


def test_the_manifest_says_what_to_download_until_it_is_there(tmp_path):
    links = {"data_files": [{"category": "conversations", "url": "https://a.test/secret"}]}
    manifest = save(tmp_path / "manifest.json", links)
    (advice,) = read_file(manifest).reading.skipped
    assert "conversations-000.zip" in advice and "secret" not in advice
    save(tmp_path / "conversations-000.zip", zipped({"conversations.json": [simple("a")]}))
    assert read_file(manifest).reading.skipped == []
    other = save(tmp_path / "memories-000.zip", zipped({"memories.json": []}))
    assert not looks_like_chat_file(other, read_head(other))


@pytest.mark.parametrize(
    "content",
    [
        [{"uuid": "u", "full_name": "Someone"}],
        {"type": "user", "message": {"input": {"chat_messages": []}}},
        [{"note": json.dumps(simple("quoted"))}],
        zipped(
            {"conversations.json": [chatgpt_builders.simple("a")], "file-1.json": [simple("b")]}
        ),
    ],
    ids=["account", "nested", "quoted", "uploaded to chatgpt"],
)
def test_other_files_are_not_claimed(tmp_path, content):
    path = save(tmp_path / "conversations.json", content)
    assert not READER.claims(path, read_head(path))


def test_memory_does_not_grow_with_the_export(tmp_path):
    chats = [conversation(human("q", 0, "clay " * 20_000), uuid=f"c{n}") for n in range(300)]
    path = save(tmp_path / "conversations.json", chats)
    tracemalloc.start()
    count = sum(1 for _ in READER.read(Reading(path, print)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300 and peak < path.stat().st_size / 3


def test_the_samples_have_the_requests_and_artifacts_of_their_raw_files(samples):
    paths = sorted(samples.glob("claude-ai/*/*.json"))
    assert paths
    for path in paths:
        raw, read = json.loads(path.read_text()), read_file(path)
        typed = [
            "".join(b["text"] for b in m["content"]) if "content" in m else m["text"]
            for chat in (raw if isinstance(raw, list) else [raw])
            for m in sorted(chat["chat_messages"], key=lambda m: m["created_at"])
            if m["sender"] == "human"
        ]
        blocks = [block for chat in read.chats for block in chat.branch()]
        assert [b.text for b in blocks if b.kind == "user"] == [t.strip() for t in typed if t]
        calls = sum(map(path.read_text().count, ("<antArtifact ", '"tool_use"')))
        assert (sum(b.kind == "tool" for b in blocks), read.reading.skipped) == (calls, [])
