"""Secrets known by their place: in a URL, a header, a command, a statement or a file format."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fieldterm.chatlog.redaction.names import NameKind, is_secret, kind_of
from fieldterm.chatlog.redaction.values import LINE_NUMBER, Span, is_placeholder, is_random

_QUOTE = r"""\\{0,7}["']"""
_QUOTED = rf"""{_QUOTE}(?P<quoted>[^"'\n]{{1,200}}?){_QUOTE}"""
_WORD = r"""[^\s"'`\\]{1,2000}+"""
_ARGUMENT = rf"(?:{_QUOTED}|(?!-)(?P<bare>{_WORD}))"
_SPACE = r"""(?:["'],\ ?|\ {1,4})"""
"""Between arguments, on a command line or in a list."""
_OPTIONS = r"""\b(?:[^\n|;&]|(?<=[\\ ])\n){0,300}?[\s"']"""
_HEADER = rf"(?:{_QUOTE}\]?)?\ ?[:=,]\ {{0,4}}(?:{_QUOTE})?"


class _Place(NamedTuple):
    keywords: tuple[str, ...]
    """In lower case. The pattern is tried only where one of them stands."""
    pattern: re.Pattern[str]
    """What follows the keyword. The last group that matches is the secret."""
    kind: NameKind


def _place(keywords: str, pattern: str, kind: NameKind = "password") -> _Place:
    return _Place(tuple(keywords.split("|")), re.compile(pattern, re.VERBOSE), kind)


_PLACES = (
    _place("://", r"""[^\s:/@"]{0,100}+:([^\s/"]{1,200})@"""),
    _place("://", r"""[^\s:/@"]{1,100}+:(?!\d{1,5}[/?#,])([^\s"@…]{8,200}+)(?:@[\w-]|…)""",
        "token"),
    _place("://", r"([\w-]{20,200}+):?@", "token"),
    _place("hooks.slack.com/", r"[a-z]{1,12}/([\w/]{16,200})", "token"),
    _place("/api/webhooks/", r"\d{10,30}/([\w-]{20,200})", "token"),
    _place("api.telegram.org/bot", r"(\d{6,12}:[\w-]{20,200})", "token"),
    _place("authorization", rf"{_HEADER}(?:[A-Za-z-]{{3,12}}\ )?([\w.~+/:=-]{{8,}}+)(?<!\.)",
        "token"),
    _place("bearer ", r"\ {0,4}(?=[\w.~+/-]{0,200}?\d|[A-Za-z]{20})([\w.~+/-]{15,}[\w~+/-]=*)"),
    _place("curl|wget", rf"""{_OPTIONS}(?:-[a-zA-Z]{{0,4}}[uU]|--(?:proxy-)?user)(?:=|{_SPACE})?
        (?:{_QUOTE})?[^\s:"']{{0,100}}+:({_WORD})"""),
    _place("curl", rf"""{_OPTIONS}(?:-u|--user)\ ["']?([\w-]{{16,200}}+):(?!\w)""", "token"),
    _place("http |https ", rf"(?:\S{{1,100}}\ ){{0,4}}(?:-a|--auth)[ =][^\s:]{{1,100}}:({_WORD})"),
    _place("mysql|mariadb", rf"[a-z-]{{0,10}}{_OPTIONS}-p{_ARGUMENT}"),
    _place("7z ", rf"[a-z]{_OPTIONS}-p{_ARGUMENT}"),
    _place("sshpass", rf"{_SPACE}(?:{_QUOTE})?-p{_SPACE}?{_ARGUMENT}"),
    _place(" login|mongo|mongosh|mongodump|mongorestore", rf"{_OPTIONS}-p{_SPACE}{_ARGUMENT}"),
    _place("redis-cli", rf"{_OPTIONS}-a{_SPACE}{_ARGUMENT}"),
    _place("sqlcmd|zip|mosquitto_pub|mosquitto_sub", rf"{_OPTIONS}-P{_SPACE}{_ARGUMENT}"),
    _place("ldapsearch|ldapadd|ldapmodify", rf"{_OPTIONS}-w{_SPACE}{_ARGUMENT}"),
    _place("openssl enc", rf"{_OPTIONS}-[kK]{_SPACE}{_ARGUMENT}"),
    _place("smbclient", rf"{_OPTIONS}-U\ ?[^\s%]{{1,100}}%({_WORD})"),
    _place("htpasswd", rf"\ -[a-zA-Z]{{0,4}}b[a-zA-Z]{{0,4}}(?:\ \S{{1,200}}){{1,2}}\ {_ARGUMENT}"),
    _place("secret set", rf"{_OPTIONS}(?:-b|--body|--value){_SPACE}{_ARGUMENT}"),
    _place("vault login", rf"\ {_ARGUMENT}", "token"),
    _place("convertto-securestring", rf"\ (?:-String\ )?{_QUOTED}"),
    _place("echo ", rf"""(?:-n\ )?{_ARGUMENT}\ ?\|[^\n|]{{0,200}}?
        (?:--password-stdin|--with-token|sudo\ -S|chpasswd|passwd\ --stdin)"""),
    _place("identified ", rf"(?i:(?:with\ \w{{1,40}}\ )?by\ (?:password\ )?){_QUOTED}"),
    _place("identified by ", r"(\w{8,200}+)", "token"),
    _place("sqlplus |jdbc:oracle:thin:", r"\w{1,60}/([^\s@]{1,200})@"),
    _place("auth=|auth = |basicauth|digestauth|.login|networkcredential",
        rf"\([^,()\n]{{1,100}},\ ?{_QUOTED}\)"),
    _place("machine ", rf"\S{{1,200}}\s{{1,20}}login\ \S{{1,100}}\s{{1,20}}password\ ({_WORD})"),
    _place(":5432:|:*:", rf"[\w*-]{{1,64}}:(?:[\w*.-]{{1,64}}:){{1,2}}({_WORD})"),  # .pgpass
    _place('"kty', r"""[^{}]{0,1500}?"[dk]\\?":\ ?\\?"([\w-]{16,}+)""", "token"),  # JSON Web Keys
)  # fmt: skip
_GO_DSN = re.compile(r":([^\s:]{1,200})$")
_COOKIES = re.compile(rf"(?:cookie{_HEADER}|(?:--cookie|\ -b)\ ['\"]?)(?=[\w.-]{{1,80}}=)", re.X)
_COOKIE = re.compile(r"""([\w.-]{1,80})=([^\s;"'\\]*+)(?:; ?)?""")
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "samesite", "max-age")
_KUBERNETES_SECRET = re.compile(r"""kind\\?"?: ?\\?"?Secret\b""")
_DATA = re.compile(r"""(?<![\w-])(?:data|stringData)\\?"?:[ {]{0,3}""")
_DATA_ENTRY = re.compile(
    rf"""(?:\ {{0,2}}\r?\n{LINE_NUMBER}?(?=\ ))?\ {{0,40}}+
    \\?"?(?!(?:kind|type|apiVersion)\b)[\w.-]{{1,100}}\\?"?:\ ?\\?["']?([^\s"'\\]++)\\?["']?,?""",
    re.VERBOSE,
)


def placed_spans(text: str, lowered: str) -> Iterator[Span]:
    for place in _PLACES:
        for keyword in place.keywords:
            yield from _after_keyword(text, lowered, keyword, place)
    yield from _before_address(text)
    if "cookie" in lowered or "curl" in lowered:
        yield from _cookies(text, lowered)
    if "Secret" in text:
        yield from _kubernetes_data(text)


def _after_keyword(text: str, lowered: str, keyword: str, place: _Place) -> Iterator[Span]:
    at = 0
    while (start := lowered.find(keyword, at)) >= 0:
        at = start + len(keyword)
        if found := place.pattern.match(text, at):
            start, at = found.span(found.lastindex or 0)
            if _fits(place, text[start:at][:200]):
                yield start, at


def _fits(place: _Place, value: str) -> bool:
    return is_secret(place.kind, value, is_literal=place.kind == "password")


def _before_address(text: str) -> Iterator[Span]:
    """Go's form for a database: `user:password@tcp(host)/name`."""
    at = 0
    while (end := text.find("@tcp(", at)) >= 0:
        found = _GO_DSN.search(text, max(at, end - 200), end)
        if found and is_secret("password", found[1], is_literal=True):
            yield found.span(1)
        at = end + 1


def _cookies(text: str, lowered: str) -> Iterator[Span]:
    at = 0
    while header := _COOKIES.search(lowered, at):
        at = header.end()
        while cookie := _COOKIE.match(text, at):
            name, value, at = cookie[1], cookie[2][:200], cookie.end()
            if name.lower() in _COOKIE_ATTRIBUTES or is_placeholder(value):
                continue
            if is_random(value) or is_secret(kind_of(name) or "token", value, is_literal=False):
                yield cookie.span(2)


def _kubernetes_data(text: str) -> Iterator[Span]:
    """Every value of a Secret is one, whatever its name."""
    offset = 0
    for document in text.split("---"):
        at = 0 if _KUBERNETES_SECRET.search(document) else len(document)
        while data := _DATA.search(document, at):
            at = data.end()
            while entry := _DATA_ENTRY.match(document, at):
                at = entry.end()
                if is_secret("password", entry[1][:200], is_literal=True):
                    yield offset + entry.start(1), offset + entry.end(1)
        offset += len(document) + len("---")
