"""Every file, socket and server that these commands reach for is made by the test."""

import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from fieldterm.folders import data_folder, make_private
from fieldterm.notebook.locations import socket_path
from fieldterm.provider_keys import keys_path, save_key
from fieldterm.sandbox import bubblewrap, launch
from fieldterm.sandbox.layout import Layout
from fieldterm.sandbox.wrapper import Confinement

KERNEL = 'mode = "kernel"\n'


def python(code):
    return shlex.join([sys.executable, "-S", "-c", code])


@pytest.fixture
def seeing_home(checkout, tmp_path):
    """The scratch home is in /tmp, which is covered. This shows it, as a real home is shown."""
    paths = f'[paths]\nread = ["/", "{tmp_path}", "~"]\n'
    checkout.profile(f"{KERNEL}{paths}", "workspace")
    checkout.profile(f"{KERNEL}{paths}[network]\nallow = true", "online")


def test_writes_stay_inside(checkout, wrapper, seeing_home, tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("old")
    (checkout.root / "src/link").symlink_to(outside)
    result = checkout.run("echo new > src/a && cat src/link 2>/dev/null")
    assert (result.code, result.output, result.mode) == (0, "old", wrapper)
    for attempt in ("echo x > ../outside.txt", "echo x > src/link", "ln ../outside.txt src/hard"):
        assert checkout.run(attempt).code != 0, attempt
    assert (checkout.root / "src/a").read_text() == "new\n"
    assert outside.read_text() == "old"


def test_keys_archive_and_chat_logs_are_hidden(checkout, wrapper, seeing_home, monkeypatch):
    save_key("example", "private-words")
    home = Path.home()
    files = [data_folder() / "archive.db", home / ".ssh/id", home / ".netrc"]
    files += [home / ".claude/projects/a/chat.jsonl"]
    for file in files:
        make_private(file.parent)
        file.write_text("private-words")
    (home / "plain").write_text("public-words")
    monkeypatch.setenv("EXAMPLE_API_KEY", "private-words")
    paths = shlex.join(map(str, [keys_path(), *files]))
    assert checkout.run(f"cat {paths}; env", "off").output.count("private-words") == 6
    output = checkout.run(f"cat {paths} ~/plain /proc/{os.getpid()}/root{keys_path()}; env").output
    assert "public-words" in output
    assert "private-words" not in output
    assert checkout.run(f"echo x > {keys_path().with_name('settings.toml')}").code != 0


def test_the_engines_socket_is_out_of_reach(checkout, wrapper, seeing_home):
    path = socket_path(checkout.root)
    connect = python(f"import socket; socket.socket(socket.AF_UNIX).connect({str(path)!r})")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        try:
            assert checkout.run(connect, "off").code == 0
            for profile in ("workspace", "online"):
                assert "Error: [Errno" in checkout.run(connect, profile).output
        finally:
            path.unlink()


def test_the_network_needs_allowing(checkout, wrapper):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f": > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert checkout.run(connect).code != 0
        assert checkout.run(connect, "online").code == 0


def test_hooks_config_and_profile_cannot_be_changed(checkout, wrapper):
    (checkout.root / ".fieldterm").mkdir()
    (checkout.root / ".fieldterm/sandbox.toml").write_text("")
    assert checkout.run("cat .git/config").code == 0
    for attempt in (
        "echo x > .git/hooks/pre-commit",
        "git config core.pager x",
        "mv .git/hooks .git/old",
        "mv .git old",
        "rm .git/config",
        "rm .fieldterm/sandbox.toml",
    ):
        assert checkout.run(attempt).code != 0, attempt


def test_git_is_not_left_pointing_at_other_hooks(checkout, with_bubblewrap):
    hooks = checkout.root / ".git/hooks"
    hooks.rename(checkout.root / "tracked-hooks")
    hooks.symlink_to("../tracked-hooks")
    result = checkout.run("echo ../src > .git/commondir; ln -sfn ../src .git/hooks")
    assert "undid a change" in result.notice
    assert not (checkout.root / ".git/commondir").exists()
    assert os.readlink(hooks) == "../tracked-hooks"
    assert checkout.run("touch .git/hooks/pre-commit").code != 0


def test_commits_work_in_a_checkout_and_its_worktree(checkout, with_bubblewrap, tmp_path):
    commit = "echo $RANDOM >> a && git add a && git commit -qm {}"
    assert checkout.run(commit.format("first")).output == ""
    linked = tmp_path / "linked"
    checkout.git("worktree", "add", "-q", str(linked))
    assert checkout.run(commit.format("second"), root=linked).output == ""
    assert checkout.git("log", "--format=%s", "linked").split() == ["second", "first"]
    for attempt in (f"touch {checkout.root}/.git/hooks/x", "echo x > .git"):
        assert checkout.run(attempt, root=linked).code != 0


def test_a_git_file_cannot_open_another_repository(checkout, with_bubblewrap, tmp_path):
    (checkout.root / ".git/worktrees/x").mkdir(parents=True)
    clone = make_private(tmp_path / "clone")
    (clone / ".git").write_text(f"gitdir: {checkout.root}/.git/worktrees/x\n")
    assert checkout.run(f"touch {checkout.root}/.git/mark", root=clone).code != 0


def test_landlock_says_what_it_cannot_allow(checkout, with_landlock):
    assert "Install bubblewrap" in checkout.run("true").notice
    unprotected = checkout.profile(f"{KERNEL}[paths]\nprotect_git = false")
    result = checkout.run("touch a && git add a && git commit -qm a", unprotected)
    assert (result.code, result.output, result.notice) == (0, "", "")


def test_a_denial_wins_and_cannot_be_moved_away(checkout, wrapper):
    (checkout.root / "src/keys").mkdir()
    (checkout.root / "src/keys/a").write_text("private-words")
    name = checkout.profile(f'{KERNEL}[paths]\nwrite = [".", "src/keys/a"]\ndeny = ["src/keys"]')
    assert "private-words" not in checkout.run("cat src/keys/a", name).output
    assert checkout.run("ls", name).output == "src\n"
    assert checkout.run("mv src moved", name).code != 0


def test_a_profile_can_read_little_and_write_nothing(checkout, wrapper):
    (Path.home() / "plain").write_text("x")
    name = checkout.profile(f'{KERNEL}[paths]\nread = ["."]\nwrite = []')
    assert checkout.run("ls", name).output == "src\n"
    assert checkout.run("cat ~/plain", name).code != 0
    assert checkout.run("touch src/a", name).code != 0


def test_temporary_files_last_between_commands(checkout, wrapper):
    path = checkout.run("f=$(mktemp) && echo kept > $f && echo -n $f").output
    assert checkout.run(f"cat {path}").output == "kept\n"


def test_tmp_itself_lasts_when_nothing_is_mounted_in_it(with_bubblewrap, tmp_path):
    layout = Layout(Path("/"), {Path("/"): "read", Path("/tmp"): "hidden"})
    wrapped = bubblewrap.command(Confinement(layout, tmp_path, network=False))
    subprocess.run([*wrapped, "touch", f"/tmp/{tmp_path.name}-kept"], cwd="/", check=True)
    assert (tmp_path / f"{tmp_path.name}-kept").exists()


def test_a_project_cannot_name_its_way_into_a_hidden_folder(checkout, wrapper, tmp_path):
    (tmp_path / "shared").write_text("private-words")
    (checkout.root / ".fieldterm").mkdir()
    rules = f'paths.read = ["/", "/tmp", "{tmp_path}/shared"]'
    (checkout.root / ".fieldterm/sandbox.toml").write_text(rules)
    result = checkout.run(f"cat {tmp_path}/shared")
    assert (result.code, result.mode) == (1, wrapper)


def test_limits_and_no_privileges(checkout, wrapper):
    name = checkout.profile(f"{KERNEL}[resources]\nmemory_mb = 64\ncpu_seconds = 7")
    assert "MemoryError" in checkout.run(python("bytearray(200 << 20)"), name).output
    assert checkout.run("ulimit -Ht", name).output == "7\n"
    assert checkout.run("grep CapEff /proc/self/status").output.split()[1] == "0" * 16


def test_a_closed_pipe_ends_its_writer_quietly(checkout, wrapper):
    assert checkout.run("yes | head -1").output == "y\n"


def test_a_home_inside_the_working_folder_is_refused(checkout, wrapper):
    wide = checkout.profile(f'{KERNEL}[paths]\nwrite = [".", "~"]')
    for result in (checkout.run("true", wide), checkout.run("true", root=Path.home())):
        assert result.code == 127
        assert "whole home folder" in result.output


@pytest.mark.parametrize(
    ("program", "reason"),
    [(None, "bwrap is not installed"), ("echo no namespaces >&2; exit 1", "(no namespaces)")],
)
def test_without_a_wrapper_nothing_runs(checkout, monkeypatch, tmp_path, program, reason):
    programs = make_private(tmp_path / "bin")
    (programs / "bash").symlink_to("/bin/bash")
    if program:
        (programs / "bwrap").write_text(f"#!/bin/sh\n{program}")
        (programs / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setattr(launch, "WRAPPERS", [bubblewrap])
    result = checkout.run(": > mark")
    assert (result.code, result.mode) == (127, "refused")
    assert reason in result.output
    assert not (checkout.root / "mark").exists()

    result = checkout.run(": > mark", checkout.profile(f"{KERNEL}fall_back = true"))
    assert (result.code, result.mode) == (0, "policy")
    assert reason in result.notice
