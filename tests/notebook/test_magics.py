"""`!command`, `%pip` and `name?`. Packages come from wheels that the tests make."""

import ast
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from fieldterm.engine import protocol as p
from fieldterm.notebook.kernel import packages
from fieldterm.notebook.kernel.magic_syntax import parse_box
from fieldterm.notebook.kernel.shell import expand_variables
from tests.engine.helpers import TIMEOUT_SECONDS, is_alive, wait_until


def make_wheel(folder, version="1.0"):
    path = folder / f"tidetable-{version}-py3-none-any.whl"
    info = f"tidetable-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("tidetable.py", "HIGH = 'at noon'")
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tidetable\nVersion: {version}\n"
        )
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{info}/RECORD", "")
    return path


@pytest.mark.parametrize(
    ("code", "python"),
    [
        ("!ls 'a (", '__magics__.shell("ls \'a (")'),
        (
            "if x:\n\t!ls\n\ty = !pwd",
            "if x:\n __magics__.shell('ls')\n y = __magics__.capture('pwd')",
        ),
        ("# note\n\n%pip list\r\n%matplotlib inline", "__magics__.pip(' list')\npass"),
        ("!echo a \\\n  b", "__magics__.shell('echo a b')"),
        ("a.b?  # why", "__magics__.describe(a.b, 'a.b', with_source=False)"),
        ("??é", "__magics__.describe(é, 'é', with_source=True)"),
        ("'''\n!ls\nwhy?\n'''\n!ls", "'\\n!ls\\nwhy?\\n'\n__magics__.shell('ls')"),
        ("(a\n\n%pip\n!= b)\n!ls", "a % pip != b\n__magics__.shell('ls')"),
        ("a \\\n%b\n!ls", "a % b\n__magics__.shell('ls')"),
    ],
)
def test_only_a_statement_is_translated(code, python):
    assert ast.dump(parse_box(code, "box")) == ast.dump(ast.parse(python))


@pytest.mark.parametrize(
    ("code", "line", "message"),
    [
        ("!a \\\n b\nx = = 1", 3, "invalid syntax"),
        ("!ls\n%timeit f()", 2, "do not have %timeit"),
        ("!ls\nf(", 2, "never closed"),
    ],
)
def test_a_syntax_error_keeps_its_line(code, line, message):
    with pytest.raises(SyntaxError, match=message) as raised:
        parse_box(code, "box")
    assert raised.value.lineno == line


@pytest.mark.parametrize("form", ["{x}", "$x", '"{x}"', "'{x}'", '"$x"', "{d['k']}"])
def test_a_value_is_one_word_that_the_shell_does_not_interpret(form):
    text = 'it\'s "a" $(echo b); `echo c` * \\'
    command = expand_variables(f"printf '<%s>' {form}", {"x": text, "d": {"k": text}})
    assert subprocess.check_output(command, shell=True, text=True) == f"<{text}>"


def test_the_shells_own_syntax_is_left_alone():
    command = "awk '{print $x}' $HOME ${x} \\$x {a,b} {}"
    assert expand_variables(command, {"x": 1, "a": 2}) == command
    assert expand_variables("ls {x}", {"x": ["a b", 2]}) == "ls 'a b' 2"


def test_commands_and_help_in_a_box(boxes):
    boxes.new("top", "def half(n, by=2):\n    'Halve it.'\n    return n / by")
    code = "def f(word):\n    !echo {word}\nf('a  b')\nlines = !seq 2; cat\n!exit 3\nlines"
    assert boxes.run("shell", code).state == "ok"
    assert boxes.text("shell") == "a  b\nThe command exited with code 3.\n['1', '2']"
    boxes.run("help", "half?", "top")
    assert boxes.text("help") == "half(n, by=2)\nType: function\nFile: <box top>\n\nHalve it.\n"
    boxes.run("source", "half??\nlen??", "top")
    assert "return n / by" in boxes.text("source") and "not available" in boxes.text("source")


@pytest.mark.parametrize("end", [p.Stop("slow"), p.RestartKernel()])
def test_a_whole_pipeline_ends_with_its_run(boxes, end):
    running = boxes.start("slow", "!sh -c 'echo $$ > pid; exec sleep 999' | cat")
    file = boxes.folder / "pid"
    pid = int(wait_until(lambda: file.exists() and file.read_text()))
    boxes(end)
    assert running.result(TIMEOUT_SECONDS).state == "interrupted"
    wait_until(lambda: not is_alive(pid))


def test_a_missing_package_is_installed_into_a_venv_without_pip(boxes, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    wheels = tmp_path / "my wheels"
    wheels.mkdir()
    make_wheel(wheels)
    boxes(p.SetPython(str(tmp_path / "env")))
    settings = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels.as_uri(), "UV_OFFLINE": "1"}
    boxes.new(
        "offline", f"import os\nos.environ.update({settings}, UV_FIND_LINKS={wheels.as_uri()!r})"
    )

    boxes.run("use", "import tidetable\ntidetable.HIGH", "offline")
    (error,) = boxes.entries("use")
    assert error.failure.package == "tidetable" and "%pip install tidetable" in error.text
    assert boxes.run("use", install="tidetable").state == "ok"
    assert boxes.entries("use")[-1].text == "'at noon'"
    installed = {path.name for path in (tmp_path / "env").glob("lib/*/site-packages/*")}
    assert "tidetable.py" in installed and "pip" not in installed

    outcome = boxes.run("bad", "%pip install ./absent.whl\nprint('went on')", "offline")
    assert "pip exited with code" in outcome.reason and "went on\n" not in boxes.text("bad")
    boxes.run("remove", "!pip uninstall tidetable", "offline")
    assert "imported tidetable, restart the kernel" in boxes.text("remove")


def test_with_no_installer_at_all_the_error_says_what_to_get(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pip", None)
    monkeypatch.setattr(shutil, "which", lambda name: None)
    monkeypatch.setattr(packages.sysconfig, "get_path", lambda name: str(tmp_path))
    monkeypatch.setattr(packages.sysconfig, "get_config_var", lambda name: None)
    monkeypatch.setattr(packages, "_installed_versions", set)
    with pytest.raises(packages.PipError, match="has no pip"):
        packages.run_pip("list")


@pytest.mark.parametrize(
    ("module", "package"),
    [("sklearn", "scikit-learn"), ("tides", "tides"), ("json.tides", ""), ("tkinter", "")],
)
def test_the_package_is_named_for_the_module(module, package):
    error = ModuleNotFoundError(name=module)
    wrapper = ImportError("Missing optional dependency")
    wrapper.__context__ = error
    assert packages.missing_package(error) == packages.missing_package(wrapper) == package
