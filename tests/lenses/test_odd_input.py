import json

import pytest

from fieldterm.chatlog.search import parse_query
from fieldterm.errors import FieldtermError
from fieldterm.lenses.details import details_in
from fieldterm.lenses.globs import Glob
from fieldterm.lenses.search import search_chats_and_lenses
from tests.lenses.documents import lens


def test_a_record_with_an_absurd_time_does_not_break_search(archive, library, kites):
    library.save(kites, "story", lens(("t-1.b0", "Flown.")))
    library.path(kites, "story").with_suffix(".json").write_text(json.dumps({"written": 10**400}))
    assert [hit.snippet for hit in search_chats_and_lenses(archive, parse_query("flown"))] == [
        "Flown."
    ]


@pytest.mark.parametrize("written", [1000.0, "1000"])
def test_a_record_survives_a_tool_that_respells_its_numbers(library, kites, written):
    library.save(kites, "story", lens(("t-1.b0", "Flown.")))
    path = library.path(kites, "story").with_suffix(".json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"written": written}))
    record = library.read(kites, "story").record
    assert (record.written, len(record.fingerprints)) == (1000, 1)


def test_bytes_that_were_not_utf8_are_replaced(library, kites):
    assert library.save(kites, "story", lens(("t-1.b0", "Caf\udce9")), brief="Caf\udce9").ok
    saved = library.read(kites, "story")
    assert saved.blocks[0].text == saved.record.brief == "Caf?"


def test_a_name_that_is_too_many_lenses_deep_is_refused(library, kites):
    with pytest.raises(FieldtermError, match="lenses deep"):
        library.open_chat("kites" + "#story" * 2000)


def test_a_glob_of_many_stars_is_matched_without_backtracking():
    glob = Glob("*a" * 30 + "{,}" * 30 + "b")
    assert glob.matches("a" * 80 + "b") and not glob.matches("a" * 80)


def test_a_glob_is_refused_at_its_first_unclosed_bracket():
    with pytest.raises(FieldtermError, match="not closed"):
        Glob("[" * 1_000_000)


def test_long_runs_of_marks_are_read_in_one_pass(library, kites):
    assert details_in("~" * 1_000_000) == []
    library.save(kites, "story", lens(("t-1.b0", "![" * 200_000)))
    assert library.open_chat("kites#story").branch()[0].images == ()


@pytest.mark.parametrize("glob", ["{a,b}" * 40, "**a" * 40])
def test_a_glob_with_too_many_combinations_is_refused(glob):
    with pytest.raises(FieldtermError, match="combinations"):
        Glob(glob)
