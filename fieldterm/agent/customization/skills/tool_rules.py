"""Turns a skill's `allowed-tools` and `disallowed-tools` into patterns for the approvals."""

from collections.abc import Iterable

_OUR_NAMES = {
    "Bash": ["bash"],
    "Edit": ["repo.patch", "repo.edit"],
    "MultiEdit": ["repo.patch", "repo.edit"],
    "Write": ["repo.write"],
    "Read": ["repo.read"],
    "Grep": ["repo.search"],
    "Glob": ["repo.list"],
    "LS": ["repo.list"],
    "LSP": ["lsp"],
    "Skill": ["skill"],
    "AskUserQuestion": ["ask_user"],
}
"""Most skills are written with Claude Code's names for the tools."""


def grant_patterns(rules: Iterable[str]) -> list[str]:
    return [pattern for rule in rules for pattern in _patterns(rule, is_grant=True)]


def denial_patterns(rules: Iterable[str]) -> list[str]:
    return [pattern for rule in rules for pattern in _patterns(rule, is_grant=False)]


def _patterns(rule: str, is_grant: bool) -> list[str]:
    name, _, rest = rule.partition("(")
    limit = rest.removesuffix(")").strip()
    names = _OUR_NAMES.get(name, [name])
    if limit in ("", "*"):
        return names
    if names != ["bash"]:
        # Only commands can be matched, so a limit to paths errs on the safe side.
        return [] if is_grant else names
    if limit.endswith((":*", " *")):
        return [f"bash({limit[:-2]})", f"bash({limit[:-2]} *)"]
    return [f"bash({limit})"]
