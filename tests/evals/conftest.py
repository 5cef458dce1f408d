import tempfile

import pytest


@pytest.fixture(autouse=True)
def scratch_folders(tmp_path, monkeypatch):
    """Give tasks a temporary folder of their own, and check that they leave nothing in it."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.iterdir())
