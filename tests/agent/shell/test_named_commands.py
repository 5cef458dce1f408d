import asyncio
import json
import subprocess
import sys

import pytest
from msgspec.structs import replace

from fieldterm.agent.project.consent import give_consent
from fieldterm.agent.project.settings import load_project_settings
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.shell.named_commands import NamedCommand, allowed_commands, standard_commands
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.settings import settings_path
from tests.agent.helpers import KEY, step


def allow(**commands):
    lines = [
        f"{name} = true" if run is True else f"{name}.run = {json.dumps(run)}"
        for name, run in commands.items()
    ]
    write_atomically(settings_path(), "\n".join(["[commands]", *lines]))


async def test_only_allowed_commands_are_offered_and_run(shell):
    assert "no tool" in (await shell.call("repo.run", command="say"))["message"]
    allow(say=["echo", "$HOME;", "--to={word...}"])
    result = await shell.call("repo.run", command="say", args=["a", "b"])
    assert result["output"] == "$HOME; --to=a --to=b\n"
    assert (result["exit_code"], result["timed_out"]) == (0, False)
    assert shell.chat.tools()["repo_run"].description.endswith("Commands: say [word...]")
    assert "are: say." in (await shell.call("repo.run", command="pytest"))["message"]
    shell.permissions = replace(shell.permissions, yes=False)
    assert "Refused" in (await shell.call("repo.run", command="say"))["message"]


async def test_the_environment_the_folder_and_the_merged_streams(shell, monkeypatch):
    for name, value in {"GIT_DIR": "x", "VIRTUAL_ENV": "y", "OPENAI_API_KEY": KEY}.items():
        monkeypatch.setenv(name, value)
    allow(look=["sh", "-c", "pwd >&2; cat; env | grep -E '^(GIT_|VIRTUAL|OPENAI_API)' | sort"])
    output = (await shell.call("repo.run", command="look"))["output"]
    assert output.split() == [str(shell.root), "GIT_PAGER=cat", "GIT_TERMINAL_PROMPT=0"]


async def test_a_timeout_and_a_missing_program(shell):
    allow(slow=["sleep", "600"], gone=["no-such-program"])
    result = await shell.call("repo.run", command="slow", timeout=0.1)
    assert (result["timed_out"], result["success"]) == (True, False)
    assert "no-such-program" in (await shell.call("repo.run", command="gone"))["message"]


async def test_one_runs_at_a_time_in_a_checkout(shell):
    allow(alone=["sh", "-c", "mkdir lock && sleep 0.2 && rmdir lock"])
    call = step("repo.run", command="alone")
    turns = [shell.play(call, permissions=shell.permissions, box=box) for box in ("", "(mcp)")]
    assert [turn.tool_calls[0].ok for turn in await asyncio.gather(*turns)] == [True, True]


async def test_a_test_fails_and_then_passes(shell):
    allow(check=[sys.executable, "-B", "{path}"])
    for value, code in ((3, 1), (2, 0)):
        (shell.root / "test_sum.py").write_text(f"assert 1 + 1 == {value}")
        result = await shell.call("repo.run", command="check", args=["./test_sum.py"])
        assert result["exit_code"] == code


async def test_the_standard_git_commands_change_nothing(shell):
    (shell.root / "a.txt").write_text("one\n")
    (shell.root / "b.txt").write_text("same\n")
    setup = "git init -q; git add .; git -c user.name=N -c user.email=n@x.org commit -qmFirst"
    subprocess.run(setup, shell=True, cwd=shell.root, check=True)
    (shell.root / "a.txt").write_text("two\n")
    (shell.root / "b.txt").write_text("same\n")

    def git_files():
        return {path: path.read_bytes() for path in shell.root.glob(".git/**/*") if path.is_file()}

    before = git_files()
    allow(**dict.fromkeys(standard_commands(), True))
    for name, args, expected in [
        ("git-status", [], " M a.txt"),
        ("git-diff", ["HEAD", "."], "-one\n+two"),
        ("git-log", [], "N: First"),
        ("git-show", ["HEAD", "a.txt"], "+one"),
        ("git-blame", ["b.txt"], "1) same"),
    ]:
        assert expected in (await shell.call("repo.run", command=name, args=args))["output"]
    assert git_files() == before


@pytest.mark.parametrize(
    ("slot", "values", "reason"),
    [
        ("{path}", ["-rf.py"], "start with -"),
        ("{path}", ["./-rf.py"], "start with -"),
        ("{test}", ["@arguments.py"], "start with @"),
        ("{path}", ["../a.py"], r"'\.\.'"),
        ("{path}", ["/a.py"], "absolute"),
        ("{path}", [".git/a.py"], "in .git"),
        ("{test}", ["notes.txt::test"], "may not be read"),
        ("{path}", ["."], "may not be read"),
        ("{path}", ["link/a.py"], "link"),
        ("{revision}", ["--output=a"], "not a git revision"),
        ("{revision}", ["HEAD:notes.txt"], "not a git revision"),
        ("{word}", ["a b"], "not one word"),
        ("{word}", [], "usage is: try word"),
        ("{word}", ["a", "b"], "usage is: try word"),
    ],
)
def test_a_slot_refuses(tmp_path, slot, values, reason):
    root = tmp_path / "checkout"
    root.mkdir()
    (root / "link").symlink_to(tmp_path)
    with pytest.raises(FieldtermError, match=reason):
        NamedCommand(("true", slot)).argv("try", values, Scope(str(root), read=("**/*.py",)))


def test_a_checkouts_commands_need_consent_and_the_person_has_the_last_word(tmp_path):
    scope, warnings = Scope(str(tmp_path)), []
    text = '\ufeff[commands]\r\nlint.run = ["lint"]\r\npytest = true\r\n'
    write_atomically(tmp_path / ".fieldterm/settings.toml", text)
    assert allowed_commands(scope, warnings.append) == {}
    assert "/trust" in warnings[0]
    give_consent(load_project_settings(tmp_path).file)
    write_atomically(settings_path(), "[commands]\npytest = false")
    assert allowed_commands(scope, warnings.append) == {"lint": NamedCommand(("lint",))}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("bad = true", "choose from git-status"),
        ('bad = "make test"', "Expected `object`"),
        ("bad.run = []", "length >= 1"),
        ('bad.run = ["{word}"]', "program cannot be a slot"),
        ('bad.run = ["a", "{file}"]', "{file} is no slot"),
        ('bad.run = ["a", "{path...}", "{word}"]', "only the last"),
        ('bad = { run = ["a"], timeout = 901 }', "<= 900"),
    ],
)
def test_a_bad_command_is_named_and_the_others_are_kept(tmp_path, line, reason):
    warnings = []
    write_atomically(settings_path(), f"[commands]\ngit-log = true\n{line}")
    assert list(allowed_commands(Scope(str(tmp_path)), warnings.append)) == ["git-log"]
    assert "commands.bad: " in warnings[0]
    assert reason in warnings[0]
