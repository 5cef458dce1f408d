import pytest

from fieldterm.lenses.drafts.replies import statements_in
from fieldterm.lenses.drafts.statements import join_statements
from tests.lenses.drafting import call, drafted
from tests.support import make_chat

OPTIONS = """Great question! The cache is rebuilt on every start.

1. **Keep it on disk** - survives a restart
2. **Warm it in the background** - no new files

Which do you prefer?"""


def coding_chat(*blocks):
    chat = make_chat(("a", None, *blocks))
    chat.info.folder = "/sea"
    return chat


def texts(*blocks):
    return [text for *_, text in drafted(coding_chat(*blocks))]


def edit(path="/sea/cache.py"):
    return call("Edit", "editing", "ok", changed=(path,), file_path=path)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Perfect! Let me check the file. The lock is never freed.", ["The lock is never freed."]),
        ("Here's what I found:\n\nThe lock is never freed.", ["The lock is never freed."]),
        ("The output now looks like:\n```\na\nb\n```", []),
        ("```\nfree(lock)\n```\nThis frees the lock in time.", []),
        ("Should the lock be freed here?", []),
        ("You're right, the lock is never freed.", ["The lock is never freed."]),
        (
            "## Summary of changes\n1. `a.py`\n   - Added a lock\n   - Removed the sleep",
            ["`a.py`: Added a lock; Removed the sleep."],
        ),
        ("## Test plan\n- [ ] Check that the lock is freed", []),
    ],
)
def test_a_reply_gives_only_statements_that_stand_alone(reply, expected):
    assert join_statements(statements_in(reply, did_work=True)) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "## Option 1: A file lock\n### Details\nThe lock is held in a file.",
        "Here's my proposal:\n\n## Storage\nThe lock is held in a file.",
        "We could hold the lock in a file.",
        "The fix is to hold the lock in a file.",
        "- Move the lock into a file",
        "**Suggested:** The lock is held in a file.",
    ],
)
def test_a_proposal_is_labelled(reply):
    _, answer = texts(("user", "How do we stop the race?"), ("reply", reply))
    assert answer.startswith("**Suggested:**")
    assert "lock" in answer


def test_a_bare_yes_is_shown_with_what_it_agreed_to_and_cites_it():
    chat = coding_chat(
        ("user", "Why is the start so slow?"),
        ("reply", "The cache is rebuilt each time. We could keep it on disk. Shall I do that?"),
        ("user", "yes"),
        edit(),
    )
    assert drafted(chat)[2] == (
        "you",
        "a.b1, a.b2",
        "“yes”, to: We could keep it on disk. Shall I do that?",
    )


def test_a_number_is_shown_as_the_option_that_it_chose():
    told = texts(("user", "Why is the start so slow?"), ("reply", OPTIONS), ("user", "2"), edit())
    assert "**Chose:** Warm it in the background - no new files." in told


def test_a_correction_a_commit_and_what_is_open_are_told():
    told = texts(
        ("user", "Keep the cache on disk."),
        edit(),
        ("reply", "The cache is now saved as a pickle."),
        ("user", "No, use JSON instead."),
        edit(),
        edit("/tmp/scratch.py"),
        call("Bash", "computing", "[main 1a2b3c4] Save as JSON", command="git commit -am x"),
        ("reply", "The cache is now JSON.\n\nShall I delete the old pickle files?"),
    )
    assert told[2:] == [
        "**Correction:** No, use JSON instead.",
        "The cache is now JSON.\n\n**Changed:** `cache.py`.\n\n"
        "**Committed:** `1a2b3c4` Save as JSON.",
        "**Left open:** Shall I delete the old pickle files?",
    ]


def test_a_rejected_plan_is_not_told_as_work():
    refusal = "The user doesn't want to proceed with this tool use."
    told = texts(
        ("user", "Speed up the start."),
        call("ExitPlanMode", "other", refusal, True, plan="# Drop the cache\nIt is deleted."),
        ("user", "Keep the cache, and load it lazily."),
        ("reply", "The cache now loads on first use."),
    )
    assert told[1] == "**Plan rejected:** Drop the cache."


def test_a_long_chat_fits_600_words_and_keeps_its_correction():
    blocks = []
    for number in range(60):
        blocks += [
            ("user", f"Tell me about the depth and the currents of harbour {number}."),
            ("reply", f"Harbour {number} has a sandy floor and gentle currents. " * 20),
        ]
    blocks[60] = ("user", "No, that is wrong: the chart gives fathoms.")
    told = texts(*blocks)
    assert sum(len(text.split()) for text in told) <= 600
    assert "**Correction:** No, that is wrong: the chart gives fathoms." in told
    assert any(text.endswith("turns omitted)*") for text in told)
    assert "Harbour 59" in told[-1]


def test_a_reply_in_another_language_is_told_by_position():
    _, answer = texts(("user", "潮汐是什么？"), ("reply", "潮汐是海水在月球引力下的周期性涨落。"))
    assert answer == "潮汐是海水在月球引力下的周期性涨落。"
