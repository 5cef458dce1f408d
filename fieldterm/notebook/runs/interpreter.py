"""The Python that a document's boxes run in, and what it is started with."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.notebook.locations import IN_A_BOX


def find_python(chosen: str, document: Path) -> str:
    """An interpreter's path, a virtual environment's folder, or a command's name."""
    if not chosen:
        return sys.executable
    path = document / Path(chosen).expanduser()  # Not resolved: a venv's Python is a link.
    path = path / "bin" / "python" if path.is_dir() else path
    if found := shutil.which(path) or ("/" not in chosen and shutil.which(chosen)):
        return str(found)
    raise FieldtermError(f"There is no Python at {path}. `fieldterm box python` chooses another.")


def box_environment(executable: str) -> dict[str, str]:
    """As if that Python's environment were active, with no window to draw plots in."""
    path = os.pathsep.join([os.path.dirname(executable), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "PATH": path, "MPLBACKEND": "Agg", IN_A_BOX: "1"}


def lent_libraries() -> dict[str, str]:
    """Pure-Python packages of ours that a kernel may use if its own Python lacks them."""
    specs = {name: find_spec(name) for name in ("parso", "jedi")}
    return {name: spec.origin for name, spec in specs.items() if spec and spec.origin}
