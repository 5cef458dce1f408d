import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from fieldterm.agent.providers import provider as api
from fieldterm.agent.providers.messages import HistoryMessage
from fieldterm.agent.providers.pairing import repair_pairing
from tests.agent.provider_rules import unpaired_call
from tests.agent.provider_server import ErrorReply, ModelReply, calls


def user(text="Go on"):
    return {"role": "user", "content": text}


def calling(*ids):
    made = [
        {"id": id, "type": "function", "function": {"name": "look", "arguments": "{}"}}
        for id in ids
    ]
    return {"role": "assistant", "content": "Looking.", **({"tool_calls": made} if ids else {})}


def result(id, text="seen"):
    return {"role": "tool", "tool_call_id": id, "content": text}


def repaired(*turns, renumber=False):
    items = [[HistoryMessage(message) for message in turn] for turn in turns]
    return [item.message for turn in repair_pairing(items, renumber) for item in turn]


IDS = st.sampled_from(["0", "1", "c00000001", ""])
MESSAGES = st.one_of(
    st.just(user()), IDS.map(result), st.lists(IDS, max_size=3).map(lambda ids: calling(*ids))
)
TURNS = st.lists(st.lists(MESSAGES, max_size=6).map(lambda rest: [user(), *rest]), max_size=3)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(TURNS, st.booleans())
def test_any_damaged_history_is_paired_once_and_for_all(turns, renumber):
    before = copy.deepcopy(turns)
    messages = repaired(*turns, renumber=renumber)
    assert unpaired_call(messages) == ""
    assert repaired(messages) == messages
    assert turns == before


async def test_a_strict_server_takes_damaged_histories_only_once_repaired(harness, provider, wire):
    histories = []

    @settings(derandomize=True, deadline=None, max_examples=15)
    @given(TURNS)
    def collect(turns):
        histories.append([*turns, [user()]])

    collect()
    assert any(unpaired_call([m for turn in turns for m in turn]) for turns in histories)
    provider.otherwise = lambda body: ModelReply("Fine.")
    tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
    for turns in histories:
        await api.stream(harness.models.main, repaired(*turns), tools, api.Limits(60), print)
    assert len(provider.requests) == len(histories) and not provider.violations


def test_steering_moves_after_the_results():
    damaged = [user(), calling("a", "b"), result("b"), user("Stop"), result("a")]
    assert repaired(damaged) == [user(), calling("a", "b"), result("a"), result("b"), user("Stop")]


def test_a_lone_result_becomes_a_note_and_a_lone_call_is_interrupted():
    _, note, _, answer = repaired([user(), result("x", "private"), calling("a")])
    assert note["role"] == "user" and "its call is missing" in note["content"]
    assert answer["tool_call_id"] == "a" and "interrupted" in answer["content"]


def test_ids_that_count_from_zero_in_each_turn_keep_their_own_results():
    turns = [[user(), calling("0"), result("0", text)] for text in ("first", "second")]
    messages = repaired(*turns)
    renamed = messages[4]["tool_calls"][0]["id"]
    assert messages[:3] == turns[0] and renamed != "0"
    assert messages[5] == result(renamed, "second")


async def test_a_refusal_about_pairing_gets_one_logged_repair(harness, provider):
    refusal = ErrorReply(400, "Tool call id was call_1 but must have a length of 9.")
    provider.will(calls("list_boxes"), refusal, "Done.", refusal, refusal, "Unused.")
    assert (await harness.say("Go")).reply == "Done."
    assert provider.requests[-1]["messages"][-1]["tool_call_id"] == "c00000000"
    assert "paired anew" in harness.notes
    assert "c00000000" not in json.dumps(list(harness.tree.call_ids))
    assert (await harness.say("Again")).error_kind == "refused"
    assert len(provider.requests) == 5
