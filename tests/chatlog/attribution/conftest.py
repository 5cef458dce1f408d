import pytest

from tests.chatlog.attribution.history import BASE, DAY
from tests.claude_logs import START
from tests.git_repositories import GitRepository


@pytest.fixture
def repo(tmp_path):
    """A repository whose one commit, of `src/tides.py`, is older than any chat."""
    made = GitRepository(tmp_path / "clone")
    made.first = made.commit({"src/tides.py": BASE}, START - 100 * DAY)
    return made


@pytest.fixture
def add(home, run):
    """Put logs in the archive."""

    def add(*logs):
        for log in logs:
            log.write(home)
        assert run("index").code == 0

    return add
