import sys
from pathlib import Path

import pytest

from tests.requirements import require

REFERENCES = Path(__file__).parents[2] / ".models" / "references"


@pytest.fixture
def references(monkeypatch):
    """Lets the test import torch, transformers, lpips, scipy, ot and autograd."""
    folders = list(REFERENCES.glob("lib/python*/site-packages"))
    require(folders, "the reference libraries, which .ci/install-references installs")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("POT_BACKEND_DISABLE_PYTORCH", "1")  # It would import torch for nothing.
    monkeypatch.setattr(sys, "path", [*sys.path, str(folders[0])])
    return REFERENCES
