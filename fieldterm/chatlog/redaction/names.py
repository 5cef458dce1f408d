"""Deciding whether a name, such as `DB_PASSWORD`, holds a secret, and whether a value is one."""

import re
from functools import lru_cache
from typing import Literal

from fieldterm.chatlog.redaction.values import (
    is_placeholder,
    looks_like_words,
    looks_random,
    split_words,
)

NameKind = Literal["password", "token", "possible"]
"""A password can be any text, a token looks generated, and a possible secret must also be long."""

KEYWORDS = (
    r"p(?:ass(?!e[sd]|ing)|w|sk|at\b|epper)|token|key|cred|auth(?!or)|mnemonic|jwt"
    r"|s(?:ecret|(?:ig|ignature|id|ession)(?==)|ess(?:ion)?id|alt)"
)
"""A lower-case pattern that every name of a secret contains."""
_PASSWORD = re.compile(
    r"(?:password|passwd|passphrase|passcode|secret|mnemonic)$"
    r"|^(?:db|ssh|store|key|require|user|admin|root|smtp)?(?:pass|pwd?)$|^psk$"
)
_TOKEN = re.compile(
    r"(?:token|credential|sessionid|sessid)$|^(?:cred|(?:master|o)?auth|jwt|pat|pepper)$"
    r"|(?:api|secret|private|priv|access|account|signing|encryption|master|licen[sc]e|auth|app"
    r"|client|shared|subscription|service|admin|session|hmac|jwt|deploy|consumer|role)key$"
)
_QUALIFIERS = re.compile(r"\d+|value|data|base|b|hex|raw|plain|text|string|str|prod|dev|live")
_NOT_SECRET = re.compile(
    r"\b(?:public|pub|publishable|site|foreign|cache|sort|partition|idempotency|object|row|query"
    r"|storage|dedupe?|lookup|routing|issue|translation|host|gpg|hashed) key"
    r"|\b(?:page|next|continuation|pagination|cursor|sync|cancellation|[be]os|pad|unk) token"
    r"|\b(?:id|ids|uuid|hash|sha|digest|checksum|fingerprint|name|file|path|dir|url|uri|arn|ref"
    r"|type|version|prefix|pattern|regex|format|count|limit|usage|at|time|date|address|commit)$"
)
_MENTIONS_SECRETS = re.compile(r"pass|secret|token|key|cred|\bpwd", re.IGNORECASE)
_COMMON_WORDS = re.compile(
    r"string|number|boolean|integer|object|unknown|undefined|null|none|true|false|required|optional"
    r"|include|omit|same-origin|inherit|default|hidden|empty|missing|invalid|incorrect|provided"
    r"|enabled|disabled|unset|prompt|bytes|text|varchar|value|write|read",
    re.IGNORECASE,
)
_PATH = re.compile(r"(?:~|\.{0,2}|[A-Z]:)[/\\][\w./\\ -]*")
_MIN_PASSWORD_LENGTH = 4
_MIN_POSSIBLE_SECRET_LENGTH = 16


@lru_cache(maxsize=4096)
def classify_name(name: str) -> NameKind | None:
    """Return the kind of secret that a variable of this name would hold, or None."""
    words = split_words(name)
    while len(words) > 1 and _QUALIFIERS.fullmatch(words[-1]):
        words.pop()
    if not words or name in ("PWD", "OLDPWD"):
        return None
    if words[-2:] == ["session", "id"]:  # A chat's id. Session cookies have their own rule.
        return None
    if _NOT_SECRET.search(" ".join(words)):
        return None
    last = words[-1] if words[-1].endswith("ss") else words[-1].removesuffix("s")
    if _PASSWORD.search(last):
        is_plural = last != words[-1]
        return "token" if is_plural else "password"
    if name.lower() == "sessionid":
        return "token" if name.islower() else None
    if _TOKEN.search(last) or (last == "key" and _TOKEN.search("".join(words[-2:-1]) + last)):
        return "token"
    if last == "salt" or (last == "key" and (len(words) > 1 or name.isupper())):
        return "possible"
    if any(word in ("password", "secret", "token", "apikey") for word in words):
        return "possible"
    return "possible" if "api key" in " ".join(words) else None


def is_secret(kind: NameKind, value: str, *, is_literal: bool) -> bool:
    """Whether a value is a secret of this kind.

    `is_literal` says that the value is certainly a string, and not a variable or the next word of a
    sentence.
    """
    if len(value) < _MIN_PASSWORD_LENGTH or is_placeholder(value) or _COMMON_WORDS.fullmatch(value):
        return False
    if _PATH.fullmatch(value) and looks_like_words(value.replace("\\", "/").lstrip("~")[2:]):
        return False
    if kind == "possible":
        return len(value) >= _MIN_POSSIBLE_SECRET_LENGTH and looks_random(value)
    if kind == "token":
        return _is_token(value, is_literal)
    return _is_password(value, is_literal)


def _is_token(value: str, is_literal: bool) -> bool:
    if looks_random(value):
        return True
    is_one_word = value.isalnum() and not (value.isdigit() or _MENTIONS_SECRETS.search(value))
    return is_one_word and len(value) >= 12 and (is_literal or any(map(str.isdigit, value)))


def _is_password(value: str, is_literal: bool) -> bool:
    has_digit = any(map(str.isdigit, value))
    if " " in value:  # A passphrase, unless it is a label or a message.
        return is_literal and not (_MENTIONS_SECRETS.search(value) or _is_sentence(value))
    if looks_random(value):
        return True
    if looks_like_words(value) and _MENTIONS_SECRETS.search(value):
        is_name = "_" in value or "." in value or not value.islower() or len(value) < 10
        return is_literal and (has_digit or not is_name)
    if is_literal:
        return any(map(str.isalnum, value)) and not (value.isupper() and "_" in value)
    has_symbol = any(symbol in value[1:] for symbol in "!@#$%^&")
    return (has_digit or has_symbol) and len(value) >= 6 and "." not in value


def _is_sentence(value: str) -> bool:
    return value[0].isupper() and all(map(looks_like_words, re.findall(r"[\w-]{8,}", value)))
