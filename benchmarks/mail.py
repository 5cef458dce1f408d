"""Sends messages between two engines, kills either at random, and counts what arrived.

python benchmarks/mail.py [--messages 1000] [--seed 1]

Each engine's agent plays a script of `agent_message` calls to the other, and both do so at once.
A call whose result is not in its sender's log is made again with the same key, as a model would
after an interruption. One that is acknowledged is never repeated, so a loss cannot be hidden.
"""

import argparse
import json
import os
import random
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from measurement import Table, use_bare_environment

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.mail import directory
from fieldterm.agent.providers.models import Models, Script, ScriptStep
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.shutdown import stop_engine
from fieldterm.locks import try_lock
from fieldterm.notebook.locations import pid_path

CALLS_IN_A_TURN = 50
MESSAGES_FOR_EACH_KILL = 50
MAX_TURNS = 200


def play(document: Path, steps: list[ScriptStep]) -> None:
    with Client.connect(document, "benchmark") as client:
        client.call(p.Say("Go on", "", Models(script=Script(steps)), Permissions(rounds=64)))


def acknowledged_keys(document: Path) -> set[str]:
    lines = ChatLog(document, p.DOCUMENT_CHAT).lines
    results = [json.loads(line.text) for line in lines if isinstance(line, r.Result) and line.ok]
    return {result["id"].partition(":")[2] for result in results}


def received_texts(document: Path) -> list[str]:
    lines = ChatLog(document, p.DOCUMENT_CHAT).lines
    return [line.mail.text for line in lines if isinstance(line, r.Steer | r.Wake) and line.mail]


def send_all(document: Path, to: str, texts: list[str]) -> None:
    for _ in range(MAX_TURNS):
        acknowledged = acknowledged_keys(document)
        unsent = [text for text in texts if text not in acknowledged][:CALLS_IN_A_TURN]
        if not unsent:
            return
        steps = [ScriptStep("agent_message", {"to": to, "text": t, "key": t}) for t in unsent]
        with suppress(p.EngineGoneError):
            play(document, steps)
    raise SystemExit(f"{document.name} could not send its messages")


def kill(document: Path) -> bool:
    """Return False if its engine is not running. A locked file never holds an outdated id."""
    with pid_path(document).open() as pid_file:
        if try_lock(pid_file, shared=True) or not (pid := pid_file.read()):
            return False
        os.kill(int(pid), signal.SIGKILL)
    return True


def exchange(documents: list[Path], texts: list[list[str]], chance: random.Random) -> int:
    """Return the number of kills, each of which comes at a random moment after some progress."""
    total = sum(map(len, texts))
    thresholds = sorted(chance.sample(range(total), total // MESSAGES_FOR_EACH_KILL))
    kills = 0
    with ThreadPoolExecutor() as pool:
        senders = [
            pool.submit(send_all, document, other.name, own)
            for document, other, own in zip(documents, documents[::-1], texts, strict=True)
        ]
        while not all(sender.done() for sender in senders):
            time.sleep(chance.uniform(0.02, 0.2))
            sent = sum(len(acknowledged_keys(document)) for document in documents)
            if kills < len(thresholds) and sent >= thresholds[kills]:
                kills += kill(chance.choice(documents))
        for sender in senders:
            sender.result()
    return kills


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        use_bare_environment(home)
        documents = [home / "moon", home / "tides"]
        texts = [[f"{each.name}-{n}" for n in range(args.messages // 2)] for each in documents]
        try:
            for document in documents:
                play(document, [])
            kills = exchange(documents, texts, random.Random(args.seed))
            for _ in range(MAX_TURNS):  # Mail that found no model after a kill waits for a turn.
                if not any(row.waiting for row in directory.listings()):
                    break
                for document in documents:
                    play(document, [])
        finally:
            for document in documents:
                stop_engine(document)
        arrivals = [Counter(received_texts(document)) for document in documents[::-1]]

    counts = [arrived[text] for arrived, own in zip(arrivals, texts, strict=True) for text in own]
    measured = f"{len(counts):,} sent, {counts.count(1):,} arrived once"
    table = Table()
    table.add_row("Mail that was lost", measured, counts.count(0), "messages", 0)
    table.add_row("Mail that came twice", measured, sum(n > 1 for n in counts), "messages", 0)
    table.add_row("Engines killed meanwhile", "SIGKILL", kills, "kills", 1, at_least=True)
    return table.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
