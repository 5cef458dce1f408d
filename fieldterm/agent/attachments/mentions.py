"""Finds the files that a message names as `@path`. The client does this, in its own folder."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from fieldterm.agent.repo.scope import Scope
from fieldterm.errors import FieldtermError

# Code is matched too, so that it is passed over.
_MENTION = re.compile(
    r"""```.*?(?:```|\Z) | `[^`\n]*` | (?<![^\s(\[])@(?:"(?P<quoted>[^"\n]+)"|(?P<bare>\S+))""",
    re.DOTALL | re.VERBOSE,
)
_PUNCTUATION = ".,;:!?)]'\""


def files_to_attach(text: str, scope: Scope | None, given: Iterable[Path] = ()) -> dict[str, str]:
    """Return the absolute path of each file, by the name that the person wrote.

    A mention is looked for in the checkout, and then in the current folder. One that names no
    file is only text, such as a decorator or someone's handle.
    """
    files = {str(path): str(path.absolute()) for path in given}
    folders = [scope.root, os.curdir] if scope else [os.curdir]
    for match in _MENTION.finditer(text):
        names = [match["quoted"]] if match["quoted"] else []
        if match["bare"]:
            names = [match["bare"], match["bare"].rstrip(_PUNCTUATION)]
        found = ((name, _find(name, folder)) for name in names for folder in folders)
        if first := next(((name, path) for name, path in found if path), None):
            files.setdefault(*first)
    return files


def _find(name: str, folder: str) -> str:
    if "\0" in name:
        return ""
    expanded = os.path.expanduser(name)
    path = os.path.join(folder, expanded)
    if not os.path.isfile(path):
        return ""
    real = Path(path).resolve()
    looks_local = not (os.path.isabs(expanded) or os.path.normpath(name).startswith("../"))
    # A clone could otherwise make `@README.md` send any private file to a model.
    if looks_local and not real.is_relative_to(Path(folder).resolve()):
        raise FieldtermError(f"@{name} is a link to {real}. To attach that file, write its path.")
    return str(real)
