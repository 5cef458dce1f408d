import io
import json
import tracemalloc
from unittest.mock import patch

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fieldterm.chatlog.limits import MAX_NESTING
from fieldterm.chatlog.sources.shared import json_stream
from fieldterm.chatlog.sources.shared.encoding import open_as_utf8
from fieldterm.chatlog.sources.shared.input_files import find_files_near


def whole(title, text='a "quote" {[ \\'):
    return json.dumps({"title": title, "turns": {"n": {"parts": [text, 1.5, True]}}, "end": None})


def stream(*elements, end="]"):
    problems = []
    data = f"[{', '.join(elements)}{end}".encode()
    found = list(json_stream.stream_objects(io.BytesIO(data), "turns", problems.append))
    return [record for _, record in found], problems


def titles(records):
    return [record["title"] for record in records]


@given(st.lists(st.text(), max_size=8), st.integers(1, 40), st.booleans())
def test_chunk_boundaries_change_nothing(texts, chunk, escaped):
    records = [{"turns": [text, -1.5e-7, None], "pad": "x" * 300} for text in texts]
    with patch.object(json_stream, "CHUNK_BYTES", chunk):
        elements = (json.dumps(record, ensure_ascii=escaped) for record in records)
        assert stream(*elements) == (records, [])


@pytest.mark.parametrize(
    "damaged",
    [
        whole("b").replace("true", "tru"),
        whole("b").replace('"parts"', '"parts'),
        whole("b").replace("true]", "true"),
        whole("b")[:-1],
        whole("b").partition(", true")[0],
        whole("b").partition("quote")[0],
        '{"title": "b"}',
    ],
    ids=["token", "quote", "bracket", "brace", "open list", "open string", "no key"],
)
def test_a_damaged_record_is_named_once_and_its_neighbours_load(damaged):
    records, problems = stream(whole("a"), damaged, whole("c"), whole("d"))
    assert titles(records) == ["a", "c", "d"]
    assert [problem.partition(":")[0] for problem in problems] == ["conversation 2 ('b')"]


@given(st.data(), st.integers(1, 200))
def test_any_stretch_lost_from_one_record_costs_only_that_record(data, chunk):
    text = whole("b")
    start = data.draw(st.integers(0, len(text) - 1))
    damaged = text[:start] + text[data.draw(st.integers(start + 1, len(text))) :]
    # A known limit: this remnant is a valid string that ends inside the next record, and loses it.
    assume(damaged != '": null}')
    with patch.object(json_stream, "CHUNK_BYTES", chunk):
        records, _ = stream(whole("a"), damaged, whole("c"), whole("d"))
    assert [records[0], *records[-2:]] == [json.loads(whole(title)) for title in "acd"]


def test_each_of_several_damaged_records_is_counted():
    broken = whole("b").replace("true", "?")
    records, problems = stream("null", broken, broken, whole("d"))
    assert (titles(records), len(problems)) == (["d"], 3)


def test_a_file_cut_anywhere_keeps_what_came_before():
    last = whole("b", "é")
    for length in range(len(last)):
        records, problems = stream(whole("a"), last[:length], end="")
        assert titles(records) == ["a"]
        assert ["cut off" in problem for problem in problems] == [True], last[:length]


def test_a_utf16_file_that_ends_in_half_a_character_is_called_cut_off():
    problems = []
    file = io.BytesIO(f'[{whole("a")}, {{"title": "b", '.encode("utf-16")[:-1])
    found = list(json_stream.stream_objects(open_as_utf8(file), "turns", problems.append))
    assert (len(found), problems) == (1, ["conversation 2 ('b'): the file is cut off"])


def test_lone_surrogates_and_loose_json_are_mended():
    records, problems = stream('{"turns": ["\\ud83d", NaN, "raw\nline"]}')
    assert (records, problems) == ([{"turns": ["\ufffd", None, "raw\nline"]}], [])


@pytest.mark.parametrize(
    ("depth", "loads"), [(MAX_NESTING, True), (MAX_NESTING + 1, False), (50_000, False)]
)
def test_the_nesting_limit(depth, loads):
    deep = '{"title": "b", "turns": ' + '{"a": ' * (depth - 1) + '"[["' + "}" * depth
    records, problems = stream(whole("a"), deep, whole("c"))
    assert titles(records) == (["a", "b", "c"] if loads else ["a", "c"])
    assert problems == ([] if loads else ["conversation 2 ('b'): nested more than 200 deep"])


@pytest.mark.parametrize("size", [1 << 20, 5 << 20])
def test_a_record_past_the_size_limit_is_named(monkeypatch, size):
    monkeypatch.setattr(json_stream, "MAX_LINE_BYTES", 1 << 20)
    records, problems = stream(whole("a"), whole("b", "x" * size), whole("c"))
    assert (titles(records), problems) == (["a", "c"], ["conversation 2 ('b'): larger than 1 MB"])


def test_memory_does_not_grow_with_the_file():
    source = io.BytesIO(f"[{','.join([whole('a', 'x' * 100_000)] * 300)}]".encode())
    tracemalloc.start()
    try:
        count = sum(1 for _ in json_stream.stream_objects(source, "turns", pytest.fail))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 300
    assert peak < 8 << 20


def test_the_search_for_files_stays_near_and_follows_no_links(tmp_path):
    for name in "e/top.png", "e/a/b/near.png", "e/a/b/c/far.png", "e/notes.txt", "out/away.png":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "e/link").symlink_to(tmp_path / "out")
    (tmp_path / "e/link.png").symlink_to(tmp_path / "out/away.png")
    found = find_files_near(tmp_path / "e/chats.json", lambda name: name.endswith(".png"))
    assert [member.name for member in found] == ["top.png", "near.png"]
