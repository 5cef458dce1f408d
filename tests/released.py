"""Running the code of a release, to write the data that an upgrade must open."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.requirements import require

ROOT = Path(__file__).parent.parent
FIRST_RELEASE = "01c8fe7"


def unpack_release(folder, commit=FIRST_RELEASE):
    command = [
        "git",
        "-c",
        "safe.directory=*",
        "-C",
        ROOT,
        "archive",
        commit,
        "fieldterm",
        "themes",
    ]
    packed = subprocess.run(command, capture_output=True)
    if packed.returncode and (ROOT / ".git/shallow").exists():
        pytest.skip(f"needs commit {commit}, which this shallow clone lacks")
    require(packed.returncode == 0, f"commit {commit} in the checkout's git history")
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def run_released(folder, script, *arguments):
    """Run Python text against the unpacked release, in the test's home. Returns its output."""
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
