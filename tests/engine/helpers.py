"""Real engines and kernels for tests."""

import os
import time
from pathlib import Path

from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client

TIMEOUT_SECONDS = 30


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def is_alive(pid):
    """A process that has ended but that nobody has waited for counts as gone."""
    try:
        os.kill(pid, 0)
        status = Path(f"/proc/{pid}/stat")
        return not (status.parent.parent.is_dir() and ") Z " in status.read_text())
    except (ProcessLookupError, FileNotFoundError):
        return False


class BoxDriver:
    def __init__(self, folder, who="test", **options):
        self.folder = folder
        self.client = Client.connect(folder, who, **options)
        self.pid = self.client.workspace.pid

    def __call__(self, request):
        return self.client.request(request).result(TIMEOUT_SECONDS)

    def new(self, name, code="", *parents):
        return self(p.NewBox(name, code, list(parents)))

    def run(self, name, code=None, *parents, **options):
        if code is not None:
            self.new(name, code, *parents)
        return self(p.Run(name, **options))

    def start(self, name, code):
        """Run a box that will not end by itself. Returns once it is under way."""
        self.new(name, f"print('under way')\n{code}")
        running = self.client.request(p.Run(name))
        wait_until(lambda: "under way" in self.text(name))
        return running

    def box(self, name):
        return self(p.ReadBox(name))

    def names(self):
        return [box.name for box in self(p.ListBoxes()).boxes]

    def entries(self, name):
        return self(p.ReadOutput(name)).entries

    def text(self, name):
        return "".join(entry.text for entry in self.entries(name))

    def shown(self, code):
        """The one entry that this code makes."""
        assert self.run("shown", code).state == "ok", self.text("shown")
        (entry,) = self.entries("shown")
        self(p.DeleteBox("shown"))
        return entry
