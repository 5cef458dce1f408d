import json
import threading

import pytest

from fieldterm.agent.project.consent import give_consent
from fieldterm.agent.project.settings import load_project_settings
from fieldterm.agent.providers.stream_rules import RuleMatchedError, StreamRules
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions
from fieldterm.settings import StreamRule, load_settings, settings_path
from tests.agent.provider_server import ModelReply, calls
from tests.agent.test_loop import ledger


def write_rules(path, **pattern_by_name):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "".join(
            f"[[stream_rules]]\nname = '{name}'\npatterns = ['{pattern}']\ntext = 'Mind {name}.'\n"
            for name, pattern in pattern_by_name.items()
        )
    )


def fires(pattern, text, size, source="reply", thinking=False):
    rules = StreamRules([StreamRule("rule", [pattern], "No.", thinking)], pytest.fail)
    try:
        for at in range(0, len(text), size):
            if source == "call":
                rules.on_arguments(0, text[at : at + size])
            else:
                rules.on_text(text[at : at + size], source == "thinking")
        rules.on_end()
    except RuleMatchedError:
        return True
    return False


@pytest.mark.parametrize("size", [1, 7, 5000])
@pytest.mark.parametrize(
    ("pattern", "text", "source", "expected"),
    [
        (r"\bcat\b", "a category", "reply", False),
        (r"\bcat\b", "a cat", "reply", True),
        ("^x", "a" + "x" * 1500, "reply", False),
        ("^x", "a" + "x" * 1500, "call", False),
        ("(?s)BEGIN.*END", f"BEGIN{'.' * 1500}END.", "reply", True),
        (r'(?m)^print\("é', json.dumps({"code": 'pass\nprint("é")'}), "call", True),
        (r"\n", json.dumps({"code": "\\n" * 600}), "call", False),
        ("cat", "a cat sat", "thinking", False),
    ],
)
def test_how_a_text_is_split_makes_no_difference(pattern, text, source, expected, size):
    assert fires(pattern, text, size, source) == expected


def test_thinking_is_watched_on_request():
    assert fires("cat", "a cat sat", 2, "thinking", thinking=True)


def test_a_bad_or_slow_pattern_only_warns():
    warnings = []
    rules = StreamRules([StreamRule("odd", ["(", "(a|aa)+$", "good"], "No.")], warnings.append)
    rules.on_text("a" * 80 + "!", False)
    assert "is not valid" in warnings[0] and "is too slow" in warnings[1]
    with pytest.raises(RuleMatchedError):
        rules.on_text("good.", False)
    assert len(warnings) == 2


def test_a_mistake_in_a_rule_is_named():
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text("[[stream_rules]]\nname = 'a'\npattern = 'b'\ntext = 'c'\n")
    assert "unknown field `pattern`" in load_settings().problems[0]


@pytest.mark.parametrize("api", ["openai", "anthropic", "responses", "ollama"])
async def test_a_call_that_matches_across_chunks_never_runs(harness, provider, api):
    harness.models = harness.models_for(api)
    write_rules(settings_path(), tides="high water at noon")  # A chunk has 12 characters.
    forbidden = calls("scratchpad", text="It is high water at noon today.")
    provider.will(forbidden, "I will not.")
    report = await harness.say("Note it")
    assert (report.reply, report.tool_calls, report.rounds) == ("I will not.", [], 1)
    assert "Mind tides." in provider.sent and "high water" not in provider.sent
    assert "'tides' stopped the response" in harness.notes
    assert "high water" not in await harness.command("/notes")

    provider.will(forbidden, "Done.")
    assert len((await harness.say("Do it anyway")).tool_calls) == 1  # A rule fires only once.


async def test_a_reply_is_stopped_in_mid_stream_and_at_most_three_times(harness, provider):
    write_rules(settings_path(), a="alpha", b="beta", c="gamma", d="delta")
    never = threading.Event()
    provider.will(ModelReply("alpha and", wait=never), "beta.", "gamma.", "delta.", "delta.", "Ok.")
    assert (await harness.say("Recite")).reply == "delta."
    never.set()
    assert [line["outcome"] for line in ledger(harness)] == ["stopped"] * 3 + ["ok"]
    assert (await harness.say("Again")).reply == "Ok."


async def test_a_checkouts_rules_wait_for_consent(harness, provider, tmp_path):
    root = tmp_path / "checkout"
    write_rules(root / ".fieldterm/settings.toml", theirs="alpha")
    permissions = Permissions(scope=Scope(str(root)))
    provider.will("alpha.", "alpha.", "Ok.")
    assert (await harness.say("Recite", permissions)).reply == "alpha."
    assert "/trust" in harness.notes
    give_consent(load_project_settings(root).file)
    assert (await harness.say("Recite", permissions)).reply == "Ok."
