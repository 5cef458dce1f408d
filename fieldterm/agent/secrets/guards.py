"""Checks of a call before it runs: the credential files it names, and the marks it would write."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from fieldterm.agent.tools.approvals import RefusedError
from fieldterm.agent.tools.definition import JsonObject
from fieldterm.chatlog.redaction import REDACTED, Redactor
from fieldterm.chatlog.redaction.credential_files import is_credential_file
from fieldterm.chatlog.redaction.values import MARK
from fieldterm.chatlog.sources.own.diffs import Diff
from fieldterm.sandbox.shell_syntax import parse

_SEPARATORS = re.compile(r"""[\s=:@'"(),;<>|&]+""")
"""What may stand around a path inside one word: `--file=.env`, `HEAD:.env`, `open(".env")`."""
_TYPICAL_NAMES = (".env", ".env.local", ".netrc", ".npmrc", "id_rsa", "id_ed25519")


def credential_file_in(arguments: JsonObject, command: str) -> str:
    """Return the first credential file that a call's path or command names, or ""."""
    words = [str(arguments.get("path", ""))]
    if command:
        script = parse(command)
        words += [word for part in script.commands for word in part.arguments]
        words += [redirection.path for redirection in script.redirections]
    paths = (path for word in words for path in _SEPARATORS.split(word))
    return next((path for path in paths if is_credential_file(path) or _could_match(path)), "")


def _could_match(glob: str) -> bool:
    """Whether a glob such as `.env*` is aimed at one. A bare `*` is not."""
    name = glob.rpartition("/")[2]
    return name.startswith((".", "id_")) and any(fnmatchcase(n, name) for n in _TYPICAL_NAMES)


def refuse_written_marks(diffs: Iterable[Diff]) -> None:
    for diff in diffs:
        if "[REDACTED" not in diff.text:
            continue
        added, removed = _lines(diff, "+"), _lines(diff, "-")
        adds_mark = len(MARK.findall(added)) > len(MARK.findall(removed))
        # Much honest code has the bare mark, so that one counts only where a secret goes.
        adds_bare_mark = not diff.is_box and added.count(REDACTED) > removed.count(REDACTED)
        if adds_mark or (adds_bare_mark and Redactor().text(removed) != removed):
            raise RefusedError(
                f"Refused: this writes a [REDACTED] mark into {diff.path}, where it would stand in"
                " for a secret. Nothing was written. Change only the other lines."
            )


def _lines(diff: Diff, sign: str) -> str:
    return "\n".join(line[1:] for line in diff.text.split("\n") if line.startswith(sign))
