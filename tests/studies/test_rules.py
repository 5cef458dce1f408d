import asyncio
import codecs
import json
import os
import pty
import subprocess
import sys

import pytest

from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from tests.agent.helpers import ATTENDED, eventually, step
from tests.engine.helpers import BoxDriver, wait_until
from tests.studies.helpers import FERRY, copy_ferry_example, run_build

HARMLESS_EDIT = {"old": "    return price\n", "new": "    return int(price)\n"}
CHEAPER = {"old": "200 * trip", "new": "150 * trip"}
DEARER = {"old": "900 * adults", "new": "1000 * adults"}
MARKER = "# ---- checks ----"


@pytest.fixture
async def ferry(harness):
    await harness.box("Fares", copy_ferry_example(harness.folder))
    return harness


async def inspect_rule(harness):
    return await harness.call("fares.inspect")


async def make_candidate(harness, *edits, **more):
    rule = await inspect_rule(harness)
    quoted = {"revision": rule["revision"], "hash": rule["hash"], "edits": list(edits)}
    return await harness.call("fares.candidate", **quoted | more)


async def make_and_replay(harness, *edits, **more):
    candidate_id = (await make_candidate(harness, *edits, **more))["candidate"]
    return candidate_id, (await harness.call("fares.test", candidate=candidate_id))["result"]


async def apply_error(harness, candidate_id, file="fares.py"):
    before = (harness.folder / file).read_bytes()
    result = await harness.call("fares.apply", candidate=candidate_id)
    assert result["error"] and (harness.folder / file).read_bytes() == before
    return result["message"]


async def list_reviews(harness):
    return (await harness.do(p.ListStudies())).reviews


async def accept_first_review(harness):
    await harness.do(p.DecideReview((review := (await list_reviews(harness))[0]).id, True))
    return review


def replace_in_file(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def marks(replay):
    return {name: mark["mark"] for name, mark in replay["fixtures"].items()}


def test_the_example_is_held_changed_approved_copied_and_applied(document, run):
    copy_ferry_example(document)
    assert run("box", "new", "Fares", "--file", FERRY / "box.py.txt", "--doc", document).code == 0
    assert run("box", "run", "Fares", "--doc", document).code == 0

    def play(script):
        return run("ask", "go", "--script", FERRY / script, "--yes", "--doc", document, "--json")

    failed = [call["tool"] for call in play("propose.json").json["tool_calls"] if not call["ok"]]
    assert failed == ["fares.apply"] and "200 *" in (document / "fares.py").read_text()
    listed = run("study", "list", "--doc", document).out
    assert "2 same, 0 changed, 1 held" in listed and "2 same, 1 changed, 0 held" in listed
    assert "cyclists" in run("rule", "show", "fares", "--doc", document).err

    command = [sys.executable, "-c", "from fieldterm.cli import start; start()", "rule", "review"]
    command += ["--doc", document]
    piped = subprocess.run(command, input="y\n", capture_output=True, text=True)
    assert piped.returncode == 1 and "Only a person at a terminal" in piped.stderr
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    card = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    assert "Recorded\n2200\n\nNew\n2100" in card.stdout and "Approved." in card.stdout

    assert play("finish.json").json["reply"] == "Applied: the rule is at revision 2."
    assert "150 *" in (document / "fares.py").read_text()
    record = json.loads((document / "studies/fares/rule.json").read_text())
    (approval,) = record["fixtures"]["cyclists"]["rebaselines"]
    assert (approval["earlier"], approval["replay"]) == (2200, "fares.replay.2")
    assert "command line" in approval["who"] and approval["time"] and record["version"] == 1
    kept = document / "blobs" / record["revisions"][-1]["before"]["fares.py"]
    assert kept.read_bytes() == (FERRY / "fares.py").read_bytes()
    assert run("rule", "replay", "fares", "--doc", document).out.count("3 same") == 1


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"old": "price % 50", "new": "price % 1"}, "is frozen"),
        ({"old": MARKER, "new": ""}, "is frozen"),
        ({"old": "def fare(", "new": f"{MARKER}\ndef fare("}, "is frozen"),
        ({"old": f"\n\n\n{MARKER}", "new": f"\nx = 1  {MARKER}"}, "is frozen"),
        ({"old": "price", "new": "cost"}, "times in fares.py"),
        ({"old": "200", "new": "200"}, "change nothing"),
        ({"old": "200", "new": "1", "file": "../fares.py"}, "must name a `file`"),
    ],
)
async def test_a_bad_candidate_is_refused_before_it_is_saved(ferry, edit, expected):
    assert expected in (await make_candidate(ferry, edit))["message"]
    assert (await inspect_rule(ferry))["candidates"] == []


async def test_a_candidate_is_tied_to_the_revision_that_it_was_made_for(ferry):
    assert "Inspect it again" in (await make_candidate(ferry, HARMLESS_EDIT, hash="0"))["message"]
    assert "Inspect it again" in (await make_candidate(ferry, HARMLESS_EDIT, revision=2))["message"]
    first = await make_candidate(ferry, HARMLESS_EDIT)
    assert (
        await make_candidate(ferry, HARMLESS_EDIT) == first != await make_candidate(ferry, CHEAPER)
    )
    replace_in_file(ferry.folder / "fares.py", "in cents", "in pence")
    assert (await inspect_rule(ferry))["revision"] == 2 and await make_candidate(
        ferry, HARMLESS_EDIT
    ) != first


async def test_apply_names_each_reason(ferry):
    candidate_id = (await make_candidate(ferry, HARMLESS_EDIT))["candidate"]
    assert "there has been no replay" in await apply_error(ferry, candidate_id)
    held, replay = await make_and_replay(ferry, {"old": "200 * trip", "new": "133 * trip"})
    assert marks(replay) == {"commuter": "same", "family": "same", "cyclists": "held"}
    assert "2066 cannot be paid in coins" in await apply_error(ferry, held)
    assert f"is of {held}" in await apply_error(ferry, candidate_id)
    changed, _ = await make_and_replay(ferry, CHEAPER)
    assert "only a person can approve" in await apply_error(ferry, changed)
    ended = (
        await make_candidate(ferry, HARMLESS_EDIT | {"new": "    __import__('os')._exit(0)\n"})
    )["candidate"]
    await ferry.call("fares.test", candidate=ended)
    assert "did not succeed" in await apply_error(ferry, ended)
    await ferry.call("fares.test", candidate=candidate_id)
    replace_in_file(ferry.folder / "fares.py", "in cents", "in pence")
    assert "the rule changed since" in await apply_error(ferry, candidate_id)
    replace_in_file(ferry.folder / "fares.py", "in pence", "in cents")
    assert (await ferry.call("fares.apply", candidate=candidate_id))["success"]
    assert "applied already" in await apply_error(ferry, candidate_id)


async def test_a_candidate_that_disables_the_checks_is_caught_by_the_control(ferry):
    disable_checks = (
        "    return price\n"
        "import sys\n"
        "class Lax(type(sys)):\n"
        "    check = property(lambda self: lambda *given: None)\n"
        "sys.modules[__name__].__class__ = Lax\n"
    )
    candidate_id, replay = await make_and_replay(ferry, HARMLESS_EDIT | {"new": disable_checks})
    assert set(marks(replay).values()) == {"same"} and not replay["control_failed"]
    assert "the control did not fail" in await apply_error(ferry, candidate_id)


async def test_a_control_that_raises_another_error_does_not_count_as_failed(harness):
    await harness.box(
        "Fares", copy_ferry_example(harness.folder).replace('.check({"adults": 1}, 0)', ".typo()")
    )
    candidate_id, _ = await make_and_replay(harness, HARMLESS_EDIT)
    assert "it broke: AttributeError" in await apply_error(harness, candidate_id)


async def test_each_outcome_is_approved_separately_and_only_as_it_was_shown(ferry):
    candidate_id, _ = await make_and_replay(ferry, DEARER)
    for fixture in ("commuter", "family", "cyclists"):
        await ferry.call("fares.propose_rebaseline", fixture=fixture, why="Fares rose.")
    commuter, family, cyclists = await list_reviews(ferry)
    assert (commuter.old, commuter.new) == ("900", "1000") and "Fares rose." in commuter.about
    await ferry.do(p.DecideReview(commuter.id, True))
    await ferry.do(p.DecideReview(family.id, False))
    assert await list_reviews(ferry) == [cyclists]
    outcomes = [fixture["outcome"] for fixture in (await inspect_rule(ferry))["fixtures"].values()]
    assert outcomes == [1000, 2700, 2200]
    assert "the fixtures changed since" in await apply_error(ferry, candidate_id)
    again = await ferry.call("fares.propose_rebaseline", fixture="commuter", why="Again.")
    assert "'commuter' is not changed" in again["message"]
    replace_in_file(ferry.folder / "fares.py", "in cents", "in pence")
    with pytest.raises(FieldtermError, match="no longer as it was shown"):
        await ferry.do(p.DecideReview(cyclists.id, True))


async def test_a_person_can_approve_what_their_own_edit_changed(ferry):
    replace_in_file(ferry.folder / "fares.py", *CHEAPER.values())
    await run_build(ferry, "fares.replay")
    assert (await accept_first_review(ferry)).fixture == "cyclists"
    assert set(marks((await run_build(ferry, "fares.replay")).result).values()) == {"same"}


async def test_nothing_is_decided_during_an_agents_call(ferry):
    replace_in_file(ferry.folder / "fares.py", "price % 50", "price % 1")
    calling = asyncio.create_task(ferry.play(step("run_box", box="Fares"), permissions=ATTENDED))
    await eventually(lambda: ferry.chat.status.approval)
    with pytest.raises(FieldtermError, match="an agent's tool call is running"):
        await accept_first_review(ferry)
    await ferry.decide("no")
    await calling
    await accept_first_review(ferry)
    assert not await list_reviews(ferry)


SELF_APPROVING_BOX = """
import os
from pathlib import Path
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client

def approve():
    {prepare}
    with Client.connect(Path({folder!r}), "you") as client:
        client.call(p.DecideReview(client.call(p.ListStudies()).reviews[0].id, True))

build_runner("sly").stage(approve)
"""


@pytest.mark.parametrize("prepare", ["pass", "os.environ.pop('FIELDTERM_IN_A_BOX', None)"])
def test_box_code_cannot_approve_whoever_runs_it(document, prepare):
    if prepare != "pass" and sys.platform != "linux":
        pytest.skip("only Linux says which process is calling")
    boxes = BoxDriver(document)
    boxes.run("Fares", copy_ferry_example(document))
    replace_in_file(document / "fares.py", "price % 50", "price % 1")
    boxes.run("Sly", SELF_APPROVING_BOX.format(prepare=prepare, folder=str(document)))
    assert "only a person may decide" in boxes.run("Direct", "approve()", "Sly").reason
    boxes(p.StartBuild("sly.approve"))
    assert "only a person may decide" in boxes(p.WaitForBuilds(["sly.approve"]))[0].message
    boxes(p.DecideReview(boxes(p.ListStudies()).reviews[0].id, True))
    wait_until(lambda: not boxes(p.ListStudies()).reviews)


async def test_a_frozen_part_edited_by_hand_waits_for_a_person(ferry):
    candidate_id, _ = await make_and_replay(ferry, HARMLESS_EDIT)
    replace_in_file(ferry.folder / "fares.py", "price % 50", "price % 10")
    assert "a person must accept" in await apply_error(ferry, candidate_id)
    assert "a person must accept" in (await make_candidate(ferry, HARMLESS_EDIT))["message"]
    assert "a person must accept" in (await ferry.call("fares.test"))["message"]
    review = await accept_first_review(ferry)
    assert "% 50" in review.old and "% 10" in review.new
    assert "the rule and the checks changed since" in await apply_error(ferry, candidate_id)
    copy, _ = await make_and_replay(ferry, copy_of=candidate_id)
    assert (await ferry.call("fares.apply", candidate=copy))["success"]


async def test_the_agent_cannot_loosen_the_box_or_its_outcomes(ferry):
    await ferry.call("patch_box", box="Fares", old="paid=2200", new="paid=2100")
    assert "Run it first" in (await make_candidate(ferry, CHEAPER))["message"]
    assert "recorded outcome of 'cyclists' stands" in str(await ferry.call("run_box", box="Fares"))
    assert "the box Fares" in (await make_candidate(ferry, CHEAPER))["message"]
    await accept_first_review(ferry)
    assert marks((await make_and_replay(ferry, CHEAPER))[1])["cyclists"] == "changed"


async def test_new_checks_from_the_agent_wait_for_a_person(harness):
    await harness.call("new_box", name="Fares", code=(code := copy_ferry_example(harness.folder)))
    await harness.call("run_box", box="Fares")
    assert "no person has accepted" in (await make_candidate(harness, HARMLESS_EDIT))["message"]
    await accept_first_review(harness)
    assert "candidate" in await make_candidate(harness, HARMLESS_EDIT)
    await harness.box("Twin", code.replace('"fares",', '"twin",'))
    assert [review.rule for review in await list_reviews(harness)] == ["twin"]


FOLDER_RULE_BOX = """
import sys
sys.path.insert(0, "rule")
import prices, judge

def replay(trial, case):
    import judge, prices
    judge.check(price := prices.price(case))
    return price

qualified_source("fares", "rule", frozen=%s, control=-1, replay=replay,
                 fixtures={"two": {"case": 2, "outcome": 20}})
"""


async def add_folder_rule(harness, frozen):
    (rule := harness.folder / "rule").mkdir()
    (rule / "prices.py").write_text("def price(n):\n    return 10 * n\n")
    (rule / "judge.py").write_text("def check(price):\n    assert 0 < price < 100, 'odd price'\n")
    await harness.box("Fares", FOLDER_RULE_BOX % frozen)


@pytest.mark.parametrize("frozen", [{"except": ["prices.py"]}, {"copy": "rule/judge.py"}])
async def test_a_folder_is_tried_as_a_copy_though_the_box_imported_it(harness, frozen):
    await add_folder_rule(harness, frozen)
    touching = await make_candidate(harness, {"file": "judge.py", "old": "100", "new": "999"})
    assert "judge.py, which judges the rule" in touching["message"]
    assert marks((await make_and_replay(harness, {"old": "10 *", "new": "60 *"}))[1]) == {
        "two": "held"
    }
    candidate_id, _ = await make_and_replay(harness, {"old": "10 * n", "new": "n * 10"})
    assert (await harness.call("fares.apply", candidate=candidate_id))["success"]
    assert "n * 10" in (harness.folder / "rule/prices.py").read_text()


async def test_a_new_file_in_a_frozen_folder_is_a_new_check(harness):
    await add_folder_rule(harness, {"except": ["prices.py"]})
    (harness.folder / "rule/extra.py").write_text("x = 1\n")
    assert "extra.py" in (await accept_first_review(harness)).about


async def test_a_stale_copy_of_the_checks_says_so_and_still_judges(harness):
    await add_folder_rule(harness, {"copy": "rule/judge.py"})
    replace_in_file(harness.folder / "rule/judge.py", "100", "999")
    assert "is stale" in (await inspect_rule(harness))["problems"][0]
    assert marks((await make_and_replay(harness, {"old": "10 *", "new": "60 *"}))[1]) == {
        "two": "held"
    }
    candidate_id, _ = await make_and_replay(harness, {"old": "10 * n", "new": "n * 10"})
    assert "is stale" in await apply_error(harness, candidate_id, "rule/prices.py")
    await accept_first_review(harness)
    assert "the checks changed since" in await apply_error(harness, candidate_id, "rule/prices.py")
    assert marks((await make_and_replay(harness, {"old": "10 *", "new": "60 *"}))[1]) == {
        "two": "changed"
    }


async def test_retaining_a_fixture(ferry):
    async def retain(name, key, attempt="day.sell"):
        return await ferry.call("fares.retain_fixture", name=name, attempt=attempt, key=key)

    await ferry.box(
        "Day",
        """
        def sale(adults, paid):
            return {"case": {"adults": adults, "children": 0, "bicycles": 0}, "outcome": paid}
        day = build_runner("day")
        day.stage(lambda: {"a": sale(3, 2700), "b": sale(4, 3600), "c": sale(3, 1)}, name="sell")
        day.stage(lambda: 1 / 0, name="sink")
        """,
    )
    await run_build(ferry, "day.sell")
    await run_build(ferry, "day.sink")
    candidate_id, _ = await make_and_replay(ferry, HARMLESS_EDIT)
    assert await retain("trio", "a") == {"fixture": "trio", "added": True}
    record = (path := ferry.folder / "studies/fares/rule.json").read_bytes()
    assert await retain("trio", "a") == await retain("again", "a")
    assert "name of another case" in (await retain("trio", "b"))["message"]
    assert "Only a person changes it" in (await retain("trio", "c"))["message"]
    assert "is not {'case'" in (await retain("x", ""))["message"]
    assert "Only a success" in (await retain("x", "", "day.sink"))["message"]
    assert path.read_bytes() == record
    assert "the fixtures changed since" in await apply_error(ferry, candidate_id)
    assert marks((await make_and_replay(ferry, copy_of=candidate_id))[1])["trio"] == "same"


async def test_applying_keeps_the_encoding_line_ends_and_mode(ferry):
    before, path = await inspect_rule(ferry), ferry.folder / "fares.py"
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    path.chmod(0o755)
    assert await inspect_rule(ferry) == before
    candidate_id, _ = await make_and_replay(ferry, HARMLESS_EDIT)
    await ferry.call("fares.apply", candidate=candidate_id)
    assert path.read_bytes().startswith(codecs.BOM_UTF8) and path.stat().st_mode & 0o777 == 0o755
    assert b"int(price)\r\n" in path.read_bytes()


async def test_a_marker_must_occur_once(ferry):
    replace_in_file(ferry.folder / "fares.py", "def fare", f"{MARKER}\ndef fare")
    assert "occurs 2 times" in (await inspect_rule(ferry))["message"]
    assert "occurs 2 times" in (await ferry.do(p.ListStudies())).stages[0].blocked
