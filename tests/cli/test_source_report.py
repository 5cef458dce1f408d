from fieldterm.chatlog.model import ChatInfo
from fieldterm.cli.shared import source_report
from fieldterm.cli.shared.source_report import (
    export_lines,
    place_lines,
    place_statuses,
    source_lines,
)


def chat(source, path):
    return ChatInfo(id=source, source=source, source_id="1", name=source, path=str(path))


def test_sources_with_chats_are_counted_and_only_the_others_get_steps():
    sources = source_report.source_statuses([chat("grok", "/a"), chat("grok", "/b")])
    found, *absent = source_lines(sources)
    assert found == "grok: 2 chats"
    assert "codex" in " ".join(absent) and "deepseek" not in " ".join(absent)
    steps = dict(line.split(": ", 1) for line in export_lines(sources))
    assert "My Activity" in steps["gemini-web"] and "grok" not in steps


def test_an_editors_workspaces_share_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    storage = tmp_path.resolve() / "Code/User/workspaceStorage"
    folders = [storage / name / "chatSessions" for name in "abc"]
    for folder in folders:
        folder.mkdir(parents=True)
    chats = [chat("vscode-copilot", folder / "1.json") for folder in folders[:2]]
    places = place_statuses([*map(str, folders), "/gone.zip"], chats)
    assert place_lines(places) == [f"{storage}/*/chatSessions: 2 chats", "/gone.zip: not there"]
