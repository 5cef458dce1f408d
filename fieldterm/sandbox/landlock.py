"""Confinement by Landlock and seccomp, for a Linux that has no usable bubblewrap."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fieldterm.sandbox.layout import Layout
from fieldterm.sandbox.real_paths import is_within
from fieldterm.sandbox.wrapper import Confinement, probe

NAME = "landlock"
# Passed as text, so that a command cannot change it, even in a checkout that holds fieldterm.
_LAUNCHER = Path(__file__).with_name("landlock_launcher.py").read_text(encoding="utf-8")
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


def locate() -> str:
    launcher = _launcher(["read=/"])
    probe("Landlock", *launcher, "/bin/sh", "-c", ":")
    return launcher[0]


def command(confinement: Confinement) -> list[str]:
    layout = confinement.layout
    # All of /dev would include the person's terminals.
    without_devices = Layout(layout.root, layout.rules | {Path("/dev"): "hidden"})
    read = ["/proc", *_granted(without_devices, {"read", "write"})]
    write = [*_DEVICES, *_granted(without_devices, {"write"})]
    rules = [f"list={layout.root}", *(f"read={path}" for path in read)]
    rules += [f"write={path}" for path in write]
    if confinement.network:
        rules.append("network")
    return _launcher(rules)


def caveat(confinement: Confinement) -> str:
    layout = confinement.layout
    if layout.access(layout.root) != "write" or str(layout.root) in _granted(layout, {"write"}):
        return ""
    return (
        "Landlock cannot protect one part of a writable folder, so files cannot be made or removed"
        " directly in the working folder, and git may be unable to commit. Install bubblewrap."
    )


def _launcher(rules: list[str]) -> list[str]:
    return [os.path.realpath(sys.executable), "-I", "-S", "-c", _LAUNCHER, *rules, "--"]


def _granted(layout: Layout, wanted: set[str]) -> list[str]:
    changes = layout.changes()
    exceptions = [path for path, access in changes if access not in wanted]
    tops = [
        path
        for path, access in changes
        if access in wanted and (path == path.parent or layout.access(path.parent) not in wanted)
    ]
    return [str(part) for top in tops for part in _parts_without(top, exceptions)]


def _parts_without(path: Path, exceptions: list[Path]) -> Iterator[Path]:
    """Landlock only grants whole trees, so a tree with an exception is granted piece by piece."""
    inside = [exception for exception in exceptions if is_within(exception, [path])]
    if not inside:
        yield path
    elif path not in inside:
        with suppress(OSError):
            for child in path.iterdir():
                yield from _parts_without(child, inside)
