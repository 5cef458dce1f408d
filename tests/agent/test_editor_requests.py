"""Editor turns, completion, drafted documentation and naming, through litellm."""

import asyncio
import threading

import pytest

from fieldterm.agent.provenance import mark_box, read_marks
from fieldterm.agent.providers.models import Model
from fieldterm.engine import protocol as p
from fieldterm.engine.editor.completion import parse_continuations
from fieldterm.engine.editor.replies import fenced, split_reply, syntax_error
from fieldterm.engine.editor.storage import FILE, read_state
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import RevisionConflictError
from tests.agent.helpers import YES, eventually
from tests.agent.provider_server import ModelReply, calls


def propose(harness, box, kind="rewrite", instruction="double it", **more):
    request = p.ProposeEdit(box, kind, instruction, models=harness.models, permissions=YES, **more)
    return harness.do(request)


@pytest.fixture
def remote(monkeypatch):
    monkeypatch.setattr(Model, "is_remote", True)


async def test_a_turn_proposes_code_and_its_tools_cannot_edit_the_box(harness, provider):
    await harness.box("Sum", "total = 1\nprint(total)\n")
    await harness.box("Other", "x = 1")
    provider.will(
        calls("set_box", box="Sum", code="overwritten"),
        calls("delete_box", box="sum"),
        calls("set_box", box="Other", code="x = 2"),
        "Doubled.\n\n```python\ntotal = 2\nprint(total)\n```\n\nRun it.",
    )
    proposal = await propose(harness, "Sum", "change", line=2)
    assert (proposal.code, proposal.remarks) == ("total = 2\nprint(total)\n", "Doubled.\n\nRun it.")
    assert "-total = 1\n+total = 2" in proposal.diff.text and not proposal.syntax_error
    assert "about line 2:\\n```python\\nprint(total)" in provider.sent
    assert provider.sent.count("cannot be edited now") == 2
    assert (harness.code("Sum"), harness.code("Other")) == ("total = 1\nprint(total)\n", "x = 2")

    provider.will(calls("set_box", box="Sum", code="later"), "Done.")
    await harness.say("Edit it", box="Sum")
    assert harness.code("Sum") == "later"
    with pytest.raises(RevisionConflictError, match="conflicts"):
        await harness.do(p.SetCode(proposal.box, proposal.code, proposal.revision))


async def test_a_fix_gets_the_traceback_and_bad_requests_call_no_model(harness, provider):
    await harness.box("Ratio", "1 / 1")
    for arguments, message in [
        ({"kind": "fix"}, "has no error"),
        ({"instruction": " "}, "Say what"),
        ({"kind": "change", "line": 9}, "has 1 line, so it has no line 9"),
    ]:
        with pytest.raises(FieldtermError, match=message):
            await propose(harness, "Ratio", **arguments)
    assert not provider.requests

    await harness.do(p.SetCode("Ratio", "1 / 0"))
    await harness.do(p.Run("Ratio"))
    provider.will(fenced("1 / (2"), ModelReply("```python\n1 /", finish="length"))
    assert "Line 1 does not parse" in (await propose(harness, "Ratio", "fix", "")).syntax_error
    assert "ZeroDivisionError" in provider.sent
    with pytest.raises(FieldtermError, match="model's limit"):
        await propose(harness, "Ratio", "fix", "")


async def test_a_second_turn_is_refused_and_stopping_frees_the_box(harness, provider):
    await harness.do(p.NewBox("Sum", "1"))
    provider.will(ModelReply("Hm", wait=(go := threading.Event())))
    turn = asyncio.create_task(propose(harness, "Sum"))
    await eventually(lambda: provider.requests)
    with pytest.raises(FieldtermError, match="busy"):
        await propose(harness, "Sum")
    await harness.do(p.StopTurn("Sum"))
    go.set()
    with pytest.raises(FieldtermError, match="stopped"):
        await turn
    assert (await harness.call("set_box", box="Sum", code="2"))["success"]


async def test_archive_text_and_secrets_stay_on_the_machine(harness, provider, remote):
    key = "ghp_" + "q7Lm2Xv9Tb4Rk8Wd1Zc6Hn3Js5Pf0Ya2GuEe"
    await harness.do(p.NewBox("Fetch", f"token = '{key}'\nn = 1"))
    provider.will(fenced("token = '[REDACTED]'\nn = 2"))
    assert (await propose(harness, "Fetch")).code == f"token = '{key}'\nn = 2"
    assert key not in provider.sent

    box = await harness.do(p.NewBox("Quote", "said = 'a private remark'"))
    await harness.do(p.NewBox("Child", "sa", ["Quote"]))
    mark_box(harness.folder, box.id)
    provider.will(fenced("guess = 1"), "None.")
    with pytest.raises(FieldtermError, match="withheld"):
        await propose(harness, "Quote")
    with pytest.raises(FieldtermError, match="allow_remote"):
        await harness.do(p.ContinueCode("Quote", box.code, models=harness.models))
    assert await harness.do(p.ContinueCode("Child", "sa", models=harness.models)) == []
    assert "private remark" not in str(provider.requests)


async def test_a_proposal_after_archive_text_marks_its_box(harness, provider):
    quote = await harness.do(p.NewBox("Quote", "said = 'a remark'"))
    box = await harness.do(p.NewBox("Copy", "1"))
    mark_box(harness.folder, quote.id)
    provider.will(calls("read_box", box="Quote"), fenced("'a remark'"))
    await propose(harness, "Copy")
    assert box.id in read_marks(harness.folder).boxes


def test_code_is_told_from_remarks():
    code = 'text = """\n```python\nx\n```\n"""'
    assert split_reply(f"See:\n{fenced(code)}", "") == (code, "See:")
    reply = "\n".join([fenced("a = 1\nb = 2"), fenced("pip install tides now", "sh"), fenced("b")])
    assert split_reply(reply, "")[0] == "a = 1\nb = 2"
    assert split_reply("It is right as it is.", "old") == ("old", "It is right as it is.")
    with pytest.raises(FieldtermError, match="middle"):
        split_reply("```python\nx = 1\n", "")
    with pytest.raises(FieldtermError, match="erase a secret"):
        split_reply(fenced("renamed = '[REDACTED:env]'"), "key = 'abc'")
    assert not syntax_error("%pip install tides\nawait f()")


def test_continuations_lose_what_is_already_typed_or_cut_off():
    reply = f"Sum\n{fenced('n = sum(xs)')}\nAgain\n{fenced('sum(xs)')}\nCut\n```python\nma"
    assert parse_continuations(reply, "    n = ") == [p.Continuation("sum(xs)", "Sum")]


async def test_completion_uses_the_fast_model_and_each_editor_has_its_history(harness, provider):
    models = harness.models_for("openai", fast=Model("openai/small", provider.base("openai"), "k"))
    await harness.do(p.NewBox("Load", "rows = [1]"))
    await harness.do(p.NewBox("Count", "", ["Load"]))
    provider.will("".join(f"Way {n}\n{fenced(f'rows[{n}]')}\n" for n in range(4)), "No.", "No.")
    found = await harness.do(p.ContinueCode("Count", "a = 1\nprint()", 2, 6, models))
    assert [each.explanation for each in found] == ["Way 0", "Way 1", "Way 2"]
    body = provider.requests[-1]
    assert body["model"] == "small" and body["max_tokens"] == 320
    assert "print(<CURSOR>)" in provider.sent and "rows = [1]" in provider.sent
    await harness.do(p.ContinueCode("Count", "", 1, 0, models))
    assert "Way 0" in provider.sent
    await harness.do(p.ContinueCode("Load", "", 1, 0, models))
    assert "Way 0" not in provider.sent
    with pytest.raises(FieldtermError, match="no line 3"):
        await harness.do(p.ContinueCode("Load", "", 3, 0, models))


async def test_drafts_are_cached_swept_and_declined_for_good(harness, provider):
    code = "def ebb(h):\n    return h - 1\ndef flow():\n    'Rises.'\n"
    await harness.box("Tides", code)
    await harness.do(p.NewBox("Use", "ebb\nflow", ["Tides"]))
    await harness.do(p.NewBox("Library", "import colorsys\ncolorsys.rgb_to_hsv"))

    def draft(line, box="Use", column=2):
        return harness.do(p.DraftDocumentation(box, line, column, harness.models))

    provider.will("Lowers by one.", "Lowers by two.", "Converts a colour.")
    assert (await draft(1)).text == (await draft(1)).text == "Lowers by one."
    assert "return h - 1" in provider.sent and await draft(2) is None
    await harness.do(p.SetCode("Tides", code.replace("1", "2")))
    second = await draft(1)
    assert [each.text for each in read_state(harness.folder).drafts] == ["Lowers by two."]
    await harness.do(p.DeclineDraft(second.symbol, second.file))
    await harness.do(p.SetCode("Tides", "\n" + code))
    assert await draft(1) is None and not read_state(harness.folder).drafts
    assert (await draft(2, "Library", 12)).file.endswith("colorsys.py")
    assert "def rgb_to_hsv" in provider.sent and len(provider.requests) == 3

    (harness.folder / FILE).write_text('{"version": 2}')
    with pytest.raises(FieldtermError, match="version 2"):
        await draft(1)


async def test_only_an_unnamed_box_that_ran_is_named_and_only_once(harness, provider):
    def name(box):
        return harness.do(p.NameBox(box, harness.models))

    await harness.box("Untitled 1", "1")
    await harness.box("load sales", "1")
    box = await harness.do(p.NewUnnamedBox())
    assert box.name == "Untitled 2" and await name("Untitled 1") == await name(box.id) == ""
    await harness.box(box.name, "sales = [1]")
    provider.will("word " * 30, '"Load sales".')
    with pytest.raises(FieldtermError, match="no usable name"):
        await name(box.id)
    assert await name(box.id) == "Load sales 2"
    await harness.do(p.Undo())
    assert await name(box.id) == "" and "Untitled 2" in harness.names

    other = await harness.do(p.NewUnnamedBox())
    await harness.box(other.name, "2")
    provider.will(ModelReply("Late", wait=(go := threading.Event())))
    naming = asyncio.create_task(name(other.id))
    await eventually(lambda: len(provider.requests) == 3)
    await harness.do(p.RenameBox(other.id, "Mine"))
    go.set()
    assert await naming == "" and "Mine" in harness.names
