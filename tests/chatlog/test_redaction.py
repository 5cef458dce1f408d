import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.tool_text import add_result, call_block, split_tool_text
from fieldterm.provider_keys import save_key
from tests.secret_forms import BEGIN, END, LOOK_ALIKES, forms, leaked, planted

BODY = "Ab+/9x" * 11
X = "h7Kq2ZxLm9Pw4TbV8nRc"


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("key=", "sk-ant-api03-" + "a1_" * 20, "\n"),
        ('"', "sk-" + "Ab" * 24, '"'),
        ("a\\n", "AKIA" + "A" * 16, ""),
        ("(", "ghp_" + "a1" * 18, ")"),
        ("", "xoxb-" + "12-ab" * 6, " "),
        ("?key=", "AIza" + "a-1" * 12, "&"),
        ("postgres://me:", "s3cr:et!", "@db/x"),
        ("https://me:", "p@ss", "@host/x"),
        ("Authorization: Bearer ", "t0" * 10, "."),
        ("-H 'authorization: bearer ", "abcdefghijklmnopqrstuvwxyz", "'"),
        ("", f"{BEGIN}\n{BODY}\nAb==\n{END}", "\nAnd then"),
        ('{"k": "', f"{BEGIN}\\n{BODY}\\n{END}", '"}'),
        ("", f"{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n{BODY}\n{END}", ""),
        ("", f"{BEGIN}\n{BODY}\n{BODY}", "\nThe output was cut here."),
    ],
)
def test_recognisable_secrets(before, secret, after):
    redactor = Redactor()
    assert redactor.text(before + secret + after) == f"{before}[REDACTED]{after}"
    assert redactor.count == 1


@pytest.mark.parametrize(
    "text",
    [
        "commit " + "3f" * 20,
        "0195c3a2-7b1e-7c3d-9f4a-2b6d8e0f1a3c toolu_01AbCdEfGhIjKlMnOpQrStUv",
        "task-runner-with-a-long-name-1 and sk-learn-is-a-library-for-models",
        "http://localhost:8080/a@b and git@example.com:me/x.git",
        'url = f"postgres://{user}:{password}@db" or "https://me:$PASS@host"',
        'headers = {"Authorization": f"Bearer {token}"}  # Bearer YOUR_ACCESS_TOKEN_HERE',
        f'start, end = "{BEGIN}", "{END}"',
        "api_key = os.environ['OPENAI_API_KEY']",
        BODY,
        *forms(LOOK_ALIKES),
    ],
)
def test_hashes_ids_and_code_are_left_alone(text):
    assert Redactor().text(text) == text


def test_known_values_come_from_the_environment_and_the_saved_keys(monkeypatch):
    values = {
        "MY_TOKEN": "plain words",
        "db_password": "hunter2!",
        "A_KEY": "short",
        "CITY": "Valparaiso",
    }
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    save_key("openai", "saved-value")
    redacted = Redactor().text(", ".join([*values.values(), "saved-\x1b[31mvalue\x1b[0m"]))
    assert redacted == "[REDACTED], [REDACTED], short, Valparaiso, [REDACTED]"


def test_a_call_keeps_its_shape_and_its_gist_holds_no_half_of_a_key(monkeypatch):
    monkeypatch.setenv("A_SECRET", secret := 'quoted "and" long ' * 3 + "end")
    block = call_block("Bash", "other", {"command": "x" * 70 + secret, "env": {"A": [secret, 1]}})
    add_result(block, secret)
    copy = (redactor := Redactor()).block(block)
    arguments = {"command": "x" * 70 + "[REDACTED]", "env": {"A": ["[REDACTED]", 1]}}
    assert split_tool_text(copy) == (arguments, "[REDACTED]")
    assert "quoted" not in copy.tool.gist and redactor.count == 3 and secret in block.text


@given(st.text())
def test_a_planted_key_never_survives_and_redacting_twice_changes_nothing(around):
    redacted = Redactor().text(f"{around} ghp_{'a1' * 18} {around}")
    assert "ghp_a1" not in redacted and Redactor().text(redacted) == redacted


@pytest.mark.parametrize("seed", range(3))
def test_no_part_of_a_planted_secret_is_left(seed):
    redacted = [(Redactor().text(text), secret) for text, secret in planted(seed)]
    assert [text for text, secret in redacted if leaked(secret, text)] == []
    assert [text for text, _ in redacted if Redactor().text(text) != text] == []


@pytest.mark.parametrize("around", ["the ropes\n{}\nmoored\n", "see\n{}", "{}\nand then more"])
def test_words_on_the_neighbouring_lines_do_not_hide_a_wrapped_key(around):
    redacted = [(Redactor().text(around.format(text)), secret) for text, secret in planted(7)]
    assert [text for text, secret in redacted if leaked(secret, text)] == []


def test_secrets_are_found_inside_a_json_string():
    redacted = [(Redactor().text(json.dumps(text, ensure_ascii=False)), s) for text, s in planted()]
    assert [text for text, secret in redacted if leaked(secret, text)] == []


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("DB_PASSWORD=", "swordfish", "\nDB_HOST=localhost"),
        ("DB_PASSWORD=", "a$b#C)d,e;f&9!x", "\nDone"),
        ("password: ", "Summer2024!", " # change it"),
        ('passphrase = "', "correct horse battery staple", '"'),
        ('{"password": "', 'ab\\"c9\\\\Zq1x', '", "user": "me"}'),
        ("Server=db;Password=", X, ";User Id=sa"),
        ("?access_token=", X, "&page=2"),
        ("<password>", X, "</password>"),
        ("Cookie: theme=dark; sessionid=", X, "; lang=en"),
        ("API_TOKEN=", X, "\n" + "3f0a" * 10),
        ("İ 日本語 ", "dp.pt." + X + X[::-1] + "a1B", " 日本語"),
        ("on `postgres://r:", X[:12], "…`"),
    ],
)
def test_only_the_secret_is_replaced(before, secret, after):
    assert Redactor().text(before + secret + after) == f"{before}[REDACTED]{after}"


@pytest.mark.parametrize(
    "arguments",
    [
        {"password": X},
        {"env": {"API_TOKEN": X}},
        {"api_keys": [X]},
        {"headers": {"Authorization": f"Basic {X}"}},
        {"headers": {"Cookie": f"theme=dark; id={X}"}},
        {"env": [{"name": "DB_PASSWORD", "value": X}]},
        {"command": ["deploy", "--password", X, "--force"]},
        {"command": ["mysql", "-u", "root", f"-p{X}"]},
        {"max_tokens": 128000, "key": "Enter", "secret": X, "token": None},
    ],
)
def test_an_argument_is_known_by_its_key_or_its_neighbours(arguments):
    copy = Redactor().block(call_block("Deploy", "other", arguments))
    expected = json.loads(json.dumps(arguments).replace(X, "[REDACTED]"))
    assert split_tool_text(copy)[0] == expected and not leaked(X, copy.tool.gist)


def test_a_secret_that_is_repeated_later_without_its_name_is_also_replaced():
    redactor = Redactor()
    redactor.text(f"DB_PASSWORD={X}")
    assert redactor.text(f"I logged in with `{X}`.") == "I logged in with `[REDACTED]`."


def test_a_key_is_found_wherever_it_lies_in_a_long_text():
    key = f"lin_api_{X}{X[::-1]}"
    for offset in range(15_940, 16_010, 7):
        assert Redactor().text(f"{'é' * offset} {key} and") == f"{'é' * offset} [REDACTED] and"


def test_a_title_made_of_several_lines_holds_no_part_of_a_secret():
    titles = [(one_line(f"Try this\n{text}", 200), secret) for text, secret in planted()]
    redacted = [(Redactor().title(title), secret) for title, secret in titles]
    assert [title for title, secret in redacted if leaked(secret, title)] == []
    plain = "Rotate the token in getUserName, as of 4fc8f30b"
    assert Redactor().title(plain) == plain


def test_a_title_cut_at_any_point_holds_no_part_of_a_secret():
    redacted = [
        (Redactor().excerpt(title), secret)
        for text, secret in planted()
        for limit in range(20, min(len(text), 100), 3)
        if (title := one_line(text, limit)).endswith("…")
    ]
    assert [title for title, secret in redacted if leaked(secret, title)] == []
    assert Redactor().excerpt("Mend the application…") == "Mend the application…"
