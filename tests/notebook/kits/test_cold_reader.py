"""The cold reader's tools, and each of its scorer's rules at its edge."""

import json

import pytest

from fieldterm.engine import protocol as p
from tests.agent.helpers import step
from tests.notebook.kits.box_names import run_boxes

kit = run_boxes("cold-reader", "reader", "scorer")


def stall(quote, line=1, category="undefined-term", **more):
    return {"page": "a.md", "line": line, "category": category, "quote": quote} | more


def commit_page(folder, content):
    folder.mkdir(exist_ok=True)
    (folder / "a.md").write_bytes(content)
    git = kit.Reading(folder, None).git
    git("init")
    git("add", ".")
    git("-c", "user.name=A", "-c", "user.email=a@example.invalid", "commit", "-m", "Edit")
    return git("rev-parse", "HEAD").strip()


@pytest.mark.parametrize(
    ("ours", "theirs", "rule"),
    [
        (stall("the  Datum"), stall("against the\ndatum.", 50), "quote"),
        (stall("the datums"), stall("against the datum.", 50), None),
        (stall(" "), stall("anything", 50), None),
        (stall("so one two, three four"), stall("One two three four five", 50), "words"),
        (stall("so one two three"), stall("one two three four five", 50), None),
        (stall("one two and three four"), stall("one two three four", 50), None),
        (stall("so it's two three"), stall("it's two three four", 50), None),
        (stall("x", 5), stall("y", 6), "line"),
        (stall("x", 5), stall("y", 7), None),
        (stall("x", 5), stall("y", 5, "production-talk"), None),
        (stall("x"), stall("x", page="b.md"), None),
        (stall("x", revision="abcd12"), stall("x", revision="abcd"), "quote"),
        (stall("x", revision="abcd12"), stall("x", revision="abce"), None),
    ],
)
def test_each_rule_at_its_edge(ours, theirs, rule):
    assert kit.matching_rule(ours, theirs) == kit.matching_rule(theirs, ours) == rule


def test_precision_and_recall():
    ours = [stall("a", 2), stall("b", 0), stall("c", 0), stall("d", 20)]
    theirs = [stall("x", 1), stall("y", 3), stall("z", 30)]
    assert kit.score_stalls(ours, theirs) == {
        "precision": 3 / 4,
        "recall": 2 / 3,
        "only_ours": ours[3:],
        "only_theirs": theirs[2:],
    }
    # Giving x to a, which comes first, would leave b with nothing.
    paired = kit.score_stalls(ours, theirs, one_to_one=True)
    assert (paired["precision"], paired["recall"]) == (2 / 4, 2 / 3)
    nothing = kit.score_stalls([], theirs)
    assert (nothing["precision"], nothing["recall"]) == (None, 0)


def test_a_file_of_stalls_is_checked_by_line(tmp_path):
    path, good = tmp_path / "stalls.jsonl", json.dumps(stall("é\u2028"), ensure_ascii=False)
    path.write_bytes(f"\ufeff{good}\r\n\r\n".encode())
    assert kit.read_stalls(path) == [stall("é\u2028")]
    for bad, cause in [
        ("{", "Expecting"),
        ("[]", "JSON object"),
        (json.dumps(stall("x", "3")), "'line', of type int"),
        (json.dumps(stall("x", revision="main")), "commit's hash"),
    ]:
        path.write_text(f"{good}\n{bad}\n", encoding="utf-8")
        with pytest.raises(ValueError, match=f"Line 2 of .*{cause}"):
            kit.read_stalls(path)


def test_a_page_is_read_as_git_had_it(tmp_path):
    first = commit_page(tmp_path, b"\xef\xbb\xbf# Old\r\n\r\nform\x0cfeed\r\n")
    commit_page(tmp_path, b"# New")
    (tmp_path / "a.md").write_text("Not committed")
    reading = kit.Reading(tmp_path, tmp_path / "stalls.jsonl")
    assert reading.read("a.md", "HEAD")["text"] == "  1| # New"
    old = reading.read("./a.md", "HEAD~1")
    assert (old["revision"], old["text"]) == (first, "  1| # Old\n  2| \n  3| form\x0cfeed")

    for call, cause in [
        (lambda: reading.read("b.md", "HEAD"), "b.md' does not exist"),
        (lambda: reading.read("a.md", "--all"), "cannot read --all"),
        (lambda: reading.read(".env", "HEAD"), "is not a page"),
        (lambda: reading.read("../a.md", "HEAD"), "inside the repository"),
        (lambda: reading.report("b.md", 1, "undefined-term", "x", ""), "has not been read"),
        (lambda: reading.report("a.md", 0, "undefined-term", "x", ""), "no line 0"),
        (lambda: reading.report("a.md", 4, "undefined-term", "x", ""), "has 3 lines"),
        (lambda: reading.report("a.md", 3, "undefined-term", " ", ""), "quote is empty"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert not reading.stalls_path.exists()


async def test_the_agent_reports_stalls_and_the_example_is_scored(harness):
    revision = commit_page(harness.folder, b"# Tides\nSet the datum.\n")
    await harness.do(p.InstallKit("cold-reader"))
    assert (await harness.do(p.Run("Example reading"))).state == "ok"
    entries = (await harness.do(p.ReadOutput("Example reading"))).entries
    assert entries[-1].text.endswith("Precision 0.75, recall 1.00\n")

    stalls = [stall("datum", 2, note="Which?"), stall("Set", 2, "code-before-purpose", note="")]
    reports = [step("report_stall", **each) for each in [*stalls, stall("x", 1, "typo")]]
    result = await harness.play(step("cold_read_page", page="a.md", revision="HEAD"), *reports)
    assert [call.ok for call in result.tool_calls] == [True, True, True, False]
    written = kit.read_stalls(harness.folder / "stalls.jsonl")
    assert written == [each | {"revision": revision} for each in stalls]
