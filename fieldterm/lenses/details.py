"""Finding the details in a lens block that can be checked: code, quotations, paths and numbers."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

DetailKind = Literal["code", "quotation", "path", "number"]


class Detail(NamedTuple):
    kind: DetailKind
    text: str


# A bare word with a dot is a file only if it ends like one: "e.g." and "end.Then" are prose.
_EXTENSIONS = (
    "c|cc|cfg|conf|cpp|cs|css|csv|db|docx|edn|env|gif|go|gz|h|hpp|html|ini|ipynb|java|jpeg|jpg|js|"
    "json|jsonl|jsx|kt|kts|lock|log|lua|md|mdx|mjs|pdf|php|png|py|pyi|rb|rs|rst|scss|sh|sql|stl|"
    "svg|swift|tcss|toml|ts|tsv|tsx|txt|vue|wav|webp|xlsx|xml|yaml|yml|zip"
)
_PATH_CHAR = r"[A-Za-z0-9_.@+-]"
_DETAIL = re.compile(
    rf"""
      # Code: a fenced block, or a span between backticks.
      ^[ \t]*(?P<fence>`{{3,}}+|~{{3,}}+)[^\n`]*+\n(?P<lines>(?s:.*?))(?:^[ \t]*(?P=fence)|\Z)
    | (?<!`)(?P<ticks>`+)(?!`)(?P<code>(?:[^\n]|\n(?!\n)){{1,2000}}?)(?<!`)(?P=ticks)(?!`)
      # A quotation: a line after >, or text between quotation marks.
    | ^[ \t]*>[ ]?(?P<quoted_line>[^\n]+)
    | “(?P<curly>[^“”]{{1,2000}})”
    | ‘(?P<single>(?:[^‘’\n]|’(?=\w)){{1,2000}})’(?!\w)
    | (?<![\w"])"(?P<straight>[^\s"](?:[^"\n]|\n(?!\n)){{0,2000}})"
      # Text that looks like a detail but claims nothing.
    | (?P<unchecked>
          ^\*\*(?:(?:\d+|[A-Z][a-z]{{2}})[ –]){{2,5}}\d{{4}}\*\*    # a story's dateline, which is
          (?:\ ·\ [\d,]+\ chats?)?(?:\ ·\ in\ .{{1,40}})?$       # made from the chats' times
        | data:image/[^\s)]+                              # a picture's bytes
        | ^[ \t#*_]*\d{{1,3}}[.)](?=[\s*_])                  # a list's numbering
        | (?<![\w:#/.-])[\w:#/-]+\.b\d+(?:\.\.[\w:#/-]+\.b\d+)?\b   # an address
      )
      # A URL; an absolute, home, Windows or relative path; or a bare file name.
    | (?P<path>
          \bhttps?://[^\s<>()\[\]"“”`*]+
        | (?<![\w/.~<*)\]-])(?:~|\.\.?)?(?:/{_PATH_CHAR}+){{2,}}
        | (?<![\w/.~])(?:~|\.\.?)/{_PATH_CHAR}+
        | \b[A-Za-z]:(?:\\{_PATH_CHAR}+)+
        | (?<!{_PATH_CHAR})(?<!/)(?:{_PATH_CHAR}+/)+{_PATH_CHAR}*[A-Za-z0-9]\.[a-z][a-z0-9]{{1,7}}\b
        | (?<!{_PATH_CHAR}){_PATH_CHAR}+\.(?:{_EXTENSIONS})\b
      )
      # A number that is not part of a word, a version or a hash.
    | (?<![A-Za-z0-9_])(?<![0-9A-Za-z]\.)
      (?P<number>(?>(?:[0-9]{{1,3}}(?:,[0-9]{{3}})+(?![0-9])|[0-9]+)(?:\.[0-9]+)*))
      (?![A-Za-z]*[0-9])
    """,
    re.VERBOSE | re.MULTILINE,
)
_KIND_BY_GROUP: dict[str, DetailKind] = {
    "lines": "code",
    "code": "code",
    "quoted_line": "quotation",
    "curly": "quotation",
    "single": "quotation",
    "straight": "quotation",
    "path": "path",
    "number": "number",
}


def details_in(text: str) -> list[Detail]:
    """Return each detail once, in order. A number or path within code or quotes is not separate."""
    return list(dict.fromkeys(detail for detail in _scan(text) if detail.text))


def _scan(text: str) -> Iterator[Detail]:
    for match in _DETAIL.finditer(text):
        group = match.lastgroup or ""
        if group == "lines":
            yield from (Detail("code", line.strip()) for line in match[group].splitlines())
        elif group == "path":
            yield Detail("path", match[group].rstrip(".,;:!?'").strip("_"))
        elif group in _KIND_BY_GROUP:
            yield Detail(_KIND_BY_GROUP[group], match[group].strip())
