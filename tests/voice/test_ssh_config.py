"""A host that the person has set up for logins, with a command and forwardings of its own."""

import asyncio
import os
import shlex

import pytest

from fieldterm.settings import Settings
from fieldterm.voice.ssh_session import run_session
from tests.claude_logs import ClaudeLog
from tests.voice.support import Host

FOR_LOGINS = """
    RemoteCommand tmux new -A
    RequestTTY force
    ForwardAgent yes
    ForwardX11 yes
    LocalForward /nonexistent/near /nonexistent/far
    RemoteForward /nonexistent/far /nonexistent/near
    ControlMaster auto
    PermitLocalCommand yes
    LocalCommand true
"""


@pytest.fixture
def host(tmp_path):
    made = Host(tmp_path / "boat")
    with made.config.open("a") as config:
        config.write(FOR_LOGINS)
    return made


@pytest.fixture
def ssh_g(host, tmp_path):
    """An ssh that connects nowhere, and saves the options that it would use."""
    return ["sh", "-c", f'ssh -G -F {host.config} "$@" > {tmp_path}/options', "ssh"]


def options(folder):
    return dict(line.split(" ", 1) for line in (folder / "options").read_text().splitlines())


def test_a_pull_takes_nothing_that_is_meant_for_logins(run, ssh_g, tmp_path, monkeypatch):
    monkeypatch.setenv("FIELDTERM_SSH_COMMAND", shlex.join(ssh_g))
    run("index", "boat:")
    used = options(tmp_path)
    assert used["forwardagent"] == used["forwardx11"] == used["permitlocalcommand"] == "no"
    assert used["requesttty"] == used["controlmaster"] == "false"
    assert not {"remotecommand", "localforward", "remoteforward"} & used.keys()


def test_a_session_drops_the_hosts_command_and_keeps_its_forwardings(ssh_g, tmp_path):
    with open(os.devnull, "w") as terminal:
        assert asyncio.run(run_session(Settings(), ssh_g, ["boat"], [], terminal.fileno())) == 0
    used = options(tmp_path)
    assert "remotecommand" not in used and "localforward" in used and used["forwardagent"] == "yes"
    assert "remoteforward /tmp/fieldterm-voice-" in (tmp_path / "options").read_text()


def test_such_a_host_is_pulled(run, host, monkeypatch):
    log = ClaudeLog()
    log.turn("Mend the rudder")
    log.write(host.home)
    monkeypatch.setenv("FIELDTERM_SSH_COMMAND", f"ssh -F {host.config}")
    with host.running():
        assert run("index", "boat:", "--json").json["chats"] == 1
