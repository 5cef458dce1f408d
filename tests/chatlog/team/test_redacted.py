"""No secret reaches the server, in any table."""

import base64

from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.work_records import line_hash
from tests.claude_logs import START, ClaudeLog
from tests.secret_forms import leaked, planted
from tests.team_pushes import all_stored_text

KEY = "ghp_" + "Zq7Lm2Xw9Rt4Yb8Nc3Vd6Kf1Hg5Js0Pa7Ue2"
PASSWORD = "x9Tq4Lm7Zr2Wb8Kd"


def assert_hidden(database, *secrets):
    stored = all_stored_text(database).lower()
    assert "[redacted]" in stored
    assert [secret for secret in secrets if leaked(secret.lower(), stored)] == []


def test_secrets_of_every_form_are_masked(machine, team_database):
    ann = machine("ann")
    log = ClaudeLog()
    pairs = planted()
    for text, _ in pairs:
        log.result(log.call("Read", file_path="notes.txt"), text)
    ann.write(log)
    assert ann.push("tides")["secrets"] >= len(pairs)
    assert_hidden(team_database, *(secret for _, secret in pairs))


def test_titles_paths_commits_and_diffs_are_masked(machine, team_database):
    ann = machine("ann")
    log = ClaudeLog()
    log.user(f"Use {KEY} to push", gitBranch=KEY)
    log.note("custom-title", customTitle=f"About {KEY}")
    log.result(log.call("Write", file_path=f"/home/someone/tides/{KEY}", content="a\n"), "Done")
    commit = log.call("Bash", command=f"git commit -m 'Add {KEY}'")
    log.result(commit, f"[main 1a2b3c4] Add {KEY}\n 1 file changed")
    path = "/home/someone/tides/port.py"
    edit = log.call("Edit", file_path=path, old_string="80", new_string="8080")
    before = f"token = '{KEY}'\nport = 80\nbeside = 'unsent words'\n"
    lines = [f" token = '{KEY}'", "-port = 80", "+port = 8080", " beside = 'unsent words'"]
    patch = [{"oldStart": 1, "newStart": 1, "oldLines": 3, "newLines": 3, "lines": lines}]
    details = {"filePath": path, "originalFile": before, "structuredPatch": patch}
    log.result(edit, "Edited", toolUseResult=details)
    ann.write(log)
    ann.push("tides")

    assert_hidden(team_database, KEY[4:])
    assert "unsent words" not in all_stored_text(team_database)
    team = team_database.archive()
    [info] = team.chats()
    assert team.store.work.edits_of_chat(info.id)[-1].added == (line_hash("port = 8080"),)
    assert [each.hash for each in team.store.work.commits_of_chats([info.id])] == ["1a2b3c4"]


def test_a_secret_from_an_earlier_push_is_masked_when_it_is_repeated(
    machine, team_database, monkeypatch
):
    monkeypatch.setattr(chunks, "CHUNK_CHARS", 300)
    ann = machine("ann")
    log = ClaudeLog()
    log.turn("Deploy it", f"I set DB_PASSWORD={PASSWORD} first.")
    for _ in range(5):
        log.turn("Go on")
    agent = ClaudeLog(start=START + 500, agent="abc12345")
    agent.turn("Look around")
    log.result(log.call("Task", prompt="Go"), "Done.", toolUseResult={"agentId": agent.agent})
    ann.write(log, agent)
    ann.push("tides")
    for growing in (log, agent):
        growing.turn("Go on", f"I tried {PASSWORD} again.")
        ann.write(growing)
        assert ann.push()["secrets"] == 1
    assert_hidden(team_database, PASSWORD)
    assert not any(PASSWORD in path.read_text() for path in ann.home.rglob("team-pushed/*"))


def test_all_replaces_text_that_is_now_known_to_be_secret(machine, team_database, monkeypatch):
    ann = machine("ann")
    log = ClaudeLog()
    log.turn("Try it", "It is gooseberryfool, I think.")
    ann.write(log)
    ann.push("tides")
    assert "gooseberryfool" in all_stored_text(team_database)
    monkeypatch.setenv("SITE_PASSWORD", "gooseberryfool")
    ann.push("--all")
    assert_hidden(team_database, "gooseberryfool")


def test_images_stay_here_unless_they_are_chosen(machine, team_database):
    ann = machine("ann")
    picture = b"\x89PNG\r\n\x1a\n" + b"pixels" * 10
    source = {
        "type": "base64",
        "media_type": "image/png",
        "data": base64.b64encode(picture).decode(),
    }
    log = ClaudeLog()
    log.turn([{"type": "text", "text": "Look"}, {"type": "image", "source": source}])
    ann.write(log)

    def shown(archive):
        loaded = archive.load(archive.find(log.name).id)
        return [archive.image_bytes(image) for block in loaded.blocks() for image in block.images]

    ann.push("tides")
    assert shown(team_database.archive()) == [None]
    assert "pixels" not in all_stored_text(team_database)
    ann.push("--images")
    with Archive.open() as local:
        assert shown(team_database.archive()) == shown(local) == [picture]
