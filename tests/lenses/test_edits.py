import os

import pytest

from fieldterm.lenses.edits import EditConflictError, save_markup, unsaved_markup
from fieldterm.lenses.markup import parse_lens
from tests.lenses.documents import lens

SOURCES = {"a": "t-1.b0", "b": "t-1.b2", "c": "t-2.b0", "d": "t-2.b1"}


def markup(words):
    return lens(*((SOURCES[word[0]], word) for word in words.split()))


def words(text):
    return " ".join(block.text for block in parse_lens(text))


@pytest.mark.parametrize(
    ("opened", "theirs", "mine", "kept"),
    [
        ("b c", "a b c d", "b-mine c", "a b-mine c d"),
        ("a b c", "a c", "a-mine b c", "a-mine c"),
        ("a b", "a b-theirs", "a-mine b", "a-mine b-theirs"),
        ("a b", "a-theirs b", "a-mine b", "a-mine a-theirs b"),
        ("", "b", "a-mine", "b a-mine"),
    ],
)
def test_a_conflicting_edit_is_refused_and_kept_with_the_other_change(
    library, kites, opened, theirs, mine, kept
):
    library.save(kites, "story", markup(theirs))
    with pytest.raises(EditConflictError):
        save_markup(library, kites, "story", markup(opened), markup(mine))
    assert words(library.read(kites, "story").markup) == theirs
    assert words(unsaved_markup(library, kites, "story")) == kept


def test_unsaved_text_gains_blocks_added_to_the_file_later(library, kites):
    library.save(kites, "story", markup("a"))
    os.utime(library.keep_unsaved(kites, "story", markup("a b-mine")), (0, 0))
    library.path(kites, "story").write_text(markup("a c"))
    assert words(unsaved_markup(library, kites, "story")) == "a c b-mine"
