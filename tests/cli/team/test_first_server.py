"""Follows the manual's commands for a first server, with real passwords over loopback."""

import os
import shlex
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.cli.team.members import adas_chat
from tests.cli.test_examples import code_blocks
from tests.postgres import programs_folder

PAGE = "docs/team.md"
MANUALS_PORT = "5433"
PASSWORDS = {"admin": "neap-tide-7", "ada": "spr:ing@ti/de"}


@pytest.fixture(scope="module")
def port():
    """The manual's server, on a free port in place of the manual's."""
    path = f"{programs_folder()}:{os.defpath}"
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = str(unused.getsockname()[1])
    with tempfile.TemporaryDirectory(prefix="pg") as home:
        how = {"cwd": home, "env": {"HOME": home, "PATH": path, "LANG": "C.UTF-8"}, "text": True}
        if os.getuid() == 0:
            shutil.chown(home, "postgres")
            how["user"] = "postgres"
        [script] = code_blocks(PAGE, "shell")
        # With no terminal, createuser reads its input. From a pipe, the first would take it all.
        Path(home, "typed").write_text("".join(f"{word}\n" * 2 for word in PASSWORDS.values()))
        try:
            done = subprocess.run(
                ["bash", "-euc", f"exec < typed\n{script.replace(MANUALS_PORT, port)}"],
                capture_output=True,
                start_new_session=True,
                **how,
            )
            assert done.returncode == 0, done.stderr
            yield port
        finally:
            subprocess.run(["bash", "-c", "pg_ctl stop -D ~/team-db"], capture_output=True, **how)


def write_pgpass(home, port, role):
    [line] = code_blocks(PAGE, "text")
    password = PASSWORDS[role].replace(":", r"\:")
    line = line.replace(MANUALS_PORT, port).replace("ada", role).replace("PASSWORD", password)
    (home / ".pgpass").write_text(line)
    (home / ".pgpass").chmod(0o600)


def stored_bytes(home):
    return b"".join(path.read_bytes() for path in Path(home).rglob("*") if path.is_file())


def test_the_manual_leads_from_no_server_to_a_search(port, home, run, monkeypatch):
    def follow(script):
        outputs = []
        for line in script.replace(MANUALS_PORT, port).splitlines():
            outputs.append(run(*shlex.split(line)[1:], *(["--yes"] if " push " in line else [])))
            assert outputs[-1].code == 0, outputs[-1].err
        return outputs

    as_admin, as_member, reading = code_blocks(PAGE, "sh")[:3]
    write_pgpass(home, port, "admin")
    follow(as_admin)

    monkeypatch.setenv("HOME", str(home := home / "ada"))
    adas_chat().write(home)
    write_pgpass(home, port, "ada")
    follow(as_member)
    _, found, _ = follow(reading)
    assert "by ada" in found.out
    assert run("doctor", "--team", "--json").json["team"]["member"] == "ada"


def test_a_password_is_never_saved_or_shown(port, home, run, monkeypatch):
    password = PASSWORDS["admin"]
    outcomes = []

    def attempt(*arguments):
        outcomes.append(run(*arguments))
        return outcomes[-1]

    wrong = attempt("team", "init", f"postgresql://admin:not-{password}@localhost:{port}/chats")
    assert "password authentication failed" in wrong.err
    for url in (
        f"postgresql://admin:{quote(password)}@localhost:{port}/chats",
        f"postgresql://admin@localhost:{port}/chats?password={password}",
        f"host=localhost port={port} dbname=chats user=admin password={password}",
    ):
        joined = attempt("team", "init", url, "--json")
        assert joined.json["url"] == f"postgresql://admin@localhost:{port}/chats"
        assert "not saved" in joined.err
    assert "~/.pgpass" in attempt("team", "status").err
    monkeypatch.setenv("PGPASSWORD", password)
    assert attempt("team", "status").code == attempt("list", "--team").code == 0
    attempt("doctor", "--team")
    assert not any(password in outcome.out + outcome.err for outcome in outcomes)
    assert password.encode() not in stored_bytes(home)


def test_a_service_file_can_hold_everything(port, home, run):
    lines = ["[chats]", "host=localhost", f"port={port}", "dbname=chats", "user=admin"]
    lines.append(f"password={PASSWORDS['admin']}")
    (home / ".pg_service.conf").write_text("\n".join(lines) + "\n")
    assert run("team", "init", "service=chats").code == 0
    assert run("team", "status", "--json").json["url"] == "postgresql:///?service=chats"
