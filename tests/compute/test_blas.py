import ctypes

import pytest
from numpy.linalg import _umath_linalg

from fieldterm.compute.training import train


def test_training_uses_one_thread_and_restores_the_count_when_interrupted():
    library = ctypes.CDLL(_umath_linalg.__file__)
    if not hasattr(library, "scipy_openblas_get_num_threads64_"):
        pytest.skip("this numpy does not bundle OpenBLAS")
    count_threads = library.scipy_openblas_get_num_threads64_
    usual, seen = count_threads(), []

    def step(index, rate):
        seen.append(count_threads())
        raise KeyboardInterrupt

    library.scipy_openblas_set_num_threads64_(2)
    try:
        with pytest.raises(KeyboardInterrupt):
            train(step, 1, (1, 1), "Test")
        assert (seen, count_threads()) == ([1], 2)
    finally:
        library.scipy_openblas_set_num_threads64_(usual)
