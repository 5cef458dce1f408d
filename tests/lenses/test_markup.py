from hypothesis import given
from hypothesis import strategies as st

from fieldterm.lenses.checks import check_lens
from fieldterm.lenses.markup import LensBlock, parse_lens, quote, splice, unquote, write_lens
from tests.support import make_chat

PIECES = [
    "<", "\\", "<<", ">>", "\n", " ", "you>>", "<<you>>", "<<ai>>", "<\\<summary>>",
    "<<progress-open>>", "<<source:a.b0>>\n", "<<at:a.b0>>\n", "<<run-model:", "`",
    '<<model:{"provider":"p","requestedModel":"m"}>>\n',
]  # fmt: skip
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)
blocks = st.builds(
    LensBlock,
    st.sampled_from(["you", "ai", "summary"]),
    texts.map(lambda text: text.replace("\r", "").strip()),
    st.lists(st.sampled_from(["a.b0", "a.b0..a.b1"]), min_size=1, max_size=2).map(tuple),
)


@given(texts)
def test_quoting_is_reversible(text):
    assert unquote(quote(text)) == text


@given(st.lists(blocks, min_size=1, max_size=4))
def test_any_text_survives_writing_and_passes_the_check(written):
    markup = write_lens(written)
    assert parse_lens(markup) == written
    assert check_lens(make_chat(("a", None, ("user", "x"), ("reply", "y"))), markup).problems == []


@given(st.lists(blocks, min_size=1, max_size=4), blocks, st.integers(0, 3))
def test_splicing_replaces_just_that_block(written, new, at):
    spliced = splice(write_lens(written), at, at + 1, [new])
    assert parse_lens(spliced) == [*written[:at], new, *written[at + 1 :]]


def test_only_markers_and_headers_are_quoted():
    assert quote("a <<you>> b << 2 <<other>>") == "a <\\<you>> b << 2 <<other>>"


def test_splicing_leaves_other_blocks_as_typed():
    typed = "<<ai>>\n<<at:z.b0>>\n<<source:a.b0>>\n<<source: a.b1 >>\nKept."
    assert splice(f"<<you>>\n{typed}", 1, 1, [LensBlock("you", "New.", ("a.b1",))]) == (
        f"{typed}\n\n<<you>>\n<<source:a.b1>>\nNew.\n"
    )
