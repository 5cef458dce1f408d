"""Compares `search_text` with `rg`, over a document that has 10,000 generated files.

python benchmarks/workspace_search.py [FILES]
"""

import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measurement import Table, use_bare_environment
from repo_search import FILES_WITH_A_MATCH, make_checkout

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.search.text import SECONDS, TextQuery, search_text

RUNS = 7
QUERY = "tide_table("


def count_ours(document: Path, ignore_case: bool) -> int:
    query = TextQuery("document", QUERY, ignore_case=ignore_case)
    result = search_text(document, query, Deadline(SECONDS))
    assert result.is_complete, result.notice
    return len(result.matches)


def count_with_rg(document: Path, ignore_case: bool) -> int:
    command = ["rg", "--line-number", "--fixed-strings", "-i" if ignore_case else "-s", QUERY, "."]
    return subprocess.check_output(command, cwd=document).count(b"\n")


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(count: Callable[[Path, bool], int], document: Path, ignore_case: bool) -> list[float]:
    start, cpu_start = time.perf_counter(), cpu_seconds()
    assert count(document, ignore_case) >= FILES_WITH_A_MATCH
    return [time.perf_counter() - start, cpu_seconds() - cpu_start]


def main() -> int:
    if not shutil.which("rg"):
        raise SystemExit("This benchmark needs ripgrep.")
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with tempfile.TemporaryDirectory() as temporary:
        document = Path(temporary, "document").resolve()
        use_bare_environment(Path(temporary, "home"))
        make_checkout(document / "files", count)
        table = Table()
        for case, ignore_case in (("exact case", False), ("any case", True)):
            runs = [
                measure(count_ours, document, ignore_case)
                + measure(count_with_rg, document, ignore_case)
                for _ in range(RUNS)
            ]
            wall, cpu, rg_wall, rg_cpu = map(statistics.median, zip(*runs, strict=True))
            for clock, ours, theirs in (("elapsed", wall, rg_wall), ("CPU", cpu, rg_cpu)):
                work = f"`search_text`, {case}, {count:,} files, {clock}"
                table.add_row(work, f"{ours:.3f} s; `rg` {theirs:.3f} s", ours / theirs, "×", 3)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
