import io

import pytest

from tests.lenses.documents import KITE, Documents, lens

STORY = lens(("t-1.b0..t-2.b1", "A kite of 95 cm in `kite.svg`."))


@pytest.fixture(autouse=True)
def documents(archive, tmp_path):
    documents = Documents(archive, tmp_path / "documents")
    documents.write("kites", *KITE)
    return documents


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "lens.md"
    path.write_text(STORY)
    return path


def test_check_reports_and_saves_nothing(run, file):
    outcome = run("lens", "check", "kites", file, "--json")
    assert outcome.code == 0
    assert list(outcome.json) == ["ok", "problems", "ungrounded", "stats"]
    assert outcome.json["ungrounded"] == [{"block": 0, "text": "95"}]
    assert run("lens", "list", "--json").json == []


def test_write_then_read_and_list(run, file):
    assert "Saved kites#story" in run("lens", "write", "kites", "story", file).out
    assert run("lens", "read", "kites", "story").out == STORY
    assert run("lens", "read", "kites", "story", "--json").json["markup"] == STORY
    assert run("lens", "list").out == "kites#story\n"
    (row,) = run("lens", "list", "kites", "--json").json
    assert (row["chat"], row["name"], row["stale"]) == ("kites", "story", False)


def test_a_refusal_gives_every_reason_and_keeps_the_saved_lens(run, file):
    run("lens", "write", "kites", "story", file)
    file.write_text("<<you>>\nUncited.\n" + lens(("t-9.b0", "Lost.")))
    outcome = run("lens", "write", "kites", "story", file)
    assert (outcome.code, outcome.out) == (1, "")
    assert "block 0 has no sources" in outcome.err
    assert "block 1 cites t-9.b0" in outcome.err
    assert run("lens", "read", "kites", "story").out == STORY


def test_standard_input_in_utf16(run, monkeypatch):
    saved = STORY.replace("\n", "\r\n").encode("utf-16")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(saved)))
    assert run("lens", "write", "kites", "story", "-").code == 0
    assert run("lens", "read", "kites", "story").out == STORY


def test_a_draft_says_where_the_lens_that_it_replaced_is(run, file, archive):
    run("lens", "write", "kites", "story", file)
    outcome = run("lens", "draft", "kites", "story", "--json")
    (kept,) = archive.folder.glob("lenses/*/previous/*")
    assert (outcome.code, outcome.json["ungrounded"]) == (0, [])
    assert str(kept) in outcome.err
    assert kept.read_text() == STORY
    assert "Give it a ribbon." in run("lens", "read", "kites", "story").out


def test_writing_a_stale_lens_again_unchanged_marks_it_up_to_date(run, file, documents):
    run("lens", "write", "kites", "story", file)
    documents.write("kites", *KITE, "\n<<you>>\nPaint it.")
    assert "stale: the chat has 1 new block" in run("lens", "list").out
    file.write_text(STORY + lens(("t-1.b0", "An aside.")))
    assert "still stale" in run("lens", "write", "kites", "story", file).err
    assert "up to date" in run("lens", "write", "kites", "story", file).err
    assert run("lens", "list").out == "kites#story\n"


def test_one_unreadable_lens_does_not_stop_the_list(run, file, archive):
    for name in ("bad", "good"):
        run("lens", "write", "kites", name, file)
    next(archive.folder.glob("lenses/*/bad.md")).write_bytes(b"\xff")
    bad, good = run("lens", "list", "--json").json
    assert "not UTF-8" in bad["reasons"][0]
    assert not good["stale"]


def test_escape_sequences_are_shown_and_not_obeyed(run, file):
    file.write_text(lens(("t-1.b0", "\x1b[2J")))
    run("lens", "write", "kites", "story", file)
    assert "␛[2J" in run("lens", "read", "kites", "story").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "kites", "absent.md"], "absent.md: No such file"),
        (["read", "kites", "plot"], "no lens 'plot'"),
        (["list", "boats"], "boats"),
        (["draft", "kites", "a/b"], "cannot name a lens"),
        (["draft", "kites", "bad", "--kind", "trouble"], "nothing failed"),
    ],
)
def test_failures_name_their_cause(run, arguments, cause):
    outcome = run("lens", *arguments)
    assert outcome.code == 1
    assert cause in outcome.err
