from pathlib import Path

import pytest

from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.notebook.locations import socket_path
from fieldterm.notebook.runs.kernel_sandbox import KernelSandbox
from fieldterm.provider_keys import keys_path, save_key
from fieldterm.settings import save_setting, settings_path
from tests.engine.helpers import BoxDriver
from tests.evals.helpers import create_and_run, write_script

BUILD = """
@build_runner("s").stage()
def one(build):
    open("made", "w").close()
    return 7
"""


def test_a_confined_kernel_runs_builds_and_stops(document, tmp_path, with_bubblewrap, run):
    save_setting("box_sandbox", "workspace")
    save_key("example", "private-words")
    work = tmp_path / "work"
    work.mkdir()
    assert run("box", "cwd", str(work), "--doc", str(document)).code == 0
    boxes = BoxDriver(document)
    with boxes.client:
        boxes.run("Write", "kept = open('a', 'w').write('abc')")
        assert (work / "a").exists()
        for name, code in {
            "Keys": f"open({str(keys_path())!r})",
            "Manifest": f"open({str(document / 'fieldterm.json')!r}, 'a')",
            "Socket": "import socket\n"
            f"socket.socket(socket.AF_UNIX).connect({str(socket_path(document))!r})",
        }.items():
            boxes.run(name, code)
            assert "Errno" in boxes.text(name), name

        for name, code in (
            ("Loop", "while True: pass"),
            ("Child", "import os; os.system('sleep 99')"),
        ):
            running = boxes.start(name, code)
            boxes(p.Stop(name))
            running.result(60)
        boxes.run("After", "kept * 14", "Write")
        assert "42" in boxes.text("After")

        boxes.run("Study", BUILD)
        started = boxes(p.StartBuild("s.one"))
        assert boxes(p.WaitForBuilds([started.id], 60))[0].result == 7


def test_a_task_writes_only_in_its_own_folder(run, tmp_path, with_bubblewrap):

    outside = tmp_path / "outside"
    code = f"""
import os
open("inside", "w").close()
print("seen", os.path.exists({str(outside)!r}), os.access("chats", os.W_OK))
"""
    outside.touch()
    script = write_script(tmp_path / "script.json", *create_and_run("Look", code))
    check = "output-contains:Look:seen False False"
    flags = "--goal", "Look", "--check", check, "--script", script, "--yes"
    result = run("task", *flags, "--sandbox", "workspace")
    assert result.code == 0, result.out
    assert "no sandbox profile 'wrokspace'" in run("task", *flags, "--sandbox", "wrokspace").err


def test_broken_settings_stop_a_kernel_only_if_they_name_a_sandbox(tmp_path):
    save_setting("theme", "dark")
    settings_path().write_text("theme = ")
    sandbox = KernelSandbox(tmp_path)
    assert sandbox.prepare("python", Path("start.py"), tmp_path)[0] == ["python", "start.py"]
    settings_path().write_text('box_sandbox = "workspace"\ntheme = ')
    with pytest.raises(FieldtermError, match=r"No kernel was started.*not valid TOML"):
        sandbox.prepare("python", Path("start.py"), tmp_path)


def test_doctor_names_the_wrapper_and_a_bad_profile(run, checkout, with_bubblewrap):
    assert "Sandbox for commands: workspace (bubblewrap, no network)" in run("doctor").out
    checkout.profile('mode = "kernal"')
    assert "mine.toml" in run("doctor", "--json").json["problems"][0]
