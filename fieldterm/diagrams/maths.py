"""Draws a LaTeX formula in Unicode, on several lines or on one."""

import re
import string
import unicodedata
from collections import Counter

import regex
from texicode import arts, node_data, symbols_art
from texicode.lexer import lexer
from texicode.parser import parse
from texicode.renderer import render

from fieldterm.diagrams.model import DrawingError

_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|.", re.DOTALL)
_GROUP = r"\s*(\{(?:[^{}]++|(?-1))*\}|\w|\\[a-zA-Z]+)"
_FRACTION = regex.compile(rf"\\[dtc]?frac(?![a-zA-Z]){_GROUP}{_GROUP}")
_ROOT = regex.compile(rf"\\sqrt(?![a-zA-Z]){_GROUP}")
_SCRIPT = regex.compile(rf"(?<!\\)([_^]){_GROUP}")
_STAND_INS = {"_": "\ue000", "^": "\ue001"}
"""Private-use characters that carry a literal `_` or `^` past TeXicode's parser."""
_ATOM = re.compile(r"[\d.]+|(?:\w|\\[a-zA-Z]+)(?:[_^]\w)*")
_EQUIVALENTS = {
    r"(\\operatorname\{\w+\})(?=\s*\w)": r"\1\\,",
    r"\\overline(?=\{\w\})": r"\\bar",
    r"\\(?:operatorname\*?|textrm|textit|texttt|textbf|mbox)(?![a-zA-Z])": r"\\text",
    r"\\(?:boldsymbol|bm)(?![a-zA-Z])": r"\\mathbf",
    r"\\(?:boxed|nonumber|notag)(?![a-zA-Z])|\\label\{[^{}]*\}": "",
    r"\\tag\{([^{}]*)\}": r"\\quad(\1)",
    r"\\(?:begin|end)\{(?:equation|gather|gathered|displaymath)\*?\}": "",
    r"\\\\\[\d+\w\w\]": r"\\\\",
    r"\\[lr]vert(?![a-zA-Z])": "|",
    r"\\[lr]Vert(?![a-zA-Z])": r"\\|",
}
"""Common LaTeX that TeXicode lacks, and what it can draw with the same meaning."""
_ONE_LINE_SYMBOLS = {r"\sum": "∑", r"\prod": "∏", r"\int": "∫"}
_OPERATORS = frozenset(
    _TOKEN.findall(
        r"=<>+-\le\leq\ge\geq\ne\neq\approx\equiv\sim\propto\in\notin\subset\subseteq\to\rightarrow"
        r"\leftarrow\Rightarrow\iff\implies\mapsto\times\cdot\pm\mid\cup\cap"
    )
)
_BEFORE_A_SIGN = _OPERATORS | {"", "(", "[", ",", "^", "_", "&", "|", r"\\"}
_FUNCTIONS = frozenset(_TOKEN.findall(r"\sin\cos\tan\log\ln\exp\det\min\max\tanh"))
_SPACE = r"\,"

arts.font = arts.font_normal  # Few terminal fonts have the mathematical italics.
arts.unicode_scripts.pop("q", None)  # Or the raised q.
# TeXicode would write a subscript y as a small gamma, and has other such look-alikes.
for _letter in string.ascii_letters:
    if _small_forms := arts.unicode_scripts.get(_letter):
        arts.unicode_scripts[_letter] = [
            form if unicodedata.normalize("NFKD", form) == _letter else " " for form in _small_forms
        ]


def draw_formula(source: str, width: int) -> list[str]:
    return _draw(_with_spaces(_simplified(source)))


def draw_inline_formula(source: str) -> list[str]:
    """Write fractions with a slash and roots with brackets, so that they need only one line."""
    source = _simplified(source)
    while match := _FRACTION.search(source):
        quotient = f"{_bracketed(match[1])}/{_bracketed(match[2])}"
        before, after = source[: match.start()], source[match.end() :]
        if re.match(r"\s*(?:[\w(^]|\\[a-zA-Z])", after) or re.search(r"[\d/]\s*$", before):
            quotient = f"({quotient})"  # 1/2x would be read as 1/(2x).
        source = f"{before}{{{quotient}}}{after}"
    while match := _ROOT.search(source):
        before, after = source[: match.start()], source[match.end() :]
        gap = _SPACE if re.match(r"\s*\w", after) else ""  # √xy would be read as √(xy).
        source = f"{before}{{√{_bracketed(match[1])}}}{gap}{after}"
    source = _TOKEN.sub(lambda token: _ONE_LINE_SYMBOLS.get(token[0], token[0]), source)
    lines = _draw(_with_spaces(_SCRIPT.sub(_one_line_script, source)))
    if len(lines) != 1:
        raise DrawingError("it needs more than one line")
    (line,) = lines
    for mark, stand_in in _STAND_INS.items():
        line = line.replace(stand_in, mark)
    return [line]


def _one_line_script(script: regex.Match[str]) -> str:
    """Use Unicode's small characters if it has them all, and otherwise keep the `_` or `^`."""
    small = _draw(f"x{script[0]}")
    if len(small) == 1:
        return "{" + small[0].strip().removeprefix("x") + "}"
    argument = _SCRIPT.sub(_one_line_script, _bracketed(script[2]))
    return "{" + _STAND_INS[script[1]] + argument + "}"


def _bracketed(argument: str) -> str:
    inner = argument.removeprefix("{").removesuffix("}").strip()
    return f"{{{inner}}}" if _ATOM.fullmatch(inner) else f"({inner})"


def _simplified(source: str) -> str:
    for pattern, replacement in _EQUIVALENTS.items():
        source = re.sub(pattern, replacement, source)
    return source.strip()


def _with_spaces(source: str) -> str:
    """Space the outermost operators and the names of functions, as TeX does."""
    pieces = []
    depth = 0
    previous = ""
    for token in _TOKEN.findall(source):
        depth += (token == "{") - (token == "}")
        is_sign = token in ("+", "-") and previous in _BEFORE_A_SIGN
        is_script = previous in ("^", "_")
        is_word = token.isalnum() or token[1:].isalpha()
        if token in _OPERATORS and depth == 0 and not (is_sign or is_script):
            pieces.append(f"{_SPACE}{token}{_SPACE}")
        elif is_word and token != r"\left" and (previous in _FUNCTIONS or previous == ","):
            pieces.append(token if depth and previous == "," else f"{_SPACE}{token}")
        elif token in _FUNCTIONS and previous.isalnum():
            pieces.append(f"{_SPACE}{token}")
        else:
            pieces.append(token)
        if not token.isspace():
            previous = token
    return "".join(pieces)


def _draw(source: str) -> list[str]:
    try:
        tokens = [(kind or "symb", text) for kind, text in lexer(source, False)]
        _check_commands(tokens)
        lines = ["".join(row) for row in render(parse(tokens, False), False)]
    except (ValueError, LookupError, TypeError):
        raise DrawingError("its braces, arguments or environments could not be read") from None
    _check_nothing_is_lost(tokens, lines)
    return [line for line in lines if line.strip()] if len(lines) <= 2 else lines


def _check_commands(tokens: list[tuple[str, str]]) -> None:
    """TeXicode would draw an unknown command as a question mark."""
    for kind, name in tokens:
        is_symbol = name in symbols_art.symbols or name in arts.multi_line_leaf_commands
        if kind == "cmnd" and not is_symbol and (kind, name) not in node_data.type_dict:
            raise DrawingError(f"the command \\{name} is not known")


def _check_nothing_is_lost(tokens: list[tuple[str, str]], lines: list[str]) -> None:
    """A formula that lacks one of its letters or digits is worse than its source."""
    drawn = Counter(unicodedata.normalize("NFKD", "".join(lines)))
    written = Counter(text for kind, text in tokens if kind in ("alph", "numb") and text.isascii())
    if lost := written - drawn:
        raise DrawingError(f"its {next(iter(lost))} could not be placed")
