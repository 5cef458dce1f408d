"""Measures the CPU that an engine uses while it has no client and waits for scheduled messages.

python benchmarks/idle_schedule.py [SECONDS]

The default of 130 seconds holds two of the timer's sweeps.
"""

import sys
import tempfile
import time
from pathlib import Path

import psutil
from measurement import Table, use_bare_environment

MESSAGES = 50
SETTLING_SECONDS = 3


def schedule_messages(document: Path) -> None:
    from fieldterm.agent.providers.models import Models, Script, ScriptStep
    from fieldterm.agent.types import Permissions
    from fieldterm.engine.client import Client
    from fieldterm.engine.protocol import Say

    steps = [
        ScriptStep("schedule_message", {"text": f"Note {number}", "every": 3600 + number})
        for number in range(MESSAGES)
    ]
    permissions = Permissions(yes=True, rounds=MESSAGES + 1)
    with Client.connect(document, "benchmark") as client:
        client.call(Say("Schedule them", "", Models(script=Script(steps)), permissions))
    stored = len(list((document / "schedule").glob("*.json")))
    if stored != MESSAGES:
        raise SystemExit(f"{stored} messages were scheduled, not {MESSAGES}")


def idle_percent(document: Path, seconds: float) -> float:
    from fieldterm.notebook.locations import pid_path

    engine = psutil.Process(int(pid_path(document).read_text()))
    time.sleep(SETTLING_SECONDS)
    before = cpu_seconds(engine)
    time.sleep(seconds)
    return 100 * (cpu_seconds(engine) - before) / seconds


def cpu_seconds(engine: psutil.Process) -> float:
    """Count the engine, the children that have ended, and those that still run."""
    return sum(sum(each.cpu_times()[:4]) for each in [engine, *engine.children(recursive=True)])


def main() -> int:
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 130
    with tempfile.TemporaryDirectory() as home:
        use_bare_environment(Path(home))
        from fieldterm.engine.shutdown import stop_engine

        document = Path(home).resolve() / "document"
        try:
            schedule_messages(document)
            percent = idle_percent(document, seconds)
        finally:
            stop_engine(document)
    table = Table()
    work = f"An idle engine with {MESSAGES} scheduled messages"
    table.add_row(work, f"CPU time over {seconds:g} s", percent, "% of a core", 1)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
