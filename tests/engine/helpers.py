"""Helpers for tests that use real engines and kernels."""

import time

import psutil

from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client

TIMEOUT_SECONDS = 60


def wait_until(condition):
    """Poll until the condition returns a true value, and return that value."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.01)
    return value


def is_alive(pid):
    """A zombie, which has exited but has not been waited for, counts as dead."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class BoxDriver:
    """A client with short ways to make, run and read boxes. Calling it sends any request."""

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
        """Start a box that will not end by itself, and return its future once it is running."""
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

    def only_entry(self, code):
        """Run code in a temporary box, and return the one output entry that it makes."""
        assert self.run("temporary", code).state == "ok", self.text("temporary")
        (entry,) = self.entries("temporary")
        self(p.DeleteBox("temporary"))
        return entry
