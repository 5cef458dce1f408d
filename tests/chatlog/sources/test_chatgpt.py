import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.tool_text import split_tool_text
from tests.chatlog.sources.chatgpt_builders import chain, message, picture, save, simple, tree
from tests.support import read_file, said

HIDDEN = {"is_visually_hidden_from_conversation": True}
ASK, ANSWER = message("user", "High tide?"), message("assistant", "Noon.")
CALL = message("assistant", "tide()", recipient="python", time=10)


@pytest.fixture
def read(tmp_path):
    return lambda *chats: read_file(save(tmp_path / "conversations.json", list(chats)))


def texts(chat, tip=None):
    return [block.text for block in chat.branch(tip)]


def test_names_times_and_models(read):
    own = message("assistant", "Six.", model_slug="big", branching_from_conversation_id="c0")
    fields = {"conversation_id": "0123456789ab", "create_time": 5.5, "update_time": 9}
    chat = read(chain(ASK, ANSWER, own, default_model_slug="small", **fields)).chat
    info = chat.info
    assert (info.id, info.name) == (chat_id("chatgpt", "0123456789ab"), "chatgpt/01234567")
    assert (info.title, info.project, info.created, info.updated) == ("Tides", "chatgpt", 5.5, 9)
    assert info.forked
    assert [(node.id, node.model) for node in chat.nodes.values()] == [
        (short_id("n1"), ""),
        (short_id("n2"), "small"),
        (short_id("n3"), "big"),
    ]


def test_every_field_is_optional(read):
    bare = {"author": {"role": "user"}, "content": {"parts": ["Hi"]}}
    mapping = {"a": {"children": ["b"], "message": bare}, "b": {"parent": "a", "message": ANSWER}}
    chat = read({"title": None, "mapping": mapping}).chat
    assert said(chat.branch()) == [("user", "Hi"), ("reply", "Noon.")]
    mapping["c"] = {"parent": "b", "message": ASK}
    assert read({"mapping": mapping}).chat.info.id == chat.info.id


def test_order_comes_from_parents_and_the_branch_from_current_node(read):
    nodes = [
        ("deep", "old", message("user", "Deeper", time=9)),
        ("old", "q", message("assistant", "First", time=1)),
        ("shown", "q", message("assistant", "Second", time=2)),
        ("new", "q", message("assistant", "Third", time=3)),
        ("q", "root", message("user", "Ask", time=5)),
        ("root", None, None),
    ]
    chat = read(tree(*nodes, current_node="shown")).chat
    assert (texts(chat), len(chat.tips())) == (["Ask", "Second"], 3)
    for unknown in None, "gone":
        assert texts(read(tree(*nodes, current_node=unknown)).chat) == ["Ask", "First", "Deeper"]


def test_hidden_nodes_neither_cut_the_tree_nor_make_branches(read):
    chat = read(
        tree(
            ("q", None, ASK),
            ("s", "q", message("system", "")),
            ("h", "s", message("user", "unseen", **HIDDEN)),
            ("stub", "h", message("assistant", "")),
            ("a", "h", message("assistant", "One", weight=0)),
            ("b", "h", message("assistant", "Two")),
            ("end", "b", message("system", "unseen", **HIDDEN)),
        )
    ).chat
    assert [texts(chat, tip) for tip in chat.tips()] == [["High tide?", n] for n in ("One", "Two")]
    assert texts(chat)[-1] == "Two"


def test_cycles_and_missing_parents_lose_nothing(read):
    chat = read(tree(("a", "b", ASK), ("b", "a", ANSWER), ("c", "gone", ASK), ("d", "d", ASK))).chat
    assert len(chat.nodes) == 4


def test_a_long_chain_needs_no_recursion(read):
    assert len(read(chain(*[ASK, message("system", ""), ANSWER] * 1500)).chat.branch()) == 3000


def test_custom_instructions_and_system_text_are_context(read):
    custom = {"content_type": "user_editable_context", "user_profile": "Sailor"}
    custom["user_instructions"] = "Be brief"
    chat = read(chain(message("user", content=custom, **HIDDEN), message("system", "Rules"))).chat
    assert said(chat.branch()) == [("context", "Sailor\n\nBe brief"), ("context", "Rules")]


@pytest.mark.parametrize(
    ("content_type", "fields", "kind", "text"),
    [
        ("thoughts", {"thoughts": [{"summary": "A", "content": "b"}]}, "thinking", "**A**\n\nb"),
        ("thoughts", {"parts": ["Hm"]}, "thinking", "Hm"),
        ("reasoning_recap", {"content": "Thought for 2 s"}, "thinking", "Thought for 2 s"),
        ("code", {"text": "1 + 1", "language": "python"}, "reply", "```python\n1 + 1\n```"),
        ("system_error", {"name": "Busy", "text": "Later"}, "failure", "Busy\n\nLater"),
    ],
)
def test_content_types(read, content_type, fields, kind, text):
    content = {"content_type": content_type, **fields}
    assert said(read(chain(message("assistant", content=content))).chat.branch()) == [(kind, text)]


def test_unknown_types_are_kept_raw_and_counted(read):
    strange = message("assistant", content={"content_type": "dance", "steps": 3})
    result = read(chain(message("user", "Hi", {"content_type": "scent"}), strange))
    assert said(result.chat.branch()) == [
        ("user", "Hi"),
        ("context", '{"content_type":"scent"}'),
        ("context", '{"content_type":"dance","steps":3}'),
    ]
    assert result.reading.unknown == {"dance": 1, "scent": 1}


def test_voice_pictures_and_uploads(read):
    spoken = {"content_type": "audio_transcription", "text": "Look here"}
    uploads = [
        {"id": "file-A", "name": "pier.png", "mime_type": "image/png"},
        {"id": "file-B", "name": "table.csv", "mime_type": "text/csv"},
    ]
    parts = {"content_type": "audio_asset_pointer"}, spoken, picture("file-service://file-A"), None
    result = read(chain(message("user", *parts, attachments=uploads)))
    asked = result.chat.branch()
    assert said(asked) == [("user", "Look here"), ("context", "Attached: table.csv")]
    assert [(image.key, image.caption) for image in asked[0].images] == [("", "pier.png")]
    assert not result.reading.unknown


def test_a_call_and_its_results_are_one_block(read):
    page = {"content_type": "tether_quote", "title": "Port", "url": "u", "text": "Tide at noon"}
    found = {"search_result_groups": [{"entries": [{"title": "Bay", "url": "v"}]}]}
    drawn = picture("sediment://file_1", metadata={"dalle": {"prompt": "A wave"}})
    chat = read(
        chain(
            message("assistant", '{"query": "tide", "top": 2}', recipient="web.run", time=10),
            message("tool", content=page, weight=0),
            message("assistant", ""),
            message("tool", "", **HIDDEN, **found),
            message("tool", drawn, time=12.5),
            message("assistant", "Likes tides", recipient="bio"),
            ANSWER,
        )
    ).chat
    search, memory, _ = chat.branch()
    assert split_tool_text(search) == (
        {"query": "tide", "top": 2},
        "Port\nu\nTide at noon\n\nBay\nv",
    )
    assert (search.tool.family, search.tool.ms, search.failed) == ("web", 2500, False)
    assert [image.caption for image in search.images] == ["A wave"]
    assert (memory.text, memory.tool.family) == ("bio\ninput: Likes tides", "notes")


def test_a_result_without_a_call_is_still_a_tool_block(read):
    (block,) = read(chain(message("tool", "Done", name="almanac"))).chat.branch()
    assert (block.text, block.tool.family) == ("almanac\n=> Done", "other")


def test_two_results_of_one_call_stay_on_their_own_branches(read):
    early, late = message("tool", "1", time=11), message("tool", "2", time=12)
    chat = read(tree(("c", None, CALL), ("late", "c", late), ("early", "c", early))).chat
    results = {tip: split_tool_text(chat.branch(tip)[0])[1] for tip in chat.tips()}
    assert results == {short_id("c"): "1", short_id("late"): "2"}


@pytest.mark.parametrize(
    "result",
    [
        message("tool", content={"content_type": "system_error", "text": "Down"}),
        message("tool", "Half", status="in_progress"),
        message("tool", "Oops", aggregate_result={"status": "failed_with_in_kernel_exception"}),
    ],
)
def test_failed_calls(read, result):
    assert [block.failed for block in read(chain(CALL, result)).chat.branch()] == [True]


@pytest.mark.parametrize(
    ("more", "why"),
    [
        ({"finish_details": {"type": "interrupted"}}, "was interrupted"),
        ({"finish_details": {"type": "max_tokens"}}, "length limit"),
        ({"status": "in_progress"}, "in_progress"),
    ],
)
def test_an_unfinished_reply_keeps_its_text(read, more, why):
    reply, failure = read(chain(message("assistant", "At no", **more))).chat.branch()
    assert (reply.kind, reply.text, failure.kind) == ("reply", "At no", "failure")
    assert why in failure.text


CITE = "\ue200cite\ue202turn0search1\ue202turn0news4\ue201"
PORT = {"title": "The [port]", "url": "https://example.org/a"}
LINK = "([The port](https://example.org/a))"


@pytest.mark.parametrize(
    ("text", "metadata", "shown"),
    [
        (f"\ue203At noon.\ue204{CITE}", {}, "At noon."),
        (
            f"🌊 Noon. {CITE}",
            {"content_references": [{"matched_text": CITE, "alt": "(x)"}]},
            "🌊 Noon. (x)",
        ),
        ('In \ue200entity\ue202["city","Brest",0]\ue201 today', {}, "In Brest today"),
        (f"a b c{CITE}", {"content_references": [{"matched_text": " ", "alt": "X"}]}, "a b c"),
        ("Noon.\ue200cite\ue202turn0se", {}, "Noon."),
        (
            "Noon【7†source】",
            {"citations": [{"start_ix": 4, "end_ix": 14, "metadata": PORT}]},
            f"Noon {LINK}",
        ),
        (
            "🌊【7†source】",
            {"citations": [{"start_ix": 2, "end_ix": 12, "metadata": PORT}]},
            f"🌊 {LINK}",
        ),
        (
            "Noon【7†source】",
            {"citations": [{"start_ix": 0, "end_ix": 3, "metadata": PORT}]},
            "Noon【7†source】",
        ),
    ],
)
def test_citation_markers(read, text, metadata, shown):
    chat = read(chain(message("user", text), message("assistant", text, **metadata))).chat
    assert texts(chat) == [text, shown]


def test_copied_history_has_equal_addresses(read):
    first, second = read(simple("a"), simple("b")).chats
    assert first.info.id != second.info.id
    assert list(first.nodes) == list(second.nodes)


KINDS = [ASK, ANSWER, CALL, message("tool", "out"), message("assistant", ""), None]


@given(steps=st.lists(st.tuples(st.integers(0, 50), st.sampled_from(KINDS)), min_size=1))
def test_growing_moves_no_address(read, steps):
    nodes = [("n0", None, ASK)]
    for at, (parent, kind) in enumerate(steps, 1):
        nodes.append((f"n{at}", f"n{parent % at}", kind and kind | {"create_time": at}))
    before, after = read(tree(*nodes[:-1])).chat, read(tree(*nodes)).chat
    for node in before.nodes.values():
        assert after.nodes[node.id].parent == node.parent
        for block in node.blocks:
            assert after.block(block.address).text.startswith(block.text)


ANYTHING = st.sampled_from([None, True, -1, 1e300, 10**30, "", "\ud800", [], [[]], {}, {"a": []}])


@given(data=st.data(), value=ANYTHING)
def test_a_value_of_any_type_anywhere_loses_no_other_conversation(read, data, value):
    def spoiled(item):
        if not (isinstance(item, dict | list) and item) or data.draw(st.integers(0, 7)) == 7:
            return value
        copy = item.copy()
        key = data.draw(st.sampled_from(list(item) if isinstance(item, dict) else range(len(item))))
        copy[key] = spoiled(item[key])
        return copy

    cited = message("assistant", CITE, picture("x"), content_references=[PORT], attachments=[PORT])
    rich = chain(CALL, message("tool", "out"), cited)
    chats = read(simple("a"), rich | {"mapping": spoiled(rich["mapping"])}, simple("b")).chats
    assert [chats[0].info.source_id, chats[-1].info.source_id] == ["a", "b"]
    assert all("\ud800" not in block.text for chat in chats for block in chat.blocks())


def test_damage_is_reported_by_place_and_title(read):
    partly = chain(ASK, "not a message", ANSWER)
    result = read({"title": "Lost", "mapping": 7}, partly, chain(id="empty"))
    assert texts(result.chat) == ["High tide?", "Noon."]
    assert result.reading.skipped == [
        "conversation 1 ('Lost'): its 'mapping' is not an object",
        "conversation 2 ('Tides'): message n2 is damaged",
        "conversation 3 ('Tides'): it has no messages",
    ]


def test_the_samples_read_cleanly(samples):
    results = {path.stem: read_file(path) for path in samples.glob("chatgpt/*/*.json")}
    assert {name: len(result.chat.tips()) for name, result in results.items()} == {
        "chatgpt-tree": 3,
        "native-conversation-v1": 2,
        "india-map-with-khargone": 3,
        "amazon-nova-model-strengths": 1,
        "seoul-weather-early-october": 1,
    }
    for result in results.values():
        assert not (result.reading.skipped or result.reading.unknown)
        replies = "".join(block.text for block in result.chat.blocks() if block.kind == "reply")
        assert not any(mark in replies for mark in ("\ue200", "\ue203", "turn0", "†"))
