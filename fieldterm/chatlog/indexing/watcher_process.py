"""Starts the watcher. The app's command does so before it imports Textual, on the other core."""

import subprocess
from pathlib import Path

from fieldterm.processes import module_command


def start_watcher(archive_folder: Path, paths: list[str]) -> "subprocess.Popen[bytes]":
    """It has a session of its own, where no key in the terminal can interrupt it."""
    return subprocess.Popen(
        module_command("fieldterm.chatlog.indexing.watcher", str(archive_folder), *paths),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )
