import pytest

from tests.team_pushes import Machine


@pytest.fixture
def machine(team_database, tmp_path, run, monkeypatch):
    """Makes a machine of a member who was given the project `tides`, and any others."""

    def make(role, *projects, name=None):
        url = team_database.add_member(role, "tides", *projects)
        return Machine(tmp_path / (name or role), url, run, monkeypatch)

    return make
