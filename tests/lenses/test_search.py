import pytest

from tests.lenses.documents import KITE, lens


@pytest.fixture
def story(library, kites):
    assert library.save(kites, "story", lens(("t-1.b0", "Drawn."), ("t-2.b0", "A streamer."))).ok
    return library.path(kites, "story")


def found(run, query):
    return [(hit["chat"], hit["address"]) for hit in run("search", query, "--json").json]


def test_a_hit_in_a_lens_can_be_read(run, kites, story):
    (hit,) = found(run, "streamer")
    assert hit == (f"{kites.info.id}#story", "lens:story.b1")
    assert "A streamer." in run("read", *hit).out


def test_changes_made_by_hand_are_noticed(run, story):
    assert found(run, "streamer")
    story.write_bytes(story.read_text().replace("streamer", "pennants").encode("utf-16"))
    assert (len(found(run, "streamer")), len(found(run, "pennants"))) == (0, 1)
    story.write_bytes(b"\xff pennants")
    assert not found(run, "pennants")
    story.write_text("pennants")
    assert found(run, "pennants")
    story.unlink()
    assert not found(run, "pennants")


def test_a_lens_over_a_lens_and_over_a_series(run, library, story):
    for name, source in (("kites#story", "lens:story.b1"), ("series:k*@story", None)):
        chat = library.open_chat(name)
        assert library.save(chat, "gist", lens((source or chat.branch()[0].address, "Aloft."))).ok
    hits = found(run, "aloft")
    assert len(hits) == 2
    assert all("Aloft." in run("read", *hit).out for hit in hits)


def test_fields_lenses_are_searched_unless_ours_replaces_them(run, documents, library):
    theirs = {"lenses/kites/story.md": lens(("t-1.b0", "A zephyr."))}
    documents.write("kites", *KITE, files=theirs)
    (hit,) = found(run, "zephyr")
    assert "A zephyr." in run("read", *hit).out
    library.save(library.open_chat("kites"), "story", lens(("t-1.b0", "A gale.")))
    assert (found(run, "zephyr"), found(run, "gale")) == ([], [hit])


@pytest.mark.parametrize(
    ("more", "count"),
    [("project:kites", 1), ("source:chatgpt", 0), ("kind:user", 0), ("after:2001", 0), ("-a", 0)],
)
def test_filters_hold_for_lenses(run, story, more, count):
    assert len(found(run, f"streamer {more}")) == count


@pytest.mark.parametrize("spoil", [lambda path: path.write_text("x" * 9999), lambda p: p.mkdir()])
def test_a_useless_index_does_not_stop_a_search(run, story, archive, spoil):
    spoil(archive.folder / "lens-index.db")
    assert len(found(run, "streamer")) == 1
