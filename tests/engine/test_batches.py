"""Running several boxes with one request, and reading docstrings."""

from fieldterm.engine import protocol as p
from fieldterm.notebook.selections import all_boxes, box_and_descendants, stale_boxes
from tests.engine.helpers import wait_until


def box(name, *parents, **fields):
    return p.Box(name, name, list(parents), "", 1, "", **fields)


def test_selections_leave_live_boxes_alone_unless_named():
    boxes = [
        box("a", state="ok"),
        box("clock", "a", state="live", stale="code"),
        box("other", state="ok", stale="lost"),
        box("c", "other", "clock"),
    ]
    assert [box.id for box in all_boxes(boxes)] == ["a", "other", "c"]
    assert [box.id for box in stale_boxes(boxes)] == ["other"]
    assert [box.id for box in box_and_descendants(boxes, "a")] == ["a", "c"]
    assert [box.id for box in box_and_descendants(boxes, "clock")] == ["clock", "c"]


def test_a_batch_runs_each_box_once_and_ends_at_a_failure_or_a_stop(boxes):
    boxes.new("a", "log = ['a']")
    boxes.new("b", "log.append('b'); print(log)", "a")
    boxes.new("bad", "1 / 0")
    boxes.new("last", "1")
    outcomes = boxes(p.RunBoxes(["a", "b", "bad", "last"]))
    assert [outcome.state for outcome in outcomes] == ["ok", "ok", "failed", "interrupted"]
    assert boxes(p.ReadOutput("b")).entries[0].text == "['a', 'b']\n"
    assert boxes.box("last").state == "idle"

    boxes.new("slow", "import time; print(flush=True); time.sleep(600)")
    running = boxes.client.request(p.RunBoxes(["slow", "last", "b"]))
    wait_until(lambda: boxes(p.ReadOutput("slow")).entries)
    assert boxes.box("last").state == "queued"
    boxes(p.Stop("last"))
    assert [outcome.state for outcome in running.result(60)] == ["interrupted"] * 3
    assert boxes.box("last").state == "idle"


def test_documentation_is_of_the_name_or_else_of_the_call():
    from fieldterm.notebook.kernel.completion import documentation

    def text_at_end(code):
        found = documentation(['def tide(day):\n    "High water."'], {}, code, 1, len(code))
        return found and found["text"]

    assert text_at_end("tide") == "tide(day)\n\nHigh water."
    for code in ["tide(", "tide(12", "tide('a', ", "tide(unknown"]:
        assert "High water." in text_at_end(code), code
    assert text_at_end("unknown") is None


def test_documentation_of_an_attribute_comes_from_the_live_value():
    from fieldterm.notebook.kernel.completion import documentation

    code = "tides = load()\nprint(tides.splitlines())"
    assert documentation([], {}, code, 2, 14)["name"] == "builtins.print"
    assert documentation([], {"tides": "high"}, code, 2, 14)["name"].endswith("str.splitlines")
