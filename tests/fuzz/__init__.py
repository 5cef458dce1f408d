"""Fuzzing the parsers that we wrote. `test_quick.py` runs each target briefly; to run one long:

    python -m tests.fuzz TARGET [--seconds 300] [--first RUN]

A target is a context manager that takes a scratch folder and gives a function of a `Random`. Each
run is seeded with its number, so `--first RUN --seconds 0` repeats it. The engine's document
carries over from run to run: repeat that target from the same `--first`.
"""

from tests.fuzz.agent_files import commands, mail, memory, profiles, schedules
from tests.fuzz.changes import diffs, hashline, patches, selectors
from tests.fuzz.drawings import diagrams
from tests.fuzz.engine import engine
from tests.fuzz.readers import readers
from tests.fuzz.texts import edn, lenses, names, queries

_TARGETS = (
    edn, lenses, names, queries, readers, engine, patches, hashline, selectors, diffs, diagrams,
    profiles, commands, mail, schedules, memory,
)  # fmt: skip
TARGETS = {target.__name__: target for target in _TARGETS}
