"""The queries about the code that was run."""

from fieldterm.engine import protocol as p
from fieldterm.notebook.runs import code_use
from fieldterm.notebook.runs.code_use import Source


async def test_failures_and_uses(harness):
    await harness.box("Base", "import math as m\ndef area(r):\n    return m.pi * r * r")
    await harness.do(p.NewBox("Pond", "area(radius)", ["Base"]))
    await harness.do(p.Run("Pond"))
    await harness.box("Pond", "# area\nprint(area(m.sqrt(2)), m.pi)")
    await harness.do(p.NewBox("Unrun", "import json\njson.dumps(1)"))

    failures = await harness.call("recent_failures")
    (failure,) = failures["failures"]
    assert (failure["at"], failure["succeeded_since"]) == ("Pond:1", True)
    assert failures["unresolved"] == {"radius": 1}

    callers = await harness.call("find_uses", box="Base", line=3)
    assert [(use["box"], use["line"]) for use in callers["uses"]] == [("Pond", 2)]
    assert (await harness.call("find_uses", name="math.pi"))["total"] == 2
    assert "not in a function" in str(await harness.call("find_uses", box="Base", line=1))

    assert (await harness.call("most_used_symbols", at_start=True))["symbols"] == [
        {"symbol": "math.pi", "uses": 2, "callers": ["Base:3", "Pond:2"]},
        {"symbol": "math.sqrt", "uses": 1, "callers": ["Pond:2"]},
    ]
    harness.document.history[0].time -= 3600
    assert (await harness.call("most_used_symbols", at_start=True))["symbols"] == []
    related = await harness.call("related_code", snippet="area(sqrt(9))")
    assert [row["box"] for row in related["boxes"]] == ["Pond", "Base"]


def test_excerpts_are_bounded_and_broken_code_is_passed_over():
    long = Source("Long", "x = 1\n" * 50 + "load().tides()\n" + "x = 1\n" * 50)
    (row,) = code_use.related([long], "tides")
    assert (row["first_line"], row["code"].count("\n")) == (27, 48)
    uses = code_use.uses_of([Source("Broken", "tides("), long], "tides")
    assert [(use.box, use.line) for use in uses] == [("Long", 51)]
