import random
import sqlite3

import pytest

from fieldterm.chatlog.store.postgres.words import indexed_words
from fieldterm.chatlog.store.sqlite.conditions import TOKENIZER


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("src/tide_table.py:12", "src tide table py 12"),
        ("CAFÉ cafe\u0301 Århus", "cafe cafe arhus"),
        ("Straße ΟΔΟΣ οδος", "straße οδοσ οδοσ"),
        ("high→low\x00slack\ud800ebb", "high low slack ebb"),
        ("— ' \\", ""),
    ],
)
def test_words_are_folded_and_split(text, words):
    assert indexed_words(text) == words.encode().split()


def test_any_text_has_the_words_that_fts5_finds():
    rng = random.Random(1)
    ranges = [(0, 0x80), (0, 0x80), (0x80, 0x600), (0x300, 0x370), (0x1E00, 0x3100)]
    ranges += [(0xE000, 0x10500), (0x1F300, 0x1FB00)]
    text = "".join(chr(rng.randrange(*rng.choice(ranges))) for _ in range(5000))
    db = sqlite3.connect(":memory:")
    db.execute(f"CREATE VIRTUAL TABLE texts USING fts5(text, tokenize='{TOKENIZER}')")
    db.execute("CREATE VIRTUAL TABLE words USING fts5vocab(texts, instance)")
    db.execute("INSERT INTO texts VALUES (?)", [text])
    expected = [word.encode() for (word,) in db.execute("SELECT term FROM words ORDER BY offset")]
    db.close()
    assert len(expected) > 500
    assert indexed_words(text) == expected
