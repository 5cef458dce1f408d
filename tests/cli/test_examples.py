"""Runs the examples in --help and in the manual, to check that they work as written."""

import os
import pty
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from fieldterm.cli.shared.parsers import COMMAND_GROUPS, COMMANDS, examples
from fieldterm.demo import install_demo
from fieldterm.engine.shutdown import stop_engine
from fieldterm.notebook.locations import document_folder
from tests.agent.provider_server import ModelReply
from tests.chatlog.specimens import chatgpt
from tests.claude_logs import ClaudeLog
from tests.engine.helpers import BoxDriver
from tests.git_repositories import GitRepository
from tests.studies.helpers import copy_ferry_example

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    str(page.relative_to(ROOT)) for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
)

# These examples need a terminal, another machine, a server, a download or another program, so only
# their arguments are checked here. Other tests run similar commands.
CANNOT_RUN = re.compile(
    r"^fieldterm( --demo| ~\S+| --doc \S+)?( +#.*)?$"
    r"|fieldterm (acp|serve|ssh|team|speak|transcribe|embed (--yes| )|index boat:)"
    r"|completion (zsh|fish)|--semantic|--team|ollama_chat|--live"
    r"|^(claude|pip|python|\.venv)|\./run"
)
PARSE_ARGUMENTS = """
import sys
from fieldterm.cli.shared.parsers import COMMANDS, parser_for

command, arguments = "ui", sys.argv[1:]
if arguments and arguments[0] in COMMANDS:
    command = arguments.pop(0)
if command == "ssh":
    arguments = []  # They belong to ssh, and fieldterm's parser never sees them.
parser_for(command).parse_args(arguments)
"""


def code_blocks(page, language):
    text = (ROOT / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def pages_with(language):
    return [page for page in PAGES if code_blocks(page, language)]


def runnable_script(script):
    """Rewrite a script so that each command that cannot run here is only parsed."""
    lines = []
    for line in script.replace("\\\n", " ").splitlines():
        if not CANNOT_RUN.search(line):
            lines.append(line)
        elif line.startswith("fieldterm") and "|" not in line:
            lines.append(line.replace("fieldterm", 'python -c "$PARSE_ARGUMENTS"', 1))
    return "\n".join(lines)


def index_claude_logs(home, run):
    for log in (ClaudeLog("3fa9c2d1"), ClaudeLog("5bb0e1f2", "kites")):
        for hour in ("noon", "midnight"):
            log.user(f"Why is the table off by one at {hour}?")
            log.reply(f"The day rolls over before {hour} is counted.")
        run("index", log.write(home))
        run("lens", "draft", log.name, "story")


def write_chatgpt_export(zip_path, scratch):
    scratch.mkdir()
    chatgpt.write(scratch, grown=True)
    zip_path.parent.mkdir()
    with zipfile.ZipFile(zip_path, "w") as export:
        for file in scratch.rglob("*.json"):
            export.write(file, file.name)


@pytest.fixture
def shell(archive, home, provider, tmp_path, monkeypatch, run):
    """Runs examples in bash, with the chats, files and model that they mention."""
    install_demo(archive)
    index_claude_logs(home, run)
    write_chatgpt_export(home / "Downloads/export.zip", tmp_path / "export")
    work = tmp_path / "work"
    work.mkdir()
    GitRepository(work).commit({"tides.py": "HOURS = 24\n"})
    (work / "examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.defpath}")
    monkeypatch.setenv("FIELDTERM_MODEL", "openai/any")
    monkeypatch.setenv("FIELDTERM_API_BASE", provider.base("openai"))
    provider.otherwise = lambda body: ModelReply("The day rolled over too soon.")

    keyboard, terminal = pty.openpty()

    def run_script(script, typed=""):
        os.write(keyboard, typed.encode())
        done = subprocess.run(
            ["bash", "-euxo", "pipefail", "-c", runnable_script(script)],
            cwd=work,
            env=os.environ | {"PARSE_ARGUMENTS": PARSE_ARGUMENTS},
            stdin=terminal if typed else subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return done.stdout

    yield run_script
    os.close(keyboard)
    os.close(terminal)
    for document in (document_folder(), *filter(Path.is_dir, work.iterdir())):
        stop_engine(document.resolve())


def declare_the_manuals_study_and_rule():
    boxes = BoxDriver(document_folder())
    (boxes.folder / "readings.txt").write_text("1 2 3")
    assert boxes.run("Tides", code_blocks("docs/studies.md", "python")[0]).state == "ok"
    copy_ferry_example(boxes.folder)
    assert boxes.run("Fares", code_blocks("docs/rules.md", "python")[0]).state == "ok"


def test_every_help_ends_with_its_examples(run):
    assert examples().keys() == {"ui", *COMMANDS}
    for command, lines in examples().items():
        arguments = ["--help"] if command == "ui" else [command, "--help"]
        assert run(*arguments).out.rstrip().endswith(lines[-1])
        assert max(map(len, lines)) <= 100


def test_help_leads_with_five_commands_and_lists_every_one_before_the_options(run):
    before_options = run("--help").out.partition("positional arguments:")[0]
    listed = re.findall(r"^  (\w+) ", before_options, re.MULTILINE)
    assert listed[:5] == ["search", "show", "blame", "lens", "chat"]
    modules = {path.stem for path in (ROOT / "fieldterm/cli").glob("[a-z]*.py")}
    assert sorted(listed) == sorted(modules - {"ui"})
    assert max(map(len, before_options.splitlines())) <= 80


def test_the_manual_groups_the_commands_as_help_does():
    manual = (ROOT / "docs/commands.md").read_text()
    for heading, group in COMMAND_GROUPS.items():
        table = manual.partition(f"### {heading}\n")[2].partition("\n#")[0]
        assert set(re.findall(r"`fieldterm (\w+)", table)) == group.keys()


def test_the_examples_of_help_work(shell, provider):
    declare_the_manuals_study_and_rule()
    kite = [("new_box", {"name": "Kite", "code": "6 * 7"}), ("run_box", {"box": "Kite"})]
    provider.will("There were none.", "Savings.", ModelReply(calls=kite), "It is 42.")
    printed = shell("\n".join(line for lines in examples().values() for line in lines))
    assert "1480.24" in printed and "1 same" in printed and "claude --resume 3fa9" in printed


@pytest.mark.parametrize("page", pages_with("sh"))
def test_the_manuals_commands_work(shell, page):
    script = "".join(code_blocks(page, "sh"))
    if "--box Savings" in script:
        BoxDriver(document_folder()).new("Savings")
    if "study start" in script:
        declare_the_manuals_study_and_rule()
    shell(script, typed="y\n" if "rule review" in script else "")


@pytest.mark.parametrize("page", pages_with("console"))
def test_commands_print_what_the_manual_shows(archive, run, page):
    """A console block is a command and its output on the demo. A line of "…" stands for more."""
    install_demo(archive)
    for block in code_blocks(page, "console"):
        command, *shown = block.splitlines()
        arguments = shlex.split(command.removeprefix("$ fieldterm "))
        pattern = "".join(r"(.*\n)*" if line == "…" else re.escape(line) + r"\n" for line in shown)
        printed = run(*arguments).out
        assert re.fullmatch(pattern, printed), printed


@pytest.mark.parametrize("page", ["first-steps", "boxes", "agent-tools"])
def test_the_manuals_boxes_run(archive, document, page):
    install_demo(archive)
    boxes = BoxDriver(document)
    # An example that calls check() is one of the agent's programs, not a box.
    codes = [code for code in code_blocks(f"docs/{page}.md", "python") if "check(" not in code]
    assert codes
    for number, code in enumerate(codes):
        assert boxes.run(f"Box {number}", code).reason == ""
