"""Confinement by Linux namespaces, through `bwrap`."""

import os
from pathlib import Path

from fieldterm.sandbox.layout import Access, Layout
from fieldterm.sandbox.real_paths import is_within, real_path
from fieldterm.sandbox.wrapper import Confinement, find_program, probe

NAME = "bubblewrap"
_ROOT = Path("/")
_SYSTEM_LINKS = ("/bin", "/sbin", "/lib", "/lib32", "/lib64")
_DEVICES = ("--dev", "/dev", "--proc", "/proc")


def locate() -> str:
    program = find_program("bwrap")
    options = (*_namespaces(network=False, own_process_ids=True), "--ro-bind", "/", "/", *_DEVICES)
    probe("bwrap", program, *options, "/bin/sh", "-c", ":")
    return program


def command(confinement: Confinement) -> list[str]:
    words = [find_program("bwrap"), *_namespaces(confinement.network, confinement.own_process_ids)]
    layout = confinement.layout
    if layout.access(_ROOT) == "hidden":
        for link in filter(os.path.islink, _SYSTEM_LINKS):
            words += ["--symlink", os.readlink(link), link]
    else:
        words += ["--ro-bind", "/", "/"]
    words += _DEVICES

    mounts = _mounts(layout)
    temporary = real_path("/tmp")
    if layout.access(temporary) == "hidden":
        mounts.pop(temporary, None)
        if any(is_within(path, [temporary]) for path in mounts):
            # Mount points must not be made in a folder where an earlier command could plant links.
            words += ["--tmpfs", str(temporary)]
        else:
            words += ["--bind", str(confinement.temporary), str(temporary)]

    covers = [_ROOT] if layout.access(_ROOT) == "hidden" else []
    for path, access in sorted(mounts.items()):
        if access != "hidden":
            words += ["--bind" if access == "write" else "--ro-bind", str(path), str(path)]
        elif path.is_dir():
            words += ["--tmpfs", str(path)]
            covers.append(path)
        else:
            words += ["--ro-bind", os.devnull, str(path)]
    for path in covers:  # So that a write there fails, and does not just vanish.
        words += ["--remount-ro", str(path)]
    return [*words, "--"]


def caveat(confinement: Confinement) -> str:
    return ""


def _namespaces(network: bool, own_process_ids: bool) -> list[str]:
    # No --new-session: callers start a session, and end the command by its process group.
    words = ["--unshare-user-try", "--unshare-ipc", "--unshare-uts"]
    if own_process_ids:
        words.append("--unshare-pid")
    if not network:
        words.append("--unshare-net")
    if os.geteuid() == 0:
        words += ["--cap-drop", "ALL"]
    return words


def _mounts(layout: Layout) -> dict[Path, Access]:
    """The layout's changes, and each writable folder above one.

    A mount point cannot be renamed. Otherwise `mv .git old` would make room for other hooks.
    """
    mounts = dict(layout.changes())
    for path in list(mounts):
        for parent in path.parents:
            if layout.access(parent) != "write":
                break
            mounts[parent] = "write"
    mounts.pop(_ROOT, None)
    return mounts
