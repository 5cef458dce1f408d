"""Which Python `./run` installs with, and which versions it asks for, on systems that we fake.

.ci/check-installs does the real installs.
"""

import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.conftest import ROOT

# It runs version checks for real, under another version number, and only notes an install.
FAKE_PYTHON = """#!{python}
import os, shutil, sys
if sys.argv[1] == "-c":
    sys.version_info = (3, {minor}, 0)
    exec(sys.argv[2])
elif sys.argv[2] == "venv":
    os.makedirs(".venv/bin", exist_ok=True)
    shutil.copy(__file__, ".venv/bin/python")
else:
    print("pip of 3.{minor}")
"""


@pytest.fixture
def make_venv(tmp_path):
    checkout, programs = tmp_path / "checkout", tmp_path / "bin"
    shutil.copytree(ROOT / "scripts", checkout / "scripts")
    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, checkout)
    programs.mkdir()
    for name in ("cat", "cksum", "dirname"):
        (programs / name).symlink_to(shutil.which(name))

    def put(name, text):
        (programs / name).write_text(text)
        (programs / name).chmod(0o755)

    def make_venv(macos, machine, minors):
        """The first of `minors` is also `python3`."""
        system = "Darwin" if macos else "Linux"
        put("uname", f'#!/bin/sh\n[ "$1" = -m ] && echo {machine} || echo {system}\n')
        put("sw_vers", f"#!/bin/sh\necho {macos}\n")
        for name, minor in {"python3": minors[0], **{f"python3.{m}": m for m in minors}}.items():
            put(name, FAKE_PYTHON.format(python=sys.executable, minor=minor))
        (checkout / ".venv" / "installed").unlink(missing_ok=True)
        script = checkout / "scripts" / "make-venv"
        return subprocess.run([script], env={"PATH": programs}, capture_output=True, text=True)

    return make_venv


@pytest.mark.parametrize(
    ("macos", "machine", "chosen"),
    [("", "x86_64", 14), ("26.1", "arm64", 14), ("15.7", "x86_64", 13), ("13.7.8", "arm64", 13)],
)
def test_a_python_that_has_wheels_is_chosen(make_venv, macos, machine, chosen):
    made = make_venv(macos, machine, [15, 14, 13, 9])
    assert made.returncode == 0 and f"pip of 3.{chosen}" in made.stderr


@pytest.mark.parametrize(
    ("macos", "machine", "minor", "words"),
    [
        ("12.7", "arm64", 13, "needs macOS 13 or newer"),
        ("15.7", "x86_64", 14, "Python 3.11 to 3.13 on an Intel Mac"),
        ("", "x86_64", 15, "Python 3.11 to 3.14."),
        ("", "x86_64", 10, "Python 3.11 to 3.14."),
    ],
)
def test_what_cannot_work_is_refused_before_pip_runs(make_venv, macos, machine, minor, words):
    made = make_venv(macos, machine, [minor])
    assert made.returncode == 1 and words in made.stderr and "pip of" not in made.stderr


def test_a_venv_of_the_wrong_python_is_made_again(make_venv):
    assert "pip of 3.14" in make_venv("", "x86_64", [14]).stderr
    assert "pip of 3.12" in make_venv("15.7", "x86_64", [14, 12]).stderr


@pytest.mark.parametrize(
    ("darwin", "machine", "pins"),
    [
        (None, "x86_64", {"av": "18", "cryptography": "51", "onnxruntime": "1.32"}),
        (23, "arm64", {"av": "18", "cryptography": "51", "onnxruntime": "1.32"}),
        (22, "arm64", {"av": "15", "cryptography": "51", "onnxruntime": "1.23"}),
        (24, "x86_64", {"av": "18", "cryptography": "48", "onnxruntime": "1.23"}),
        (22, "x86_64", {"av": "15", "cryptography": "48", "onnxruntime": "1.23"}),
    ],
)
def test_each_system_has_one_pin_that_the_declared_range_allows(darwin, machine, pins):
    system = {
        "sys_platform": "darwin" if darwin else "linux",
        "platform_machine": machine,
        "platform_version": f"Darwin Kernel Version {darwin}.6.0" if darwin else "#1 SMP",
    }

    def applying(lines, name):
        every = (Requirement(line) for line in lines if line and not line.startswith("#"))
        return [r for r in every if r.name == name and (not r.marker or r.marker.evaluate(system))]

    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    for name, release in pins.items():
        (pin,) = applying((ROOT / "constraints.txt").read_text().splitlines(), name)
        version = str(pin.specifier).removeprefix("==")
        assert version.startswith(f"{release}.")
        assert all(version in requirement.specifier for requirement in applying(declared, name))


def test_the_quick_set_names_only_tests_that_exist():
    listed = (ROOT / "tests" / "quick.txt").read_text().split()
    assert listed and [path for path in listed if not (ROOT / path).exists()] == []
