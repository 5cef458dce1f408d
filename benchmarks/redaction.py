"""Measures redaction's CPU time on an archive, and how that time grows on hostile text.

    python benchmarks/redaction.py [FOLDER_OF_LOGS] [--show]

With a folder, it also counts the places that are masked, and `--show` prints each for judging.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measurement import FIELDTERM, MB, Table, run_timed, use_bare_environment

from fieldterm.chatlog.redaction import REDACTED, Redactor
from fieldterm.chatlog.store import Archive

BEGIN, END = "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"
HOSTILE = [
    *("a", "a1B", " ", "\n", "\\", '"', "key", "password", "password=", 'password="', "token: "),
    *("password=a(", "password is ", "<password>", "password {", 'api_keys=["h7Kq2ZxLm9Pw",'),
    *("://", "://a:", "@tcp(", "sk-", "sk-.", "eyJaaaaaaaa.", "SG.", "ghp_a1", "hvs.aB3"),
    *("curl ", "mysql -u ", "echo a ", "bearer ", "authorization:", "cookie: a=", "a=b; "),
    *("kind: Secret data: ", '"kty"', "h7Kq2ZxLm9Pw4TbV\n", "API_TOKEN=h7Kq2ZxLm9Pw4TbV\n"),
    *(BEGIN, END, f"{BEGIN}\nh7Kq2ZxLm9Pw4TbV\n", "b3BlbnNzaC1rZXktdjE ", "Private-Lines: 1 "),
]
BASE_CHARS = 50_000


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def seconds_to_redact(unit: str, size: int) -> float:
    text = unit * (size // len(unit))
    return min(cpu_seconds(lambda: Redactor().text(text)) for _ in range(2))


def measure_hostile_text(table: Table) -> None:
    times = {unit: [seconds_to_redact(unit, n * BASE_CHARS) for n in (1, 4)] for unit in HOSTILE}
    steepest = max(times, key=lambda unit: times[unit][1] / times[unit][0])
    slowest = max(times, key=lambda unit: times[unit][1])
    work = f"{len(HOSTILE)} hostile texts"
    # The worst of so many short runs is mostly noise, so that text is timed again, at length.
    growth = seconds_to_redact(steepest, 16 * BASE_CHARS) / seconds_to_redact(
        steepest, 4 * BASE_CHARS
    )
    table.add_row(work, f"Time at 4 times the size, at worst (`{steepest!r}`)", growth, "×", 6)
    against_plain = times[slowest][1] / seconds_to_redact("The tide is out. ", 4 * BASE_CHARS)
    table.add_row(
        work, f"Time against plain prose, at worst (`{slowest!r}`)", against_plain, "×", 200
    )


def measure_real_text(table: Table, home: Path, logs: Path, show: bool) -> None:
    run_timed(home, FIELDTERM, "index", logs)
    with Archive.open() as archive:
        chats = [list(archive.load(info.id).blocks()) for info in archive.all_chats()]
        texts = [block.text for blocks in chats for block in blocks]
        start, places = time.process_time(), 0
        for blocks in chats:
            redactor = Redactor()
            for block in blocks:
                before, redacted = redactor.count, redactor.block(block).text
                if show and redactor.count > before:
                    print(
                        *re.findall(rf".{{0,60}}{re.escape(REDACTED)}.{{0,20}}", redacted), sep="\n"
                    )
            places += redactor.count
        seconds = time.process_time() - start
    one_pass = cpu_seconds(lambda: [re.findall(r"\w+", text) for text in texts])
    size = sum(map(len, texts)) / MB
    work = f"{len(chats)} chats, {size:.0f} MB, {places} masked"
    table.add_row(work, "Time against splitting it into words", seconds / one_pass, "×", 8)
    table.add_row(work, "Speed", size / seconds, "MB/s", 3, at_least=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="?", type=Path)
    parser.add_argument("--show", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        use_bare_environment(Path(folder))
        Redactor().text("h7Kq2ZxLm9Pw4TbV" * 2)  # Loads the rules.
        table = Table()
        measure_hostile_text(table)
        if args.logs:
            measure_real_text(table, Path(folder), args.logs.absolute(), args.show)
    return table.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
