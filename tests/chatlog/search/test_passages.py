from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.search.passages import MAX_PASSAGE_CHARS, split_passages

CODE = "```python\n" + "depth = 1\n\n" * 150 + "```"
PIECES = st.sampled_from([CODE, "A short line.", "Tides turn. " * 90, "x" * 900])


@given(st.lists(PIECES, min_size=1, max_size=8))
def test_nothing_is_lost_and_code_is_not_cut(pieces):
    text = "\n\n".join(pieces)
    cut = split_passages(text)
    assert "".join("".join(piece for _, piece in cut).split()) == "".join(text.split())
    assert sum(piece.count(CODE) for _, piece in cut) == pieces.count(CODE)
    for start, piece in cut:
        assert text.startswith(piece, start)
        assert CODE in piece or len(piece) <= MAX_PASSAGE_CHARS
