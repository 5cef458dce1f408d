"""Finding secrets by their context: in a URL, a header, a command, SQL or a file format."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fieldterm.chatlog.redaction.names import NameKind, classify_name, is_secret
from fieldterm.chatlog.redaction.values import LINE_NUMBER, Span, is_placeholder, looks_random

_QUOTE = r"""\\{0,7}["']"""
_QUOTED = rf"""{_QUOTE}(?P<quoted>[^"'\n]{{1,200}}?){_QUOTE}"""
_WORD = r"""[^\s"'`\\]{1,2000}+"""
_ARGUMENT = rf"(?:{_QUOTED}|(?!-)(?P<bare>{_WORD}))"
_SPACE = r"""(?:["'],\ ?|\ {1,4})"""
"""What separates two arguments, on a command line or in a list."""
_OPTIONS = r"""\b(?:[^\n|;&]|(?<=[\\ ])\n){0,300}?[\s"']"""
"""Any other options between a command's name and the one that takes the secret."""
_HEADER = rf"(?:{_QUOTE}\]?)?\ ?[:=,]\ {{0,4}}(?:{_QUOTE})?"


class _Rule(NamedTuple):
    keywords: tuple[str, ...]
    """Lower-case words. The pattern is tried only where one of them occurs."""
    pattern: re.Pattern[str]
    """Matches what follows the keyword. The last group that matches is the secret."""
    kind: NameKind


def _rule(keywords: str, pattern: str, kind: NameKind = "password") -> _Rule:
    return _Rule(tuple(keywords.split("|")), re.compile(pattern, re.VERBOSE), kind)


_RULES = (
    _rule("://", r"""[^\s:/@"]{0,100}+:([^\s/"]{1,200})@"""),
    _rule("://", r"""[^\s:/@"]{1,100}+:(?!\d{1,5}[/?#,])([^\s"@…]{8,200}+)(?:@[\w-]|…)""",
        "token"),
    _rule("://", r"([\w-]{20,200}+):?@", "token"),
    _rule("hooks.slack.com/", r"[a-z]{1,12}/([\w/]{16,200})", "token"),
    _rule("/api/webhooks/", r"\d{10,30}/([\w-]{20,200})", "token"),
    _rule("api.telegram.org/bot", r"(\d{6,12}:[\w-]{20,200})", "token"),
    _rule("authorization", rf"{_HEADER}(?:[A-Za-z-]{{3,12}}\ )?([\w.~+/:=-]{{8,}}+)(?<!\.)",
        "token"),
    _rule("bearer ", r"\ {0,4}(?=[\w.~+/-]{0,200}?\d|[A-Za-z]{20})([\w.~+/-]{15,}[\w~+/-]=*)"),
    _rule("curl|wget", rf"""{_OPTIONS}(?:-[a-zA-Z]{{0,4}}[uU]|--(?:proxy-)?user)(?:=|{_SPACE})?
        (?:{_QUOTE})?[^\s:"']{{0,100}}+:({_WORD})"""),
    _rule("curl", rf"""{_OPTIONS}(?:-u|--user)\ ["']?([\w-]{{16,200}}+):(?!\w)""", "token"),
    _rule("http |https ", rf"(?:\S{{1,100}}\ ){{0,4}}(?:-a|--auth)[ =][^\s:]{{1,100}}:({_WORD})"),
    _rule("mysql|mariadb", rf"[a-z-]{{0,10}}{_OPTIONS}-p{_ARGUMENT}"),
    _rule("7z ", rf"[a-z]{_OPTIONS}-p{_ARGUMENT}"),
    _rule("sshpass", rf"{_SPACE}(?:{_QUOTE})?-p{_SPACE}?{_ARGUMENT}"),
    _rule(" login|mongo|mongosh|mongodump|mongorestore", rf"{_OPTIONS}-p{_SPACE}{_ARGUMENT}"),
    _rule("redis-cli", rf"{_OPTIONS}-a{_SPACE}{_ARGUMENT}"),
    _rule("sqlcmd|zip|mosquitto_pub|mosquitto_sub", rf"{_OPTIONS}-P{_SPACE}{_ARGUMENT}"),
    _rule("ldapsearch|ldapadd|ldapmodify", rf"{_OPTIONS}-w{_SPACE}{_ARGUMENT}"),
    _rule("openssl enc", rf"{_OPTIONS}-[kK]{_SPACE}{_ARGUMENT}"),
    _rule("smbclient", rf"{_OPTIONS}-U\ ?[^\s%]{{1,100}}%({_WORD})"),
    _rule("htpasswd", rf"\ -[a-zA-Z]{{0,4}}b[a-zA-Z]{{0,4}}(?:\ \S{{1,200}}){{1,2}}\ {_ARGUMENT}"),
    _rule("secret set", rf"{_OPTIONS}(?:-b|--body|--value){_SPACE}{_ARGUMENT}"),
    _rule("vault login", rf"\ {_ARGUMENT}", "token"),
    _rule("convertto-securestring", rf"\ (?:-String\ )?{_QUOTED}"),
    _rule("echo ", rf"""(?:-n\ )?{_ARGUMENT}\ ?\|[^\n|]{{0,200}}?
        (?:--password-stdin|--with-token|sudo\ -S|chpasswd|passwd\ --stdin)"""),
    _rule("identified ", rf"(?i:(?:with\ \w{{1,40}}\ )?by\ (?:password\ )?){_QUOTED}"),
    _rule("identified by ", r"(\w{8,200}+)", "token"),
    _rule("sqlplus |jdbc:oracle:thin:", r"\w{1,60}/([^\s@]{1,200})@"),
    _rule("auth=|auth = |basicauth|digestauth|.login|networkcredential",
        rf"\([^,()\n]{{1,100}},\ ?{_QUOTED}\)"),
    _rule("machine ", rf"\S{{1,200}}\s{{1,20}}login\ \S{{1,100}}\s{{1,20}}password\ ({_WORD})"),
    _rule(":5432:|:*:", rf"[\w*-]{{1,64}}:(?:[\w*.-]{{1,64}}:){{1,2}}({_WORD})"),  # .pgpass
    _rule('"kty', r"""[^{}]{0,1500}?"[dk]\\?":\ ?\\?"([\w-]{16,}+)""", "token"),  # JSON Web Keys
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


def context_spans(text: str, lowered: str) -> Iterator[Span]:
    for rule in _RULES:
        for keyword in rule.keywords:
            yield from _apply_rule(text, lowered, keyword, rule)
    yield from _go_database_passwords(text)
    if "cookie" in lowered or "curl" in lowered:
        yield from _cookie_values(text, lowered)
    if "Secret" in text:
        yield from _kubernetes_data(text)


def _apply_rule(text: str, lowered: str, keyword: str, rule: _Rule) -> Iterator[Span]:
    position = 0
    while (start := lowered.find(keyword, position)) >= 0:
        position = start + len(keyword)
        if match := rule.pattern.match(text, position):
            start, position = match.span(match.lastindex or 0)
            value = text[start:position][:200]
            if is_secret(rule.kind, value, is_literal=rule.kind == "password"):
                yield start, position


def _go_database_passwords(text: str) -> Iterator[Span]:
    """Find the password in Go's address of a database, `user:password@tcp(host)/name`."""
    position = 0
    while (end := text.find("@tcp(", position)) >= 0:
        match = _GO_DSN.search(text, max(position, end - 200), end)
        if match and is_secret("password", match[1], is_literal=True):
            yield match.span(1)
        position = end + 1


def _cookie_values(text: str, lowered: str) -> Iterator[Span]:
    position = 0
    while header := _COOKIES.search(lowered, position):
        position = header.end()
        while cookie := _COOKIE.match(text, position):
            name, value = cookie[1], cookie[2][:200]
            position = cookie.end()
            if name.lower() in _COOKIE_ATTRIBUTES or is_placeholder(value):
                continue
            if looks_random(value) or is_secret(
                classify_name(name) or "token", value, is_literal=False
            ):
                yield cookie.span(2)


def _kubernetes_data(text: str) -> Iterator[Span]:
    """Find the values of a Kubernetes Secret, which are all secrets whatever their names."""
    offset = 0
    for document in text.split("---"):
        position = 0 if _KUBERNETES_SECRET.search(document) else len(document)
        while data := _DATA.search(document, position):
            position = data.end()
            while entry := _DATA_ENTRY.match(document, position):
                position = entry.end()
                if is_secret("password", entry[1][:200], is_literal=True):
                    yield offset + entry.start(1), offset + entry.end(1)
        offset += len(document) + len("---")
