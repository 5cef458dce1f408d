"""Binary quantisation: the signs of a vector's dimensions, at one bit each, stand in for it.

Comparing signs gives a shortlist of passages, which `dense.py` scores again by their vectors.
"""

from collections.abc import Iterator

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fieldterm.chatlog.search.encoder import Vector
from fieldterm.chatlog.store.queries import NameFilter
from fieldterm.chatlog.store.sqlite.vector_index import KEYS_PER_PAGE, SignPage, VectorIndex

_WORD = np.dtype("<u8")
_OFFSET = np.dtype("<u2")
_TIME = np.dtype("<f8")
_ANY_DISTANCE = np.iinfo(np.uint16).max
_WEIGHT_QUANTILES = (0.3, 0.7)


class PassageFilter(Struct):
    kinds: NameFilter
    after: float | None
    before: float | None
    chat_ids: set[str] | None
    """None allows every chat."""

    @property
    def allows_all(self) -> bool:
        has_kinds = self.kinds.included or self.kinds.excluded
        has_times = self.after is not None or self.before is not None
        return not has_kinds and not has_times and self.chat_ids is None


class _NameColumn(Struct, array_like=True):
    """A name for each passage, with each distinct name stored once."""

    names: list[str]
    indexes: bytes

    @classmethod
    def pack(cls, values: tuple[str, ...]) -> "_NameColumn":
        names, indexes = np.unique(values, return_inverse=True)
        return cls(names.tolist(), indexes.astype(_OFFSET).tobytes())

    def is_in(self, wanted: set[str]) -> NDArray[np.bool]:
        is_wanted = np.array([name in wanted for name in self.names], dtype=bool)
        return is_wanted[np.frombuffer(self.indexes, _OFFSET)]


class _Facets(Struct, array_like=True):
    """What a filter needs to know of a page's passages."""

    chats: _NameColumn
    kinds: _NameColumn
    times: bytes


class _ScoredPage(Struct):
    first_key: np.int64
    offsets: NDArray[np.uint16]
    distances: NDArray[np.uint16]


def update_sign_pages(index: VectorIndex) -> None:
    """Store the pages whose passages have changed. Each is committed alone."""
    for number in index.outdated_page_numbers():
        with index.transaction():
            index.write_sign_page(number, _make_page(index, number))


def shortlist(index: VectorIndex, passages: PassageFilter, vector: Vector, count: int) -> list[int]:
    """The keys of the passages that pass the filter, and whose signs agree best with the vector."""
    signs = _pack_signs(vector[None] > 0)
    # A dimension counts 0, 1 or 2 times, by its size in the query. Plain Hamming finds fewer.
    sizes = abs(vector)
    least_sizes = np.quantile(sizes, _WEIGHT_QUANTILES)
    masks = [_pack_signs(sizes[None] >= least) for least in least_sizes]
    pages = []
    for page in _pages(index, with_facets=not passages.allows_all):
        offsets = np.frombuffer(page.offsets, _OFFSET)
        differences = np.frombuffer(page.signs, _WORD).reshape(-1, len(offsets)) ^ signs
        counts = np.bitwise_count(differences & masks[0]) + np.bitwise_count(differences & masks[1])
        distances = counts.sum(axis=0, dtype=np.uint16)
        if not passages.allows_all:
            is_allowed = _is_allowed(page, passages)
            offsets, distances = offsets[is_allowed], distances[is_allowed]
        pages.append(_ScoredPage(np.int64(page.number * KEYS_PER_PAGE), offsets, distances))
    return _best_keys(pages, count) if pages else []


def _best_keys(pages: list[_ScoredPage], count: int) -> list[int]:
    distances = np.concatenate([page.distances for page in pages])
    limit = np.partition(distances, count)[count] if len(distances) > count else _ANY_DISTANCE
    keys = np.concatenate(
        [page.first_key + page.offsets[page.distances <= limit] for page in pages]
    )
    best_rows = np.argsort(distances[distances <= limit], kind="stable")[:count]
    return sorted(keys[best_rows].tolist())


def _pages(index: VectorIndex, with_facets: bool) -> Iterator[SignPage]:
    yield from index.sign_pages(with_facets)
    for number in index.outdated_page_numbers():
        if page := _make_page(index, number):
            yield page


def _make_page(index: VectorIndex, number: int) -> SignPage | None:
    rows = index.page_rows(number)
    if not rows:
        return None
    keys, chats, kinds, times, packed = zip(*rows, strict=True)
    vectors = np.frombuffer(b"".join(packed), np.int8).reshape(len(packed), -1)
    offsets = (np.array(keys) % KEYS_PER_PAGE).astype(_OFFSET)
    facets = _Facets(
        _NameColumn.pack(chats), _NameColumn.pack(kinds), np.array(times, _TIME).tobytes()
    )
    signs = _pack_signs(vectors > 0)
    return SignPage(number, offsets.tobytes(), signs.tobytes(), msgspec.msgpack.encode(facets))


def _pack_signs(rows: NDArray[np.bool]) -> NDArray[np.uint64]:
    """Each row becomes a column of 64-bit words, because numpy sums down columns far faster."""
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 64)))
    return np.packbits(padded, axis=1).view(_WORD).T


def _is_allowed(page: SignPage, passages: PassageFilter) -> NDArray[np.bool]:
    facets = msgspec.msgpack.decode(page.facets, type=_Facets)
    times = np.frombuffer(facets.times, _TIME)
    is_allowed = np.ones(len(times), dtype=bool)
    if passages.kinds.included:
        is_allowed &= facets.kinds.is_in(set(passages.kinds.included))
    if passages.kinds.excluded:
        is_allowed &= ~facets.kinds.is_in(set(passages.kinds.excluded))
    if passages.after is not None:
        is_allowed &= times >= passages.after
    if passages.before is not None:
        is_allowed &= times < passages.before
    if passages.chat_ids is not None:
        is_allowed &= facets.chats.is_in(passages.chat_ids)
    return is_allowed
