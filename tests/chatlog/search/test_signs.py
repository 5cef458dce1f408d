import numpy as np
import pytest

from fieldterm.chatlog.search.dense import nearest_keys
from fieldterm.chatlog.search.encoder import cosines, pack_vector
from fieldterm.chatlog.search.signs import PassageFilter, shortlist, update_sign_pages
from fieldterm.chatlog.store.errors import WriteError
from fieldterm.chatlog.store.queries import NameFilter
from fieldterm.chatlog.store.records import BlockLocation
from fieldterm.chatlog.store.sqlite.vector_index import KEYS_PER_PAGE, Passage, open_vector_index

COUNT = KEYS_PER_PAGE + 400
CHATS = ("chat-tides", "chat-bakery")
VECTORS = np.random.default_rng(1).standard_normal((COUNT, 200), dtype=np.float32)
PACKED = [pack_vector(vector) for vector in VECTORS]


def only(kinds=(), not_kinds=(), after=None, before=None, chats=None):
    return PassageFilter(NameFilter(list(kinds), list(not_kinds)), after, before, chats)


def write(index, chat, rows):
    """A passage's time is its row of VECTORS, and every third is a request."""
    location = BlockLocation(chat, 0, 0)
    passages = [
        (Passage(location, "a.b0", 0, "reply" if row % 3 else "user", row, b""), PACKED[row])
        for row in rows
    ]
    with index.transaction():
        index.write_chunk(chat, 0, b"", passages)


def rows_of(index, keys):
    return [int(passage.time) for passage in index.passages(keys)]


@pytest.fixture
def index(tmp_path):
    with open_vector_index(tmp_path) as index:
        write(index, CHATS[0], range(COUNT - 100))
        write(index, CHATS[1], range(COUNT - 100, COUNT))
        update_sign_pages(index)
        yield index


def test_a_shortlist_of_a_tenth_holds_the_exact_top_ten(index, monkeypatch):
    monkeypatch.setattr("fieldterm.chatlog.search.dense.SHORTLIST_LENGTH", COUNT // 10)
    found = 0
    for vector in VECTORS[::450]:
        exact = np.argsort(-cosines(PACKED, vector))[:10].tolist()
        rows = rows_of(index, nearest_keys(index, only(), vector, 10))
        assert rows[0] == exact[0]
        found += len(set(rows) & set(exact))
    assert found >= 95


@pytest.mark.parametrize(
    ("passages", "expected"),
    [
        (only(chats={CHATS[1]}), range(COUNT - 100, COUNT)),
        (only(chats=set()), []),
        (only(after=4090, before=4100), range(4090, 4100)),
        (only(kinds=["user"], before=10), [0, 3, 6, 9]),
        (only(not_kinds=["user"], before=6), [1, 2, 4, 5]),
    ],
)
def test_filters_apply_before_the_shortlist_is_cut(index, passages, expected):
    assert rows_of(index, shortlist(index, passages, VECTORS[50], 100)) == list(expected)


def test_a_rewritten_chunk_is_found_even_if_its_page_cannot_be_stored(index, monkeypatch):
    def refuse(*arguments):
        raise WriteError("database or disk is full")

    write(index, CHATS[1], [7, 8])
    monkeypatch.setattr(index, "write_sign_page", refuse)
    assert rows_of(index, nearest_keys(index, only(chats={CHATS[1]}), VECTORS[8], 5)) == [8, 7]
    assert index.outdated_page_numbers() == [1]


def test_a_forgotten_chat_leaves_no_signs(index, tmp_path):
    traces = CHATS[1].encode(), np.packbits(np.frombuffer(PACKED[-1], np.int8)[:64] > 0).tobytes()
    assert all(trace in (tmp_path / "vectors.db").read_bytes() for trace in traces)
    index.delete_chat(CHATS[1])
    index.erase_deleted_data()
    assert not any(trace in (tmp_path / "vectors.db").read_bytes() for trace in traces)
    assert len(shortlist(index, only(), VECTORS[0], COUNT)) == COUNT - 100


def test_pages_without_passages_are_dropped(index):
    index.reset("another model")
    assert nearest_keys(index, only(), VECTORS[0], 10) == []
    assert index.outdated_page_numbers() == list(index.sign_pages(with_facets=True)) == []
