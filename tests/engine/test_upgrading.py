"""An upgrade while an engine runs: real installs in a folder, replaced under real engines."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fieldterm.engine.client import connect_to_socket
from fieldterm.notebook.locations import pid_path
from tests.conftest import ROOT
from tests.engine.helpers import TIMEOUT_SECONDS, is_alive, wait_until
from tests.released import unpack_release


class Install:
    """A copy of fieldterm in a folder. Calling it runs that copy's command line."""

    def __init__(self, folder, document):
        self.folder, self.document = folder, document

    def copy_current_code(self):
        self._empty()
        shutil.copytree(ROOT / "fieldterm", self.folder / "fieldterm")
        return self

    def copy_first_release(self):
        self._empty()
        unpack_release(self.folder)
        return self

    def edit(self):
        with (self.folder / "fieldterm" / "__init__.py").open("a") as file:
            file.write("# A later commit of the same release.\n")

    def __call__(self, *arguments):
        copy = {"PYTHONPATH": str(self.folder), "PYTHONDONTWRITEBYTECODE": ""}
        return subprocess.run(
            [sys.executable, "-P", "-c", "from fieldterm.cli import start; start()", *arguments],
            env=os.environ | copy | {"FIELDTERM_DOC": str(self.document)},
            input="print('low tide')",
            capture_output=True,
            text=True,
            timeout=4 * TIMEOUT_SECONDS,
        )

    def start_engine(self):
        made = self("box", "new", "Tides", "--file", "-")
        assert made.returncode == 0, made.stderr
        return self.engine_pid

    @property
    def engine_pid(self):
        return int(pid_path(self.document).read_text())

    def _empty(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()


@pytest.fixture
def install(tmp_path, document):
    return Install(tmp_path / "site", document)


@pytest.fixture(params=["from the first release", "from an earlier commit"])
def old_engine(request, install):
    """The process id of an idle engine whose files have since been replaced."""
    if request.param == "from the first release":
        pid = install.copy_first_release().start_engine()
        install.copy_current_code()
    else:
        pid = install.copy_current_code().start_engine()
        install.edit()
    return pid


def exchange(connection, **request):
    connection.sendall(json.dumps({"id": 1, "request": request}).encode() + b"\n")
    with connection.makefile("rb") as answers:
        return json.loads(answers.readline())


def test_an_idle_old_engine_is_replaced(install, old_engine):
    asked = install("ask", "/context")
    assert (asked.returncode, asked.stderr) == (0, "")
    wait_until(lambda: not is_alive(old_engine))
    new_engine = install.engine_pid
    assert install("box", "run", "Tides").stdout == "low tide\n"
    assert install.engine_pid == new_engine


def test_clients_that_come_at_once_agree_on_a_new_engine(install, old_engine):
    with ThreadPoolExecutor(3) as pool:
        lists = list(pool.map(lambda _: install("box", "list"), range(3)))
    assert all("Tides" in listed.stdout and listed.stderr == "" for listed in lists)
    assert install.engine_pid != old_engine


@pytest.mark.parametrize("copy_old_code", [Install.copy_first_release, Install.copy_current_code])
def test_a_busy_old_engine_is_reported_and_its_work_goes_on(install, copy_old_code):
    old_engine = copy_old_code(install).start_engine()
    assert install("box", "launch", "Tides").returncode == 0
    install.copy_current_code().edit()

    asked, listed = install("ask", "/context"), install("box", "list", "--json")
    assert asked.returncode == 1 and listed.returncode == 0
    for said in (asked.stderr, listed.stderr):
        assert "another version" in said and "busy with Tides" in said and "engine stop" in said
    assert json.loads(listed.stdout)[0]["state"] == "live" and install.engine_pid == old_engine

    assert install("box", "stop", "Tides").returncode == 0
    assert install("ask", "/context").returncode == 0 and install.engine_pid != old_engine


def test_an_old_engine_is_not_taken_from_another_client(install, old_engine):
    with connect_to_socket(install.document) as other:
        assert "open in another fieldterm" in install("ask", "/context").stderr
        assert exchange(other, op="hello", version=1, who="other")["result"]["pid"] == old_engine


def test_a_client_that_stays_through_an_upgrade_is_told_of_it(install):
    install.copy_current_code().start_engine()
    with connect_to_socket(install.document) as app:
        exchange(app, op="hello", version=1, who="app")
        shutil.rmtree(install.folder / "fieldterm" / "agent")
        assert "was upgraded" in exchange(app, op="read_chat")["error"]


def test_the_same_code_installed_again_keeps_its_engine(install):
    engine = install.copy_current_code().start_engine()
    shutil.copytree(install.folder, elsewhere := install.folder.with_name("elsewhere"))
    (elsewhere / "fieldterm" / ".errors.py.swp").write_text("an editor's")
    assert Install(elsewhere, install.document)("box", "list").stderr == ""
    assert install.engine_pid == engine


def test_the_first_releases_client_works_with_this_engine(install, tmp_path):
    old_client = Install(tmp_path / "old", install.document).copy_first_release()
    engine = install.copy_current_code().start_engine()
    assert old_client("box", "run", "Tides").stdout == "low tide\n"
    assert old_client("ask", "/context").returncode == 0
    assert install.engine_pid == engine
