"""Handing the terminal to the person's editor, pager or agent for a while."""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text


def edit(app: App[Any], text: str, file_name: str) -> str:
    command = _command(("VISUAL", "EDITOR"), ("nano", "vi"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, file_name)
        path.write_text(text, "utf-8")
        run(app, [*command, str(path)])
        try:
            return read_text(path)
        except FieldtermError:
            return path.read_text("utf-8", "replace")  # Better a wrong letter than lost work.


def page(app: App[Any], text: str) -> None:
    run(app, _command(("PAGER",), ("less", "more")), text.encode())


def _command(variables: tuple[str, ...], fallbacks: tuple[str, ...]) -> list[str]:
    name = next((name for name in variables if os.environ.get(name, "").strip()), "")
    if not name:
        if found := next(filter(None, map(shutil.which, fallbacks)), None):
            return [found]
        raise FieldtermError(f"Set ${variables[-1]}: neither {' nor '.join(fallbacks)} was found.")
    try:
        command = shlex.split(os.environ[name])
    except ValueError as error:
        raise FieldtermError(f"${name} cannot be read: {error}") from None
    if not shutil.which(command[0]):
        raise FieldtermError(f"${name} names '{command[0]}', which was not found.")
    return command


def run(
    app: App[Any], command: list[str], given: bytes | None = None, folder: str | None = None
) -> None:
    failure = None
    try:
        with app.suspend():
            try:
                subprocess.run(command, input=given, cwd=folder, check=False)
            except OSError as error:
                failure = error  # Raised in here, it would leave the terminal suspended.
    except SuspendNotSupported:
        subprocess.run(command, input=given, cwd=folder, check=False)
    if failure:
        raise failure
