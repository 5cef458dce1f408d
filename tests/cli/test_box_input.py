"""`box run` answers `input()` from its standard input."""

import os
import pty
import subprocess
import sys
from pathlib import Path

from fieldterm.engine import protocol as p
from tests.engine.conftest import boxes  # noqa: F401
from tests.engine.helpers import TIMEOUT_SECONDS


def command(boxes, *arguments):  # noqa: F811
    return [
        Path(sys.executable).with_name("fieldterm"),
        "box",
        "run",
        *arguments,
        "--doc",
        boxes.folder,
    ]


def test_lines_come_from_a_pipe_until_it_ends(boxes):  # noqa: F811
    boxes.new("top", "first = input('1? ')")
    boxes.new("low", "print([first, input('2? ')])\ninput()", "top")
    ran = subprocess.run(
        command(boxes, "low"), input="\ufeffé\r\nb".encode(), capture_output=True, check=False
    )
    assert ran.stdout.decode() == "2? b\n['é', 'b']\n\n"
    assert ran.returncode == 1 and b"the input has ended" in ran.stderr
    assert boxes(p.ReadQuestion()) is None


def test_a_terminal_shows_an_answer_once_and_a_password_never(boxes):  # noqa: F811
    boxes.new("top", "name = input('Name? ')")
    code = "import getpass\nage = input('Age? ')\nprint(name, age, len(getpass.getpass()))"
    boxes.new("low", code, "top")
    ours, theirs = pty.openpty()
    process = subprocess.Popen(command(boxes, "low"), stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    for prompt, typed in [
        (b"Name? ", b"Ada\n"),
        (b"Age? ", b"36\n"),
        (b"Password: ", b"swordfish\n"),
        (b"Ada 36 9\r\n", b""),
    ]:
        while not shown.endswith(prompt):
            shown += os.read(ours, 1)
        os.write(ours, typed)
    assert process.wait(TIMEOUT_SECONDS) == 0
    os.close(ours)
    assert shown == b"Name? Ada\r\nAge? 36\r\nPassword: \r\nAda 36 9\r\n"
