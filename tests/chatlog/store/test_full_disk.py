"""With not one byte free, what was stored can still be read."""

import shlex
import shutil
import subprocess
import sys

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store import Archive
from fieldterm.folders import data_folder
from fieldterm.lenses.drafts import save_draft
from fieldterm.lenses.library import Library
from tests.claude_logs import ClaudeLog
from tests.screens.test_terminal import FIELDTERM, terminal  # noqa: F401

WARNING = "nothing new can be saved"
# On a tmpfs that only this process can see, filled to the last byte.
FILL = (
    'cp -R "$0" "$0-copy" && mount -t tmpfs -o size=2m none "$0" && cp -R "$0-copy/." "$0"'
    ' && rm -r "$0-copy" && { cat /dev/zero > "$0/filler" 2> /dev/null; exec "$@"; }'
)
KILLED_INDEXER = """
import os
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store import Archive
index(archive := Archive.open())
os._exit(0)
"""


@pytest.fixture
def stored(home):
    log = ClaudeLog()
    log.turn("When is high water?", "At noon, by the harbour wall.")
    log.write(home)
    with Archive.open() as archive:
        index(archive)
        library = Library(archive)
        save_draft(library, library.open_chat(log.name), "story")
    log.turn("And low water?", "At dusk.")
    log.write(home)
    return log


@pytest.fixture(params=["ulimit", "tmpfs"])
def on_a_full_disk(request, stored):
    """The start of a command line."""
    if request.param == "ulimit":
        return ["sh", "-c", 'ulimit -f 0; exec "$0" "$@"']
    probe = ["unshare", "-rm", "mount", "-t", "tmpfs", "none", data_folder()]
    if not shutil.which("unshare") or subprocess.run(probe, check=False).returncode:
        pytest.skip("cannot mount a tmpfs here")
    return ["unshare", "-rm", "sh", "-c", FILL, str(data_folder())]


def fieldterm(prefix, *arguments):
    command = [*prefix, FIELDTERM, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_commands_read_and_say_so_once(on_a_full_disk, stored):
    for arguments, shown in [
        (["list"], "When is high water?"),
        (["read", stored.name], "harbour wall"),
        (["search", "harbour"], "#story"),
    ]:
        done = fieldterm(on_a_full_disk, *arguments)
        assert (done.returncode, done.stderr.count(WARNING)) == (0, 1), done.stderr
        assert shown in done.stdout and len(done.stderr.splitlines()) == 1
    assert "Did you mean: harbour" in fieldterm(on_a_full_disk, "search", "harboar").stderr
    refused = fieldterm(on_a_full_disk, "index")
    assert refused.returncode == 1 and "disk may be full" in refused.stderr
    assert "At dusk." in fieldterm([], "read", stored.name).stdout


def test_what_a_killed_indexer_left_in_the_write_ahead_log_is_read(on_a_full_disk, stored):
    subprocess.run([sys.executable, "-c", KILLED_INDEXER], check=True)
    assert (data_folder() / "archive.db-wal").stat().st_size
    (data_folder() / "archive.db-shm").unlink()
    done = fieldterm(on_a_full_disk, "read", stored.name)
    assert "At dusk." in done.stdout and WARNING in done.stderr


def test_the_app_lists_searches_and_reads(on_a_full_disk, terminal):  # noqa: F811
    command = shlex.join([*on_a_full_disk, str(FIELDTERM)])
    terminal.tmux("new-session", "-d", "-x", "80", "-y", "24", f"{command}; cat")
    screen = terminal.send("", then="The disk is full")
    assert screen.count("disk") == 1
    terminal.send("", then="When is high water?")
    terminal.send("/", "harbour", then="harbour wall")
    assert "Results" not in terminal.send("Enter", then="esc back")


def test_catching_up_does_not_stop_a_reader(on_a_full_disk):
    """As the MCP server and the engine do before they read."""
    script = (
        "from fieldterm.chatlog.indexing import catch_up\n"
        "from fieldterm.chatlog.store import Archive\n"
        "catch_up(archive := Archive.open())\n"
        "print(archive.chats()[0].user_turns)"
    )
    assert subprocess.check_output([*on_a_full_disk, sys.executable, "-c", script]) == b"1\n"
