import pytest

from tests.cli.team.members import Members


@pytest.fixture
def members(team_database, home, monkeypatch, run):
    return Members(team_database, home, monkeypatch, run)
