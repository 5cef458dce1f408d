import pytest

from fieldterm.sandbox.shell_syntax import parse


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a 1 | b && c; d &", [("a", "1"), ("b",), ("c",), ("d",)]),
        ("X=1 \\rm 'a b' \"$HOME\"/x", [("rm", "a b", "$HOME/x")]),
        ("echo $(a) `b`", [("echo", "$(a)", "`b`"), ("a",), ("b",)]),
        ("a | rm > log b", [("a",), ("rm", "b")]),
        ("for x in 1; do (a); done # b", [("a",)]),
        ("a <<E && b\nx\nE", [("a",), ("b",)]),
        ("echo '$(a)'", [("echo", "$(a)")]),
    ],
)
def test_every_command_is_found(text, words):
    assert [command.words for command in parse(text).commands] == words


@pytest.mark.parametrize(
    ("suffix", "writes"),
    [
        *[(f"{operator} f", [True]) for operator in (">", ">>", "<>", "&>", "2>", ">|", ">&")],
        ("< f", [False]),
        ("2>&1", []),
        ("2>&-", []),
        ("<<< f", []),
    ],
)
def test_redirections_read_or_write(suffix, writes):
    script = parse(f"cat {suffix}")
    assert script.understood
    assert [(found.path, found.writes) for found in script.redirections] == [
        ("f", flag) for flag in writes
    ]


def test_a_command_knows_what_feeds_it():
    assert [c.program for c in parse("a | b | /bin/sh").commands[2].piped_from] == ["a", "b"]
    assert [c.program for c in parse("a <<E | sh\nx\nE").commands[1].piped_from] == ["a"]
    for text in ("sh <(a)", "sh < <(a)", 'eval "$(a)"'):
        assert [c.program for c in parse(text).commands[0].substituted] == ["a"]
    assert [c.function for c in parse("f() { a; }; f").commands] == ["f", ""]


def test_bad_syntax_is_reported():
    assert not parse("if (").understood


def test_a_long_chain_is_followed_to_its_function_and_its_pipe():
    script = parse("f() { { " + "a && " * 600 + "b; }; }; c | { " + "a && " * 600 + "d; }")
    assert script.understood and len(script.commands) == 1203
    assert script.commands[0].function == "f"
    assert [command.words for command in script.commands[-601].piped_from] == [("c",)]
