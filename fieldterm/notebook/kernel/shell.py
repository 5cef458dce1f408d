"""Runs a box's shell commands, with the box's variables filled in."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from typing import Any

# The command gets a process group of its own, which is killed when our end of its input closes.
# So a whole pipeline ends on an interrupt or with the kernel, and no other box's process does.
_SUPERVISOR = """
exec 3<&0 </dev/null
(read _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
exec "$0" -c "$1" 3<&-
"""
_PIECE = re.compile(
    r"""\\. | ["'] | \$\{[^}]*\} | \$\$ | \$(?P<variable>[^\W\d]\w*)
    | \{(?P<expression>(?P<first_name>[^\W\d]\w*)(?:[.\[][^{}]*)?)\}""",
    re.VERBOSE,
)


def expand_variables(command: str, variables: Mapping[str, Any]) -> str:
    """Replace `{name}` and `$name` by the value, quoted so that the shell cannot interpret it."""
    open_quote = ""

    def replace(match: re.Match[str]) -> str:
        nonlocal open_quote
        piece = match[0]
        if piece == open_quote:
            open_quote = ""
        elif piece in ("'", '"') and not open_quote:
            open_quote = piece
        if (match["variable"] or match["first_name"]) not in variables:
            return piece
        if match["variable"] and open_quote == "'":  # As in the shell, `$` is plain text here.
            return piece
        value = eval(match["variable"] or match["expression"], dict(variables))
        words = value if isinstance(value, (list, tuple)) else [value]
        if open_quote:
            return open_quote + shlex.quote(" ".join(map(str, words))) + open_quote
        return shlex.join(map(str, words))

    return _PIECE.sub(replace, command)


# `execution.is_in_box_code` recognises this function by its name.
def run_shell_command(command: str, capture: bool = False) -> tuple[int, str]:
    """Return the exit code, and with `capture` the standard output, which is then not shown."""
    process = subprocess.Popen(
        ["/bin/sh", "-c", _SUPERVISOR, shutil.which("bash") or "/bin/sh", command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE if capture else None,
        start_new_session=True,
        env={**os.environ, "PYTHONUNBUFFERED": "1"},
        errors="replace",
    )
    with process:  # This closes the input.
        output = process.stdout.read() if process.stdout else ""
        return process.wait(), output
