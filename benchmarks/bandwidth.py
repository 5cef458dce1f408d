"""Counts the bytes that the app sends an 80×24 terminal, with low-bandwidth mode off and on.

python benchmarks/bandwidth.py

The reply is 1,500 characters, streamed over 6 s through litellm from a loopback server.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from measurement import FIELDTERM, Terminal, run_timed

sys.path.insert(0, str(Path(__file__).parents[1]))
WORDS = "The tide turns twice a day, and the table gives each height in metres above the datum. "
REPLY = "\n\n".join([WORDS * 3] * 6)[:1490] + " All done."


def bytes_after_key(app: Terminal, key: str) -> int:
    app.send(key)
    return app.drain(0.3)


def measure(home: Path, low_bandwidth: bool) -> dict[str, float]:
    from tests.agent.provider_server import ModelReply, Provider

    server = Provider()
    sent = {}
    server.will("Ready now.", ModelReply(REPLY, pace=6 / (len(REPLY) / 12)))
    settings = home / ".config/fieldterm/settings.toml"
    settings.parent.mkdir(parents=True)
    model = f'model = "openai/any"\napi_base = "{server.base("openai")}"'
    settings.write_text(f"{model}\nlow_bandwidth = {str(low_bandwidth).lower()}")
    with Terminal(home, FIELDTERM, "--demo") as app:
        app.seconds_until("invented")
        for work in ("A cursor move in the list", "A cursor move in a chat"):
            app.drain(2)
            sent[work] = median(bytes_after_key(app, key) for key in "jjjkkk" * 2)
            app.send("\r")
    with Terminal(home, FIELDTERM, "--doc", home / "doc") as app:
        for keys, until in (("", "No boxes"), ("a", "Ask for"), ("Hi\r", "now.")):
            app.send(keys)
            app.seconds_until(until)
        app.send("Tell me of tides")
        app.drain(2)
        app.send("\r")
        sent["A streamed reply"] = app.drain(2)
        sent["An idle chat, for 20 s"] = app.drain(20)
        if "All done." not in run_timed(home, FIELDTERM, "search", "done").output:
            raise SystemExit("the reply did not arrive")
    server.stop()
    return sent


def main(scratch: Path) -> None:
    usual = measure(scratch / "usual", low_bandwidth=False)
    low = measure(scratch / "low", low_bandwidth=True)
    print("| Work | Bytes | In low-bandwidth mode |\n|---|---|---|")
    for work, size in usual.items():
        print(f"| {work} | {size:,.0f} | {low[work]:,.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
