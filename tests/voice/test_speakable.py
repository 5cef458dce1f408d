"""Markdown becomes sentences that are worth hearing, however it is cut up."""

import pytest

from fieldterm.voice.speakable import SentenceStream, sentences_of
from fieldterm.voice.speech_messages import MAX_UTTERANCE_CHARS

CASES = {
    "It **works**. Does *it*? Yes!": ["It works.", "Does it?", "Yes!"],
    "Use 3.11, e.g. on Linux. Done.": ["Use 3.11, e.g. on Linux.", "Done."],
    "A line that is\nwrapped. Next.": ["A line that is wrapped.", "Next."],
    "# 1. Tides\nHigh.\n\n---\n": ["Tides", "High."],
    "Steps:\n1. Moor\n2. Rest. Eat\n- [x] Sleep": ["Steps:", "Moor", "Rest.", "Eat", "Sleep"],
    "Run:\n```sh\nrm a. b\n\nls\n```\nThen go.": ["Run:", "A shell command.", "Then go."],
    "````\n```\nOne. Two.\n```\n````\nEnd.": ["Some code.", "End."],
    "- Try:\n  ```py\n  x = 1\n  ```\n- Go": ["Try:", "Python code.", "Go"],
    "~~~\nnever closed. At all": ["Some code."],
    "| Port. A | m |\n|--|--|\n| Leith | 5 |\nSo.": ["A table.", "So."],
    "See https://example.org/a_b?c=1. Or [the. guide](https://example.org/x).": [
        "See a link.",
        "Or the. guide.",
    ],
    "Ask ann@example.org ![chart](a.png)": ["Ask an email address a picture"],
    "In `src/sea/tide_table.py:12` and /var/log/moon.": ["In tide table.py line 12 and moon."],
    r"Open `C:\sea\tides.txt` or `logs/<day>/all.txt`": ["Open tides.txt or all.txt"],
    "Read and/or write on 1/2/2024.": ["Read and/or write on 1/2/2024."],
    "Call `nextTide()`, not `f(a. b); g()`.": ["Call next Tide, not some code."],
    "Commit 3fa9c01d took ~5 s → fine ✅": ["Commit an ID took about 5 s to fine"],
    "Tea &amp; cake": ["Tea & cake"],
    "> Quoted.\r\n> More.\r\n": ["Quoted.", "More."],
    "*** \n\n🎉": [],
}


@pytest.mark.parametrize(("markdown", "sentences"), CASES.items())
def test_what_is_said_is_the_same_whole_or_in_pieces(markdown, sentences):
    assert sentences_of(markdown) == sentences
    stream = SentenceStream()
    for size in (1, 2, 5):
        said = []
        for start in range(0, len(markdown), size):
            said += stream.feed(markdown[start : start + size])
        assert said + stream.finish() == sentences


def test_a_sentence_is_given_as_soon_as_it_has_ended():
    stream = SentenceStream()
    assert stream.feed("The tide is 3.") == []
    assert stream.feed("5 metres. It") == ["The tide is 3.5 metres."]
    assert stream.finish() == ["It"]


def test_an_endless_sentence_is_cut_between_words():
    parts = sentences_of("wave " * 1000)
    assert max(map(len, parts)) <= MAX_UTTERANCE_CHARS
    assert " ".join(parts).split() == ["wave"] * 1000
