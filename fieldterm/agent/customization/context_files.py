"""The files, such as AGENTS.md, that join the agent's instructions in a checkout."""

from pathlib import Path
from typing import NamedTuple

from fieldterm.agent.context import ContextPart, Warn
from fieldterm.agent.project.checkout_files import folders_from_git_root, read_file
from fieldterm.agent.templates import prompt_file
from fieldterm.agent.truncation import safe_cut
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import config_folder, path_with_tilde

BUDGET_BYTES = 32 * 1024
_NAMES = (
    "AGENTS.md",
    "CLAUDE.md",
    "GEMINI.md",
    "GOAL.md",
    "DESIGN.md",
    ".github/copilot-instructions.md",
)
_PATH_INSTRUCTIONS = ".github/instructions/*.instructions.md"


class _ContextFile(NamedTuple):
    label: str
    text: str
    depth: int
    """How far its folder is below the top of the checkout. The user-wide file has -1."""


def context_file_parts(folder: Path, warn: Warn) -> list[ContextPart]:
    """Return the user-wide file, and then those from the top of the checkout down to the folder."""
    files = _find_files(folder, warn)
    texts = _share_budget(files, warn)
    parts = [
        ContextPart(file.label, f"## {file.label}\n\n{texts[file]}", stable=True)
        for file in files
        if file in texts
    ]
    if not parts:
        return []
    return [ContextPart("context_files.md", prompt_file("context_files.md"), stable=True), *parts]


def _find_files(folder: Path, warn: Warn) -> list[_ContextFile]:
    folders = folders_from_git_root(folder)
    root = folders[0]
    candidates = [(config_folder() / "AGENTS.md", -1)]
    for depth, parent in enumerate(folders):
        paths = [*(parent / name for name in _NAMES), *sorted(parent.glob(_PATH_INSTRUCTIONS))]
        candidates += [(path, depth) for path in paths]

    # CLAUDE.md is often a copy of AGENTS.md, or a link to it, so each text is kept once.
    by_text: dict[str, _ContextFile] = {}
    for path, depth in candidates:
        is_users = depth < 0
        label = one_line(path_with_tilde(path) if is_users else str(path.relative_to(root)), 200)
        try:
            file = read_file(path, None if is_users else root)
        except (FieldtermError, OSError) as error:
            warn(f"{label} was left out: {describe(error)}")
            continue
        if file and (text := file.text.strip()):
            by_text.setdefault(text, _ContextFile(label, text, depth))
    return list(by_text.values())


def _share_budget(files: list[_ContextFile], warn: Warn) -> dict[_ContextFile, str]:
    """Return what is sent of each file. The nearest are served first."""
    texts = {}
    left_out = []
    bytes_left = BUDGET_BYTES
    for file in sorted(files, key=lambda file: -file.depth):
        data = file.text.encode()
        if len(data) <= bytes_left:
            texts[file] = file.text
        elif bytes_left > 0:
            chars = len(data[:bytes_left].decode(errors="ignore"))
            start = file.text[: safe_cut(Redactor(), file.text, chars)]
            texts[file] = f"{start}\n[The rest of this file is left out.]"
            left_out.append(f"the end of {file.label}")
        else:
            left_out.append(file.label)
        bytes_left -= len(data)
    if left_out:
        listed = one_line(", ".join(left_out), 300)
        warn(f"Context files may take 32 KiB in all. Left out: {listed}.")
    return texts
