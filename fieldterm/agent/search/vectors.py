"""The embeddings of items' texts. The app's own process never imports this.

Those of the manual, the library and the examples are saved in the cache. Those of a person's own
boxes and guides are only kept in memory, so nothing of a deleted box is left behind.
"""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.search.items import Item
from fieldterm.agent.search.ranking import DEPTH
from fieldterm.chatlog.search.encoder import Encoder, cosines, pack_vector
from fieldterm.files import write_atomically
from fieldterm.folders import cache_folder

VERSION = 1
_MIN_SIMILARITY = 0.2
"""Below this, a text has nothing to do with the query, even if it is the nearest."""


class _Saved(Struct):
    version: int
    model: str
    vectors: dict[int, bytes]


class Vectors:
    """Vectors are found by the hash of their text, so a changed text never has a stale one."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._vectors: dict[int, bytes] = {}
        self._saved_keys: dict[str, set[int]] = {}
        self._lock = threading.Lock()

    def embed(self, items: Iterable[Item], deadline: Deadline) -> bool:
        """Embed what is missing, in order, and return whether that ended before the deadline."""
        for item in items:
            for text in (item.method, item.purpose):
                if (key := _key(text)) not in self._vectors:
                    if deadline.has_passed():
                        return False
                    self._vectors[key] = pack_vector(self._encoder.encode(text))
        return True

    def rankings(self, items: Sequence[Item], query: str) -> tuple[list[list[int]], int]:
        """Rank items by their purposes and by their methods, and count those that have vectors."""
        pairs = {}
        for at, item in enumerate(items):
            pair = self._vectors.get(_key(item.purpose)), self._vectors.get(_key(item.method))
            if pair[0] and pair[1]:
                pairs[at] = pair[0], pair[1]
        positions = list(pairs)
        vector = self._encoder.encode(query)
        rankings = []
        for packed in zip(*pairs.values(), strict=True):
            scores = cosines(packed, vector)
            nearest = np.argsort(-scores, kind="stable")[:DEPTH]
            rankings.append([positions[row] for row in nearest if scores[row] >= _MIN_SIMILARITY])
        return rankings, len(pairs)

    def load(self, corpus: str) -> None:
        """Read a corpus's saved vectors, once. A damaged file, or another model's, is ignored."""
        with self._lock:
            if corpus in self._saved_keys:
                return
            self._saved_keys[corpus] = set()
            with suppress(OSError, ValueError, msgspec.DecodeError):
                saved = msgspec.msgpack.decode(_path(corpus).read_bytes(), type=_Saved)
                size = len(self._encoder.encode(""))
                is_whole = all(len(vector) == size for vector in saved.vectors.values())
                if is_whole and (saved.version, saved.model) == (VERSION, self._encoder.identity):
                    self._vectors.update(saved.vectors)
                    self._saved_keys[corpus] = set(saved.vectors)

    def save(self, corpus: str, items: Iterable[Item]) -> None:
        """Save the vectors of all of a corpus's items, and drop those of texts that are gone."""
        keys = {_key(text) for item in items for text in (item.purpose, item.method)}
        vectors = {key: self._vectors[key] for key in keys if key in self._vectors}
        with self._lock, suppress(OSError):  # A full disk must not stop a search.
            if vectors.keys() != self._saved_keys.get(corpus):
                saved = _Saved(VERSION, self._encoder.identity, vectors)
                write_atomically(_path(corpus), msgspec.msgpack.encode(saved))
                self._saved_keys[corpus] = set(vectors)


def _key(text: str) -> int:
    return xxh3_64_intdigest(text.encode(errors="replace"))


def _path(corpus: str) -> Path:
    return cache_folder() / "vectors" / f"{corpus}.msgpack"
