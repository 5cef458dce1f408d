from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sentences import sentences_in
from fieldterm.lenses.checks import check_lens
from fieldterm.lenses.drafts import KINDS, NothingToDraftError, draft_lens, save_draft
from fieldterm.lenses.drafts.storyline import LONG_CHAT
from tests.lenses.documents import KITE
from tests.lenses.drafting import call, drafted
from tests.support import make_chat


@pytest.fixture
def tides():
    noise = "row of the tide table\n" * 150
    chat = make_chat(
        ("a", None, ("context", "Injected notice."), ("user", "/clear")),
        ("b", "a", ("user", "Hi! Can you fix the tide table? It is an hour late.")),
        (
            "c",
            "b",
            ("reply", "Let me look at the parser."),
            call("Read", "reading", noise, file_path="/sea/tides.py"),
            call("Bash", "computing", "4 run\nError: off by 3600", True, command="pytest -q"),
            call("Edit", "editing", "Error: no match", True, ("/sea/x.py",), file_path="/sea/x.py"),
        ),
        (
            "d",
            "c",
            ("reply", "The offset ignores summer time. I'll read it from the zone."),
            call("Edit", "editing", noise, changed=("/sea/tides.py",), file_path="/sea/tides.py"),
            call("Bash", "computing", "4 passed", command="pytest -q"),
            ("reply", "Perfect! I fixed the offset, and all 4 tests pass. Let me know if not."),
            ("summary", "A recap that nobody typed."),
        ),
        ("lost", "b", ("reply", "An abandoned answer.")),
        ("e", "d", ("user", "/exit"), ("context", "Bye.")),
    )
    chat.info.folder = "/sea"
    return chat


def test_a_storyline_tells_the_request_the_cause_and_the_outcome(tides):
    assert drafted(tides) == [
        ("you", "b.b0", "Can you fix the tide table? It is an hour late."),
        (
            "ai",
            "c.b0..d.b3",
            "The offset ignores summer time. I fixed the offset, and all 4 tests pass.\n\n"
            "**Changed:** `tides.py`.",
        ),
    ]


def test_trouble_tells_how_each_failure_ended(tides):
    (_, sources, tests), (_, _, edit) = drafted(tides, "trouble")
    assert sources == "c.b2, d.b0, d.b2"
    assert tests.startswith("`Bash` failed on `pytest -q` with `Error: off by 3600`.")
    assert "The offset ignores summer time." in tests
    assert tests.endswith("A later try worked.")
    assert edit.endswith("without that call succeeding.")


def test_a_complaint_is_trouble_though_no_tool_failed():
    chat = make_chat(("a", None, ("user", "The plot is stuck."), ("reply", "A lock was held.")))
    assert [text for *_, text in drafted(chat, "trouble")] == [b.text for b in chat.branch()]


def test_changes_leave_out_edits_that_failed(tides):
    assert drafted(tides, "changes") == [
        ("summary", "d.b0, d.b1", "Changed `tides.py`. The offset ignores summer time.")
    ]


def test_a_field_program_is_described_by_its_calls(library, documents):
    program = "\n<<progress>>\nRunToolProgramRequest finished (9 ms)\n- {} `SetBoxProperty` {}"
    documents.write(
        "kites",
        "<<you>>\nWiden the kite."
        + program.format("✗", '`{"box":"Sail"}` — 2 ms — span too wide')
        + program.format("✓", '`{"box":"Sail"}` — 3 ms'),
    )
    chat = library.open_chat("kites")
    assert drafted(chat, "trouble")[0][2] == (
        "`SetBoxProperty` failed with `span too wide`. A later try worked."
    )
    assert drafted(chat, "changes")[0][2] == "Changed `Sail`. Widen the kite."


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_to_say_is_a_clear_error(kind):
    with pytest.raises(NothingToDraftError, match=f"no {kind} to draft"):
        draft_lens(make_chat(("a", None, ("context", "Notice."), ("user", "/exit"))), kind)


def test_many_short_turns_are_thinned_and_all_cited():
    turns = [
        (f"n{n}", f"n{n - 1}", ("user", f"What is tide {n}?"), ("reply", f"Tide {n} is a neap."))
        for n in range(400)
    ]
    chat = make_chat(*turns)
    stats = check_lens(chat, draft_lens(chat)).stats
    assert stats["citedBlocks"] == "800"
    assert float(stats["compression"]) >= 8


def test_sentences_end_only_where_a_reader_would_stop():
    text = "Use `a. B` (see p. 4. Or not), e.g. Here. **Next** [one](http://x)!\n```\nCode.\n```"
    assert [sentence.text for sentence in sentences_in(text)] == [
        "Use `a. B` (see p. 4. Or not), e.g. Here.",
        "Next one!",
    ]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "corrections"])
def test_drafts_work_over_lenses_and_series(library, documents, kind):
    for name in ("one", "two"):
        documents.write(
            name,
            f"<<you>>\nMend sail {name}.\n<<progress>>\nRunBoxRequest failed\n"
            "<<progress>>\nEditFileRequest finished\n"
            "<<ai>>\nThe seam was broken, so I changed `sail.kt`.",
        )
        assert save_draft(library, library.open_chat(name), "story").ok
    for name in ("one#story", "series:*", "series:*@story"):
        assert drafted(library.open_chat(name), kind)


def test_a_series_of_lenses_gets_a_block_for_each_chat(library, documents):
    for name in ("one", "two"):
        documents.write(name, *KITE)
        save_draft(library, library.open_chat(name), "story")
    summary = "Sketch a kite 90 cm wide. In the end: A ribbon now trails from it."
    assert drafted(library.open_chat("series:*@story")) == [
        ("summary", f"lens:{name}#story.b0..lens:{name}#story.b3", summary)
        for name in ("one", "two")
    ]


WORDS = ["<<you>>", "`", '"', "**", "\n- ", "\n```\n", ". ", "1,2", "3.5", " a/b.py ", "\x1b", "/x"]
texts = st.lists(st.sampled_from([*WORDS, " failed ", "Word " * 40]), max_size=9).map("".join)
blocks = st.tuples(st.sampled_from(["user", "reply", "failure", "summary", "status"]), texts) | (
    st.builds(
        lambda text, failed: call("Edit", "editing", text, failed, (text,), path=text),
        texts,
        st.booleans(),
    )
)


@given(st.lists(blocks, max_size=12))
def test_any_draft_passes_with_nothing_ungrounded(spoken):
    for kind in KINDS:
        with suppress(NothingToDraftError):
            drafted(make_chat(("a", None, *spoken)), kind)


def test_storylines_of_the_long_samples_are_eight_times_shorter(archive, samples):
    index(archive, [samples / "claude-code", samples / "chatgpt"])
    chats = [archive.load(info.id) for info in archive.chats(sub_agents=True)]
    reports = [check_lens(chat, draft_lens(chat)) for chat in chats]
    assert all(report.ok and not report.ungrounded for report in reports)
    long = [report.stats for report in reports if int(report.stats["citedChars"]) >= LONG_CHAT]
    assert len(long) >= 5
    assert min(float(stats["compression"]) for stats in long) >= 8
