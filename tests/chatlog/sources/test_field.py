import base64
import json
import os
from hashlib import sha256

import pytest

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.model import Call, Image
from fieldterm.chatlog.rounds import format_round
from fieldterm.chatlog.sources import read_head, reader_for
from fieldterm.chatlog.sources.field import folder as folder_module
from fieldterm.chatlog.sources.field.families import family_of
from fieldterm.chatlog.sources.reader import FoundLens
from tests.support import read_file, said

FIRST = "<<you>>\nBake a loaf.\n<<ai>>\nBaked."
SECOND = "\n<<you>>\nSlice it."
TRANSCRIPT, SESSION = "b1_ai4_chat_history_.md", "b1_ai4_session_.jsonl"
PIXELS = base64.b64encode(b"pixels").decode()
BLOB = f"{sha256(PIXELS.encode()).hexdigest()[:16]}.png"


def turn(node_id, parent, markdown, **more):
    return {"t": "turn", "id": node_id, "parent": parent, "markdown": markdown, **more}


def head(node_id):
    return {"t": "head", "id": node_id}


def box(box_id, more=""):
    return f"""{{"id" "{box_id}" "properties" {{{more}
        "ai4_chat_history" #afield/file "{box_id}_ai4_chat_history_.md"
        "ai4_session" #afield/file "{box_id}_ai4_session_.jsonl"}}}}"""


@pytest.fixture
def document(tmp_path):
    """Writes a document whose box `b1` has this transcript and session; gives its metadata."""

    def write(transcript=None, *session, boxes=None, files=(), name="bakery"):
        boxes = boxes or box("b1", '"name" "Oven"')
        files = {"metadata.edn": f'{{"version" 2 "boxes" [{boxes}]}}', **dict(files)}
        if transcript is not None:
            files[TRANSCRIPT] = transcript
        if session:
            lines = (line if isinstance(line, str) else json.dumps(line) for line in session)
            files[SESSION] = "\n".join(lines) + "\n"
        for relative, content in files.items():
            (path := tmp_path / name / relative).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name / "metadata.edn"

    return write


@pytest.fixture
def blocks(document):
    return lambda markup, **more: read_file(document(markup, **more)).chat.branch()


def test_only_the_metadata_of_a_document_is_claimed(document, tmp_path):
    others = ["ai4_document_chat.md", "metadata.json", "backups/metadata_backup_00000.edn"]
    path = document(FIRST, head(None), files=dict.fromkeys(others, '{"boxes" []}'))
    (tmp_path / "metadata.edn").write_text("{:library :other}")
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert [file for file in files if reader_for(file, read_head(file))] == [path]


def test_the_only_chat_takes_the_documents_name(document):
    noise = {"ai4_document_chat.md": FIRST, f"backups/{TRANSCRIPT}": FIRST, "x.md.tmp": FIRST}
    info = read_file(document(FIRST, boxes=box("b1", '"name" "Oven"') + box("b2"), files=noise))
    info = info.chat.info
    assert (info.name, info.project, info.source_id) == ("bakery", "bakery", "b1")
    assert info.aliases == ("bakery/b1", "bakery/Oven")
    assert (info.id, info.id_is_local) == (chat_id("field", "bakery/b1"), True)


def test_several_chats_go_by_box_name_or_id_and_include_deleted_and_unlisted_boxes(document):
    boxes = box("z", '"name" "Till" "_tombstone" true') + box("b1")
    files = {
        "z_ai4_chat_history_.md": FIRST,
        "a_b-c_ai4_chat_history_.md": "",
        "a_b-c_ai4_session_.jsonl": json.dumps(turn("t-1", None, FIRST)),
        "blank_ai4_chat_history_.md": " \n",
    }
    chats = read_file(document(FIRST, boxes=boxes, files=files)).chats
    assert [chat.info.name for chat in chats] == ["bakery/a_b-c", "bakery/b1", "bakery/Till"]
    assert list(chats[0].nodes) == ["t-1"]


def test_series_order_pads_numbers(document):
    names = ["Loaf", "loaf", "loaf-9", "loaf-10", "loaf-10b"]
    orders = [read_file(document(FIRST, name=name)).chat.info.order for name in names]
    assert orders == sorted(set(orders))


@pytest.mark.parametrize(
    ("value", "files", "text"),
    [
        ('"<<you>>plain"', {}, "plain"),
        ('#afield/file-inline {:path "c.md" "inline" "<<you>>inline"}', {}, "inline"),
        ('#afield/file-inline {"path" "c.md" :inline "old"}', {"c.md": "<<you>>file"}, "file"),
    ],
)
def test_property_forms_and_keyword_keys(blocks, value, files, text):
    boxes = f'{{:id "k" :properties {{:ai4_chat_history {value} :odd #new/tag [1]}}}}'
    assert said(blocks(None, boxes=boxes, files=files)) == [("user", text)]


@pytest.mark.parametrize("edn", ['{"boxes" [{"id"', "", "[]", b"\xff\x00"])
def test_broken_metadata_is_reported_and_the_chats_still_load(document, edn):
    read = read_file(document(FIRST, turn("t-1", None, FIRST), files={"metadata.edn": edn}))
    assert "t-1" in read.chat.nodes
    (problem,) = read.reading.skipped
    assert problem.startswith("metadata.edn: ")


def test_nothing_outside_the_folder_is_read(document, tmp_path):
    (secret := tmp_path / "secret.png").write_text("<<you>>private")
    boxes = box("b1") + "".join(
        f'{{"id" "e{n}" "properties" {{"ai4_chat_history" #afield/file "{path}"}}}}'
        for n, path in enumerate(["../secret.png", secret, "a\\u0000b"])
    )
    text = "<<you>>![](ai4img:../../secret.png) ![](ai4img:link.png)"
    path = document(text, boxes=boxes, files={"ai4_blobs/x": "", "lenses/bakery/x": ""})
    for link in "l_ai4_chat_history_.md", "ai4_blobs/link.png", "lenses/bakery/link.md":
        (path.parent / link).symlink_to(secret)
    read = read_file(path)
    assert [image.key for image in read.chat.branch()[0].images] == ["", ""]
    assert (read.blobs, read.reading.lenses) == ({}, [])
    assert sum("outside the document" in line for line in read.reading.skipped) == 6


def test_the_tree_keeps_fields_ids_and_abandoned_turns(document):
    usage = {"in": 10, "out": 4, "cacheRead": 7, "rounds": -1}
    read = read_file(
        document(
            FIRST + SECOND + "\n\n",
            {"t": "header", "v": 1},
            turn("t-1", None, FIRST, ts=1000, usage=usage, model={"requested": "small"}),
            turn("t-2", "t-1", "\n<<you>>\nToast it.", ts=2500),
            head("t-2"),
            {"t": "append", "id": "a-1", "parent": "t-1", "markdown": "", "branchName": "cold"},
            turn("t-3", "a-1", SECOND, ts=3000, model={"requested": "a", "response": "b"}),
            {"t": "import", "id": "i-1", "parent": None, "markdown": FIRST},
            head("t-3"),
            {"t": "checkpoint", "id": "c-1"},
            {"t": "state", "ts": 9000},
        )
    )
    chat, first = read.chat, read.chat.nodes["t-1"]
    assert [block.address for block in chat.branch()] == ["t-1.b0", "t-1.b1", "t-3.b0"]
    assert chat.tips() == ["t-2", "t-3", "i-1"]
    assert (chat.nodes["a-1"].label, first.model, chat.nodes["t-3"].model) == ("cold", "small", "b")
    assert (first.usage.input, first.usage.output, first.usage.cache_read) == (10, 4, 7)
    assert (chat.info.created, chat.info.updated) == (1, 3)
    assert not (read.reading.skipped or read.reading.unknown)


@pytest.mark.parametrize(("last", "expected"), [(None, None), ("gone", None), ("t-1", "t-1")])
def test_the_last_head_line_counts_and_need_not_be_a_tip(document, last, expected):
    session = turn("t-1", None, FIRST), turn("t-2", "t-1", SECOND), head("t-2"), head(last)
    chat = read_file(document("", *session)).chat
    assert (chat.info.head, len(chat.nodes)) == (expected, 2)


@pytest.mark.parametrize("parent", ["gone", "t-2"])
def test_the_branch_stops_at_a_missing_parent_or_a_cycle(document, parent):
    session = turn("t-1", parent, FIRST), turn("t-2", "t-1", SECOND), head("t-2")
    chat = read_file(document(FIRST + SECOND, *session)).chat
    assert [node.id for node in chat.path_to(chat.head)] == ["t-1", "t-2"]


def test_damaged_session_lines_are_counted_and_the_rest_loads(document):
    odd = turn("t-2", 5, "<<ai>>\ud83d", ts="soon", usage={"in": 1e99}, op={"createdBoxes": 1})
    lines = "", "{oops", "[1]", {"t": "mood"}, {"t": "turn"}, turn("t-1", None, FIRST), odd
    path = document("", *lines, turn("t-1", None, "again"), head("t-1"))
    with (path.parent / SESSION).open("a") as file:
        file.write('{"t":"head","i')
    read = read_file(path)
    assert [line.split(": ")[1] for line in read.reading.skipped] == [
        f"line {number}" for number in (2, 3, 5, 8)
    ]
    assert read.reading.unknown == {"mood": 1}
    assert (read.chat.head, read.chat.block("t-2.b0").text) == ("t-1", "\ufffd")


def test_a_line_past_the_limit_is_named(document, monkeypatch):
    monkeypatch.setattr(folder_module, "MAX_LINE_BYTES", 500)
    read = read_file(document("", turn("t-0", None, "x" * 2000), turn("t-1", None, FIRST)))
    assert list(read.chat.nodes) == ["t-1"]
    assert [line[:42] for line in read.reading.skipped] == [f"{SESSION}: line 1: longer than"]


def test_text_past_the_head_is_an_unrecorded_tail(document):
    path = document(FIRST + SECOND, turn("t-1", None, FIRST, ts=1000), head("t-1"))
    os.utime(path.parent / TRANSCRIPT, (50, 50))
    chat = read_file(path).chat
    tail = chat.nodes[chat.head]
    assert (tail.id, tail.parent, tail.provisional, tail.time) == (
        "unrecorded-tail",
        "t-1",
        True,
        0,
    )
    assert said(tail.blocks) == [("user", "Slice it.")]
    assert (chat.info.created, chat.info.updated) == (1, 50)


@pytest.mark.parametrize(
    "session",
    [(), (turn("t-1", None, "<<you>>\nOther."), head("t-1")), (turn("t-1", None, FIRST),)],
    ids=["no session", "edited", "no head"],
)
def test_any_other_transcript_is_an_unrecorded_root(document, session):
    chat = read_file(document(FIRST + SECOND, *session)).chat
    (root,) = chat.path_to(chat.head)
    assert (root.id, root.provisional, len(root.blocks)) == ("unrecorded-root", True, 3)
    assert ("t-1" in chat.nodes) == bool(session)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_line_ends_change_nothing(document, encoding):
    text = "<<you>>\nCrème\rbrûlée\u2028🥖\n<<ai>>\nOui."
    path = document(text, json.dumps(turn("t-1", None, text), ensure_ascii=False), head("t-1"))
    for file in path.parent.iterdir():
        file.write_bytes(file.read_bytes().decode().replace("\n", "\r\n").encode(encoding))
    read = read_file(path)
    assert (list(read.chat.nodes), read.reading.skipped) == (["t-1"], [])
    assert read.chat.block("t-1.b0").text == "Crème\rbrûlée\u2028🥖"


@pytest.mark.parametrize(
    ("marker", "text", "kind"),
    [
        ("you", "**Field:** The build ended.", "context"),
        ("summary", "Both spoke.", "summary"),
        ("queued", "Then rest.", "queued"),
        ("ai", "_AI general failed: no quota_", "reply"),
        ("progress", "RunBoxRequest failed", "tool"),
        ("progress", "Error finished (2 ms) · late", "tool"),
        ("progress", "Two words finished", "status"),
        ("progress", "Failed to start · twice", "failure"),
        ("progress", "Error: no model", "failure"),
        ("progress", "Proof · 40%\nAttempt 7", "build"),
        ("progress", "Question for you · waiting for your answer\nWhich ‹‹you>>?", "build"),
        ("progress-open", "Waiting for model\nA · B", "status"),
    ],
)
def test_block_kinds(blocks, marker, text, kind):
    assert said(blocks(f"<<{marker}>>\n{text}\n")) == [(kind, text)]


def test_a_program_counts_as_its_calls(blocks):
    edit = "_field_loaf_edit_" + "a1" * 12
    program = f"""RunToolProgramRequest finished (2400 ms)
          - ✓ `SetBoxProperty` `{{"box":"b1","val — 3 ms
        - ✗ `{edit}` `{{"box":"other"}}` — 85 ms — too hot
        - ✓ `ViewBoxOutput`
        - … 4 more

        program ok: 7 call(s), 1 failed, 88 ms"""
    run = blocks(f"<<progress>>\n{program}\n<<progress>>\nRunBoxRequest failed\nno flour")
    tool = run[0].tool
    assert (run[0].text, tool.name, tool.changed) == (program, "RunToolProgramRequest", ("Oven",))
    assert tool.calls[1] == Call(edit, "editing", True)
    assert (run[0].failed, run[1].failed, run[1].tool.gist) == (True, True, "no flour")
    assert format_round(run) == "4 tool calls · 2.4 s · 2 failed · 2 edits · 1 build step · 1 look"


def test_created_boxes_go_to_the_rows_that_made_them(document):
    rows = "".join(f"<<progress>>NewBoxRequest {end}" for end in ("finished", "failed", "finished"))
    made = turn("t-1", None, rows, op={"createdBoxes": ["b1", "b7"]})
    chat = read_file(document("", made)).chat
    assert [block.tool.changed for block in chat.blocks()] == [("Oven",), (), ("b7",)]


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("ChecklistUpdateRequest", "notes"),
        ("_field_recipe_edit", "recipes"),
        ("NewBoxRequest_" + "0" * 24, "editing"),
        ("NewBox_" + "0" * 23, "other"),
        ("newbox", "other"),
        ("NewBoxes", "other"),
        ("StopBox", "builds"),
        ("ScreenshotWindow", "looking"),
        ("_field_loaf_list_all", "reading"),
        ("_field_loaf", "computing"),
        ("SearchTools", "tooling"),
    ],
)
def test_tool_families(name, family):
    assert family_of(name) == family


def test_a_data_url_matches_its_reference_in_the_session(document):
    text = "<<ai>>\n_The crust_\n\n![top]({})\n![side]({})"
    recorded = text.format(f"ai4img:{BLOB}", "ai4img:00ff.svg+xml")
    shown = text.format(f"data:image/png;base64,{PIXELS}", "ai4img:00ff.svg+xml")
    read = read_file(document(shown, turn("t-1", None, recorded), head("t-1")))
    (block,) = read.chat.blocks()
    assert (block.address, block.text) == ("t-1.b0", recorded.removeprefix("<<ai>>\n"))
    top, side = block.images
    assert (read.blobs[top.key], top.media_type, top.caption) == (
        b"pixels",
        "image/png",
        "The crust",
    )
    assert side == Image("", "image/svg+xml", "side")


def test_pictures_come_from_blobs_or_from_data_urls_in_the_session(document):
    text = f"<<you>>![](ai4img:ab.jpeg) ![](data:image/png;base64,{PIXELS})"
    read = read_file(document("", turn("t-1", None, text), files={"ai4_blobs/ab.jpeg": b"blob"}))
    block = read.chat.block("t-1.b0")
    assert [read.blobs[image.key] for image in block.images] == [b"blob", b"pixels"]
    assert block.text.endswith(f"![](ai4img:{BLOB})")


def test_lenses_are_found_and_everything_read_is_watched(document):
    files = {
        "lenses/bakery/story.md": "<<summary>>\r\nA loaf.\r\n",
        "lenses/bakery/story.json": '{"brief":"Short."}',
        "lenses/bakery/not a name.md": "x",
        "lenses/bakery/bad.md": b"\xff",
        "lenses/bakery#story/top.md": "<<summary>>\nBread.\n",
    }
    path = document(FIRST, files=files)
    reading = read_file(path).reading
    assert reading.lenses == [
        FoundLens("bakery", "story", "<<summary>>\nA loaf.\n", '{"brief":"Short."}'),
        FoundLens("bakery#story", "top", "<<summary>>\nBread.\n"),
    ]
    assert ["bad.md" in line for line in reading.skipped] == [True]
    watched = {str(file.relative_to(path.parent)) for file in reading.companions}
    assert watched >= {".", TRANSCRIPT, SESSION, "ai4_blobs", "lenses", "lenses/bakery"}
    assert watched >= {"lenses/bakery/story.md", "lenses/bakery#story/top.json"}
