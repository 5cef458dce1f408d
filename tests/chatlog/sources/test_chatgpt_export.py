import json
import zipfile
from random import Random

import pytest

from fieldterm.chatlog import limits
from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources import read_head
from fieldterm.chatlog.sources.chatgpt import ChatGptReader
from fieldterm.chatlog.sources.field import FieldReader
from fieldterm.chatlog.sources.reader import SourceError
from tests.chatlog.sources.chatgpt_builders import chain, message, picture, save, simple, zipped
from tests.support import read_file

PNG = b"\x89PNG small"
LARGE = b"\xff\xd8\xff" + bytes(limits.MAX_COPIED_ATTACHMENT_BYTES)
NOISE = Random(1).randbytes(100_000)
CLAUDE = [{"uuid": "u", "name": "mapping", "chat_messages": [{"text": json.dumps(simple("a"))}]}]
PARTS = ["conversations-000.json", "conversations-001.json"]
MANIFEST = {"logical_files": {"conversations.json": {"files": PARTS}}}
POINTERS = "file-service://file-A", "sediment://file_0b", "file-service://file-C"
WITH_PICTURES = {
    "conversations.json": [chain(message("user", *map(picture, POINTERS)))],
    "dalle-generations/file-A-sunset.png": PNG,
    "user-1/file_0b.dat": LARGE,
    "file-CC.png": PNG,
    "conversation_asset_file_names.json": {"file_0b.dat": "harbour.jpg"},
}


def ids(read):
    return [chat.info.source_id for chat in read.chats]


def claimed(path):
    return ChatGptReader().claims(path, read_head(path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [[simple("é")], simple("é"), {"v": 1, "conversations": [simple("é")], "by": {"a": 1}}],
)
def test_every_shape_and_encoding_under_any_name(tmp_path, content, encoding):
    text = json.dumps(content, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    read = read_file(save(tmp_path / "saved.txt", text.encode(encoding)))
    assert (ids(read), read.reading.skipped) == (["é"], [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chat.html", b"<script>var chats = " + json.dumps([simple("a")]).encode()),
        ("user.json", {"id": "user-1", "email": "someone@example.org"}),
        ("shared_conversations.json", [{"id": "s", "conversation_id": "c", "title": "Tides"}]),
        ("index.json", {"mapping": {"message": {"type": "text"}}}),
        ("conversations.json", CLAUDE),
        ("export_manifest.json", {"data_files": ["conversations-000.zip"]}),
        ("claude.zip", zipped({"conversations.json": CLAUDE, "users.json": []})),
        ("other.zip", zipped({"inner.zip": zipped({"a.json": {}}), "bad.zip": b"no"})),
        ("broken.zip", zipped({"photo.png": NOISE})[:500]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_not_claimed(tmp_path, name, content):
    assert not claimed(save(tmp_path / name, content))


def test_only_chatgpt_samples_are_claimed(samples):
    files = [path for path in samples.rglob("*") if path.is_file()]
    assert set(filter(claimed, files)) == set(samples.glob("chatgpt/*/*.json"))
    assert not any(FieldReader().claims(path, read_head(path)) for path in files)


def test_a_split_zip_is_read_in_numeric_order_and_nothing_else_in_it(tmp_path):
    files = {
        "file-Z.png": NOISE,
        "x/conversations-10.json": [simple("c")],
        "x/conversations-9.json": [simple("a"), simple("b")],
        "x/file-U-upload.json": [simple("uploaded")],
        "__MACOSX/x/conversations-9.json": b"junk",
        "chat.html": [simple("again")],
        "user.json": {"email": "someone@example.org"},
    }
    read = read_file(save(tmp_path / "download.dat", zipped(files)))
    assert (ids(read), read.reading.skipped) == (["a", "b", "c"], [])


def test_an_absent_part_is_named_in_a_zip_and_in_a_folder(tmp_path):
    files = {"export_manifest.json": MANIFEST, PARTS[0]: [simple("a")]}
    packed = read_file(save(tmp_path / "export.zip", zipped(files)))
    manifest, _ = (save(tmp_path / name, content) for name, content in files.items())
    unpacked = read_file(manifest)
    assert (ids(packed), ids(unpacked)) == (["a"], [])
    assert packed.reading.skipped == unpacked.reading.skipped
    assert [line.split()[0] for line in packed.reading.skipped] == [PARTS[1]]
    assert tmp_path / PARTS[1] in unpacked.reading.companions


@pytest.mark.parametrize(
    "content", [b"[ ]\n", zipped({"conversations.json": [], "chat.html": b""})], ids=["json", "zip"]
)
def test_an_empty_export_is_not_a_success(tmp_path, content):
    read = read_file(save(tmp_path / "conversations.json", content))
    assert read.reading.skipped == ["no conversations could be read from this ChatGPT export"]


def test_an_empty_claude_export_is_left_alone(tmp_path):
    save(tmp_path / "users.json", [])
    assert not claimed(save(tmp_path / "conversations.json", []))


@pytest.mark.parametrize("form", ["zip", "folder", "nested"])
def test_small_pictures_are_copied_and_large_ones_pointed_to(tmp_path, form):
    if form == "folder":
        path, *_ = (save(tmp_path / name, content) for name, content in WITH_PICTURES.items())
        place = str(tmp_path / "user-1/file_0b.dat"), ""
    elif form == "zip":
        path = save(tmp_path / "export.zip", zipped(WITH_PICTURES))
        place = str(path), "user-1/file_0b.dat"
    else:
        inner = {f"{n}.zip": zipped(dict([file])) for n, file in enumerate(WITH_PICTURES.items())}
        path, place = save(tmp_path / "export.zip", zipped({"a.bin": NOISE} | inner)), ("", "")
    read = read_file(path)
    small, large, absent = read.chat.branch()[0].images
    assert (read.blobs, small.media_type) == ({small.key: PNG}, "image/png")
    assert large == Image("", "image/jpeg", "harbour.jpg", *place)
    assert absent == Image(caption="file-C")


def test_a_damaged_member_does_not_lose_the_others(tmp_path):
    files = {PARTS[0]: [simple("a")], PARTS[1]: [simple("b")], "inner.zip": b"no zip"}
    packed = zipped(files, zipfile.ZIP_STORED).replace(b"Asked in a", b"Asked in X")
    read = read_file(save(tmp_path / "export.zip", packed))
    assert ids(read) == ["b"]
    assert [line.split(":")[0] for line in read.reading.skipped] == ["inner.zip", PARTS[0]]


def test_a_cut_off_download_says_so(tmp_path):
    packed = zipped({"conversations.json": [simple("a")], "file-A.png": NOISE})
    with pytest.raises(SourceError, match="cut off or damaged"):
        read_file(save(tmp_path / "export.zip", packed[:50_000]))


def test_zips_nested_too_deep_are_named(tmp_path):
    packed = b""
    for depth in range(limits.MAX_ZIP_DEPTH + 1, 0, -1):
        packed = zipped({"conversations.json": [simple(str(depth))], "in.zip": packed})
    read = read_file(save(tmp_path / "export.zip", packed))
    assert ids(read) == ["1", "2", "3"]
    assert read.reading.skipped == ["in.zip/in.zip/in.zip: zips are nested more than 3 deep"]


def test_a_member_that_expands_too_far_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ZIP_EXPANSION_FROM", 1 << 20)
    files = {PARTS[0]: b"[" + b" " * (2 << 20) + b"]", PARTS[1]: [simple("b")]}
    read = read_file(save(tmp_path / "export.zip", zipped(files)))
    assert ids(read) == ["b"]
    assert read.reading.skipped == [f"{PARTS[0]}: it unpacks to over 200 times its size"]
