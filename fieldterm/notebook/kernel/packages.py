"""Names the package that a failed import needs, and runs pip for the kernel's own Python."""

from __future__ import annotations

import importlib
import importlib.util
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from .shell import run_shell_command

# Well-known packages that are not named after their module.
_PACKAGES_BY_MODULE = {
    "attr": "attrs",
    "Bio": "biopython",
    "bs4": "beautifulsoup4",
    "Crypto": "pycryptodome",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "git": "GitPython",
    "jwt": "PyJWT",
    "mpl_toolkits": "matplotlib",
    "MySQLdb": "mysqlclient",
    "OpenSSL": "pyOpenSSL",
    "PIL": "pillow",
    "pkg_resources": "setuptools",
    "pptx": "python-pptx",
    "psycopg2": "psycopg2-binary",
    "pylab": "matplotlib",
    "serial": "pyserial",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "umap": "umap-learn",
    "yaml": "PyYAML",
    "zmq": "pyzmq",
}


class PipError(Exception):
    __module__ = "builtins"  # So that a traceback does not name the kernel's module.


def missing_package(error: BaseException) -> str:
    """Return the likely name of the package whose absence caused this error, or ""."""
    # pandas and others raise an ImportError of their own for an optional dependency.
    if isinstance(error, ImportError) and not error.name:
        error = error.__cause__ or error.__context__ or error
    if not isinstance(error, ModuleNotFoundError) or not isinstance(error.name, str):
        return ""
    module = error.name  # It has a dot if the package is there, and only a part of it is not.
    is_standard = module in getattr(sys, "stdlib_module_names", ()) or module.startswith("_")
    if is_standard or not module.isidentifier():
        return ""
    return _PACKAGES_BY_MODULE.get(module, module)


def run_pip(arguments: str) -> None:
    """Run pip with these shell words, and raise PipError if it fails."""
    versions_before = _installed_versions()
    # No question of pip's can be answered, so `uninstall` is taken to be meant.
    settings = "PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PIP_YES=1"
    exit_code, _ = run_shell_command(f"{settings} {shlex.join(_pip_command())} {arguments}")
    importlib.invalidate_caches()
    if exit_code:
        raise PipError(f"pip exited with code {exit_code}; its output above says why")
    if changed := sorted({name for name, _ in versions_before - _installed_versions()}):
        print(f"If a box has imported {', '.join(changed)}, restart the kernel to see the change.")


def _installed_versions() -> set[tuple[str, str]]:
    from importlib.metadata import distributions

    records = [distribution.metadata for distribution in distributions()]
    return {(record["Name"], record["Version"]) for record in records if "Name" in record}


def _pip_command() -> list[str]:
    """A virtual environment may have no pip. It then gets none: another installs into it."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if uv := shutil.which("uv"):
        return ["env", f"UV_PYTHON={sys.executable}", uv, "pip"]
    # Python ships pip as a wheel, for `ensurepip`. Linux distributions move it to WHEEL_PKG_DIR.
    bundled = Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    for folder in (bundled, sysconfig.get_config_var("WHEEL_PKG_DIR")):
        if folder and (wheels := sorted(Path(folder).glob("pip-*.whl"))):
            return [sys.executable, str(wheels[-1] / "pip")]
    raise PipError(f"{sys.executable} has no pip. Install uv, or your system's python3-venv")
