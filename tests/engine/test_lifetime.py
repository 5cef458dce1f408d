import json
import os
import random
import shutil
import signal
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from fieldterm.agent.providers.models import Model, Models
from fieldterm.engine import protocol as p
from fieldterm.engine.client import connect_to_socket
from fieldterm.engine.shutdown import stop_engine
from fieldterm.errors import FieldtermError
from fieldterm.logs import log_path
from fieldterm.notebook.locations import socket_path
from fieldterm.settings import settings_path
from tests.conftest import ROOT
from tests.engine.helpers import TIMEOUT_SECONDS, BoxDriver, is_alive, wait_until

PRINT_KERNEL_AND_CHILD_PIDS = (
    "import os, subprocess\nprint(os.getpid(), subprocess.Popen(['sleep', '999']).pid)\n"
)


def test_clients_that_start_at_once_share_one_engine_and_see_each_other(document):
    events = []
    with ThreadPoolExecutor(4) as pool:
        clients = list(pool.map(lambda n: BoxDriver(document, on_event=events.append), range(4)))
        assert len({client.pid for client in clients}) == 1
        list(pool.map(lambda n: clients[n % 4].run(f"box{n}", f"{n} * 2"), range(12)))
    assert [clients[0].text(f"box{n}") for n in range(12)] == [str(2 * n) for n in range(12)]
    wait_until(
        lambda: any(isinstance(e, p.BoxesChanged) and len(e.workspace.boxes) == 12 for e in events)
    )


def test_only_the_user_can_open_the_socket(boxes):
    path = socket_path(boxes.folder)
    assert [stat.S_IMODE(part.stat().st_mode) for part in (path, path.parent)] == [0o600, 0o700]


def test_a_run_outlives_its_client_and_the_next_one_catches_up(boxes):
    boxes.start("a", "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\n'done'")
    boxes.client.close()
    os.kill(boxes.pid, signal.SIGHUP)
    again = BoxDriver(boxes.folder)
    assert again.pid == boxes.pid and again.box("a").state == "running"
    (boxes.folder / "go").touch()
    wait_until(lambda: again.box("a").state == "ok")
    assert again.text("a") == "under way\n'done'"


@pytest.mark.parametrize("seed", range(5))
def test_kill_9_during_saves_loses_no_acknowledged_edit(boxes, seed):
    rng, acknowledged = random.Random(seed), {}
    enough, last = threading.Event(), rng.randint(5, 40)

    def edit():
        with suppress(p.EngineGoneError):
            for n in range(10_000):
                name, code = f"box{n % 7}", f"{n}\n" + "# padding\n" * rng.randint(0, 20_000)
                if name in acknowledged:
                    boxes(p.SetCode(name, code))
                else:
                    boxes.new(name, code)
                acknowledged[name] = n, code
                if n == last:
                    enough.set()

    editor = threading.Thread(target=edit)
    editor.start()
    assert enough.wait(TIMEOUT_SECONDS)
    # Aim for the middle of a save: while one of its temporary files exists.
    wait_until(lambda: any(boxes.folder.glob(["boxes/.*.tmp", ".*.tmp", "blobs/.*.tmp"][seed % 3])))
    os.kill(boxes.pid, signal.SIGKILL)
    editor.join()
    again = BoxDriver(boxes.folder)
    assert again.pid != boxes.pid
    for name, (n, code) in acknowledged.items():
        now = again.box(name).code
        assert now == code or (now.startswith(f"{n + 7}\n") and now.endswith("\n"))
    assert again.run("box0").state == "ok"


@pytest.mark.parametrize("how", ["stop", "kill", "frozen"])
def test_no_orphans_however_the_engine_ends(boxes, how, monkeypatch):
    boxes.start("stuck", PRINT_KERNEL_AND_CHILD_PIDS + "sum(range(10**15))")
    pids = wait_until(lambda: boxes.text("stuck").split()[2:])
    if how == "kill":
        os.kill(boxes.pid, signal.SIGKILL)
    else:
        if how == "frozen":
            monkeypatch.setattr("fieldterm.engine.shutdown._QUIT_TIMEOUT_SECONDS", 0.2)
            os.kill(boxes.pid, signal.SIGSTOP)
        assert stop_engine(boxes.folder)
    wait_until(lambda: not any(is_alive(int(pid)) for pid in (*pids, boxes.pid)))
    assert not stop_engine(boxes.folder)
    assert BoxDriver(boxes.folder).box("stuck").state not in p.BUSY_STATES


def test_quit_leaves_a_busy_or_shared_engine_running(boxes):
    boxes.run("clock", "on_stop(lambda: open('cleaned', 'w'))", launch=True)
    assert boxes(p.Quit()) == ["clock"]
    other = BoxDriver(boxes.folder)
    assert other(p.Quit(even_if_busy=True)) == [] and boxes.box("clock").state == "live"
    assert boxes(p.Quit(even_if_busy=True, even_if_shared=True)) == []
    wait_until(lambda: not is_alive(boxes.pid))
    assert (boxes.folder / "cleaned").exists() and not socket_path(boxes.folder).exists()


def test_an_idle_engine_stops_but_not_one_with_a_live_box(document, tmp_path):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text("engine_idle_minutes = 0.01\n")
    live = BoxDriver(document)
    live.run("clock", "pass", launch=True)
    live.client.close()
    idle = BoxDriver(tmp_path / "idle")
    idle.client.close()
    wait_until(lambda: not is_alive(idle.pid))
    assert BoxDriver(document).pid == live.pid


def test_a_recreated_folder_gets_a_new_engine(boxes):
    boxes.new("old")
    shutil.rmtree(boxes.folder)
    boxes.folder.mkdir()
    assert BoxDriver(boxes.folder).names() == []
    wait_until(lambda: not is_alive(boxes.pid))


def test_bad_messages_get_errors_and_the_engine_goes_on(boxes):
    with connect_to_socket(boxes.folder) as raw, raw.makefile("rb") as answers:
        for line, why in [
            (b"\xff{", "not a request"),
            (b'{"id": 1, "request": {"op": "dance"}}', "dance"),
            (b'{"id": 2, "request": {"op": "list_boxes"}}', "must be `hello`"),
            (b'{"id": 3, "request": {"op": "hello", "version": 99, "who": ""}}', "engine stop"),
        ]:
            raw.sendall(line + b"\n")
            assert why in json.loads(answers.readline())["error"]
    assert boxes.names() == []


@pytest.mark.parametrize("silence", [-1.0, 1e-320])
def test_an_impossibly_short_model_timeout_is_refused(boxes, provider, silence):
    model = Model("openai/elm", provider.base("openai"), "unused")
    with pytest.raises(FieldtermError, match=r">= 1\.0.*silence"):
        boxes(p.Recall(job="a", question="toast", models=Models(model, silence=silence)))
    assert provider.requests == []


def test_the_manual_lists_every_request():
    manual = (ROOT / "docs/engine.md").read_text()
    for kind in p.AnyRequest.__args__:
        assert f"`{kind.__struct_config__.tag}`" in manual


def test_the_log_records_starts_and_crashes_but_nothing_from_the_boxes(boxes):
    boxes.run("private name", "print('private text')\nimport os; os._exit(7)")
    stop_engine(boxes.folder)
    log = log_path().read_text()
    assert "The engine started" in log and "exited with code 7" in log
    assert "private" not in log
