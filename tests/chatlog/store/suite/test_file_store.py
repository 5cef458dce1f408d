"""`FileStore`, on each back end."""

from msgspec.structs import replace

from fieldterm.chatlog.sources.reader import FoundLens
from fieldterm.chatlog.store.records import (
    EarlierReading,
    FileSignatures,
    FolderListing,
    IndexedFile,
    ResumePoint,
)

LENS = FoundLens("tides", "summary", "The gauge was mended.")
FILE = IndexedFile(
    path="/logs/one",
    signature="1:2",
    reader="logs",
    companions={"/logs/one.meta": "3:4"},
    skipped=["line 2 is damaged"],
    unknown={"ping": 2},
    resume_point=ResumePoint(2**40, 2**32 - 1, b"\0state"),
    chats=set(),
    has_all_chats=True,
    lenses=[],
    hints_folder="/logs",
    marks={},
    title_hints={},
)
OTHER = replace(FILE, path="/logs/two", reader="exports", companions={}, skipped=[])


def test_roots_keep_their_order(store):
    assert store.files.add_roots(["/b", "/a"]) == ["/b", "/a"]
    assert store.files.add_roots(["/a", "/0"]) == ["/0"]
    store.files.remove_roots(["/a", "/none"])
    assert store.files.roots() == ["/b", "/0"]


def test_a_reading_is_recorded_outdated_and_removed(store):
    files = store.files
    assert files.is_empty()
    files.write([FILE, OTHER])
    assert not files.is_empty()
    assert files.signatures_in("/logs/") == FileSignatures(
        {FILE.path: "1:2", OTHER.path: "1:2"}, {FILE.path: FILE.companions}
    )
    assert files.signatures([OTHER.path, "/none"]) == FileSignatures({OTHER.path: "1:2"}, {})
    earlier = EarlierReading(FILE.resume_point, FILE.skipped, FILE.unknown)
    assert files.earlier_reading(FILE.path, "logs") == earlier
    assert files.earlier_reading(FILE.path, "exports") is None
    assert files.skipped() == {FILE.path: FILE.skipped}
    assert files.unknown_types() == {("logs", "ping"): 2, ("exports", "ping"): 2}

    files.mark_outdated("logs")
    assert files.signatures_in("/logs/").files == {FILE.path: "", OTHER.path: "1:2"}
    assert files.earlier_reading(FILE.path, "logs") is None
    files.remove([FILE.path, OTHER.path])
    assert files.is_empty()


def test_files_are_grouped_by_their_own_folder(store):
    paths = ["/top", "/lögs/one", "/lögs/deep/two", "/lögs0/three", "/lögs.old/four"]
    store.files.write([replace(FILE, path=path) for path in paths])
    folders = ["/", "/lögs/", "/lögs/deep/", "/lögs0/", "/lögs.old/"]
    assert store.files.folders() == dict.fromkeys(folders)
    assert [list(store.files.signatures_in(folder).files) for folder in folders] == [
        [path] for path in paths
    ]
    store.files.remove(paths[1:])
    assert store.files.folders() == {"/": None}


def test_a_listing_lasts_only_until_a_file_of_its_folder_is_recorded(store):
    files, listing = store.files, FolderListing(["one", "two"], ["deep"], -(2**63))
    files.write([FILE, OTHER])
    for change in (
        lambda: files.write([FILE]),
        lambda: files.mark_outdated("logs"),
        lambda: files.remove([FILE.path]),
    ):
        files.write_listing("/logs/", listing)
        assert files.folders() == {"/logs/": None if store.is_shared else listing}
        change()
        assert files.folders() == {"/logs/": None}


def test_a_chat_outlives_its_file(store, coding):
    path = store.chats.get(coding.gauge).path
    assert store.files.holds_chat(path) and path in store.files.paths_with_content()
    assert not store.chats.get(coding.gauge).source_gone
    store.files.remove([path])
    assert not store.files.holds_chat(path) and path not in store.files.paths_with_content()
    assert store.chats.get(coding.gauge).blocks


def test_found_lenses(store):
    files = store.files
    assert (files.has_found_lenses(), files.found_lenses_checksum(7)) == (False, 7)
    files.write([replace(FILE, lenses=[LENS])])
    checksum = files.found_lenses_checksum(7)
    assert files.has_found_lenses() and checksum != 7
    assert files.paths_with_content() == [FILE.path]
    moon = FoundLens("moon", "summary", "It waxes.")
    stale = FoundLens("tides", "summary", "An older text.")
    files.restore_found_lenses([(FILE.path, stale), (OTHER.path, moon)])
    assert (files.found_lenses(), files.found_lenses("moon")) == ([LENS, moon], [moon])
    assert files.found_lenses_checksum(7) != checksum


def test_a_chat_takes_the_title_hinted_for_its_last_mark(store, coding):
    first, last = "0" * 12, "f" * 12
    store.files.write([replace(FILE, marks={coding.gauge: [first, last]})])
    store.files.write([replace(OTHER, title_hints={last: "Gauge mended", first: "Gauge broken"})])
    assert store.chats.unreconciled() == [coding.gauge]
    store.chats.apply_title_hints()
    store.chats.mark_reconciled()
    assert (store.chats.get(coding.gauge).title, store.chats.unreconciled()) == ("Gauge mended", [])
