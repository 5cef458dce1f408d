"""Measures our own time for each tool round, after 500 turns and after none.

python benchmarks/agent.py

The engine's parts run in this process, with a real kernel, and reach a loopback server through
litellm. Our time is all that passes between one call of litellm ending and the next beginning.
"""

import asyncio
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median, quantiles

from measurement import Table, use_bare_environment

sys.path.insert(0, str(Path(__file__).parents[1]))
EARLIER_TURNS = 500
MEASURED_TURNS = 5
ROUNDS = 20
HOOKS = "counter.guard(lambda call: None)\ncounter.observer(lambda call: None)"


async def time_rounds(folder: Path, turns: int) -> tuple[list[float], list[float]]:
    """Returns our milliseconds in each round, and those inside litellm and the server."""
    from fieldterm.agent.providers import provider
    from fieldterm.agent.providers.models import ScriptStep
    from tests.agent.helpers import COUNTER, AgentHarness, step
    from tests.agent.provider_server import Provider, calls

    server = Provider()
    harness = AgentHarness(folder, server)
    stream = provider.stream
    spans = []  # When each call of litellm began and ended.

    async def timed_stream(*arguments: object) -> object:
        start = time.perf_counter()
        response = await stream(*arguments)
        spans.append((start, time.perf_counter()))
        return response

    ours, theirs = [], []
    provider.stream = timed_stream
    try:
        harness.models.context_tokens = 1_000_000  # So that no turn is compacted away.
        await harness.box("Counter", COUNTER + HOOKS)
        for number in range(turns):
            reply = ScriptStep(final="A reply of some length. " * 20)
            await harness.play(
                step("read_box", box="Counter"), reply, text=f"Request {number} " * 10
            )
        for _ in range(MEASURED_TURNS):
            spans.clear()
            server.will(*[calls("bump")] * ROUNDS, "Done.")
            await harness.say("Count")
            if len(server.requests[-1]["messages"]) < 4 * turns or len(spans) != ROUNDS + 1:
                raise SystemExit("the whole history was not sent in every round")
            server.requests.clear()
            ours += [1000 * (later[0] - earlier[1]) for earlier, later in pairwise(spans)]
            theirs += [1000 * (end - start) for start, end in spans]
        if harness.results[-1] != {"result": ROUNDS * MEASURED_TURNS}:
            raise SystemExit(f"wrong result: {harness.results[-1]}")
    finally:
        provider.stream = stream
        await harness.close()
        server.stop()
    return ours, theirs


async def main(home: Path) -> int:
    use_bare_environment(home)
    short, _ = await time_rounds(home / "short", 0)
    long, litellm = await time_rounds(home / "long", EARLIER_TURNS)
    measured = (
        f"p95 {quantiles(long, n=20)[-1]:.1f} ms; {median(long) / median(short):.1f} × at none;"
        f" litellm and the server {median(litellm):.0f} ms"
    )
    table = Table()
    table.add_row(f"A tool round after {EARLIER_TURNS} turns", measured, median(long), "ms", 20)
    return table.exit_code


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(Path(scratch))))
