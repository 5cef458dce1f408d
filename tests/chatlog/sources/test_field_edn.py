import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.limits import MAX_NESTING
from fieldterm.chatlog.sources.field.edn import EdnError, Tagged, parse_edn


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{:a 1, "b" {"c" 2 :d 3}}', {"a": 1, "b": {"c": 2, "d": 3}}),
        ("[(1) #{2} nil true false]", [[1], [2], None, True, False]),
        ("[-1 +2 0.5 1e3 1. 0x1 -]", [-1, 2, 0.5, 1000.0, "1.", "0x1", "-"]),
        ('; note "\n[a;b\n c"d"e#{}] ; end', ["a", "c", "d", "e", []]),
        ('#new/thing #afield/box "k"', Tagged("new/thing", Tagged("afield/box", "k"))),
        (r'"\" \\ \/ \n\r\t\b\f \u00e9 \ud83e\ude81"', '" \\ / \n\r\t\b\f é 🪁'),
        (r'"\ud83e"', "\ufffd"),
        ('"raw\né ;[#"', "raw\né ;[#"),
        ("{[1] 2}", {"[1]": 2}),
    ],
)
def test_values(text, value):
    assert parse_edn(text) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{} []", r"after the one top value \(character 4\)"),
        (r'"\q"', "escape"),
        ('["open', "never closed"),
        ("[1 2", "ends in the middle"),
        ("[1}", "unexpected '}'"),
        ("]", "unexpected ']'"),
        ("[#tag]", "unexpected ']'"),
        ("{:a}", "no value"),
        (" ; nothing", "empty"),
        pytest.param("[" * 100_000, f"more than {MAX_NESTING} deep", id="brackets"),
        pytest.param("#t " * 100_000, f"more than {MAX_NESTING} deep", id="tags"),
    ],
)
def test_errors_name_their_cause(text, cause):
    with pytest.raises(EdnError, match=cause):
        parse_edn(text)


@given(st.recursive(st.text() | st.integers() | st.booleans(), st.lists))
def test_json_lists_are_edn(value):
    assert parse_edn(json.dumps(value)) == value


@given(st.text('[]{}()#";:\\, \nau1'))
def test_any_text_parses_or_is_refused(text):
    try:
        value = parse_edn(text)
    except EdnError as error:
        assert str(error)
    else:
        assert parse_edn(f"[{text}\n]") == [value]
