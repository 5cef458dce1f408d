"""Measures what finding edits, commits and projects adds to the cost of indexing.

    python benchmarks/indexing_work.py LOGS_FOLDER

docs/performance.md has the method and the figures.
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path
from statistics import median

from measurement import Table, run_timed

# Logs are read in one process, because a worker would not have the changes below.
INDEX = """
import os, sys
os.cpu_count = lambda: 1
{changes}
from fieldterm.cli import main
sys.exit(main())
"""
WITHOUT_WORK = """
from fieldterm.chatlog.projects import update
from fieldterm.chatlog.sources.claude_code import thread
from fieldterm.chatlog.store import merge, work_records
thread.add_details = lambda block, record: None
merge.chunk_work = lambda *arguments: work_records.ChunkWork()
update.update_projects = lambda archive: None
"""
ROUNDS = 7
TARGET = 1.15


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_seconds_to_index(logs: Path, changes: str) -> float:
    before = cpu_seconds_of_children()
    with tempfile.TemporaryDirectory() as home:
        run_timed(Path(home), sys.executable, "-c", INDEX.format(changes=changes), "index", logs)
    return cpu_seconds_of_children() - before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="a folder of coding chats")
    logs = parser.parse_args().logs
    pairs = [
        (cpu_seconds_to_index(logs, ""), cpu_seconds_to_index(logs, WITHOUT_WORK))
        for _ in range(ROUNDS)
    ]
    ratio = median(with_work / without for with_work, without in pairs)
    with_work, without = map(median, zip(*pairs, strict=True))
    table = Table()
    measured = f"{with_work:.2f} s against {without:.2f} s"
    table.add_row("`index` with work, against without", measured, ratio, "×", TARGET)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
