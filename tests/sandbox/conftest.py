import asyncio
import os
import subprocess
from types import SimpleNamespace

import pytest

from fieldterm.sandbox import bubblewrap, landlock, launch
from fieldterm.sandbox.profile_files import user_profiles_folder
from fieldterm.sandbox.wrapper import UnavailableError
from tests.requirements import require_programs


class Checkout:
    """A real repository, and a way to run commands in it as the `bash` tool does."""

    def __init__(self, root):
        self.root = root
        root.mkdir()
        self.git("init", "-q")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.com")
        (root / ".git/hooks").mkdir(exist_ok=True)
        (root / "src").mkdir()

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.root, text=True)

    def profile(self, text, name="mine"):
        user_profiles_folder().mkdir(parents=True, exist_ok=True)
        (user_profiles_folder() / f"{name}.toml").write_text(text)
        return name

    def run(self, script, profile="", root=None):
        root = root or self.root
        argv = ["bash", "-c", script]
        ready = asyncio.run(launch.prepare(argv, os.environ, root, profile, script=script))
        done = subprocess.run(
            ready.argv,
            env=ready.environment,
            cwd=root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        notice = ready.notice + asyncio.run(ready.finish(done.returncode))
        return SimpleNamespace(
            code=done.returncode, output=done.stdout, mode=ready.mode, notice=notice
        )


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "checkout")


@pytest.fixture
def with_bubblewrap():
    require_programs("bwrap")


@pytest.fixture
def with_landlock(monkeypatch):
    try:
        landlock.locate()
    except UnavailableError as error:
        pytest.skip(str(error))
    monkeypatch.setattr(launch, "WRAPPERS", [landlock])


@pytest.fixture(params=[bubblewrap.NAME, landlock.NAME])
def wrapper(request):
    request.getfixturevalue(f"with_{request.param}")
    return request.param
