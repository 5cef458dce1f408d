import pytest

from fieldterm.agent.providers import pictures
from fieldterm.agent.providers.messages import HistoryMessage, user_message
from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.providers.pictures import PictureLimits, Pictures
from fieldterm.blobs import store_blob
from fieldterm.settings import save_setting
from tests.agent.provider_server import ErrorReply, ModelReply, calls
from tests.agent.test_loop import PICTURE

GONE = "[Image {}: no longer attached]".format


@pytest.fixture
def blobs(tmp_path):
    return [store_blob(tmp_path, b"picture %d" % n, ".png").name for n in range(25)]


@pytest.fixture
def place(tmp_path, blobs):
    """Returns each message as its role and its parts, and how many pictures were dropped."""

    def place(*turns, **limits):
        numbers = {blob: number for number, blob in enumerate(blobs, 1)}
        placed = Pictures(tmp_path).place(list(turns), numbers, PictureLimits(**limits))
        messages = [item.message for turn in placed.turns for item in turn]
        return [
            (message["role"], parts(message["content"])) for message in messages
        ], placed.dropped

    return place


def parts(content):
    if isinstance(content, str):
        return content
    return [part.get("text", "PICTURE") for part in content]


def result(*blobs, text="seen"):
    return HistoryMessage({"role": "tool", "content": text}, pictures=blobs)


def test_a_picture_is_sent_once_after_the_run_of_results_that_first_has_it(place, blobs):
    first = [user_message("Look"), result(blobs[0]), result(blobs[0], blobs[1])]
    messages, _ = place(first, [user_message("Again"), result(blobs[1])])
    caption = "The pictures from the calls above:"
    assert messages == [
        ("user", "Look"),
        ("tool", "seen\n[Image 1]"),
        ("tool", "seen\n[Image 1]\n[Image 2]"),
        ("user", [caption, "[Image 1]", "PICTURE", "[Image 2]", "PICTURE"]),
        ("user", "Again"),
        ("tool", "seen\n[Image 2]"),
    ]


def test_the_newest_message_keeps_its_picture(place, blobs):
    messages, _ = place([user_message("This", blobs[:1])], [user_message("Still", blobs[:1])])
    assert messages == [
        ("user", "This\n[Image 1]"),
        ("user", ["[Image 1]", "PICTURE", "Still\n[Image 1]"]),
    ]


def test_the_newest_twenty_are_sent_and_a_picture_seen_again_is_new(place, blobs):
    earlier = [user_message("Look"), *map(result, blobs)]
    messages, dropped = place(earlier, [user_message("Again"), result(blobs[0])])
    assert dropped == 5 and str(messages).count("PICTURE") == 20
    assert [number for number in range(1, 26) if GONE(number) in str(messages)] == [2, 3, 4, 5, 6]


def test_a_small_window_limits_only_earlier_pictures(place, blobs):
    messages, dropped = place(
        [user_message("Old", blobs[:3])], [user_message("New", blobs[3:6])], earlier=1
    )
    assert dropped == 2 and str(messages).count("PICTURE") == 4
    assert messages[0][1] == ["[Image 3]", "PICTURE", f"Old\n{GONE(1)}\n{GONE(2)}\n[Image 3]"]


def test_a_label_from_before_a_compaction_or_from_another_chat_reads_as_gone(place, blobs):
    seed = HistoryMessage({"role": "user", "content": "Then: [Image 2]"}, is_foreign=True)
    summary = user_message("[Image 1] was red.")
    messages, _ = place([seed, summary, result(blobs[1], text="a file says [Image 1]")])
    assert messages[:3] == [
        ("user", f"Then: {GONE(2)}"),
        ("user", f"{GONE(1)} was red."),
        ("tool", "a file says [Image 1]\n[Image 2]"),
    ]


def test_a_picture_whose_file_has_gone_says_so(place, blobs, tmp_path):
    next(tmp_path.rglob(blobs[0])).unlink()
    assert place([user_message("Look", blobs[:1])]) == ([("user", f"Look\n{GONE(1)}")], 0)


async def test_pictures_through_a_real_chat(harness, provider, wire, monkeypatch):
    await harness.box("Red", PICTURE)
    twice = ModelReply(calls=[("view_output", {"box": "Red"})] * 2)
    provider.will(twice, "[Image 1] is red.", "Still.")
    await harness.say("Look")
    await harness.say("And now?")
    assert provider.sent.count("iVBOR") == 1 and provider.sent.count("[Image 1]") == 4

    provider.will("Gone.")
    monkeypatch.setattr(pictures, "_TOKENS_PER_PICTURE", 1_000_000)
    await harness.say("No room")
    assert "iVBOR" not in provider.sent and f"{GONE(1)} is red." in provider.sent
    assert harness.notes.count("not sent 1 picture") == 1

    save_setting("label_pictures", False)
    provider.will(calls("view_output", box="Red"), "Red.", "Yes.")
    await harness.say("Look again")
    assert provider.sent.count("iVBOR") == 1 and provider.sent.count("[Image 1]") == 1
    await harness.say("Thanks")
    assert "iVBOR" not in provider.sent


async def test_a_model_that_refused_a_picture_is_not_sent_it_in_each_later_turn(harness, provider):
    await harness.box("Red", PICTURE)
    provider.will(calls("view_output", box="Red"), ErrorReply(400, "no images"), "Blind.", "Yes.")
    unknown = Models(Model("openai/mine", provider.base("openai")))
    await harness.say("Look", models=unknown)
    assert (await harness.say("Sure?", models=unknown)).reply == "Yes."
    assert "iVBOR" not in provider.sent
