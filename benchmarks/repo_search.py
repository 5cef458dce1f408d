"""Compares `repo.search` with `rg`, over a generated checkout of 50,000 files.

python benchmarks/repo_search.py [FILES]
"""

import asyncio
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measurement import Table, use_bare_environment

from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.tools.definition import ToolContext
from fieldterm.agent.tools.repo_files import RepoTools

RUNS = 5
FILES_WITH_A_MATCH = 50
QUERIES = {"text": ("tide_table(", False), "a regular expression": (r"def tide_\w+\(", True)}


def make_checkout(root: Path, count: int) -> None:
    chance = random.Random(0)
    lines = [f"    value_{n} = compute_{chance.getrandbits(40):x}(row)\n" for n in range(2000)]
    for number in range(count):
        folder = root / f"package_{number // 1000}" / f"module_{number // 25 % 40}"
        folder.mkdir(parents=True, exist_ok=True)
        text = "".join(chance.choices(lines, k=50))
        if number % (count // FILES_WITH_A_MATCH) == 0:
            text += "def tide_table(port):\n"
        (folder / f"file_{number}.py").write_text(text)
    (root / ".gitignore").write_text("*.pyc\n/build/\nnode_modules/\n")
    subprocess.run(["git", "init", "-q", root], check=True)


def count_with_tool(root: Path, query: str, is_regex: bool) -> int:
    tools = RepoTools(lambda: Scope(str(root)))
    context = ToolContext(folder=root, caller="benchmark")
    data = asyncio.run(tools.search(context, query, regex=is_regex)).data
    assert data["complete"], data["notice"]
    return len(data["matches"])


def count_with_rg(root: Path, query: str, is_regex: bool) -> int:
    command = ["rg", "--line-number", *([] if is_regex else ["--fixed-strings"]), query, "."]
    return subprocess.check_output(command, cwd=root).count(b"\n")


def seconds(count_matches: Callable[..., int], *arguments: Any) -> float:
    start = time.perf_counter()
    assert count_matches(*arguments) >= FILES_WITH_A_MATCH
    return time.perf_counter() - start


def main() -> int:
    if not shutil.which("rg"):
        raise SystemExit("This benchmark needs ripgrep.")
    count = int(sys.argv[1]) if sys.argv[1:] else 50_000
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary, "checkout").resolve()
        use_bare_environment(Path(temporary, "home"))
        make_checkout(root, count)
        table = Table()
        for name, query in QUERIES.items():
            runs = [
                (seconds(count_with_tool, root, *query), seconds(count_with_rg, root, *query))
                for _ in range(RUNS)
            ]
            ours, theirs = map(statistics.median, zip(*runs, strict=True))
            measured = f"{ours:.2f} s; `rg` {theirs:.2f} s"
            table.add_row(
                f"`repo.search`, {name}, {count:,} files", measured, ours / theirs, "×", 2
            )

        os.environ["PATH"] = ""
        ours = seconds(count_with_tool, root, *query)
        measured = f"{ours:.2f} s; `rg` {theirs:.2f} s"
        table.add_row("The last, with no ripgrep installed", measured, ours / theirs, "×", 2)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
