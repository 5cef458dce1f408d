"""The check of claims, with the real entailment model."""

import json
import re

import pytest

from fieldterm.chatlog.model import Block, Tool
from fieldterm.errors import FieldtermError
from fieldterm.lenses.claims.check import claims_in, load_installed_model
from fieldterm.lenses.claims.entailment import EntailmentModel
from fieldterm.lenses.claims.model_files import find_model
from fieldterm.lenses.claims.passages import PassageIndex
from fieldterm.lenses.claims.support import MIN_SUPPORT, measure_support

TURN = [
    Block("user", "The tide table is a day late. Could you find out why?"),
    Block("tool", "pytest\nFAILED test_rollover\n3 tests failed in 0.2s", Tool("Bash")),
    Block(
        "reply",
        "The dates slip because the parser ignores the time zone.\n\n"
        "I removed the old cache.\n\nBest plan: move the parser to its own module. Shall I?",
    ),
]


def test_false_sentences_are_told_from_true_ones(claims_model):
    model = load_installed_model()
    index = PassageIndex(TURN)
    true = [
        "Some tests failed.",
        "Ignoring the time zone makes the dates slip.",
        "The old cache was deleted.",
        "The assistant proposed moving the parser to its own module.",
    ]
    false = [
        "The tests passed.",
        "The parser respects the time zone.",
        "The parser was moved to its own module.",
        "The tide table was sold to a museum.",
        "Penguins enjoy jazz.",
    ]
    flagged = [s for s in true + false if measure_support(s, index, model).score < MIN_SUPPORT]
    assert flagged == false


def test_the_graph_gives_each_of_the_three_answers(claims_model):
    model = EntailmentModel(claims_model)
    passage = "The parser ignores the time zone, so some dates slip by a day."
    assert model.judge(passage, "Some dates slip.").entailment > 0.8
    assert model.judge(passage, "No date ever slips.").contradiction > 0.8
    assert sum(model.judge(passage, "The parser is ten years old and was written in Ohio.")) < 0.5
    assert 0 <= model.judge("word " * 5000 + "\ud800", "字" * 5000).entailment <= 1


@pytest.mark.parametrize("label", ["", "The fix: "])
def test_a_copied_sentence_needs_no_model(label):
    support = measure_support(f"{label}I removed the old cache", PassageIndex(TURN), model=None)
    assert support.score >= MIN_SUPPORT


def test_only_statements_are_claims():
    text = "## The tests passed\nWhat went wrong:\n- The cache was stale. Was it the zone?\nDone."
    text += "\n*(two turns omitted)*\nChanged: `a.py`, `b.py`, `c.py`."
    assert claims_in(f"{text}\n```\nthe code is here\n```") == ["The cache was stale."]


def test_passages_come_from_tables_and_the_end_of_a_long_log():
    log = Block("tool", "compiling\n" * 5000 + "linker crashed", Tool("Bash"))
    table = Block("reply", "| Step | Result |\n|---|---|\n| **Upload** | skipped |")
    index = PassageIndex([log, table])
    (passage,) = index.best("The linker crashes.", 3, max_lines=3)
    assert (passage.block, passage.text) == (log, "linker crashed")
    (passage,) = index.best("Uploading was skipped.", 3, max_lines=1)
    assert (passage.block, passage.text) == (table, "Upload , skipped")


def test_a_wrong_model_is_named(claims_model, tmp_path):
    assert find_model("invented/model") is None
    with pytest.raises(FieldtermError, match="neither a folder nor a name"):
        find_model("/no/such/folder")
    with pytest.raises(FieldtermError, match=re.escape("has no config.json")):
        find_model(str(tmp_path))

    config = json.loads((claims_model / "config.json").read_text())
    (tmp_path / "tokenizer.json").symlink_to(claims_model / "tokenizer.json")
    (tmp_path / "model.safetensors").write_text("cut short")
    for change, cause in [
        ({"model_type": "deberta"}, "deberta"),
        ({"id2label": {"0": "good", "1": "bad"}}, "labels"),
        ({}, "header"),
    ]:
        (tmp_path / "config.json").write_text(json.dumps(config | change))
        with pytest.raises(FieldtermError, match=f"Cannot load the entailment model.*{cause}"):
            EntailmentModel(tmp_path)
