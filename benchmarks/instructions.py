"""Counts the tokens of the default instructions and tools, as a server receives them.

python benchmarks/instructions.py

The first request of a chat in an empty checkout is counted whole, as compact JSON, with the
cl100k_base tokenizer that litellm ships.
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from measurement import Table, use_bare_environment

sys.path.insert(0, str(Path(__file__).parents[1]))


async def first_request(home: Path, mode: Any) -> dict[str, Any]:
    from fieldterm.agent.repo.scope import Scope
    from fieldterm.agent.types import Permissions
    from tests.agent.helpers import AgentHarness
    from tests.agent.provider_server import Provider

    checkout = home / "checkout"
    (checkout / ".git").mkdir(parents=True, exist_ok=True)
    server = Provider()
    harness = AgentHarness(home / mode, server)
    try:
        server.will("Hello.")
        scope = Scope(str(checkout), write=("**",))
        await harness.say("Hello", Permissions(attended=True, scope=scope, load_tools=mode))
    finally:
        await harness.close()
        server.stop()
    return dict(server.requests[0])


def count_tokens(value: object) -> int:
    import litellm  # The first request has imported it, with its telemetry off.

    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return len(litellm.encode(model="gpt-4", text=text))


async def main(home: Path) -> int:
    use_bare_environment(home)
    requests = {
        mode: await first_request(home, mode) for mode in ("default", "minimal", "lean", "all")
    }
    totals = {
        mode: count_tokens(request["messages"]) + count_tokens(request["tools"])
        for mode, request in requests.items()
    }
    default = requests["default"]
    if "--tools" in sys.argv:
        for tool in default["tools"]:
            print(f"{count_tokens(tool):>5} {tool['function']['name']}")
    measured = (
        f"instructions {count_tokens(default['messages'])}; {len(default['tools'])} tools;"
        f" minimal {totals['minimal']}, lean {totals['lean']}, all {totals['all']}"
    )
    table = Table()
    table.add_row("The default instructions and tools", measured, totals["default"], "tokens", 3000)
    return table.exit_code


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(Path(scratch).resolve())))
