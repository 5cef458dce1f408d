"""Holds the file tools to the paths of the sandbox profile, as commands are held."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fieldterm.agent.repo.scope import Scope

if TYPE_CHECKING:
    from fieldterm.sandbox.layout import Layout


def check_profile(scope: Scope, path: str, *, writing: bool) -> None:
    from fieldterm.sandbox.policy import check_access

    layout = _layout(scope)
    check_access(layout.access(layout.root / path), path, writes=writing)


def hidden_by_profile(scope: Scope) -> Callable[[str], bool]:
    """A test of normal, relative paths that is quick enough for every file of a large checkout."""
    layout = _layout(scope)
    root = layout.root
    inside = [path for path in layout.rules if root in path.parents]
    deepest_first = [
        (f"{path.relative_to(root)}/", layout.rules[path] == "hidden")
        for path in sorted(inside, reverse=True)
    ]
    prefixes = tuple(prefix for prefix, _ in deepest_first)
    is_root_hidden = layout.access(root) == "hidden"

    def is_hidden(path: str) -> bool:
        folder = f"{path}/"
        if not folder.startswith(prefixes):
            return is_root_hidden
        return next(hidden for prefix, hidden in deepest_first if folder.startswith(prefix))

    return is_hidden


def _layout(scope: Scope) -> "Layout":
    from fieldterm.sandbox.layout import Layout, policy_layout
    from fieldterm.sandbox.profile_files import choose_profile

    root = Path(scope.root).resolve()
    profile = choose_profile(root, scope.sandbox)
    if profile.mode == "off":
        return Layout(root, {root: "write"})
    return policy_layout(profile, root)
