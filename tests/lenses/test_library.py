import json
import os

import pytest

from fieldterm.errors import FieldtermError, NotFoundError
from fieldterm.lenses.markup import LensBlock
from tests.lenses.documents import KITE, lens
from tests.support import make_chat, said

STORY = lens(("t-1.b0..t-1.b2", "A kite."), ("t-2.b0..t-2.b1", "A ribbon."))


def listed(library):
    return [f"{entry.chat_name}#{entry.name}" for entry in library.lenses()]


def texts(library, chat, name="story"):
    return [block.text for block in library.read(chat, name).blocks]


def test_a_lens_is_two_plain_files(library, kites):
    assert library.save(kites, "story", f"\n{STORY}\n\n", brief="Briefly.").ok
    path = library.archive.folder / "lenses" / f"kites--{kites.info.id}" / "story.md"
    assert path.read_text() == STORY
    record = json.loads(path.with_suffix(".json").read_text())
    expected = {"version": 1, "chat": "kites", "chatId": kites.info.id, "brief": "Briefly."}
    assert record.items() >= expected.items()
    assert record["stats"]["citedBlocks"] == "5"


def test_a_refused_lens_changes_nothing_and_its_text_can_be_kept(library, kites):
    library.save(kites, "story", STORY)
    broken = lens(("t-7.b0", "Lost?"))
    assert not library.save(kites, "story", broken).ok
    library.keep_unsaved(kites, "story", broken)
    assert library.read(kites, "story").markup == STORY
    assert library.unsaved(kites, "story") == broken
    assert listed(library) == ["kites#story"]
    library.save(kites, "story", STORY)
    assert library.unsaved(kites, "story") is None
    assert [path.read_text() for path in library.previous_versions(kites, "story")] == [broken]


def test_every_earlier_version_is_kept_in_order(library, kites):
    versions = [lens(("t-1.b0", letter)) for letter in "abcdefghijkl"]
    for markup in versions:
        library.save(kites, "story", markup)
    assert [path.read_text() for path in library.previous_versions(kites, "story")] == versions[:-1]


def test_a_failed_write_leaves_the_saved_version(library, kites, monkeypatch):
    library.save(kites, "story", STORY)
    replace = os.replace

    def full_disk(source, target):
        if target.name == "story.md":
            raise OSError(28, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", full_disk)
    with pytest.raises(OSError, match="No space"):
        library.save(kites, "story", lens(("t-1.b0", "New.")))
    assert library.read(kites, "story").markup == STORY


@pytest.mark.parametrize("name", ["", "../up", "a b", "-a", "a#b", "a" * 65, "a\n"])
def test_a_bad_name_is_refused(library, kites, name):
    with pytest.raises(FieldtermError, match="cannot name a lens"):
        library.save(kites, name, STORY)


@pytest.mark.parametrize("record", [None, b"{", b"[]", b"\xff", b'{"seals": 3}'])
def test_a_missing_or_broken_record_hides_nothing(library, kites, record):
    for chat in (kites, library.open_chat("series:kit*")):
        library.save(chat, "story", STORY)
        path = library.path(chat, "story").with_suffix(".json")
        path.unlink() if record is None else path.write_bytes(record)
        assert texts(library, chat) == ["A kite.", "A ribbon."]
    assert listed(library) == ["kites#story", "series:kit*#story"]


def test_a_newer_record_is_neither_read_nor_overwritten(library, kites):
    library.save(kites, "story", STORY)
    library.path(kites, "story").with_suffix(".json").write_text('{"version": 2}')
    with pytest.raises(FieldtermError, match="upgrade"):
        library.read(kites, "story")
    with pytest.raises(FieldtermError, match="upgrade"):
        library.save(kites, "story", lens(("t-1.b0", "New.")))
    assert library.path(kites, "story").read_text() == STORY


def test_a_file_edited_by_hand_is_read_as_edited(library, kites):
    library.save(kites, "story", STORY)
    edited = STORY.replace("A kite", "A red kite").replace("\n", "\r\n")
    library.path(kites, "story").write_bytes(edited.encode("utf-16"))
    assert texts(library, kites) == ["A red kite.", "A ribbon."]


def test_trailing_spaces_in_a_file_do_not_break_its_citations(library, kites):
    library.save(kites, "story", STORY)
    saved = library.read(kites, "story").blocks
    library.path(kites, "story").write_text(STORY.replace("\n", " \n"))
    assert library.read(kites, "story").blocks == saved and saved[0].sources


@pytest.mark.parametrize("name", ["../../x", "凧" * 400, "a--b--", "..", "c#\0/\n"])
def test_any_chat_name_is_stored_safely_and_survives_renaming(library, name):
    chat = make_chat(("t-1", None, ("user", "x")), name="0123456789ab")
    chat.info.name = name
    library.save(chat, "story", lens(("t-1.b0", "Kept.")))
    assert library.path(chat, "story").parent.parent == library.archive.folder / "lenses"
    chat.info.name = "renamed"
    assert texts(library, chat) == ["Kept."]
    assert [entry.chat_id for entry in library.lenses()] == ["0123456789ab"]


def test_lenses_stack_to_any_depth(library, kites):
    chat, source, name = kites, "t-1.b0", "x--" + "y" * 60
    for depth in range(1, 7):
        assert library.save(chat, name, lens((source, "Zoomed out."))).ok
        below, chat = chat, library.open_chat(f"{chat.info.name}#{name}")
        assert library.base_of(chat.info.id) == (below.info.id, name)
        assert chat.info.name == "kites" + f"#{name}" * depth
        source = f"lens:{name}.b0"
    assert said(library.open_chat(chat.info.id).resolve(source)) == [("summary", "Zoomed out.")]
    assert (chat.info.blocks, chat.info.chars) == (1, 11)
    assert len(listed(library)) == 6
    assert library.base_of(kites.info.id) is None


def test_a_chat_may_have_a_hash_in_its_name(library, documents, kites):
    documents.write("kites#story-time", "<<you>>\nA plain chat.")
    library.save(kites, "story", STORY)
    plain = library.open_chat("kites#story-time")
    assert said(plain.branch()) == [("user", "A plain chat.")]
    assert library.open_chat("kites#story-t").info.id == plain.info.id
    assert library.open_chat("kites#story").info.id == f"{kites.info.id}#story"
    library.save(plain, "top", lens(("t-1.b0", "Over it.")))
    assert said(library.open_chat("kites#story-time#top").branch()) == [("summary", "Over it.")]


def test_a_missing_lens_names_the_others(library, kites):
    library.save(kites, "story", STORY)
    with pytest.raises(NotFoundError, match=r"no lens 'plot' \(it has story\)"):
        library.open_chat("kites#plot")


def test_blocks_are_added_in_the_order_of_the_chat(library, kites):
    for source, text in [("t-2.b1", "c"), ("t-1.b0..t-2.b1", "a <<ai>>"), ("t-1.b2", "b")]:
        assert library.add_block(kites, "story", LensBlock("summary", text, (source,))).ok
    assert texts(library, kites) == ["a <<ai>>", "b", "c"]
    library.replace_block(kites, "story", 0, LensBlock("you", "A", ("t-1.b0",)))
    library.replace_block(kites, "story", 1, None)
    assert not library.add_block(kites, "story", LensBlock("ai", "d", ("nowhere",))).ok
    assert texts(library, kites) == ["A", "c"]
    with pytest.raises(NotFoundError, match="no block 2"):
        library.replace_block(kites, "story", 2, None)


def test_fields_own_lenses_open_and_ours_shadow_them(library, documents):
    files = {
        "lenses/kites/story.md": STORY,
        "lenses/kites_k/by-id.md": STORY,
        "lenses/kites#story/top.md": lens(("lens:story.b0..lens:story.b1", "All.")),
        "lenses/series_kit_@story/saga.md": lens(("lens:kites#story.b0", "Saga.")),
        "lenses/series_kite_/exact.md": STORY,
        "lenses/series_kite_/exact.json": '{"chat": "series:kite?", "brief": "Field\'s."}',
    }
    documents.write("kites", *KITE, files=files)
    names = ["kites#by-id", "kites#story", "kites#story#top"]
    assert listed(library) == [*names, "series:kit*@story#saga", "series:kite?#exact"]
    for entry in library.lenses():
        chat = library.open_chat(entry.chat_id)
        assert library.review(chat, library.read(chat, entry.name)).reasons == []
    assert library.read(library.open_chat("series:kite?"), "exact").record.brief == "Field's."
    kites = library.open_chat("kites")
    library.replace_block(kites, "story", 0, None)
    assert texts(library, kites) == ["A ribbon."]
    assert (documents.root / "kites/lenses/kites/story.md").read_text() == STORY


def test_a_lens_shows_the_pictures_of_the_chat_below(library, documents):
    picture = "![kite](ai4img:00ff.png)"
    documents.write("kites", f"<<ai>>\n{picture}", files={"ai4_blobs/00ff.png": "pixels"})
    library.save(library.open_chat("kites"), "story", lens(("t-1.b0", picture)))
    (image,) = library.open_chat("kites#story").branch()[0].images
    assert library.archive.image_bytes(image) == b"pixels"
