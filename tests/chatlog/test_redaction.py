import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.tool_text import add_result, call_block, split_tool_text
from fieldterm.provider_keys import save_key

BODY = "Ab+/9x" * 11
BEGIN, END = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"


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
