"""Checks of a path or of a command's text. They catch mistakes, and stop no one who means harm."""

import os

from fieldterm.errors import FieldtermError
from fieldterm.sandbox.layout import Access, Layout
from fieldterm.sandbox.profile import Profile, Programs, matches
from fieldterm.sandbox.real_paths import real_path
from fieldterm.sandbox.shell_syntax import Script

_NETWORK_PROGRAMS = ("curl", "wget", "ssh", "scp", "sftp", "ftp", "telnet", "nc", "ncat", "socat")
_STREAMS = ("/dev/null", "/dev/zero", "/dev/*random", "/dev/std*", "/dev/fd/*")
_NETWORK_PATHS = ("/dev/tcp/*", "/dev/udp/*")
_NO_NETWORK = "The sandbox profile allows no network"


def check_access(access: Access, path: str, *, writes: bool) -> None:
    if access == "hidden" or (writes and access != "write"):
        verb = "writing" if writes else "reading"
        raise FieldtermError(f"The sandbox profile does not allow {verb} {path}.")


def check_programs(programs: Programs, script: Script) -> None:
    if not script.understood and programs != Programs():
        raise FieldtermError("The command's syntax is not understood, so it cannot be checked.")
    for command in script.commands:
        name = command.program
        if matches(name, programs.deny) or not matches(name, programs.allow):
            raise FieldtermError(f"The sandbox profile does not allow the program {name}.")


def check_script(profile: Profile, layout: Layout, script: Script) -> None:
    """Check what kernel mode would have enforced, as far as the text shows it."""
    for command in script.commands:
        if command.program in _NETWORK_PROGRAMS and not profile.network.allow:
            raise FieldtermError(f"{_NO_NETWORK}, which {command.program} uses.")
    for redirection in script.redirections:
        path = os.path.normpath(os.path.expandvars(redirection.path).replace("\0", ""))
        if matches(path, _NETWORK_PATHS):
            if not profile.network.allow:
                raise FieldtermError(f"{_NO_NETWORK}, which {path} uses.")
        elif not matches(path, _STREAMS):
            access = layout.access(real_path(path, layout.root))
            check_access(access, path, writes=redirection.writes)
