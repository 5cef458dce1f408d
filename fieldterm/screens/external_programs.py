"""Suspends the app to run another program in its terminal, such as an editor or a pager."""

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


def edit_in_editor(app: App[Any], text: str, file_name: str) -> str:
    """Open `text` in the user's editor, as a temporary file, and return the edited text."""
    command = _find_command(("VISUAL", "EDITOR"), fallbacks=("nano", "vi"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, file_name)
        path.write_text(text, "utf-8")
        run_in_terminal(app, [*command, str(path)])
        try:
            return read_text(path)
        except FieldtermError:
            return path.read_text("utf-8", "replace")  # Better a wrong letter than lost work.


def show_in_pager(app: App[Any], text: str) -> None:
    command = _find_command(("PAGER",), fallbacks=("less", "more"))
    run_in_terminal(app, command, stdin=text.encode())


def run_in_terminal(
    app: App[Any], command: list[str], stdin: bytes | None = None, folder: str | None = None
) -> None:
    """Run a command to its end while the app is suspended."""
    failure = None
    try:
        with app.suspend():
            try:
                subprocess.run(command, input=stdin, cwd=folder, check=False)
            except OSError as error:
                failure = error  # Raising inside `suspend` would leave the app suspended.
    except SuspendNotSupported:
        subprocess.run(command, input=stdin, cwd=folder, check=False)
    if failure:
        raise failure


def _find_command(variables: tuple[str, ...], fallbacks: tuple[str, ...]) -> list[str]:
    """Return the command in the first variable that is set, or the first installed fallback."""
    for variable in variables:
        if os.environ.get(variable, "").strip():
            return _command_in_variable(variable)
    for program in fallbacks:
        if path := shutil.which(program):
            return [path]
    raise FieldtermError(f"Set ${variables[-1]}: neither {' nor '.join(fallbacks)} was found.")


def _command_in_variable(variable: str) -> list[str]:
    try:
        command = shlex.split(os.environ[variable])
    except ValueError as error:
        raise FieldtermError(f"${variable} cannot be read: {error}") from None
    if not shutil.which(command[0]):
        raise FieldtermError(f"${variable} names '{command[0]}', which was not found.")
    return command
