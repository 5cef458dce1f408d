"""Keeps numpy's matrix products on one thread.

These networks are too small to gain from more. On a busy machine OpenBLAS's threads wait for each
other, which makes training many times slower. threadpoolctl does this for every BLAS, but the
user's Python need not have it.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from numpy.linalg import _umath_linalg

# The names in the wheels of numpy 2 and numpy 1, and in a system's OpenBLAS.
_FUNCTION_NAMES = (
    "scipy_openblas_{}_num_threads64_",
    "openblas_{}_num_threads64_",
    "openblas_{}_num_threads",
)


@contextmanager
def one_thread() -> Iterator[None]:
    """This does nothing if numpy uses another BLAS."""
    library = ctypes.CDLL(_umath_linalg.__file__)
    name = next((name for name in _FUNCTION_NAMES if hasattr(library, name.format("set"))), None)
    if name is None:
        yield
        return
    before = library[name.format("get")]()
    library[name.format("set")](1)
    try:
        yield
    finally:
        library[name.format("set")](before)
