"""Finding secrets by the names that they are given, in settings, code, flags, URLs and prose."""

import re
from collections.abc import Iterator

from fieldterm.chatlog.redaction.names import KEYWORDS, NameKind, classify_name, is_secret
from fieldterm.chatlog.redaction.values import LINE_NUMBER, Span, looks_like_words, looks_random

_QUOTE = r"""\\{0,7}["'`]"""
_NEXT_LINE = rf"[ \t]{{0,8}}\r?\n{LINE_NUMBER}?[ \t]{{0,40}}+"
_GAP = r"[ \t]{0,40}+"
# These patterns are matched against the text in lower case.
_END_OF_NAME = re.compile(rf"(?:{KEYWORDS})[\w-]{{0,40}}+", re.ASCII)
_SEPARATOR = re.compile(
    rf"""
    (?:{_QUOTE}\]?|\*\*|\])?
    (?: (?P<pair>
          (?: ,?(?:{_NEXT_LINE}|{_GAP})(?:{_QUOTE})?(?:parameter)?(?:value|content)(?:{_QUOTE})?
              {_GAP}[:=]
            | </\w{{1,20}}>(?:{_NEXT_LINE}|{_GAP})<(?:string|value)>
            | {_GAP}\{{(?:[^{{}}]{{0,200}}?\s)?default{_GAP}= ) )
      | (?P<element> (?:\ [^<>\n]{{0,80}})?>
          (?:<!\[cdata\[|(?:{_NEXT_LINE})?(?=[^<>\n]{{1,2000}}+(?:{_NEXT_LINE})?</)) )
      | (?P<block> :{_GAP}(?:[|>][+-]?)?{_NEXT_LINE}(?:-\ )? )
      | (?P<assigned>
          (?::\ ?&?[\w\[\]]{{3,20}}(?:\ \|\ \w{{4,9}})?\ |\ string\ )?
          {_GAP}(?:=>|[:?]=|={{1,3}}|:-|:(?!:)|：|<-)(?:\*\*(?=\ ))?
          (?:{_GAP}(?:\[|\(|secretstr\()?(?:{_NEXT_LINE})?(?={_QUOTE}))? )
      | (?P<adjacent>
          \)?{_GAP}(?:,|\(|\|\|?|\?\?|or\ ){_GAP}(?={_QUOTE}) | \ {{1,40}}\|[ ]
        | (?:\ (?:for|of|on)(?:\ \S{{1,40}}){{1,3}}?)?\ (?:is(?:\ now)?|was|to):?\ | [ \t] ) )
    {_GAP}
    """,
    re.VERBOSE,
)
"""What stands between a name and its value. The named groups are its forms.

  pair      name: DB_PASSWORD, value: …
  element   <password>…
  block     password: | with the value on the next line
  assigned  password = …
  adjacent  --password …, or "the password is …"
"""
_NAME = re.compile(r"[\w-]{0,60}", re.ASCII)
_SPACED_NAME = re.compile(r"(?:api|secret|private|access|license|encryption|master) $")
_SECRET_QUERY_PARAMETERS = (
    "key",
    "sig",
    "signature",
    "x-amz-signature",
    "x-goog-signature",
    "sid",
    "session",
)
_OPENING_QUOTE = re.compile(rf"""(?:[bru]|@)?("{{3}}|'{{3}}|{_QUOTE}|[“‘]|&quot;)""")
_CLOSING_QUOTES = {"“": "”", "‘": "’"}
_NEXT_ITEM = re.compile(rf"{_QUOTE},(?:{_NEXT_LINE}|{_GAP})(?={_QUOTE})")
# A bare value can hold punctuation, but ends where the next setting or a closing tag begins.
_BARE = re.compile(
    r"""(?:(?![;&,](?:[A-Z]?[a-z_]{2}\w{0,30}|[A-Z_]{3,30})(?:\ \w{1,12})?=[^=]
        |</|\]\]>|&amp;|[\\,]{1,8}["']|["'`](?!\w))\S)*+""",
    re.VERBOSE,
)
_CODE = re.compile(
    r"[!&*({\[]*+(?P<name>[A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[\w$]++)*+)"
    r"(?:(?P<opening>[(\[<{])|[,;)}\]|]|!?$)"
)
_NOT_IN_CODE = re.compile(r"[#%^~@]|\d[a-zA-Z]{1,2}\d|[a-z][A-Z]{2}[a-z]")
_WORD_AND_NUMBER = re.compile(r"[A-Za-z]{4,}\d+[!?#$]*")
_END_OF_LINE = re.compile(r"[ \t]{0,40}(?:\r?\n|$|#)")
_JUDGED_LENGTH = 100
"""Only this much of a value is looked at to decide whether it is a secret."""
_MAX_QUOTED_LENGTH = 8000


def assigned_spans(text: str, lowered: str, raw: str) -> Iterator[Span]:
    """Yield the span of each value that is assigned to the name of a secret.

    `text` has its escaped line breaks undone, `lowered` is that in lower case, and `raw` is the
    original. All three have the same length.
    """
    position = 0
    while keyword := _END_OF_NAME.search(lowered, position):
        position = keyword.end()
        start = _start_of_name(lowered, keyword.start())
        name = text[start:position]
        character_before = text[start - 1 : start]
        kind = classify_name(name)
        if character_before in ("?", "&") and name.lower() in _SECRET_QUERY_PARAMETERS:
            kind = "possible"
        if kind is None or not (separator := _SEPARATOR.match(lowered, position)):
            continue
        is_verb = name.lower() == "pass" and not separator["assigned"]
        is_test_result = name == "PASS" and character_before == " " and separator[0] == ": "
        if is_verb or is_test_result:
            continue
        if _OPENING_QUOTE.match(text, separator.end()):
            spans = _quoted_value_spans(raw, kind, name, separator)
        else:
            spans = _bare_value_spans(text, kind, name, character_before, separator)
        for span in spans:
            yield span
            position = span[1]


def _start_of_name(lowered: str, keyword_start: int) -> int:
    backwards = _NAME.match(lowered[max(0, keyword_start - 60) : keyword_start][::-1])
    assert backwards
    start = keyword_start - backwards.end()
    spaced = _SPACED_NAME.search(lowered, max(0, start - 12), start)
    return spaced.start() if spaced and lowered.startswith("key", start) else start


def _quoted_value_spans(
    text: str, kind: NameKind, name: str, separator: re.Match[str]
) -> Iterator[Span]:
    """Yield the span of a quoted secret, or of each one in a list."""
    # In `("password", "email")` the second may be just another name.
    is_literal = not separator["adjacent"] or name.startswith("-") or name == "PASSWORD"
    position = separator.end()
    while quote := _OPENING_QUOTE.match(text, position):
        start = quote.end()
        closing = _CLOSING_QUOTES.get(quote[1], quote[1])
        end = _end_of_quoted(text, start, closing, _JUDGED_LENGTH)
        value = text[start:end]
        # What follows `"password: "` in code is the end of a string, not the start of one.
        if value.startswith((" ", ")", ",", ";")) and not looks_random(value.split(" ")[0][1:]):
            return
        if not is_secret(kind, value, is_literal=is_literal):
            return
        end = _end_of_quoted(text, start, closing, _MAX_QUOTED_LENGTH)
        yield start, end
        is_list = "[" in separator[0][1:]
        next_item = _NEXT_ITEM.match(text, end) if is_list else None
        if not next_item:
            return
        position = next_item.end()


def _end_of_quoted(text: str, start: int, closing: str, limit: int) -> int:
    """Return the position of the closing quote, or else of the end of the line."""
    line = text[start : start + limit].partition("\n")[0]
    end = line.find(closing)
    while end > 0 and line[end - 1] == "\\":
        end = line.find(closing, end + 1)
    if end < 0:
        end = line.find(closing)
    return start + (end if end >= 0 else len(line))


def _bare_value_spans(
    text: str, kind: NameKind, name: str, character_before: str, separator: re.Match[str]
) -> Iterator[Span]:
    """Yield the span of an unquoted value, if it is a secret."""
    start = separator.end()
    end = _end_of_bare(text, start, start + _JUDGED_LENGTH)
    value = text[start:end]
    if _is_code(value):
        return
    is_flag = name.startswith("-")
    if (separator["adjacent"] or separator["block"]) and not _can_be_value(value, is_flag):
        return
    if separator[0] == "= " and "=" in value.rstrip("="):
        return  # `PASSWORD= NEXT=1` gives it no value.
    is_literal = bool(separator["element"] or separator["pair"])
    if separator[0] == "=":
        is_literal = is_flag or name.isupper() or character_before in ("?", "&", ";")
    elif separator[0] == " ":
        is_literal = is_flag and len(value) >= 10
    elif separator["assigned"] and value.isalpha() and value.islower() and len(value) >= 8:
        is_literal = ":" in separator[0] and bool(_END_OF_LINE.match(text, end))
    if is_secret(kind, value, is_literal=is_literal):
        yield start, _end_of_bare(text, start, len(text))


def _is_code(value: str) -> bool:
    """Whether a value is a call, an index or an attribute, and not a password with punctuation."""
    code = _CODE.match(value)
    if not code or _NOT_IN_CODE.search(value, code.end()):
        return False
    return bool(code["opening"] or "." in code["name"]) and looks_like_words(code["name"])


def _can_be_value(value: str, is_flag: bool) -> bool:
    """Whether the word after a name could be its value, and is not just the next word or flag."""
    if value.startswith("--") or value.endswith(":"):
        return False
    if is_flag:
        return True
    return looks_random(value) or bool(_WORD_AND_NUMBER.fullmatch(value))


def _end_of_bare(text: str, start: int, limit: int) -> int:
    match = _BARE.match(text, start, limit)
    assert match
    return start + len(match[0].rstrip(".,;&)]}\\…"))
