import asyncio
import json
import os
import signal

import pytest

from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from tests.agent.helpers import ATTENDED, KEY, eventually, step
from tests.engine.helpers import BoxDriver, is_alive, wait_until
from tests.studies.helpers import TIDES, add_tides_box, read_stage, run_build


def read_pid(folder, attempt="slow.1"):
    path = folder / "studies" / "tides" / attempt / "pid"
    return path.exists() and int(path.read_text() or 0)


async def build_one_stage(harness, body, options=""):
    await harness.box("One", f"@build_runner('s').stage({options})\ndef one(build):\n    {body}")
    return await harness.do(p.InspectBuild((await run_build(harness, "s.one")).id))


async def test_an_attempt_has_its_own_folder_log_and_result(harness):
    await add_tides_box(harness)
    assert (await read_stage(harness, "tides.clean")).state == "unbuilt"
    await run_build(harness, "tides.clean")
    found = await harness.do(p.InspectBuild("tides.clean"))
    assert (found.attempt.id, found.attempt.result) == ("tides.clean.1", {"rows": 3})
    assert (found.files, found.log, found.is_current) == (["heights.txt"], "cleaned 3\n", True)
    assert found.folder == str(harness.folder / "studies/tides/clean.1")
    assert (await run_build(harness, "tides.fit")).result == 6


async def test_a_success_is_current_only_for_its_inputs(harness):
    await add_tides_box(harness)
    await run_build(harness, "tides.clean")
    await run_build(harness, "tides.fit")
    (data := harness.folder / "readings.txt").touch()
    assert (await read_stage(harness, "tides.fit")).state == "current"
    data.write_text("1 2 4")
    clean, fit = await read_stage(harness, "tides.clean"), await read_stage(harness, "tides.fit")
    assert (clean.state, clean.why, clean.attempts[0].state) == (
        "stale",
        "data changed",
        "succeeded",
    )
    assert (fit.state, fit.why) == ("stale", "tides.clean changed")
    data.write_text("1 2 3")
    assert (await read_stage(harness, "tides.fit")).current == "tides.fit.1"
    await run_build(harness, "tides.clean")
    assert (await read_stage(harness, "tides.fit")).state == "stale"


@pytest.mark.parametrize(
    ("new", "why"),
    [('"scale": 3}', "scale changed"), ('"scale": 2}, version=2', "the recipe's version changed")],
)
async def test_values_and_the_version_are_in_the_fingerprint(harness, new, why):
    await add_tides_box(harness)
    await run_build(harness, "tides.clean")
    await add_tides_box(harness, TIDES.replace('"scale": 2}', new))
    assert (await read_stage(harness, "tides.clean")).why == why


async def test_an_attempt_whose_input_changed_while_it_ran_is_never_current(harness):
    await add_tides_box(harness)
    await harness.do(p.StartBuild("tides.slow"))
    (harness.folder / "readings.txt").write_text("9")
    (harness.folder / "go").touch()
    assert (await harness.do(p.WaitForBuilds(["tides.slow"])))[0].state == "succeeded"
    (harness.folder / "readings.txt").write_text("1 2 3")
    assert (await read_stage(harness, "tides.slow")).why == "an input changed while it ran"


async def test_refusals_name_the_cause_and_leave_no_attempt(harness):
    async def refusal(*arguments):
        with pytest.raises(FieldtermError) as refused:
            await harness.do(p.StartBuild(*arguments))
        return str(refused.value)

    await add_tides_box(harness)
    assert "tides.clean, which has not succeeded yet" in await refusal("tides.fit")
    assert "There are tides.clean, tides.fit" in await refusal("fit")
    seen = (await read_stage(harness, "tides.clean")).fingerprint
    await run_build(harness, "tides.clean")
    await harness.do(p.StartBuild("tides.slow"))
    assert "tides.slow.1 is already building" in await refusal("tides.slow")
    (harness.folder / "readings.txt").write_text("5")
    assert "tides.clean, which is stale" in await refusal("tides.fit")
    assert f"not {seen}" in await refusal("tides.clean", seen)
    (harness.folder / "readings.txt").unlink()
    assert "readings.txt is missing" in await refusal("tides.clean")
    await harness.box(
        "Ring",
        "ring = build_runner('ring')\n"
        "for name, need in ('a', 'b'), ('b', 'a'), ('c', 'nothing'):\n"
        "    ring.stage(print, name=name, needs=need)",
    )
    assert "in turn needs it" in await refusal("ring.b")
    assert "which no box declares" in await refusal("ring.c")
    assert list(harness.operations.studies.builds.history.attempts) == [
        "tides.clean.1",
        "tides.slow.1",
    ]


async def test_an_input_under_an_unknown_user_is_only_missing(harness):
    await add_tides_box(harness, TIDES.replace("readings.txt", "~no-such-user/readings.txt"))
    assert "is missing" in (await harness.call("list_builds"))["stages"][0]["blocked"]


async def test_a_gate_rejects_and_what_it_rejected_is_not_current(harness):
    await add_tides_box(harness)
    (harness.folder / "readings.txt").write_text("70")
    await run_build(harness, "tides.clean")
    fit = await run_build(harness, "tides.fit")
    assert (fit.state, fit.message, fit.result) == ("rejected", "140 is no tide", 140)
    assert (await read_stage(harness, "tides.fit")).state == "unbuilt"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero (line 3)"),
        ("import os; os._exit(7)", "Its process exited with code 7."),
        ("import ctypes; ctypes.string_at(0)", "Its process crashed (signal 11"),
    ],
)
async def test_a_failed_attempt_does_not_harm_the_kernel(harness, body, message):
    await harness.box("Kept", "kept = 5")
    attempt = (await build_one_stage(harness, body)).attempt
    assert attempt.state == "failed" and attempt.message.startswith(message)
    assert (await harness.do(p.ReadBox("Kept"))).stale == ""


async def test_a_recipe_can_do_all_that_a_box_can(harness, archive):
    await harness.box(
        "Rich",
        """
        import asyncio, multiprocessing, subprocess
        def square(n): return n * n
        @build_runner("s").stage
        async def one(build):
            await asyncio.sleep(0)
            subprocess.run(["echo", "from a child"])
            display({"shown": 1})
            with multiprocessing.get_context("fork").Pool(2) as pool:
                return [pool.map(square, [2, 3]), archive.chats()]
        """,
    )
    assert (await run_build(harness, "s.one")).result == [[4, 9], []]
    log = (await harness.do(p.InspectBuild("s.one"))).log
    assert "from a child" in log and "shown" in log


async def test_a_recipes_forks_end_when_it_terminates_them(harness):
    """A `Pool` does this as it closes, and waits for ever for a process that misses the signal."""
    await harness.box(
        "Forks",
        """
        import multiprocessing, time
        @build_runner("s").stage
        def one(build):
            fork = multiprocessing.get_context("fork")
            children = [fork.Process(target=time.sleep, args=(5,)) for _ in range(20)]
            for child in children:
                child.start()
                child.terminate()
            for child in children:
                child.join()
            return [child.exitcode for child in children]
        """,
    )
    assert (await run_build(harness, "s.one")).result == [-signal.SIGTERM] * 20


async def test_a_recipe_that_has_forked_still_tidies_up_when_cancelled(harness):
    fork = "os.fork() or os._exit(0); build.progress(0.4"
    await add_tides_box(harness, TIDES.replace("build.progress(0.4", fork))
    await harness.do(p.StartBuild("tides.slow"))
    await eventually(lambda: read_pid(harness.folder))
    await harness.do(p.CancelBuild("tides.slow"))
    assert (harness.folder / "studies/tides/slow.1/tidied").exists()


async def test_no_key_is_stored_and_a_huge_log_is_truncated(harness):
    harness.operations.outputs.secrets.add(KEY)
    body = (
        f"[print('x' * 9999) for _ in range(1200)]; print(k := '{KEY[:4]}' + '{KEY[4:]}'); return k"
    )
    found = await build_one_stage(harness, body, f"inputs={{'key': '{KEY[:4]}' + '{KEY[4:]}'}}")
    files = [path for path in (harness.folder / "studies").rglob("*") if path.is_file()]
    assert found.attempt.state == "succeeded" and not any(KEY in f.read_text() for f in files)
    assert max(file.stat().st_size for file in files) < 9 << 20


async def test_cancelling_lets_it_tidy_up_and_kills_what_will_not_stop(harness):
    await add_tides_box(harness)
    await harness.do(p.StartBuild("tides.slow"))
    pid = await eventually(lambda: read_pid(harness.folder))
    attempt = await harness.do(p.CancelBuild("tides.slow"))
    assert (attempt.state, attempt.message) == ("cancelled", "Cancelled by person.")
    assert attempt.progress == 0.4 and (harness.folder / "studies/tides/slow.1/tidied").exists()
    ignore_sigterm = (
        "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); build.progress(0.4"
    )
    await add_tides_box(harness, TIDES.replace("build.progress(0.4", ignore_sigterm))
    await harness.do(p.StartBuild("tides.slow"))
    second_pid = await eventually(lambda: read_pid(harness.folder, "slow.2"))
    assert (await harness.do(p.CancelBuild("tides.slow.2"))).state == "cancelled"
    await eventually(lambda: not is_alive(pid) and not is_alive(second_pid))
    with pytest.raises(FieldtermError, match="it has been cancelled"):
        await harness.do(p.CancelBuild("tides.slow"))


async def test_an_attempt_outlives_the_kernel_and_a_start_runs_its_box(harness):
    await add_tides_box(harness)
    await harness.do(p.StartBuild("tides.slow"))
    await harness.do(p.RestartKernel())
    assert (await run_build(harness, "tides.clean")).state == "succeeded"
    (harness.folder / "go").touch()
    assert (await harness.do(p.WaitForBuilds(["tides.slow"])))[0].result == "deep"


async def test_pruning_is_a_dry_run_and_keeps_attempts_that_are_needed(harness):
    await add_tides_box(harness)
    for heights in ("1", "2", "3"):
        (harness.folder / "readings.txt").write_text(heights)
        await run_build(harness, "tides.clean")
        await run_build(harness, "tides.fit")
    await harness.do(p.PinBuild("tides.fit.1"))
    await harness.do(p.StartBuild("tides.slow"))
    dry, unneeded_folder = (
        await harness.do(p.PruneBuilds()),
        harness.folder / "studies/tides/clean.2",
    )
    assert dry.removed == ["tides.clean.2", "tides.fit.2"] and dry.size and unneeded_folder.is_dir()
    assert dry.kept == {
        "tides.clean.1": "tides.fit.1 depends on it",
        "tides.fit.1": "pinned",
        "tides.clean.3": "current",
        "tides.fit.3": "current",
        "tides.slow.1": "running",
    }
    assert (await harness.do(p.PruneBuilds("tides", apply=True))).removed == dry.removed
    assert (
        not unneeded_folder.exists()
        and (await harness.do(p.InspectBuild("tides.clean.2"))).attempt.pruned
    )
    (harness.folder / "readings.txt").write_text("2")
    assert (await read_stage(harness, "tides.clean")).state == "stale"
    assert (await run_build(harness, "tides.clean")).id == "tides.clean.4"


async def test_the_agents_tools(harness):
    assert "start_build" not in [tool.name for tool in harness.chat.session.tools.offered()]
    await add_tides_box(harness)
    assert "start_build" in [tool.name for tool in harness.chat.session.tools.offered()]
    fingerprint = (await harness.call("list_builds"))["stages"][0]["fingerprint"]
    assert "fingerprint" in (await harness.call("start_build", stage="tides.clean"))["message"]
    for _ in range(2):
        await harness.call("start_build", stage="tides.clean", fingerprint=fingerprint)
        waited = await harness.call("wait_builds", attempts=["tides.clean"])
    assert waited["attempts"][0]["result"] == {"rows": 3}
    assert (await harness.call("inspect_build", attempt="tides.clean.1"))["current"] is False
    assert (await harness.call("prune_builds"))["removed"] == ["tides.clean.1"]
    pruning = asyncio.create_task(
        harness.play(step("prune_builds", apply=True), permissions=ATTENDED)
    )
    assert (await harness.decide("no")).detail == "tides.clean.1"
    await pruning
    assert (harness.folder / "studies/tides/clean.1").is_dir()
    await harness.do(p.StartBuild("tides.slow"))
    assert (await harness.call("cancel_build", attempt="tides.slow"))["state"] == "cancelled"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("build_runner('../up')", "will not do as a name"),
        ("build_runner('s').stage(print, inputs={'x': object()})", "input x must be made of JSON"),
        (
            "qualified_source('r', '\\0', frozen={'copy': 'c'}, control=0, replay=print)",
            "not a path",
        ),
        ("build_runner('s').stage('fit')", "above a function"),
    ],
)
async def test_a_bad_declaration_fails_its_box(harness, code, expected):
    await harness.do(p.NewBox("Bad", code))
    assert expected in (await harness.do(p.Run("Bad"))).reason


def test_history_survives_a_crash_which_leaves_no_process(document):
    boxes = BoxDriver(document)
    (document / "readings.txt").write_text("1")
    boxes.run("Tides", TIDES)
    boxes(p.WaitForBuilds([boxes(p.StartBuild("tides.clean")).id]))
    boxes(p.StartBuild("tides.slow"))
    pid = wait_until(lambda: read_pid(document))
    wait_until(lambda: boxes(p.InspectBuild("tides.slow")).attempt.progress)
    assert boxes(p.Quit()) == ["the build tides.slow.1"]
    os.kill(boxes.pid, signal.SIGKILL)
    wait_until(lambda: not is_alive(pid))
    (document / "studies/tides/fit.7.json").write_text("{")
    clean, _, slow = (again := BoxDriver(document))(p.ListStudies()).stages
    cut = slow.attempts[0]
    assert (clean.state, cut.state, cut.progress) == ("current", "interrupted", 0.4)
    assert cut.message == "The engine stopped while it ran."
    assert again(p.StartBuild("tides.fit")).id == "tides.fit.8"
    assert json.loads((document / "studies/tides/clean.1.json").read_text())["version"] == 1


def test_the_commands(document, run):
    def study(*arguments):
        return run("study", *arguments, "--doc", document)

    BoxDriver(document).run("Tides", TIDES)
    (document / "readings.txt").write_text("70")
    assert "has not succeeded yet" in study("start", "tides.fit").err
    assert study("start", "tides.clean", "--wait").out == "tides.clean.1  succeeded\n"
    study("start", "tides.fit")
    rejected = study("wait", "tides.fit")
    assert (rejected.code, rejected.out) == (1, "tides.fit.1  rejected: 140 is no tide\n")
    assert "tides.clean  current" in study("list").out
    assert "cleaned 1" in study("show", "tides.clean").out
    assert "Nothing was removed" in study("prune").out
    assert study("pin", "tides.fit.1", "--json").json["pinned"]
    assert study("prune", "--apply", "--json").json["removed"] == []
    assert "read-only" in study("start", "tides.slow", "--read-only").err
