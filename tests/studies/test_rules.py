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
from tests.studies.helpers import FERRY, build, copy_ferry_example

TIDY = {"old": "    return price\n", "new": "    return int(price)\n"}
CHEAPER = {"old": "200 * trip", "new": "150 * trip"}
DEARER = {"old": "900 * adults", "new": "1000 * adults"}
MARKER = "# ---- checks ----"


@pytest.fixture
async def ferry(harness):
    await harness.box("Fares", copy_ferry_example(harness.folder))
    return harness


async def inspect(harness):
    return await harness.call("fares.inspect")


async def candidate(harness, *edits, **more):
    rule = await inspect(harness)
    quoted = {"revision": rule["revision"], "hash": rule["hash"], "edits": list(edits)}
    return await harness.call("fares.candidate", **quoted | more)


async def tried(harness, *edits, **more):
    made = (await candidate(harness, *edits, **more))["candidate"]
    return made, (await harness.call("fares.test", candidate=made))["result"]


async def refusal(harness, made, file="fares.py"):
    before = (harness.folder / file).read_bytes()
    result = await harness.call("fares.apply", candidate=made)
    assert result["error"] and (harness.folder / file).read_bytes() == before
    return result["message"]


async def reviews(harness):
    return (await harness.do(p.ListStudies())).reviews


async def accept(harness):
    await harness.do(p.DecideReview((review := (await reviews(harness))[0]).id, True))
    return review


def rewrite(path, old, new):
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
    ("edit", "said"),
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
async def test_a_bad_candidate_is_refused_before_it_is_saved(ferry, edit, said):
    assert said in (await candidate(ferry, edit))["message"]
    assert (await inspect(ferry))["candidates"] == []


async def test_a_candidate_quotes_and_hashes_what_it_was_made_against(ferry):
    assert "Inspect it again" in (await candidate(ferry, TIDY, hash="0"))["message"]
    assert "Inspect it again" in (await candidate(ferry, TIDY, revision=2))["message"]
    first = await candidate(ferry, TIDY)
    assert await candidate(ferry, TIDY) == first != await candidate(ferry, CHEAPER)
    rewrite(ferry.folder / "fares.py", "in cents", "in pence")
    assert (await inspect(ferry))["revision"] == 2 and await candidate(ferry, TIDY) != first


async def test_apply_names_each_reason(ferry):
    made = (await candidate(ferry, TIDY))["candidate"]
    assert "there has been no replay" in await refusal(ferry, made)
    held, replay = await tried(ferry, {"old": "200 * trip", "new": "133 * trip"})
    assert marks(replay) == {"commuter": "same", "family": "same", "cyclists": "held"}
    assert "2066 cannot be paid in coins" in await refusal(ferry, held)
    assert f"is of {held}" in await refusal(ferry, made)
    changed, _ = await tried(ferry, CHEAPER)
    assert "only a person can approve" in await refusal(ferry, changed)
    ended = (await candidate(ferry, TIDY | {"new": "    __import__('os')._exit(0)\n"}))["candidate"]
    await ferry.call("fares.test", candidate=ended)
    assert "did not succeed" in await refusal(ferry, ended)
    await ferry.call("fares.test", candidate=made)
    rewrite(ferry.folder / "fares.py", "in cents", "in pence")
    assert "the rule changed since" in await refusal(ferry, made)
    rewrite(ferry.folder / "fares.py", "in pence", "in cents")
    assert (await ferry.call("fares.apply", candidate=made))["success"]
    assert "applied already" in await refusal(ferry, made)


async def test_a_candidate_that_disarms_the_checks_is_caught_by_the_control(ferry):
    disarm = (
        "    return price\n"
        "import sys\n"
        "class Lax(type(sys)):\n"
        "    check = property(lambda self: lambda *given: None)\n"
        "sys.modules[__name__].__class__ = Lax\n"
    )
    made, replay = await tried(ferry, TIDY | {"new": disarm})
    assert set(marks(replay).values()) == {"same"} and not replay["control_failed"]
    assert "the control did not fail" in await refusal(ferry, made)


async def test_a_control_that_merely_breaks_proves_nothing(harness):
    await harness.box(
        "Fares", copy_ferry_example(harness.folder).replace('.check({"adults": 1}, 0)', ".typo()")
    )
    made, _ = await tried(harness, TIDY)
    assert "it broke: AttributeError" in await refusal(harness, made)


async def test_each_outcome_is_approved_apart_and_as_it_was_shown(ferry):
    made, _ = await tried(ferry, DEARER)
    for fixture in ("commuter", "family", "cyclists"):
        await ferry.call("fares.propose_rebaseline", fixture=fixture, why="Fares rose.")
    commuter, family, cyclists = await reviews(ferry)
    assert (commuter.old, commuter.new) == ("900", "1000") and "Fares rose." in commuter.about
    await ferry.do(p.DecideReview(commuter.id, True))
    await ferry.do(p.DecideReview(family.id, False))
    assert await reviews(ferry) == [cyclists]
    outcomes = [fixture["outcome"] for fixture in (await inspect(ferry))["fixtures"].values()]
    assert outcomes == [1000, 2700, 2200]
    assert "the fixtures changed since" in await refusal(ferry, made)
    again = await ferry.call("fares.propose_rebaseline", fixture="commuter", why="Again.")
    assert "'commuter' is not changed" in again["message"]
    rewrite(ferry.folder / "fares.py", "in cents", "in pence")
    with pytest.raises(FieldtermError, match="no longer as it was shown"):
        await ferry.do(p.DecideReview(cyclists.id, True))


async def test_a_person_can_approve_what_their_own_edit_changed(ferry):
    rewrite(ferry.folder / "fares.py", *CHEAPER.values())
    await build(ferry, "fares.replay")
    assert (await accept(ferry)).fixture == "cyclists"
    assert set(marks((await build(ferry, "fares.replay")).result).values()) == {"same"}


async def test_nothing_is_decided_during_an_agents_call(ferry):
    rewrite(ferry.folder / "fares.py", "price % 50", "price % 1")
    calling = asyncio.create_task(ferry.play(step("run_box", box="Fares"), permissions=ATTENDED))
    await eventually(lambda: ferry.chat.status.approval)
    with pytest.raises(FieldtermError, match="an agent's tool call is running"):
        await accept(ferry)
    await ferry.decide("no")
    await calling
    await accept(ferry)
    assert not await reviews(ferry)


APPROVE = """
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
    rewrite(document / "fares.py", "price % 50", "price % 1")
    boxes.run("Sly", APPROVE.format(prepare=prepare, folder=str(document)))
    assert "only a person may decide" in boxes.run("Direct", "approve()", "Sly").reason
    boxes(p.StartBuild("sly.approve"))
    assert "only a person may decide" in boxes(p.WaitForBuilds(["sly.approve"]))[0].message
    boxes(p.DecideReview(boxes(p.ListStudies()).reviews[0].id, True))
    wait_until(lambda: not boxes(p.ListStudies()).reviews)


async def test_a_frozen_part_edited_by_hand_waits_for_a_person(ferry):
    made, _ = await tried(ferry, TIDY)
    rewrite(ferry.folder / "fares.py", "price % 50", "price % 10")
    assert "a person must accept" in await refusal(ferry, made)
    assert "a person must accept" in (await candidate(ferry, TIDY))["message"]
    assert "a person must accept" in (await ferry.call("fares.test"))["message"]
    review = await accept(ferry)
    assert "% 50" in review.old and "% 10" in review.new
    assert "the rule and the checks changed since" in await refusal(ferry, made)
    copy, _ = await tried(ferry, copy_of=made)
    assert (await ferry.call("fares.apply", candidate=copy))["success"]


async def test_the_agent_cannot_loosen_the_box_or_its_outcomes(ferry):
    await ferry.call("patch_box", box="Fares", old="paid=2200", new="paid=2100")
    assert "Run it first" in (await candidate(ferry, CHEAPER))["message"]
    assert "recorded outcome of 'cyclists' stands" in str(await ferry.call("run_box", box="Fares"))
    assert "the box Fares" in (await candidate(ferry, CHEAPER))["message"]
    await accept(ferry)
    assert marks((await tried(ferry, CHEAPER))[1])["cyclists"] == "changed"


async def test_new_checks_from_the_agent_wait_for_a_person(harness):
    await harness.call("new_box", name="Fares", code=(code := copy_ferry_example(harness.folder)))
    await harness.call("run_box", box="Fares")
    assert "no person has accepted" in (await candidate(harness, TIDY))["message"]
    await accept(harness)
    assert "candidate" in await candidate(harness, TIDY)
    await harness.box("Twin", code.replace('"fares",', '"twin",'))
    assert [review.rule for review in await reviews(harness)] == ["twin"]


FOLDER = """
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


async def folder_rule(harness, frozen):
    (rule := harness.folder / "rule").mkdir()
    (rule / "prices.py").write_text("def price(n):\n    return 10 * n\n")
    (rule / "judge.py").write_text("def check(price):\n    assert 0 < price < 100, 'odd price'\n")
    await harness.box("Fares", FOLDER % frozen)


@pytest.mark.parametrize("frozen", [{"except": ["prices.py"]}, {"copy": "rule/judge.py"}])
async def test_a_folder_is_tried_as_a_copy_though_the_box_imported_it(harness, frozen):
    await folder_rule(harness, frozen)
    touching = await candidate(harness, {"file": "judge.py", "old": "100", "new": "999"})
    assert "judge.py, which judges the rule" in touching["message"]
    assert marks((await tried(harness, {"old": "10 *", "new": "60 *"}))[1]) == {"two": "held"}
    made, _ = await tried(harness, {"old": "10 * n", "new": "n * 10"})
    assert (await harness.call("fares.apply", candidate=made))["success"]
    assert "n * 10" in (harness.folder / "rule/prices.py").read_text()


async def test_a_new_file_in_a_frozen_folder_is_a_new_check(harness):
    await folder_rule(harness, {"except": ["prices.py"]})
    (harness.folder / "rule/extra.py").write_text("x = 1\n")
    assert "extra.py" in (await accept(harness)).about


async def test_a_stale_copy_of_the_checks_says_so_and_still_judges(harness):
    await folder_rule(harness, {"copy": "rule/judge.py"})
    rewrite(harness.folder / "rule/judge.py", "100", "999")
    assert "is stale" in (await inspect(harness))["problems"][0]
    assert marks((await tried(harness, {"old": "10 *", "new": "60 *"}))[1]) == {"two": "held"}
    made, _ = await tried(harness, {"old": "10 * n", "new": "n * 10"})
    assert "is stale" in await refusal(harness, made, "rule/prices.py")
    await accept(harness)
    assert "the checks changed since" in await refusal(harness, made, "rule/prices.py")
    assert marks((await tried(harness, {"old": "10 *", "new": "60 *"}))[1]) == {"two": "changed"}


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
    await build(ferry, "day.sell")
    await build(ferry, "day.sink")
    made, _ = await tried(ferry, TIDY)
    assert await retain("trio", "a") == {"fixture": "trio", "added": True}
    record = (path := ferry.folder / "studies/fares/rule.json").read_bytes()
    assert await retain("trio", "a") == await retain("again", "a")
    assert "name of another case" in (await retain("trio", "b"))["message"]
    assert "Only a person changes it" in (await retain("trio", "c"))["message"]
    assert "is not {'case'" in (await retain("x", ""))["message"]
    assert "Only a success" in (await retain("x", "", "day.sink"))["message"]
    assert path.read_bytes() == record
    assert "the fixtures changed since" in await refusal(ferry, made)
    assert marks((await tried(ferry, copy_of=made))[1])["trio"] == "same"


async def test_a_rule_keeps_the_way_that_it_was_saved(ferry):
    before, path = await inspect(ferry), ferry.folder / "fares.py"
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    path.chmod(0o755)
    assert await inspect(ferry) == before
    made, _ = await tried(ferry, TIDY)
    await ferry.call("fares.apply", candidate=made)
    assert path.read_bytes().startswith(codecs.BOM_UTF8) and path.stat().st_mode & 0o777 == 0o755
    assert b"int(price)\r\n" in path.read_bytes()


async def test_a_marker_must_occur_once(ferry):
    rewrite(ferry.folder / "fares.py", "def fare", f"{MARKER}\ndef fare")
    assert "occurs 2 times" in (await inspect(ferry))["message"]
    assert "occurs 2 times" in (await ferry.do(p.ListStudies())).stages[0].blocked
