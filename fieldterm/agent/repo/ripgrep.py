"""Runs ripgrep over a checkout, and streams the lines that it finds."""

import base64
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import msgspec

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.repo.listing import Selection
from fieldterm.errors import FieldtermError

MAX_SEARCHED_BYTES = 8 << 20
_POLL_SECONDS = 0.05
_ERROR_STATUS = 2
# Only the checkout's own .gitignore files count, as in `listing`.
_OPTIONS = (
    "--json", "--no-config", "--hidden", "--glob=!.git", "--no-messages", "--crlf",
    "--no-require-git", "--no-ignore-dot", "--no-ignore-exclude", "--no-ignore-global",
    "--no-ignore-parent", "--no-ignore-messages", f"--max-filesize={MAX_SEARCHED_BYTES}",
)  # fmt: skip


class Query(NamedTuple):
    text: str
    is_regex: bool = False
    ignores_case: bool = False


class Hit(NamedTuple):
    path: str
    line: int
    text: str
    column: int
    """Where the match starts in the text, counted from 0."""


class UnsupportedQueryError(FieldtermError):
    """ripgrep has refused to search, as it does for a pattern with look-around."""


class _Text(msgspec.Struct):
    text: str = ""
    bytes: str = ""

    def decode(self) -> str:
        return self.text or base64.b64decode(self.bytes).decode(errors="surrogateescape")


class _Submatch(msgspec.Struct):
    start: int


class _Match(msgspec.Struct):
    path: _Text
    lines: _Text
    line_number: int
    submatches: list[_Submatch]

    def as_hit(self) -> Hit:
        text = self.lines.decode().removesuffix("\n").removesuffix("\r")
        start = self.submatches[0].start if self.submatches else 0
        column = len(text.encode(errors="surrogateescape")[:start].decode(errors="replace"))
        return Hit(self.path.decode().removeprefix("./"), self.line_number, text, column)


class _Message(msgspec.Struct):
    type: str
    data: msgspec.Raw


def find_ripgrep(root: str) -> str | None:
    """A program inside the checkout is never run, even if a folder of it is on the PATH."""
    folders = [
        folder
        for folder in os.get_exec_path()
        if os.path.isabs(folder) and not Path(folder).resolve().is_relative_to(root)
    ]
    return shutil.which("rg", path=os.pathsep.join(folders))


def search_with_ripgrep(
    program: str, selection: Selection, query: Query, deadline: Deadline
) -> Generator[Hit, None, None]:
    with tempfile.NamedTemporaryFile("w", prefix="fieldterm-", encoding="utf-8") as ignore_file:
        ignore_file.write(_ignore_all_but(selection.prefix))
        ignore_file.flush()
        command = [program, *_arguments(selection, query), f"--ignore-file={ignore_file.name}", "."]
        with subprocess.Popen(
            command,
            cwd=selection.scope.root,
            env={},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            yield from _read_hits(process, selection, deadline)


def _read_hits(
    process: "subprocess.Popen[bytes]", selection: Selection, deadline: Deadline
) -> Generator[Hit, None, None]:
    assert process.stdout
    finished = threading.Event()

    def kill_at_deadline() -> None:
        while not finished.wait(_POLL_SECONDS):
            if deadline.has_passed():
                process.kill()

    threading.Thread(target=kill_at_deadline, daemon=True).start()
    try:
        has_searched = False
        for line in process.stdout:
            if deadline.has_passed():
                return
            has_searched = True
            message = msgspec.json.decode(line, type=_Message)
            if message.type == "match":
                hit = msgspec.json.decode(message.data, type=_Match).as_hit()
                if selection.includes(hit.path):
                    yield hit
        if process.wait() == _ERROR_STATUS and not has_searched:
            raise UnsupportedQueryError
    finally:
        finished.set()
        process.kill()


def _arguments(selection: Selection, query: Query) -> list[str]:
    arguments = [*_OPTIONS, f"--regexp={query.text}"]
    if not query.is_regex:
        arguments.append("--fixed-strings")
    if query.ignores_case:
        arguments.append("--ignore-case")
    # --glob would override .gitignore, which a file type does not.
    if suffix := re.search(r"(?:^|/)(\*\.\w+)$", selection.glob):
        arguments += [f"--type-add=selected:{suffix[1]}", "--type=selected"]
    return arguments


def _ignore_all_but(prefix: list[str]) -> str:
    """Return ignore rules that keep ripgrep out of the folders that the glob cannot reach."""
    rules = []
    folder = ""
    for name in prefix:
        if not re.fullmatch(r"[\w.-]+", name):
            break
        rules += [f"{folder}/*\n", f"!{folder}/{name}\n"]
        folder += f"/{name}"
    return "".join(rules)
