import sys

import msgspec
import pytest
from rich.cells import cell_len

from fieldterm.chatlog.card.build import make_card
from fieldterm.chatlog.card.text import format_card
from fieldterm.chatlog.diffs import chat_diff
from fieldterm.chatlog.redaction import Redactor
from tests.claude_logs import ClaudeLog, address

FOLDER = "/home/someone/tides"
SECRET = "ghp_" + "Zq7Lm2Xv9Rt4Kp8Wn3Bc6Hd1Fy5Js0Ga2Ue4"


def write_file(log, path, content):
    call = log.call("Write", file_path=path, content=content)
    log.result(call, f"File created successfully at: {path}")
    return call


def edit_file(log, path, old, new, failed=False):
    call = log.call("Edit", file_path=path, old_string=old, new_string=new)
    log.result(call, "String not found" if failed else "The file has been updated.", failed)
    return call


@pytest.fixture
def log(home):
    """A chat with an abandoned branch, a failed edit, a plan file, a sub-agent and two commits."""
    log = ClaudeLog()
    request = log.user("Add a table of tides")
    write_file(log, f"{FOLDER}/abandoned.py", "x\n")
    log.reply("Starting again.", parent=request)
    write_file(log, "/home/someone/.claude/plans/table.md", "# Table\n")
    write_file(log, f"{FOLDER}/src/table.py", "rows = 1\n-- \x1b[2J<b>\n")
    log.edit = edit_file(log, f"{FOLDER}/src/table.py", "rows = 1", "rows = 2")
    edit_file(log, f"{FOLDER}/failed.py", "a", "b", failed=True)
    agent = ClaudeLog(agent="bbbbbbbb", start=log.time)
    agent.user("Write the notes")
    write_file(agent, f"{FOLDER}/notes.md", "Notes\n")
    log.result(
        log.call("Task", prompt="Write the notes"), "Ok", toolUseResult={"agentId": "bbbbbbbb"}
    )
    log.result(log.call("Bash", command="git commit -m Tabel"), "[main 1111111] Tabel")
    log.commit = log.call("Bash", command="git commit --amend -m Table")
    log.result(log.commit, "[main 2222222] Table")
    log.reply("The table is in.")
    log.write(home)
    agent.write(home)
    return log


def test_a_card_has_the_work_of_the_current_branch_and_its_sub_agents(run, log):
    card = run("show", log.name, "--json").json
    counts = [(file["path"], file["added"], file["removed"]) for file in card["files"]]
    assert counts == [("src/table.py", 2, 0), ("notes.md", 1, 0)]
    assert card["files"][0]["address"] == address(log.edit)
    assert "+Notes" in run("read", card["files"][1]["chat"], card["files"][1]["address"]).out
    assert [file["path"] for file in card["other_files"]] == [
        "/home/someone/.claude/plans/table.md"
    ]
    [commit] = card["commits"]
    assert (commit["commit"], commit["subject"]) == ("2222222", "Table")
    assert commit["address"] == address(log.commit)
    assert card["cost"] is None
    assert f"Commits 2222222 Table {address(log.commit)}" in " ".join(
        run("show", log.name).out.split()
    )


def test_a_crowded_card_fits_the_screen_and_full_shows_the_rest(run, home, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("LINES", "24")
    log = ClaudeLog()
    for number in range(30):
        log.user(f"No, {number} " + "潮汐表" * 100)
        write_file(log, f"{FOLDER}/{'folder/' * 20}{number}.py", "x\n")
        write_file(log, f"/tmp/{'long' * 30}{number}", "x\n")
        log.result(log.call("Bash", command="git commit"), f"[main abcde{number:02}] Step {number}")
        log.reply("It is in. " * 50 + "\n\nNext steps:\n" + "".join(f"- {n}x\n" for n in range(9)))
    log.write(home)
    lines = run("show", log.name).out.splitlines()
    assert len(lines) <= 23
    assert max(map(cell_len, lines)) <= 80
    assert {"Goal", "Ending", "Files", "Commits", "Corrected", "Open"} <= {
        line.partition(" ")[0] for line in lines
    }
    assert run("show", log.name, "--full").out.count(".py") == 30


def test_a_secret_is_redacted_before_it_is_cut(run, archive, home):
    log = ClaudeLog()
    for padding in range(170, 220, 10):
        text = f"No {'x' * padding}={SECRET}"
        log.user(text)
        write_file(log, f"{FOLDER}/{SECRET}.py", text)
        log.result(log.call("Bash", command="git commit"), f"[main 1111111] {text}")
        log.result(log.call("Bash", command=text[90:]), "Exit code 2", failed=True)
        log.reply(f"{text}?")
    log.write(home)
    assert SECRET[:12] in run("show", log.name, "--json").out
    chat = archive.load(archive.find(log.name).id)
    card = make_card(archive, chat, Redactor())
    diffs = chat_diff(archive, chat, redactor=Redactor())
    assert card.corrections and card.commits and card.open and diffs
    for text in (msgspec.json.encode([card, diffs]).decode(), format_card(card, height=None)):
        assert SECRET[:7] not in text


def test_diff_gives_the_net_change_with_control_characters_made_visible(run, log):
    shown = run("diff", log.name, "table.py")
    assert shown.out.splitlines() == [
        "diff --git a/src/table.py b/src/table.py",
        "new file mode 100644",
        "--- /dev/null",
        "+++ b/src/table.py",
        "@@ -0,0 +1,2 @@",
        "+rows = 2",
        "+-- ␛[2J<b>",
    ]
    assert run("diff", log.name, "src/").out == shown.out
    assert run("diff", log.name, f"{FOLDER}/src/table.py").out == shown.out


def test_diff_sets_files_outside_the_repository_apart(run, log):
    assert [diff["path"] for diff in run("diff", log.name, "--json").json] == [
        "notes.md",
        "src/table.py",
    ]
    assert "1 file outside the repository" in run("diff", log.name).err
    assert "+# Table" in run("diff", log.name, "--all").out


def test_diff_of_a_file_that_was_not_edited_is_an_error(run, log):
    outcome = run("diff", log.name, "failed.py")
    assert outcome.code == 1
    assert "did not edit 'failed.py'" in outcome.err


def test_diff_is_coloured_on_a_terminal(run, log, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b[32m+rows = 2\x1b[0m" in run("diff", log.name).out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in run("diff", log.name).out


def test_read_and_the_exports_show_diffs_and_commands(run, log):
    diff = "@@\n-rows = 1\n+rows = 2\n"
    command = "$ git commit -m Tabel\n[main 1111111] Tabel\n(exit status 0)"
    text = run("read", log.name, "--full").out
    assert diff in text and command in text
    assert "(not applied)\n=> String not found" in text
    markdown = run("export", log.name, "--format", "md").out
    assert diff in markdown and f"```console\n{command}\n```" in markdown
    page = run("export", log.name, "--format", "html").out
    assert '<span class="line-added">+rows = 1\n+-- ␛[2J&lt;b&gt;\n</span>' in page
    assert "old_string" not in text + markdown + page
    assert "old_string: rows = 1" in run("tree", log.name, "--json").out
