import re

from fieldterm.chatlog.store.index_entries import searchable
from fieldterm.chatlog.terms import UNSPACED_LETTER


def test_every_letter_of_an_unspaced_script_becomes_a_word():
    letters = re.findall(UNSPACED_LETTER, "".join(map(chr, range(0x30000))))
    assert len(letters) > 100_000
    assert [letter for letter in letters if searchable(f"é{letter}") != f"é {letter} "] == []


def test_other_text_is_left_as_it_is():
    for text in ("1→ café — naïve", "ship 🚢", "half \ud83d"):
        assert searchable(text) == text
