import shlex
import sys
import tomllib

from fieldterm import extras
from tests.conftest import ROOT


def test_the_requirements_are_those_of_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["optional-dependencies"]
    for_users = {name: declared[name] for name in declared.keys() - {"bench", "dev"}}
    assert for_users == extras.REQUIREMENTS


def test_the_command_installs_into_our_own_python_and_survives_a_shell(monkeypatch):
    python = "/My Programs/bin/python"
    monkeypatch.setattr(sys, "executable", python)
    monkeypatch.setattr(extras, "find_spec", lambda name: object())
    assert extras.install_command("team") == f"'{python}' -m pip install 'psycopg[binary]>=3.2,<4'"
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    words = shlex.split(extras.install_command("speech"))
    assert words == ["uv", "pip", "install", "--python", python, "piper-tts>=1.8,<2"]
