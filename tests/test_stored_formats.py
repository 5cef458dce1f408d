"""formats-1.tar.gz is a home as the first release stored it. It is never made again."""

import tarfile
from pathlib import Path

from fieldterm.chatlog.store import Archive
from fieldterm.demo import install_demo
from fieldterm.engine.shutdown import stop_engine
from fieldterm.provider_keys import saved_keys
from fieldterm.settings import load_settings


def test_a_home_of_version_1_opens_whole(home, run, monkeypatch):
    monkeypatch.setenv("FIELDTERM_HOME", str(home))
    with Archive.open() as archive:
        install_demo(archive)
    with tarfile.open(Path(__file__).with_name("formats-1.tar.gz")) as stored:
        stored.extractall(home, filter="data")
    document = home / "data/documents/main"
    try:
        assert (load_settings().theme, load_settings().problems) == ("light", [])
        assert saved_keys() == {"localhost:8080": "not-a-real-key"}
        assert "The midnight bug" in run("list").out
        lenses = run("lens", "list", "--json").json
        assert [(lens["name"], lens["stale"]) for lens in lenses] == [
            ("story", False),
            ("gist", False),
        ]
        assert [box["name"] for box in run("box", "list", "--json").json] == [
            "Tides",
            "Fares",
            "Say",
        ]
        assert len(run("box", "history", "--json").json) == 3
        assert run("box", "output", "Say").out == "high water\n"
        assert [stage["state"] for stage in run("study", "list", "--json").json] == ["current"] * 3
        rule = run("rule", "show", "fares", "--json").json
        assert rule["problems"] == [] and rule["fixtures"]["cyclists"]["outcome"] == 2100
        assert "3 same" in run("rule", "replay", "fares").out
        assert run("eval", document / "tasks").code == 0
    finally:
        stop_engine(document)
