import tempfile

import pytest


@pytest.fixture(autouse=True)
def scratch_folders(tmp_path, monkeypatch):
    """Where tasks make their folders. None may outlive its test."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.iterdir())
