"""An ordinary job at 80×24, through a real sshd whose link is first killed and then frozen."""

import subprocess
import time

import psutil
import pytest

from fieldterm.agent.decisions import READING_SECONDS
from tests.agent.provider_server import calls
from tests.engine.helpers import is_alive, wait_until
from tests.screens.test_terminal import FIELDTERM, terminal  # noqa: F401
from tests.voice.support import Host
from tests.voice.test_over_ssh import configure

SALES = "region,units\nNorth,120\nSouth,\nSouth,75\nNorth,30\nEast,41\n"


@pytest.fixture
def host(tmp_path, provider):
    """A host whose sessions start in a folder that holds sales.csv."""
    project = tmp_path / "shop"
    project.mkdir()
    (project / "sales.csv").write_text(SALES)
    made = Host(tmp_path / "boat", f'ForceCommand cd {project} && eval "$SSH_ORIGINAL_COMMAND"')
    made.project = project
    model = {"model": '"openai/any"', "api_base": f'"{provider.base("openai")}"'}
    configure(made.home / ".config/fieldterm/settings.toml", **model)
    yield made
    for manifest in made.home.rglob("fieldterm.json"):
        stop = [FIELDTERM, "engine", "stop", "--doc", manifest.parent]
        subprocess.run(stop, env={"HOME": str(made.home)}, capture_output=True)


def session_of(host):
    """Return the sshd process that serves the app, and the app."""
    processes = psutil.Process(host.pid).children(recursive=True)
    (app,) = (p for p in processes if "sshd" in p.parent().name() and "sshd" not in p.name())
    return app.parent(), app


def write_box(tmux, key, name, code, shows):
    tmux.send(key, then="New box")
    tmux.send(name, "Enter", then="esc boxes")
    tmux.send(code, "C-r", then=shows)
    tmux.send("Escape", then="n new")


def test_a_job_is_done_over_a_bad_link(whisper, microphone, host, provider, terminal):  # noqa: F811
    tmux = terminal
    provider.will(
        calls("read_box", box="Chart"),
        calls("patch_box", box="Chart", old="sum()", new="mean()"),
        calls("run_box", box="Chart"),
        "It now shows the mean.",
    )
    with host.running():
        tmux.start("ssh", "-F", host.config, "boat")
        tmux.tmux("set", "status", "off", ";", "resize-window", "-x", "80", "-y", "24")
        tmux.send(then="No chats yet")
        assert "shop" in tmux.send("W", then="No boxes yet").splitlines()[0]
        load = "import pandas as pd; df = pd.read_csv('sales.csv'); df"
        write_box(tmux, "n", "Load", load, shows="East")
        write_box(tmux, "N", "Clean", "df = df.dropna(); f'{len(df)} kept'", shows="4 kept")
        write_box(tmux, "N", "Chart", "chart(dict(df.groupby('region').units.sum()))", shows="150")

        # The link is killed in the middle of a word, before the editor has saved it.
        tmux.send("Enter", "End", " # by reon", "Left", "Left", "g", then="by regon")
        server, _ = session_of(host)
        server.kill()
        tmux.send(then="The link was lost")
        tmux.send("dq", then="by regon")  # In the app, these would delete the box and quit.
        screen = tmux.send("i", then="by region")
        assert "dq" not in screen

        # The link freezes while a question waits, a message is unsent and the microphone is on.
        tmux.send("Escape", then="n new")
        tmux.send("a", then="Ask for anything")
        tmux.send("Show the mean instead", "Enter", then="Yes, once")
        tmux.send("Then add a title", then="Then add a title")
        tmux.send("C-t", then="● recording")
        wait_until(microphone.is_open)
        server, old_app = session_of(host)
        server.suspend()
        frozen_at = time.monotonic()
        try:
            screen = tmux.send(then="Connecting again")
            assert time.monotonic() - frozen_at < 15
            assert "MICROPHONE ON" not in screen and "Traceback" not in screen
            assert not microphone.is_open()
            tmux.send(then="Yes, once")
            tmux.send(then="Then add a title")
            assert not is_alive(old_app.pid)
        finally:
            server.kill()

        tmux.send("C-u", then="Type y, n")
        time.sleep(READING_SECONDS + 0.5)  # A yes counts only after time to read the question.
        tmux.send("y", "Enter", then="It now shows the mean.")
        tmux.send("Escape", then="n new")
        tmux.send("Enter", then="mean())) # by region")
        assert "Traceback" not in tmux.send("C-c", then="exit 0")

    assert [path.name for path in host.project.iterdir()] == ["sales.csv"]
    assert "Then add a title" not in provider.sent
