"""Confinement on macOS, through `sandbox-exec`. It has not been run on a Mac."""

import json
from pathlib import Path

from fieldterm.sandbox.wrapper import Confinement, probe

NAME = "sandbox-exec"
_PROGRAM = "/usr/bin/sandbox-exec"
_OPERATIONS = {
    "hidden": ["deny file-read-data file-write*"],
    "read": ["allow file-read-data", "deny file-write*"],
    "write": ["allow file-read-data file-write*"],
}


def locate() -> str:
    probe(NAME, _PROGRAM, "-p", "(version 1)(allow default)", "/bin/sh", "-c", ":")
    return _PROGRAM


def command(confinement: Confinement) -> list[str]:
    """Of the rules that match an operation, the last decides."""
    layout = confinement.layout
    rules = ["version 1", "allow default", "deny file-write*", "deny network*"]
    rules += ["deny appleevent-send", "deny lsopen", "deny job-creation"]
    if confinement.network:
        rules += [
            'allow network* (remote ip "*:*")',
            'allow network-bind network-inbound (local ip "*:*")',
            'allow network-outbound (literal "/private/var/run/mDNSResponder")',
        ]
    if layout.access(Path("/")) == "hidden":
        # The loader aborts if every read is denied, so only people's files are.
        rules.append('deny file-read-data (subpath "/Users") (subpath "/Volumes")')
    for path, access in sorted(layout.rules.items()):
        rules += [f"{operation} (subpath {_quoted(path)})" for operation in _OPERATIONS[access]]
    for path, access in layout.changes():
        if access != "write":  # Renaming a folder above it would move it out of its rule.
            above = [parent for parent in path.parents if layout.access(parent) == "write"]
            rules += [f"deny file-write-unlink (literal {_quoted(parent)})" for parent in above]
    rules.append('allow file-read* file-write* (literal "/dev/null") (subpath "/dev/fd")')
    return [_PROGRAM, "-p", "\n".join(f"({rule})" for rule in rules)]


def caveat(confinement: Confinement) -> str:
    return ""


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
