"""Finds the Python that a document's boxes run in, and prepares its environment."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.notebook.locations import IN_BOX_VARIABLE


def find_python(setting: str, document: Path) -> str:
    """Return the executable for a document's `python` setting.

    The setting is an interpreter's path, a virtual environment's folder or a command's name. A path
    is relative to the document. An empty setting means the Python that runs fieldterm.
    """
    if not setting:
        return sys.executable
    path = document / Path(setting).expanduser()  # Not resolved: a venv's Python is a link.
    if path.is_dir():
        path = path / "bin" / "python"
    executable = shutil.which(path)
    if not executable and "/" not in setting:
        executable = shutil.which(setting)
    if not executable:
        raise FieldtermError(
            f"There is no Python at {path}. `fieldterm box python` chooses another."
        )
    return str(executable)


def python_setting(given: str, document: Path, working_folder: Path) -> str:
    """Return the setting for a Python that a person named. Raise if there is no such Python."""
    path = os.path.expanduser(given)
    if not os.path.exists(document / path) and os.path.exists(working_folder / path):
        given = os.path.normpath(working_folder / path)
    find_python(given, document)
    return given


def find_environment(folder: Path) -> Path | None:
    """Return a folder's virtual environment, unless it is our own. Nothing in it is run."""
    for name in (".venv", "venv"):
        path = folder / name
        if os.path.isfile(path / "pyvenv.cfg") and shutil.which(path / "bin" / "python"):
            return None if path.samefile(sys.prefix) else path
    return None


def kernel_environment(executable: str) -> dict[str, str]:
    """Return our environment, with that Python first on the PATH and no windows for plots."""
    path = os.pathsep.join([os.path.dirname(executable), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "PATH": path, "MPLBACKEND": "Agg", IN_BOX_VARIABLE: "1"}


def completion_libraries() -> dict[str, str]:
    """Return the paths of our parso and jedi, which a kernel uses if its own Python lacks them."""
    paths = {}
    for name in ("parso", "jedi"):
        spec = find_spec(name)
        if spec and spec.origin:
            paths[name] = spec.origin
    return paths
