"""Measures the time that each kind of sandbox adds to a command.

python benchmarks/sandbox.py

Each sample reads the profile, builds the rules, runs `bash -c true` and cleans up, in a new git
repository. The kinds take turns, so that they share any load on the machine.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measurement import Table, use_bare_environment

from fieldterm.sandbox import launch
from fieldterm.sandbox.wrapper import UnavailableError

SAMPLES = 30


async def milliseconds(root: Path, profile: str) -> float:
    start = time.perf_counter()
    ready = await launch.prepare(["bash", "-c", "true"], os.environ, root, profile, script="true")
    subprocess.run(ready.argv, env=ready.environment, cwd=root, start_new_session=True, check=True)
    await ready.finish(0)
    return (time.perf_counter() - start) * 1000


async def measure(root: Path) -> dict[str, float]:
    kinds = {"off": ("off", []), "policy": ("policy", [])}
    for wrapper in launch.WRAPPERS:
        try:
            wrapper.locate()
            kinds[wrapper.NAME] = ("workspace", [wrapper])
        except UnavailableError as error:
            print(f"Not measured: {error}", file=sys.stderr)
    samples: dict[str, list[float]] = {kind: [] for kind in kinds}
    for _ in range(SAMPLES):
        for kind, (profile, wrappers) in kinds.items():
            launch.WRAPPERS = wrappers
            samples[kind].append(await milliseconds(root, profile))
    return {kind: median(times) for kind, times in samples.items()}


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        use_bare_environment(home)
        subprocess.run(["git", "init", "-q", home / "checkout"], check=True)
        medians = asyncio.run(measure(home / "checkout"))
    bare = medians.pop("off")
    table = Table()
    for kind, total in medians.items():
        measured = f"{total:.1f} ms against {bare:.1f} ms"
        table.add_row(f"Time that {kind} adds to a command", measured, total - bare, "ms", 50)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
