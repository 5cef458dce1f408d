"""Skipping a test for want of something, except in CI, which installs all that tests need.

Use `pytest.skip` directly only for what cannot be installed, such as a GPU or a kernel's feature.
"""

import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"
# Set by .ci/run. It is read here, before each test's environment is emptied.
_ALL_INSTALLED = bool(os.environ.get("FIELDTERM_TESTS_MUST_RUN"))


def require(present, what):
    if present:
        return
    if _ALL_INSTALLED:
        pytest.fail(f"CI should have {what}", pytrace=False)
    pytest.skip(f"needs {what}")


def require_programs(*programs, path=None):
    missing = [program for program in programs if not shutil.which(program, path=path)]
    require(not missing, f"{', '.join(missing)}, which .ci/run installs")


def require_shared(name):
    """A file or folder of the public logs, which are kept beside the checkout and not in it."""
    if not SHARED.is_dir():
        pytest.skip(f"needs ../shared/{name}")
    require((SHARED / name).exists(), f"../shared/{name}")
    return SHARED / name
