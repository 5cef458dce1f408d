from random import Random

import pytest

from tests.fuzz import TARGETS

RUNS = {"edn": 1000, "lenses": 40, "names": 200, "queries": 200, "readers": 40, "engine": 60}
RUNS |= {"diffs": 30, "commands": 60}
USUAL_RUNS = 100


@pytest.mark.parametrize("name", TARGETS)
def test_spoiled_input_gives_a_result_or_a_named_cause(tmp_path, name):
    with TARGETS[name](tmp_path) as attempt:
        for number in range(RUNS.get(name, USUAL_RUNS)):
            attempt(Random(number))
