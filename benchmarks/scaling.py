"""Measures the CPU time and the bytes written at four times the size. Linear work gives 4.

python benchmarks/scaling.py [SIZE]

SIZE is the smaller number of chats (default 250). Branches cost less, so there are four times as
many. The logs are synthetic. Each command is run whole, and the time that it takes for a size of 2
is subtracted as the cost of starting.
"""

import resource
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measurement import FIELDTERM, Table, folder_mb, run_timed

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.claude_logs import START, ClaudeLog

Costs = dict[str, tuple[float, float]]
"""For each piece of work, CPU seconds and megabytes written."""
MAX_RATIO = 5.5


def cost(home: Path, *arguments: object, writes_to: Path) -> tuple[float, float]:
    """The CPU seconds that a command takes, and the megabytes that it adds to a folder."""

    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    seconds, megabytes = cpu_seconds(), folder_mb(writes_to)
    run_timed(home, FIELDTERM, *arguments)
    return cpu_seconds() - seconds, folder_mb(writes_to) - megabytes


def export_costs(home: Path, branches: int) -> Costs:
    log = ClaudeLog()
    for number in range(branches):
        fork = log.last
        log.turn(f"Try way {number}.", "It does not work. " * 40)
        log.turn(f"Take step {number}.", "That step is done. " * 40, parent=fork)
    log.write(home)
    run_timed(home, FIELDTERM, "index")
    out = home / "out"
    out.mkdir()
    return {
        f"export as {file_format}": cost(
            home,
            "export",
            log.name,
            "--format",
            file_format,
            "-o",
            out / f"chat.{file_format}",
            writes_to=out,
        )
        for file_format in ("atif", "md")
    }


def story_costs(home: Path, chats: int) -> Costs:
    logs = [ClaudeLog(f"{number:08}", "pond", START + 100 * number) for number in range(chats)]
    costs = {}
    for work, task in (("lens story", "Count"), ("lens story, after all have grown", "Weigh")):
        for number, log in enumerate(logs):
            log.turn(f"{task} the newts of pond {number}.", f"{task}ed those of pond {number}.")
            log.write(home)
        run_timed(home, FIELDTERM, "index")
        costs[work] = cost(home, "lens", "story", "pond", writes_to=home)
    return costs


def in_scratch_home(work: Callable[[Path, int], Costs], size: int) -> Costs:
    with tempfile.TemporaryDirectory() as home:
        return work(Path(home), size)


def main(chats: int) -> int:
    table = Table()
    for work, size, unit in ((export_costs, 4 * chats, "branches"), (story_costs, chats, "chats")):
        start, small, large = (in_scratch_home(work, each) for each in (2, size, 4 * size))
        for name, (startup, _) in start.items():
            seconds, mb = small[name]
            more_seconds, more_mb = large[name]
            title = f"{name}, {size:,} and {4 * size:,} {unit}"
            ratio = (more_seconds - startup) / (seconds - startup)
            table.add_row(title, f"{seconds:.1f} s and {more_seconds:.1f} s", ratio, "×", MAX_RATIO)
            table.add_row(title, f"{mb:.1f} MB and {more_mb:.1f} MB", more_mb / mb, "×", MAX_RATIO)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 250))
