"""The exports of AI Studio, Gemini's Takeout, DeepSeek and Grok."""

import base64
import json
from datetime import datetime

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources import read_head, readers_for
from fieldterm.chatlog.sources.gemini_web.times import read_time
from fieldterm.chatlog.sources.reader import Reading
from tests.chatlog.sources.chatgpt_builders import save, zipped
from tests.chatlog.sources.web_export_builders import (
    GROK,
    PNG,
    TAKEOUT,
    activity,
    chunk,
    deepseek_mapping,
    deepseek_session,
    fragment,
    grok_export,
    grok_response,
    html_log,
    html_record,
    studio_chat,
)

ASK, ANSWER = (1, None, fragment("REQUEST", "Hot?")), (2, 1, fragment("RESPONSE", "Very."))
CHATGPT = [{"title": "Pots", "create_time": 1, "current_node": "a", "id": "c-1", "mapping": {
    "a": {"parent": None, "message": {
        "author": {"role": "user"}, "content": {"content_type": "text", "parts": ["Hello"]},
        "metadata": {"inserted_at": 1, "fragments": [{"type": "REQUEST"}]}}}}}]  # fmt: skip


def claimants(path):
    return [reader.name for reader in readers_for(path, read_head(path))]


def read(path):
    (reader,) = readers_for(path, read_head(path))
    reading = Reading(path, lambda key, data: None)
    return list(reader.read(reading)), reading


def said(part):
    return [(block.kind, block.text) for node in part.nodes for block in node.blocks]


def test_deepseek_and_chatgpt_never_take_each_others_files(archive, tmp_path):
    chat = deepseek_mapping(ASK, (2, 1, fragment("SEARCH", results=[{"author": "A. Potter"}])))
    for source, chats in (("deepseek", [chat]), ("chatgpt", CHATGPT)):
        files = {"conversations.json": chats, "user.json": {"email": "me@example.org"}}
        assert claimants(save(tmp_path / "conversations.json", chats)) == [source]
        assert claimants(save(tmp_path / "a.zip", zipped(files))) == [source]
    both = zipped({"a/conversations.json": [chat], "b/conversations.json": CHATGPT})
    assert index(archive, [save(tmp_path / "both.zip", both)]).skipped == []
    assert sorted(chat.source for chat in archive.chats()) == ["chatgpt", "deepseek"]
    uploaded = zipped({"conversations.json": CHATGPT, "file-1-conversations.json": [chat]})
    assert claimants(save(tmp_path / "uploaded.zip", uploaded)) == ["chatgpt"]


def test_deepseeks_layouts_share_addresses_and_the_newer_names_the_branch(tmp_path):
    file = fragment("FILE", files=[{"file_name": "pot.png"}, {"file_name": "notes.pdf"}])
    messages = (*ASK, file), ANSWER, (10, 1, fragment("RESPONSE", "Quite."))
    (old,), _ = read(save(tmp_path / "conversations.json", [deepseek_mapping(*messages)]))
    files = {
        "chat_session_index.json": [{"id": "d-1", "inserted_at": "2026-03-01T10:00:00Z"}],
        "chat_sessions/d-1.json": deepseek_session(*messages, current=2),
        "chat_sessions/d-1_files/pot.png": PNG,
        "chat_sessions/d-2.json": b"\0\0",
    }
    (new,), reading = read(save(tmp_path / "data.zip", zipped(files)))
    assert reading.skipped == ["chat_sessions/d-2.json: its start is damaged"]
    ids = {node.blocks[0].text: node.id for node in old.nodes}
    assert (old.info.head, new.info.head) == (ids["Quite."], ids["Very."])
    assert (old.info.id, ids["Hot?"]) == (new.info.id, new.nodes[0].id)
    assert new.nodes[0].blocks[0].images[0].key
    assert said(new)[1] == ("context", "Attached file: notes.pdf")
    assert [old.nodes[0].model, old.nodes[-1].model] == ["", "deepseek-reasoner"]


def test_deepseeks_fragments_citations_and_damage(tmp_path):
    page = {"url": "https://example.org/c", "title": "Cones", "cite_index": 1}
    fragments = [
        fragment("TOOL_SEARCH", queries=[{"query": "cone 6"}], results=[page]),
        fragment("RESPONSE", "Hot[citation:1][citation:7]."),
        fragment("CONTENT_RISK", "Take care."),
        fragment("NEW"),
    ]
    chat = deepseek_mapping(ASK, (2, 1, *fragments), (3, 2, 5), (4, 3, ASK[2]))
    (part,), reading = read(save(tmp_path / "conversations.json", [chat]))
    assert said(part)[1:4] == [
        ("tool", "search\nquery: cone 6\n=> Cones\nhttps://example.org/c"),
        ("reply", "Hot ([Cones](https://example.org/c)) (7)."),
        ("status", "Take care."),
    ]
    assert part.nodes[-1].parent == part.nodes[-2].id
    assert reading.unknown == {"fragment NEW": 1}
    assert reading.skipped == ["conversation 1: message 3 is damaged"]


def test_groks_zip_gives_calls_citations_and_pictures_once(tmp_path):
    page = {"url": "https://example.org/c", "title": "Cones"}
    markup = "<xai:tool_usage_card><xai:tool_name>web_search</xai:tool_name></xai:tool_usage_card>"
    step = {
        "tagged_text": {"header": "Looking it up", "tool_usage_card": markup},
        "tool_usage_cards": [{"tool_usage_card_id": "t", "tool": {"WebSearch": {"query": "cone"}}}],
        "tool_usage_results": [{"tool_usage_card_id": "t", "result": {"WebSearchResults": [page]}}],
        "web_search_results": [page],
    }
    text = 'Hot.<grok:render card_id="c">\n<argument name="id">4</argument>\n</grok:render>'
    reply = grok_response(
        2,
        1,
        "ASSISTANT",
        text,
        steps=[step],
        web_search_results=[page],
        model="build",
        card_attachments_json=[json.dumps({"id": "c", **page})],
        metadata={"request_metadata": {"resolved_model": "grok-4"}},
    )
    prompt = grok_response(1, 9, "human", "Hot?", file_attachments=["a-1"])
    retry = grok_response(3, 1, "assistant", "", error="Overloaded")
    files = {
        GROK + "prod-mc-billing.json": {"balance": 5},
        GROK + "prod-mc-asset-server/a-1/content": PNG,
        GROK + "prod-grok-backend.json": grok_export(reply, prompt, retry, leaf_response_id="r2"),
    }
    (part,), reading = read(save(tmp_path / "download.zip", zipped(files)))
    assert said(part) == [
        ("user", "Hot?"),
        ("thinking", "Looking it up"),
        ("tool", "WebSearch\nquery: cone\n=> Cones\nhttps://example.org/c"),
        ("reply", "Hot. ([Cones](https://example.org/c))"),
        ("failure", "Overloaded"),
    ]
    assert part.nodes[0].blocks[0].images[0].media_type == "image/png"
    answer = part.nodes[3]
    assert (answer.id, answer.model, answer.time) == (part.info.head, "grok-4", 1_770_000_002)
    assert reading.skipped == []


def test_grok_without_parents_is_chained_by_time_and_stays_in_its_folder(tmp_path):
    outside = save(tmp_path / "secret/content", PNG)
    save(tmp_path / "export/prod-mc-asset-server/a/content", PNG)
    metadata = {"requestModelDetails": {"modelId": "grok-3"}}
    uploads = ["../../secret", str(outside.parent)]
    prompt = grok_response(1, None, "human", "Hot?", metadata=metadata, file_attachments=uploads)
    reply = grok_response(1, None, "assistant", "Very.", _id="other")
    (part,), _ = read(save(tmp_path / "export/renamed.json", grok_export(reply, prompt)))
    assert [kind for kind, _ in said(part)] == ["user", "context", "context", "reply"]
    assert (part.nodes[-1].parent, part.nodes[-1].model) == (part.nodes[-2].id, "grok-3")


def test_ai_studios_zip_gives_uploads_code_and_search(tmp_path):
    picture = {"mimeType": "image/png", "data": base64.b64encode(PNG).decode()}
    code = {"executableCode": {"code": "1/0"}}
    chat = studio_chat(
        chunk("user", inlineImage=picture),
        chunk("user", driveDocument={"id": "doc"}),
        chunk("user", "Hot?"),
        chunk("model", **code, parts=[code]),
        chunk("model", codeExecutionResult={"outcome": "OUTCOME_FAILED", "output": "Error"}),
        chunk("model", "Very.", grounding={"webSearchQueries": ["cone"]}, thoughtSignature="zz"),
        systemInstruction={"text": "Be brief. " * 8000},
    )
    files = {f"Google AI Studio/{number}.png": PNG for number in range(30)}
    files |= {"Google AI Studio/Cone 6.5": chat, "Google AI Studio/applet_access_history.json": {}}
    (part,), reading = read(save(tmp_path / "drive.zip", zipped(files)))
    assert said(part)[1:] == [
        ("user", "Hot?"),
        ("context", "Attached file: Google Drive document doc"),
        ("tool", "code_execution\ncode: 1/0\n=> Error"),
        ("tool", "search\nquery: cone\n=> "),
        ("reply", "Very."),
    ]
    assert part.nodes[1].blocks[0].images[0].key and part.nodes[3].blocks[0].failed
    assert (part.info.title, part.nodes[-1].model) == ("Cone 6.5", "gemini-x")
    assert not reading.skipped and not reading.unknown


def test_an_edit_in_ai_studio_keeps_the_old_turn_and_a_copy_counts_once(archive, tmp_path):
    start = chunk("user", "Hot?"), chunk("model", "Very.", tokenCount=3)
    path = save(tmp_path / "logs/Kilns", studio_chat(*start, chunk("user", "Why?")))
    index(archive, [path.parent])
    (info,) = archive.chats()
    before = {block.address: block.text for block in archive.load(info.id).blocks()}
    save(path, studio_chat(*start, chunk("user", "How?")))
    fork = chunk("user", "When?", branchParent={"displayName": "Kilns"})
    save(tmp_path / "logs/Branch of Kilns", studio_chat(*start, fork))
    index(archive, [path.parent])
    after = {block.address: block.text for block in archive.load(info.id).blocks()}
    assert before.items() < after.items() and "How?" in after.values()
    parts = [read(path)[0][0], read(tmp_path / "logs/Branch of Kilns")[0][0]]
    assert [part.info.forked for part in parts] == [False, True]
    assert parts[0].nodes[1].usage.key == parts[1].nodes[1].usage.key


def test_a_cut_ai_studio_file_gives_its_whole_chunks(tmp_path):
    text = json.dumps(studio_chat(chunk("user", "Hot?"), chunk("model", "Very.")))
    (part,), reading = read(save(tmp_path / "Kilns", text[: text.index("Very")].encode()))
    assert said(part) == [("user", "Hot?")] and "not valid JSON" in reading.skipped[0]


def test_takeouts_html_and_json_give_the_same_chat(tmp_path):
    prompt = "Is <b> & this a time?\nAug 1, 2026, 1:00:00 PM CEST\nSay"
    reply = "<h2>No</h2><ul><li>a_b</li></ul><pre><code>x &lt; 1</code></pre>"
    uploads = 'Attached 3 files.<br>- <a href="my%20pot.png">my pot.png</a><br>'
    log = html_log(
        html_record("Prompted Thanks", "Aug 8, 2026, 6:40:00\u202fPM CEST"),
        html_record("Selected preferred draft", "Aug 8, 2026, 6:39:50 PM CEST", chat=""),
        html_record(
            f"Prompted\xa0{prompt}", "Aug 8, 2026, 6:39:27 PM CEST", reply, uploads=uploads
        ),
    )
    records = [
        activity("Prompted Thanks ", "2026-08-08T16:40:00.900Z"),
        activity("Used Gemini Apps", "2026-08-08T16:39:50Z", chat=""),
        activity(f"Prompted {prompt}", "2026-08-08T16:39:27.1Z", reply, imageFile="my pot.png"),
    ]
    search = html_log(html_record("Searched for Gemini", "", product="Search"))
    parts = []
    for name, content in (("MyActivity.html", log), ("MyActivity.json", records)):
        files = {"Takeout/My Activity/Search/MyActivity.html": search, TAKEOUT + name: content}
        (part,), reading = read(
            save(tmp_path / "t.zip", zipped(files | {TAKEOUT + "my pot.png": PNG}))
        )
        assert not reading.skipped and reading.unknown == {"activity that is not a prompt": 1}
        parts.append(part)
    assert parts[0] == parts[1] and part.nodes[0].blocks[0].images[0].key
    markdown = "## No\n\n- a_b\n\n```\nx < 1\n```"
    assert said(part) == [("user", prompt), ("reply", markdown), ("user", "Thanks")]
    assert claimants(save(tmp_path / "MyActivity.html", search)) == []


def test_takeout_keeps_a_record_in_an_unknown_language_and_reports_a_cut_one(tmp_path):
    records = html_record("Kysyit kuuma?", "eilen", "<p>On.</p>"), html_record("Prompted a", "b")
    (part,), reading = read(save(tmp_path / "Toiminta.html", html_log(*records)[:-60]))
    assert said(part) == [("user", "Kysyit kuuma?"), ("reply", "On.")]
    assert reading.unknown == {"time that cannot be read": 1, "label left in a prompt": 1}
    assert reading.skipped == ["record 2 is cut off or damaged"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Aug 9, 2026, 6:39:27 PM GMT+5", "18:39:27+05:00"),
        ("9 de ago. de 2026, 03:46:09 BRT", "03:46:09-03:00"),
        ("09.08.2026, 18:39:27 MESZ", "18:39:27+02:00"),
        ("2026/08/09 18:39:27 JST", "18:39:27+09:00"),
        ("9 Aug 2026, 18:39:27 IST", "18:39:27+05:30"),
        ("9 Aug 2026, 18:39:27 BST", "18:39:27+01:00"),
    ],
)
def test_takeouts_times(text, expected):
    assert read_time(text) == datetime.fromisoformat(f"2026-08-09T{expected}").timestamp()


def test_the_wrong_takeout_product_and_a_cut_download_are_explained(archive, tmp_path):
    save(tmp_path / "logs/a.zip", zipped({"Takeout/Gemini/gemini_gems_data.html": b"<div></div>"}))
    save(tmp_path / "logs/b.zip", zipped({"conversations.json": [deepseek_mapping(ASK)]})[:-30])
    wrong, cut = sorted(index(archive, [tmp_path / "logs"]).skipped, key=lambda skip: skip.path)
    assert "export 'My Activity' instead" in wrong.reason and "download it again" in cut.reason


def test_an_empty_grok_file_is_reported(tmp_path):
    parts, reading = read(save(tmp_path / "prod-grok-backend.json", b""))
    assert parts == [] and "is empty" in reading.skipped[0]


def test_a_takeout_reply_that_is_not_html_is_kept_as_it_is(tmp_path):
    records = [activity("Prompted Hot?", "2026-03-01T10:00:00Z", "<![very hot")]
    (part,), _ = read(save(tmp_path / "MyActivity.json", records))
    assert said(part)[1] == ("reply", "<![very hot")
