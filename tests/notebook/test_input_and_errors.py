"""`input()`, the debugger, the hints on errors, and the list of variables."""

from collections import Counter

import pytest

from fieldterm.engine import protocol as p
from fieldterm.notebook.kernel import variables
from tests.engine.helpers import TIMEOUT_SECONDS, wait_until


def start(boxes, name, code, *parents):
    boxes.new(name, code, *parents)
    return boxes.client.request(p.Run(name, answered_by="test"))


def next_question(boxes):
    return wait_until(lambda: boxes(p.ReadQuestion()))


def answer(boxes, *lines):
    for line in lines:
        boxes(p.AnswerQuestion(next_question(boxes).id, line))


def test_input_is_asked_of_the_client_and_a_password_is_not_kept(boxes):
    top = boxes.new("top", "import getpass\nname = input('Name? ')\nword = getpass.getpass()")
    running = start(boxes, "low", "name, len(word)", "top")
    question = next_question(boxes)
    assert (question.box, question.prompt, question.hidden) == (top.id, "Name? ", False)
    assert boxes.box("top").question == question and boxes.box("low").question is None
    answer(boxes, " Zoë ")
    with pytest.raises(p.EngineError, match="no longer waiting"):
        boxes(p.AnswerQuestion(question.id, "late"))
    assert next_question(boxes).hidden
    answer(boxes, "swordfish")
    assert running.result(TIMEOUT_SECONDS).state == "ok"
    assert boxes.text("top") == "Name?  Zoë \nPassword: \n" and boxes.text("low") == "(' Zoë ', 9)"

    assert "input() has nobody to ask" in boxes.run("alone", "input()").reason
    assert "breakpoint() has nobody to ask" in boxes.run("debug", "breakpoint()\nx = 1").reason
    own = "import io, sys\nkept, sys.stdin = sys.stdin, io.StringIO('a')\nx = input()\nsys.stdin = kept\nx"  # noqa: E501
    assert boxes.only_entry(own).text == "'a'"


def test_the_debugger_steps_in_the_box_alone_and_can_be_stopped(boxes):
    boxes.run("kept", "x = 6")
    running = start(boxes, "step", "breakpoint()\ny = x * 7", "kept")
    answer(boxes, "p x * 100")
    while question := wait_until(lambda: running.done() or boxes(p.ReadQuestion())):
        if question is True:
            break
        boxes(p.AnswerQuestion(question.id, "step"))
    assert running.result().state == "ok"
    assert "600" in boxes.text("step") and ".py" not in boxes.text("step")

    running = start(boxes, "quit", "breakpoint()\nprint('went', 'on')")
    answer(boxes, "q")
    assert running.result(TIMEOUT_SECONDS).state == "interrupted"
    assert "went on" not in boxes.text("quit")

    for name, code in [("asks", "input()"), ("waits", "import pdb; pdb.set_trace()\nx = 1")]:
        running = start(boxes, name, code)
        next_question(boxes)
        boxes(p.Stop(name))
        assert running.result(TIMEOUT_SECONDS).state == "interrupted"
        assert boxes(p.ReadQuestion()) is None and boxes.box("kept").stale == ""


def test_an_error_names_my_lines_and_the_box_that_defines_a_name(boxes):
    load = boxes.new(
        "Load",
        "!true\nimport json\nfor df in [1]:\n    def parse(t):\n        return json.loads(t)",
    )
    boxes.new("Local", "def f():\n    df = 1\n[df for df in []]")

    def failure(name, code, *parents):
        boxes.run(name, code, *parents)
        return boxes.entries(name)[-1].failure

    deep = failure("Deep", "\nparse('{')", "Load")
    assert deep.frames == [
        p.BoxFrame("Deep", 2, "parse('{')"),
        p.BoxFrame("Load", 5, "return json.loads(t)"),
    ]
    assert deep.has_more and "JSONDecodeError" in deep.message
    typo = failure("Typo", "x = 1\nif")
    assert typo.frames == [p.BoxFrame("Typo", 2, "if")] and not typo.has_more

    lost = failure("Lost", "df")
    assert (lost.hint, lost.defined_by, lost.has_more) == ("Load defines df.", [load.id], False)
    assert boxes.text("Lost").endswith("Load defines df. Connect it as a parent of this box.\n")
    boxes.new("Early", "late")
    boxes.new("Late", "late = 1", "Early")
    early = failure("Early", None)
    assert "runs after this box" in early.hint and not early.defined_by
    assert failure("Unknown", "nowhere").hint == ""
    assert failure("Odd", "raise SyntaxError('odd', (3, 1, 1, 'x'))").message == "SyntaxError: odd"
    assert failure("Odder", "raise ModuleNotFoundError('odd', name=3)").package == ""


def test_variables_are_listed_also_while_a_box_runs(boxes):
    assert boxes(p.ListVariables()) == []
    top = boxes.new("top", "import os\nx = 1\n_private = 2\ntext = 'é' * 10**6")
    boxes.run("low", "x = [1, 2]", "top")
    boxes.start("busy", "while True: pass")
    x, text, shadow = boxes(p.ListVariables())
    assert x == p.Variable(top.id, "x", "int", "", "1") and shadow.preview == "[1, 2]"
    assert (text.size, len(text.preview), text.preview[-2:]) == ("1,000,000", 300, "é…")
    assert boxes(p.ListVariables("low")) == [shadow, text]
    boxes(p.Stop("busy"))


def test_no_value_breaks_or_stalls_the_list(monkeypatch):
    import pandas

    class Endless:
        def __repr__(self):
            while True:
                pass

    class Broken:
        @property
        def shape(self):
            raise SystemExit

    def describe(value):
        (found,) = variables.describe_variables({"box": {"name": value}})
        return found["size"], found["preview"]

    loop = []
    loop.append(loop)
    assert describe(pandas.DataFrame({"a": [1], "b": [2]})) == ("1 × 2", "columns: a, b")
    assert describe(Counter("baa")) == ("2", "{'b': 1, 'a': 2}")
    assert describe(loop) == ("1", "[[[...]]]")
    assert describe(Broken()) == ("", "(cannot be shown: SystemExit)")
    monkeypatch.setattr(variables, "_SECONDS_PER_VALUE", 0.01)
    assert describe(Endless()) == ("", "(too slow to show)")
