"""Every secret here is invented."""

import base64
import random
import string
from collections import Counter

import pytest

from fieldterm.agent.secrets.chat_secrets import LAYERS
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.redaction.layers import LayeredRedactor

_RANDOM = random.Random(5)


def token(length, alphabet=string.ascii_letters + string.digits):
    return "".join(_RANDOM.choices(alphabet, k=length))


BODY = "\n".join(token(64) for _ in range(3))
SAMPLES = {
    "known": "it is plain-words-here.",
    "vendor": f"use shpat_{token(32, '0123456789abcdef')} now",
    "prefix": f"use ghp_{token(22)} now",
    "pem": f"-----BEGIN PRIVATE KEY-----\r\n{BODY}\n-----END PRIVATE KEY-----\nafter",
    "asn1": f"MIIEvQIBADANBg{token(50)}\n{BODY}",
    "connection": "postgres://tide:Ebb7flow9x@db.invalid/tides",
    "keyword": 'password = "Ebb7flow9x"',
    "entropy": f"then {token(48)} came",
    "personal": "write to ada@tides.invalid, card 4111 1111 1111 1111, call +44 20 7946 0000",
}


def redact(text, layers=LAYERS, allowed=(), **options):
    counts = Counter()
    redactor = LayeredRedactor(KnownSecrets(["plain-words-here"]), layers, allowed)
    return redactor.text(text, counts, **options), counts


@pytest.mark.parametrize("layer", SAMPLES)
def test_each_layer_marks_its_kind_once_and_keeps_the_lines(layer):
    text = SAMPLES[layer]
    redacted, counts = redact(text)
    assert set(counts) == {layer} and f"[REDACTED:{layer}]" in redacted
    assert redacted.count("\n") == text.count("\n")
    assert redact(redacted) == (redacted, {})
    assert layer not in redact(text, LAYERS.keys() - {layer})[1]


def test_any_mixture_is_stable_on_a_second_pass():
    for _ in range(40):
        text = _RANDOM.choice([" ", "\n", "=", ": "]).join(_RANDOM.sample([*SAMPLES.values()], 4))
        redacted, _ = redact(text)
        assert redact(redacted)[0] == redacted and redacted.count("\n") == text.count("\n")


def test_the_earlier_layer_names_an_overlap_and_all_of_it_goes():
    assert redact('password = "x9plain-words-here7Q"')[0] == 'password = "[REDACTED:known]"'


def test_a_credential_file_loses_values_of_any_name():
    text = "1:# note\n2:PORT=80\n3:export HOOK='quiet harbour'\r\n"
    assert redact(text)[0] == text
    redacted, _ = redact(text, is_credential_file=True)
    assert redacted == text.replace("quiet harbour", "[REDACTED:credential-file]")


def test_hashes_ids_pictures_paths_and_the_allow_list_pass():
    picture = base64.b64encode(_RANDOM.randbytes(300)).decode()
    text = (
        f"commit {token(40, '0123456789abcdef')} id 123e4567-e89b-42d3-a456-426614174000\n"
        f"data:image/png;base64,{picture} sha512-{token(86)}== git@tides.invalid\n"
        "src/main/java/org/Tides2/QuickBrownFoxJumpsOverLazyDogFactory 4111 1111 1111 1112\n"
        f"fixture{token(48)}"
    )
    assert redact(text, allowed=["fixture*"]) == (text, {})
    assert redact(text)[1] == {"entropy": 1}
    assert redact("plain-words-here", allowed=["*"])[0] == "[REDACTED:known]"
