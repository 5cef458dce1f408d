import json

import pytest

from fieldterm.lenses.markup import LensBlock
from tests.lenses.documents import KITE, lens

STORY = lens(("t-1.b0..t-1.b2", "A kite of 95 cm."), ("t-2.b0..t-2.b1", "A ribbon."))
MORE = "\n<<you>>\nPaint it.\n<<ai>>\nPainted."
GROWN = ["the chat has 2 new blocks since the lens was written"]


@pytest.fixture
def review(library):
    def review(name, lens_name="story"):
        chat = library.open_chat(name)
        return library.review(chat, library.read(chat, lens_name))

    return review


def test_a_fresh_lens_says_what_each_block_cites(library, kites, review):
    library.save(kites, "story", STORY)
    fresh = review("kites")
    assert not fresh.stale
    assert fresh.blocks[0].cited == ["t-1.b0", "t-1.b1", "t-1.b2"]
    assert [block.ungrounded for block in fresh.blocks] == [["95"], []]


def test_a_lens_over_only_a_part_is_not_stale(library, kites, review):
    library.save(kites, "story", lens(("t-1.b0", "A kite.")))
    assert not review("kites").stale


def test_growth_stays_stale_until_it_is_covered(library, documents, kites, review):
    library.save(kites, "story", STORY)
    documents.write("kites", *KITE, MORE)
    assert review("kites").reasons == GROWN
    grown = library.open_chat("kites")
    library.add_block(grown, "story", LensBlock("summary", "An aside.", ("t-1.b1",)))
    assert review("kites").reasons == GROWN
    library.add_block(grown, "story", LensBlock("summary", "Paint.", ("t-3.b0..t-3.b1",)))
    assert not review("kites").stale


def test_a_status_row_is_not_growth(library, documents, kites, review):
    library.save(kites, "story", STORY)
    documents.write("kites", *KITE, "\n<<progress>>\nCompleted")
    assert not review("kites").stale


def test_rewriting_the_lens_below_marks_only_the_blocks_over_it(library, kites, review):
    def changed():
        return [block.changed for block in review("kites#story", "top").blocks]

    library.save(kites, "story", STORY)
    top = lens(("lens:story.b0", "Kite."), ("lens:story.b1", "Ribbon."))
    library.save(library.open_chat("kites#story"), "top", top)
    library.save(kites, "story", STORY.replace("A ribbon", "A tail"))
    assert changed() == [False, True]

    story = library.open_chat("kites#story")
    library.add_block(story, "top", LensBlock("summary", "Aside.", ("lens:story.b0",)))
    assert changed() == [False, False, True]
    path = library.path(story, "top")
    path.write_text(path.read_text().replace("Ribbon.", "Reworded on disk."))
    assert changed() == [False, False, True]
    library.replace_block(story, "top", 2, LensBlock("summary", "Tail.", ("lens:story.b1",)))
    assert changed() == [False, False, False]

    library.replace_block(kites, "story", 1, None)
    assert review("kites#story", "top").blocks[2].unresolved == ["lens:story.b1"]


def test_unrecorded_text_that_gets_recorded_is_stale(library, documents, review):
    documents.write("kites", KITE[0], tail=KITE[1])
    library.save(library.open_chat("kites"), "story", lens(("unrecorded-tail.b1", "A ribbon.")))
    assert not review("kites").stale
    documents.write("kites", *KITE)
    (block,) = review("kites").blocks
    assert block.changed or block.unresolved


def test_a_series_that_grows_in_the_middle_is_stale(library, documents, review):
    documents.write("kite-1", *KITE)
    documents.write("kite-2", *KITE, prefix="u")
    library.save(library.open_chat("series:kite-*"), "story", lens(("t-1.b0, u-2.b1", "Both.")))
    documents.write("kite-1", *KITE, MORE)
    assert review("series:kite-*").reasons == GROWN


def test_fields_record_shows_growth_by_its_count(library, documents, review):
    record = json.dumps({"chat": "kites", "stats": {"chatBlocks": "5"}})
    files = {"lenses/kites/story.md": STORY, "lenses/kites/story.json": record}
    documents.write("kites", *KITE, files=files)
    assert not review("kites").stale
    documents.write("kites", *KITE, MORE)
    assert review("kites").reasons == GROWN
    library.replace_block(library.open_chat("kites"), "story", 0, None)
    assert review("kites").reasons == GROWN
