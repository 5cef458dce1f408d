"""Most of a search's time goes to imports, so these tests pin what it may load."""

import sys

import pytest

from tests.archives import finish, start, write_all
from tests.chatlog.store.coding_logs import gauge_chat

SHOW_MODULES = """
import atexit, sys
at_start = set(sys.modules)
atexit.register(lambda: print(*sys.modules.keys() - at_start, file=sys.stderr))
"""
LIBRARIES = {"fieldterm", "msgspec", "platformdirs", "zstandard"}
SLOW_STANDARD_MODULES = {
    "asyncio", "concurrent", "dataclasses", "hashlib", "importlib.metadata", "inspect", "json",
    "logging", "multiprocessing", "socket", "subprocess", "tomllib", "zipfile",
}  # fmt: skip
ONLY_FOR_OTHER_WORK = (
    "agent", "engine", "fieldterm.files", "indexing.pool", "lenses.library", "postgres", "project",
    "schema", "screens", "settings", "sources.reader", "team", "work",
)  # fmt: skip


@pytest.mark.parametrize("arguments", [["file:gauge.py"], ["--json"]])
def test_a_search_loads_only_what_it_needs(run, home, arguments):
    write_all([gauge_chat()], home)
    run("index")
    for _ in range(2):  # The first run saves where the readers look.
        code, err = finish(start("search", "gauge", *arguments, before=SHOW_MODULES))
    modules = set(err.split())
    assert code == 0 and "fieldterm.chatlog.search.lexical" in modules
    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names == LIBRARIES
    assert modules & SLOW_STANDARD_MODULES == set()
    ours = [name for name in modules if name.startswith("fieldterm")]
    assert [name for name in ours if any(word in name for word in ONLY_FOR_OTHER_WORK)] == []


def test_other_libraries_can_still_import_typing_extensions():
    at_exit = "import atexit; atexit.register(__import__, 'typing_extensions')"
    assert finish(start("--version", before=at_exit)) == (0, "")
