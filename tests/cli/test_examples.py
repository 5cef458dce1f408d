"""The examples of --help and of the manual, run by a real shell."""

import os
import pty
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from fieldterm.cli.shared.parsers import COMMANDS, examples
from fieldterm.demo import install_demo
from fieldterm.engine.shutdown import stop_engine
from fieldterm.notebook.locations import document_folder
from tests.agent.provider_server import ModelReply
from tests.chatlog.specimens import chatgpt
from tests.claude_logs import ClaudeLog
from tests.engine.helpers import BoxDriver
from tests.studies.helpers import copy_ferry_example

ROOT = Path(__file__).parents[2]
# These want a terminal, another machine, a download or a program of someone else's. Other tests
# run the like of each; here they are only parsed.
ONLY_PARSED = re.compile(
    r"^fieldterm( --demo| ~\S+| --doc \S+)?( +#.*)?$"
    r"|fieldterm (ssh|transcribe|embed (--yes| )|index boat:)"
    r"|completion (zsh|fish)|--semantic|ollama_chat|--live|^(claude|pip|python|\.venv)|\./run"
)
PARSE = """
import sys
from fieldterm.cli.shared.parsers import COMMANDS, parser_for
name, *rest = sys.argv[1:] if sys.argv[1:2] and sys.argv[1] in COMMANDS else ["ui", *sys.argv[1:]]
parser_for(name).parse_args(rest * (name != "ssh"))
"""


def blocks(page, language):
    text = (ROOT / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture
def shell(archive, home, provider, tmp_path, monkeypatch, run):
    install_demo(archive)
    for log in (ClaudeLog("3fa9c2d1"), ClaudeLog("5bb0e1f2", "kites")):
        for hour in ("noon", "midnight"):
            log.user(f"Why is the table off by one at {hour}?")
            log.reply(f"The day rolls over before {hour} is counted.")
        run("index", log.write(home))
        run("lens", "draft", log.name, "story")
    (home / "Downloads").mkdir()
    (export := tmp_path / "export").mkdir()
    chatgpt.write(export, grown=True)
    with zipfile.ZipFile(home / "Downloads/export.zip", "w") as packed:
        for file in export.rglob("*.json"):
            packed.write(file, file.name)
    (work := tmp_path / "work").mkdir()
    (work / "examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.defpath}")
    monkeypatch.setenv("FIELDTERM_MODEL", "openai/any")
    monkeypatch.setenv("FIELDTERM_API_BASE", provider.base("openai"))
    provider.otherwise = lambda body: ModelReply("The day rolled over too soon.")

    keyboard, terminal = pty.openpty()

    def run_script(script, typed=""):
        lines = []
        for line in script.replace("\\\n", " ").splitlines():
            if not ONLY_PARSED.search(line):
                lines.append(line)
            elif line.startswith("fieldterm") and "|" not in line:
                lines.append(line.replace("fieldterm", 'python -c "$PARSE"', 1))
        os.write(keyboard, typed.encode())
        done = subprocess.run(
            ["bash", "-euxo", "pipefail", "-c", "\n".join(lines)],
            cwd=work,
            env=os.environ | {"PARSE": PARSE},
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
    assert boxes.run("Tides", blocks("docs/studies.md", "python")[0]).state == "ok"
    copy_ferry_example(boxes.folder)
    assert boxes.run("Fares", blocks("docs/rules.md", "python")[0]).state == "ok"


def test_every_help_ends_with_its_examples(run):
    assert examples().keys() == {"ui", *COMMANDS}
    for command, lines in examples().items():
        shown = run(*[command] * (command != "ui"), "--help").out
        assert shown.rstrip().endswith(lines[-1]) and max(map(len, lines)) <= 100


def test_the_examples_of_help_work(shell, provider):
    declare_the_manuals_study_and_rule()
    kite = [("new_box", {"name": "Kite", "code": "6 * 7"}), ("run_box", {"box": "Kite"})]
    provider.will("There were none.", ModelReply(calls=kite), "It is 42.")
    printed = shell("\n".join(line for lines in examples().values() for line in lines))
    assert "1480.24" in printed and "1 same" in printed and "claude --resume 3fa9" in printed


PAGES = [str(page.relative_to(ROOT)) for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page, "sh")))
def test_the_manuals_commands_work(shell, page):
    if "--box Savings" in (script := "".join(blocks(page, "sh"))):
        BoxDriver(document_folder()).new("Savings")
    shell(script, typed="y\n" * ("rule review" in script))


@pytest.mark.parametrize("page", ["first-steps", "boxes", "agent-tools"])
def test_the_manuals_boxes_run(archive, document, page):
    install_demo(archive)
    boxes, written = BoxDriver(document), blocks(f"docs/{page}.md", "python")
    outcomes = [
        boxes.run(f"Box {n}", code) for n, code in enumerate(written) if "check(" not in code
    ]
    assert outcomes and [outcome.reason for outcome in outcomes if outcome.reason] == []


def test_every_link_of_the_manual_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in (ROOT / name for name in PAGES):
        for link in re.findall(r"\]\((?!http)([^) ]+)\)", page.read_text()):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
