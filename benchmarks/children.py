"""Measures 32 sub-agents at once against the slowest of them when it runs alone.

python benchmarks/children.py [--quick]

The engine's parts run in this process, and reach a loopback server in another through litellm.
Each child reads a file in each of its rounds but the last, in which it replies. The server takes
from half a second to a second for a round, by the child's number.
"""

import argparse
import asyncio
import json
import multiprocessing
import re
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from measurement import Table, use_bare_environment

sys.path.insert(0, str(Path(__file__).parents[1]))
CHILDREN = 32
SLOWEST_ROUND_SECONDS = 1.0
OUR_SECONDS_IN_A_ROUND = 0.020


def serve(connection: Connection, rounds: int) -> None:
    from tests.agent.provider_server import ModelReply, Provider, calls

    def answer(body: dict) -> ModelReply:
        messages = body["messages"]
        done = sum(message["role"] == "tool" for message in messages)
        if task := re.search(r"Your task: (\d+)", json.dumps(messages[1])):
            time.sleep(SLOWEST_ROUND_SECONDS * (1 - int(task[1]) / CHILDREN / 2))
            if done < rounds - 1:
                return calls("repo_read", path="notes.txt")
            return calls("reply", text=task[1])
        if messages[-1]["role"] == "tool":
            return ModelReply("Done.")
        count = int(re.findall(r"Start (\d+)", json.dumps(messages))[-1])
        return calls("task", tasks=[{"task": str(number)} for number in range(count)])

    Provider.request_queue_size = 4 * CHILDREN  # With the default of 5, connections are dropped.
    server = Provider()
    server.otherwise = answer
    connection.send(server.base("openai"))
    connection.recv()
    server.stop()


async def time_batches(home: Path, base: str, rounds: int) -> tuple[float, float, float]:
    """Return the seconds of the slowest child alone, of all at once, and the latter's CPU time."""
    from fieldterm.agent.providers.models import Model, Models
    from fieldterm.agent.repo.scope import Scope
    from fieldterm.agent.types import Permissions
    from fieldterm.settings import settings_path
    from tests.agent.helpers import KEY, NAMES, AgentHarness

    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(f"max_sub_agents = {CHILDREN}")  # The server counts as local.
    (checkout := home / "checkout").mkdir()
    (checkout / "notes.txt").write_text("A line of notes.\n" * 50)
    harness = AgentHarness(home / "document")
    harness.models = Models(Model(NAMES["openai"], base, KEY))

    async def run(count: int) -> float:
        await harness.say(f"Start {count}", Permissions(scope=Scope(str(checkout))))
        outputs = [item.get("output") for item in harness.results[-1]["results"]]
        children = harness.chat.session.children.list()[-count:]
        if outputs != list(map(str, range(count))) or {c.rounds for c in children} != {rounds}:
            raise SystemExit(f"wrong results: {harness.results[-1]}")
        entries = harness.tree.path_to(harness.tree.head)
        return [result for entry in entries for result in entry.results.values()][-1].ms / 1000

    try:
        await run(1)  # This loads litellm.
        alone = await run(1)
        cpu_before = time.process_time()
        together = await run(CHILDREN)
        return alone, together, time.process_time() - cpu_before
    finally:
        await harness.close()


def main(home: Path, rounds: int) -> int:
    use_bare_environment(home)
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(theirs, rounds), daemon=True)
    server.start()
    alone, together, cpu = asyncio.run(time_batches(home, ours.recv(), rounds))
    ours.send("stop")
    server.join()
    measured = (
        f"{together / alone:.2f} × the slowest alone, which took {alone:.2f} s;"
        f" {1000 * cpu / CHILDREN / rounds:.0f} ms of CPU a round, with litellm's"
    )
    limit = round(1.5 * alone + OUR_SECONDS_IN_A_ROUND * rounds, 2)
    table = Table()
    table.add_row(f"{CHILDREN} sub-agents of {rounds} rounds", measured, together, "s", limit)
    return table.exit_code or server.exitcode or 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="run 2 rounds instead of 6")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch), 2 if arguments.quick else 6))
