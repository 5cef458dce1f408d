import asyncio
import hashlib
import json
import os
import threading

import pytest
from PIL import Image

from fieldterm.agent.attachments.mentions import files_to_attach
from fieldterm.agent.attachments.storage import store_files
from fieldterm.agent.attachments.windows import read_window
from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.repo.scope import Scope
from fieldterm.blobs import read_blob
from fieldterm.chatlog.redaction import Redactor
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from tests.agent.helpers import KEY, YES, eventually
from tests.agent.provider_server import ModelReply, calls

TEXT = "".join(f"{number} marée 潮 🌊 tide_table\n" for number in range(1, 41))


@pytest.mark.parametrize("size", [2, 7, 6000])
def test_the_windows_join_to_the_original(size):
    digest = hashlib.sha256(TEXT.encode()).hexdigest()
    joined, offset = "", 0
    while offset is not None:
        window = read_window(TEXT, offset, size, expected_hash=digest)
        assert (window["line"], window["total_chars"]) == (joined.count("\n") + 1, len(TEXT))
        joined += window["text"]
        offset = window["next_offset"]
    assert joined == TEXT


def test_a_stale_hash_and_an_offset_past_the_end_are_refused():
    with pytest.raises(FieldtermError, match="Start again"):
        read_window(TEXT, 0, 10, expected_hash="0" * 64)
    with pytest.raises(FieldtermError, match="inside the text"):
        read_window(TEXT, len(TEXT), 10)
    assert read_window("", 0, 10)["next_offset"] is None


def test_find_moves_the_window_or_offers_lines():
    window = read_window(TEXT, 100, 20, find="3 marée")
    assert window["match_offset"] == TEXT.index("13 marée") + 1
    assert window["text"].index("3 marée") == 6
    miss = read_window(TEXT, 0, 20, find="def tide_table(x)")
    assert (miss["text"], miss["found"], len(miss["similar_lines"])) == ("", False, 8)
    assert miss["similar_lines"][1] == "2: 2 marée 潮 🌊 tide_table"


def test_only_mentions_of_files_outside_code_are_attached(tmp_path):
    for name in ("a.txt", "b c.txt", "code.txt", "example.org"):
        (tmp_path / name).touch()
    text = f'See (@a.txt), @"b c.txt", me@example.org, @cache, @., @{"x" * 999}'
    text += " ` @code.txt `\n```\n@code.txt"
    expected = {name: str(tmp_path.resolve() / name) for name in ("a.txt", "b c.txt")}
    assert files_to_attach(text, Scope(str(tmp_path))) == expected


def test_a_link_out_of_the_checkout_is_refused(tmp_path):
    (tmp_path / "private").touch()
    (tmp_path / "checkout").mkdir()
    (tmp_path / "checkout/README.md").symlink_to(tmp_path / "private")
    with pytest.raises(FieldtermError, match="is a link to"):
        files_to_attach("read @README.md", Scope(str(tmp_path / "checkout")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_is_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "a").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    [stored] = store_files(tmp_path, {"a": str(tmp_path / "a")}, Redactor())
    assert (read_blob(tmp_path, stored.blob).decode(), stored.chars) == (TEXT, len(TEXT))


async def test_a_bad_file_is_named_and_nothing_is_sent(harness, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, data in {"a.png": b"\x89PNG\r\n\x1a\ncut", "a.txt": b"ok\n\xe9"}.items():
        (tmp_path / name).write_bytes(data)
    for name, reason in [
        ("gone", "no such file"),
        ("pipe", "not a regular file"),
        ("a.png", "not a picture"),
        ("a.txt", "line 2 is not UTF-8"),
    ]:
        with pytest.raises(FieldtermError, match=f"Cannot attach {name}.*{reason}"):
            await harness.do(p.Say("look", "", harness.models, YES, {name: str(tmp_path / name)}))
    assert not harness.chat.log.path.exists()


async def test_a_picture_is_sent_and_a_text_is_read_on_demand(harness, provider, tmp_path):
    (tmp_path / "notes.txt").write_text(f"High tide at noon. {KEY}")
    Image.new("RGB", (8, 8), "blue").save(tmp_path / "sea.jpg")
    text = "When? @notes.txt @sea.jpg"
    files = files_to_attach(text, Scope(str(tmp_path)))
    provider.plan += [calls("read_attachment", file="notes.txt"), ModelReply("At noon.")]
    await harness.do(p.Say(text, "", harness.models, YES, files))

    first, second = (json.dumps(request) for request in provider.requests)
    assert "- notes.txt (" in first
    assert first.count("data:image/png;base64") == 1
    assert "High tide" not in first
    assert "High tide at noon." in second
    assert not any(KEY.encode() in path.read_bytes() for path in harness.folder.glob("blobs/*"))
    request = next(iter(ChatLog(harness.folder, "document").tree.entries.values()))
    assert request.node.blocks[1].text.endswith("characters), sea.jpg (picture)")
    assert request.node.blocks[1].images[0].caption == "sea.jpg"

    assert (await harness.say("/rewind")).draft == text
    assert "read_attachment" not in harness.chat.tools()


async def test_a_message_typed_during_a_turn_keeps_its_files(harness, provider, tmp_path):
    (tmp_path / "late").write_text("Low tide.")
    gate = threading.Event()
    held = ModelReply("Hm.", calls=[("describe_tools", {})], wait=gate)
    provider.plan += [held, calls("read_attachment", file="late"), ModelReply("Low.")]
    turn = harness.begin("When?")
    await eventually(lambda: provider.requests)
    request = p.Say("See this", "", harness.models, YES, {"late": str(tmp_path / "late")})
    queued = asyncio.create_task(harness.do(request))
    await eventually(lambda: harness.tree.waiting)
    gate.set()
    await asyncio.gather(turn, queued)
    assert harness.results[-1]["text"] == "Low tide."
