"""What a key costs in the editor of a 2,000-line box, against a box that just fills the pane.

    python benchmarks/editor.py

The app runs on a pseudo-terminal. The cost is the CPU time of the app's process, which a loaded
machine disturbs less than it does the time on the clock.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from measurement import FIELDTERM, Table, Terminal, run_timed

FUNCTION = '''def mean_{0}(rows, key="height"):
    """The mean of one column."""
    values = [row[key] for row in rows if row[key] > {0}]  # No gaps.
    return sum(values) / max(1, len(values))

'''
LINE_COUNTS = [20, 2000]
TYPED = "total = mean_1(rows, 'depth') + 12\r"
ROUNDS = 3
QUIET_SECONDS = 0.03
DOWN, UP, ESCAPE, ENTER, FIND = "\x1b[B", "\x1b[A", "\x1b", "\r", "\x06"


def press(terminal: Terminal, keys: str) -> None:
    terminal.send(keys)
    terminal.drain(0.7)


def milliseconds_per_key(terminal: Terminal) -> float:
    app = terminal.process
    before = sum(app.cpu_times()[:2])
    for key in TYPED:
        terminal.send(key)
        terminal.seconds_until("")
        terminal.drain(QUIET_SECONDS)
    return 1000 * (sum(app.cpu_times()[:2]) - before) / len(TYPED)


def main() -> int:
    times: dict[int, list[float]] = {count: [] for count in LINE_COUNTS}
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        document = ["--doc", home / "doc"]
        for count in LINE_COUNTS:
            code = home / "code.py"
            code.write_text("".join(FUNCTION.format(number) for number in range(count // 5)))
            run_timed(home, FIELDTERM, "box", "new", f"lines{count}", "--file", code, *document)
        try:
            with Terminal(home, FIELDTERM, *document) as terminal:
                terminal.seconds_until("mean_0")
                for _ in range(ROUNDS):
                    for count, move in zip(LINE_COUNTS, [UP, DOWN], strict=True):
                        # Type in the middle of the box, with code above and below the cursor.
                        find = [FIND, f"def mean_{count // 10}(", ESCAPE]
                        for keys in [move, ENTER, *find, UP]:
                            press(terminal, keys)
                        times[count].append(milliseconds_per_key(terminal))
                        press(terminal, ESCAPE)
        finally:
            run_timed(home, FIELDTERM, "engine", "stop", *document)

    short, long = (statistics.median(times[count]) for count in LINE_COUNTS)
    table = Table()
    measured = f"{long:.1f} ms of CPU, against {short:.1f} ms with 20 lines"
    table.add_row("A key in a box of 2,000 lines", measured, long / short, "×", 1.5)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
