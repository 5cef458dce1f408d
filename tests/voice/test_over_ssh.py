"""A real terminal, a real sshd on loopback, and a microphone that only the local machine has."""

import base64
import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import psutil
import pytest

from fieldterm.settings import settings_path
from tests.agent.provider_server import ModelReply
from tests.claude_logs import ClaudeLog
from tests.engine.helpers import wait_until
from tests.screens.test_terminal import FIELDTERM, terminal  # noqa: F401
from tests.voice.speaking import WritingVoice
from tests.voice.support import Host, speak


@pytest.fixture
def tmux(terminal):  # noqa: F811
    return terminal


@pytest.fixture
def host(tmp_path, monkeypatch):
    made = Host(tmp_path / "boat")
    monkeypatch.setenv("FIELDTERM_SSH_COMMAND", f"ssh -F {made.config}")
    yield made
    subprocess.run(
        [FIELDTERM, "engine", "stop", "--doc", "doc"], cwd=made.home, env={"HOME": str(made.home)}
    )


def configure(path, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for listed in lists for child in listed.read_text().split()]
    return [*children, *(below for child in children for below in descendants(child))]


def test_speech_drives_a_remote_turn_that_outlives_the_connection(
    whisper, microphone, host, provider, tmux, tmp_path
):
    model = {"model": '"openai/any"', "api_base": f'"{provider.base("openai")}"'}
    configure(host.home / ".config/fieldterm/settings.toml", **model)
    provider.will(
        ModelReply("Looking.", [("list_boxes", {})], wait=(go := threading.Event())),
        "All finished.",
    )
    connect = "ssh", "boat", "-o", "Compression=no", "--", "--doc", host.home / "doc"
    with host.running():
        tmux.start(*connect)
        tmux.send(then="No boxes yet")
        tmux.send("a", then="Ask for anything")
        tmux.send("C-t", then="● recording")
        tmux.send(then="MICROPHONE ON")
        microphone.play(speak(tmp_path / "speech.wav"))
        assert "● recording" in tmux.send(then="latest messages")  # Words come while one speaks.
        tmux.tmux("send-keys", "C-t")
        busy = ("● recording", "transcribing…")
        wait_until(lambda: not any(word in tmux.send(then="") for word in busy))
        assert "MICROPHONE" not in tmux.send(then="latest messages")
        assert not microphone.is_open() and not provider.requests
        tmux.send("Enter", then="Looking.")
        assert "latest messages" in provider.sent

        ours = descendants(int(tmux.tmux("display", "-p", "#{pane_pid}")))
        (ssh,) = (pid for pid in ours if Path(f"/proc/{pid}/comm").read_text() == "ssh\n")
        os.kill(ssh, signal.SIGKILL)
        tmux.send(then="Connecting again")
        go.set()
        tmux.send(then="All finished.")
        tmux.send("C-c", then="exit 0")


def test_a_link_that_drops_in_a_conversation_is_announced_aloud(
    whisper, microphone, host, provider, tmux, tmp_path
):
    model = {"model": '"openai/any"', "api_base": f'"{provider.base("openai")}"'}
    configure(host.home / ".config/fieldterm/settings.toml", **model)
    voice = WritingVoice(tmp_path)
    configure(settings_path(), speech_command=json.dumps(voice.command))
    with host.running():
        tmux.start("ssh", "boat", "--", "--doc", host.home / "doc")
        tmux.send(then="No boxes yet")
        tmux.send("F9", then="● listening")
        ours = descendants(int(tmux.tmux("display", "-p", "#{pane_pid}")))
    (ssh,) = (psutil.Process(pid) for pid in ours if psutil.Process(pid).name() == "ssh")
    client = ssh.parent()
    ssh.kill()
    tmux.send(then="Connecting again in 2 s")
    wait_until(lambda: voice.said)
    client.send_signal(signal.SIGINT)
    assert "Traceback" not in tmux.send(then="exit 1")
    assert voice.said == ["The link was lost. When it is back, press F9 to talk again."]


def test_a_host_that_stays_away_is_tried_again_until_the_person_quits(whisper, host, tmux):
    with host.running():
        tmux.start("ssh", "boat", "--", "--demo")
        tmux.send(then="invented")
        ours = descendants(int(tmux.tmux("display", "-p", "#{pane_pid}")))
    (ssh,) = (psutil.Process(pid) for pid in ours if psutil.Process(pid).name() == "ssh")
    client = ssh.parent()
    ssh.kill()
    screen = tmux.send(then="Connecting again in 2 s")
    assert "The link was lost" in screen and "Connection refused" in screen
    assert tmux.tmux("display", "-p", "#{alternate_on}#{mouse_any_flag}") == "00\n"
    assert "typed" in tmux.send("typed", "Enter", then="Connecting again in 4 s")  # Echo is back.
    client.send_signal(signal.SIGINT)
    assert "Traceback" not in tmux.send(then="exit 1")


def test_neither_a_first_connection_nor_a_command_is_tried_again(whisper, host, tmux):
    tmux.start("ssh", "boat")
    assert "Connecting again" not in tmux.send(then="exit 1")
    with host.running():
        program = host.home / ".local/bin/fieldterm"
        program.unlink()
        program.write_text("#!/bin/sh\necho started; read line; kill -9 $$")
        program.chmod(0o700)
        tmux.start("ssh", "boat", "--", "list")
        tmux.send(then="started")
        assert "Connecting again" not in tmux.send("Enter", then="exit 1")


def test_a_resize_and_a_long_paste_reach_the_host(whisper, host, tmux, tmp_path):
    program = host.home / ".local/bin/fieldterm"
    program.unlink()
    program.write_text(
        "#!/bin/sh\nstty raw -echo; echo started; head -c 300000 | wc -c;"
        ' until [ "$(stty size)" = "20 61" ]; do sleep 0.1; done; echo resized'
    )
    program.chmod(0o700)
    (tmp_path / "paste").write_text("tide " * 60_000)
    with host.running():
        tmux.start("ssh", "boat", "--", "list")
        tmux.send(then="started")
        tmux.tmux("load-buffer", tmp_path / "paste", ";", "paste-buffer")
        tmux.send(then="300000")
        tmux.tmux("set", "status", "off", ";", "resize-window", "-x", "61", "-y", "20")
        assert "resized" in tmux.send(then="exit 0")


def test_copying_reaches_the_local_clipboard_inside_tmux(whisper, host, tmux):
    with host.running():
        tmux.start("ssh", "boat", "--", "--demo")
        tmux.send(then="invented")
        tmux.send("Enter", then="u1.b0")
        tmux.send("Y", then="Copied u1.b0")
        wait_until(lambda: tmux.tmux("show-buffer") == "u1.b0")


def test_a_server_that_forbids_forwarding_is_explained_and_the_app_opens(whisper, tmp_path, tmux):
    with Host(tmp_path / "strict", "AllowStreamLocalForwarding no").running() as strict:
        tmux.start("ssh", "boat", "-F", strict.config, "--", "--demo")
        assert "invented" in tmux.send(then="does not forward sockets")


def test_a_remote_without_fieldterm_is_explained(whisper, tmp_path, tmux):
    with Host(tmp_path / "bare", has_fieldterm=False).running() as bare:
        configure(settings_path(), remote_fieldterm='"fieldterm-elsewhere"')
        tmux.start("ssh", "-F", bare.config, "boat")
        assert "boat has no `fieldterm-elsewhere`" in tmux.send(then="exit 1")


def test_arguments_arrive_as_they_were_typed_and_no_model_is_no_obstacle(host, tmux):
    with host.running():
        tmux.start("ssh", "boat", "--", "read", "a 'b' $HOME; c")
        tmux.send(then="Download the speech model small.en")
        screen = tmux.send("n", "Enter", then="exit 1")
    assert "Going on without voice" in screen and "a 'b' $HOME; c" in screen


def test_a_wrong_call_exits_2(run):
    assert [run("ssh", *given).code for given in ([], ["a", "b"], ["a", "--demo"])] == [2, 2, 2]


def test_under_plain_ssh_talking_is_explained_and_copying_uses_osc_52(host):
    from tests.cli.test_ask import Terminal

    with host.running():
        plain = Terminal(
            [
                "ssh",
                "-F",
                host.config,
                "-tt",
                "boat",
                "stty cols 80 rows 24; ~/.local/bin/fieldterm --demo",
            ]
        )
        try:
            plain.expect("invented", then="\x14")
            plain.expect("microphone is on the other side", then="\r")
            plain.expect("u1.b0", then="Y")
            plain.expect(f"\x1b]52;c;{base64.b64encode(b'u1.b0').decode()}\a", then="\x1b[17~")
            plain.expect("Saved in")
        finally:
            plain.process.kill()
    assert next(host.home.rglob("copied.txt")).read_text() == "u1.b0"


@pytest.fixture
def remote_log(host):
    log = ClaudeLog("bbbbbbbb", "dinghy")
    log.turn("Mend the rudder", "Mended " + "well " * 2000)
    log.write(host.home)
    return log


def test_a_hosts_chats_are_pulled_labelled_and_filtered(run, host, remote_log, home):
    here = ClaudeLog()
    here.turn("Mend the sail")
    here.write(home)
    with host.running():
        assert run("index", "boat:", "--json").json["hosts"][0]["files"] == 1
    assert {c["title"]: c["host"] for c in run("list", "--json").json} == {
        "Mend the rudder": "boat",
        "Mend the sail": "",
    }
    for query, title in (("host:boat", "rudder"), ("host:local", "sail"), ("-host:boat", "sail")):
        (hit,) = run("search", f"mend {query} kind:user", "--json").json
        assert title in hit["snippet"]
    assert run("search", "mend host:raft", "--json").json == []


def test_only_what_is_new_crosses_and_a_rewrite_is_noticed(run, host, remote_log):
    with host.running():
        run("index", "boat:")
        assert run("index", "--json").json["hosts"] == [{"host": "boat", "files": 0, "bytes": 0}]
        before = len(remote_log.data())
        remote_log.turn("Paint the hull")
        remote_log.write(host.home)
        assert run("index", "--json").json["hosts"][0]["bytes"] == len(remote_log.data()) - before
        remote_log.write(host.home, remote_log.data().replace(b"rudder", b"tiller"))
        assert run("index", "boat:", "--json").json["hosts"][0]["bytes"] == len(remote_log.data())
        remote_log.path(host.home).unlink()
        run("index")
    assert all(run("search", word, "--json").json for word in ("hull", "tiller"))


def test_an_unreachable_host_loses_nothing_and_blocks_nothing(run, host, remote_log, home):
    with host.running():
        run("index", "boat:")
    here = ClaudeLog()
    here.turn("Mend the sail")
    here.write(home)
    everything = run("index", "--json")
    assert (everything.code, everything.json["chats"]) == (0, 2)
    assert "cannot be reached" in everything.json["skipped"][0]["reason"]
    assert run("index", "boat:").code == run("index", "raft:").code == 1
    assert [c["source_gone"] for c in run("list", "--json").json] == [False, False]
    assert [pulled["host"] for pulled in run("index", "--json").json["hosts"]] == ["boat"]


def test_an_interrupted_pull_is_resumed(run, host, remote_log, monkeypatch, tmp_path):
    whole = os.environ["FIELDTERM_SSH_COMMAND"]
    with host.running():
        run("index", "boat:")
        remote_log.turn("Stow the cargo", base64.b64encode(os.urandom(3_000_000)).decode())
        remote_log.write(host.home)
        monkeypatch.setenv(
            "FIELDTERM_SSH_COMMAND", f"""sh -c 'echo Welcome; {whole} "$@" | head -c 1500000' ssh"""
        )
        assert "connection was lost" in run("index", "boat:").err
        monkeypatch.setenv("FIELDTERM_SSH_COMMAND", whole)
        assert run("index", "boat:", "--json").json["skipped"] == []
    (copy,) = Path.home().rglob("bbbbbbbb*.jsonl")
    assert copy.read_bytes() == remote_log.data()


def test_a_named_folder_is_pulled_and_a_missing_one_is_reported(run, host, remote_log):
    (host.home / ".claude").rename(host.home / "old logs")
    with host.running():
        assert "no such file" in run("index", "boat:~/none").err
        assert run("index", "boat:~/old logs", "--json").json["chats"] == 1
        assert run("index", "--json").json["skipped"] == []


def test_forgetting_a_pulled_chat_removes_our_copy_of_its_log(run, host, remote_log, home):
    with host.running():
        run("index", "boat:")
        assert run("forget", "dinghy").code == 0
        remote_log.turn("More on the rudder")
        remote_log.write(host.home)
        run("index")
    assert not [
        path for path in home.rglob("*") if path.is_file() and b"rudder" in path.read_bytes()
    ]


def test_a_host_cannot_write_outside_its_folder(run, tmp_path, monkeypatch, home):
    lines = ["fieldterm-sender 1", '{"path": "/../../../../../../escaped"}', '{"digest": "0"}']
    (tmp_path / "said").write_text("\n".join(lines) + "\n")
    monkeypatch.setenv("FIELDTERM_SSH_COMMAND", f"sh -c 'cat {tmp_path}/said'")
    assert "cannot be right" in run("index", "boat:").err and not list(home.rglob("escaped"))
