import pytest

from fieldterm.agent.memory.places import Places
from fieldterm.agent.memory.store import Memory
from tests.git_repositories import GitRepository


@pytest.fixture
def repository(tmp_path):
    repository = GitRepository(tmp_path / "tides")
    repository.commit({"README.md": "Tide tables.\n"})
    return repository


@pytest.fixture
def memory(tmp_path, repository):
    return Memory(Places(tmp_path / "doc", repository.folder))
