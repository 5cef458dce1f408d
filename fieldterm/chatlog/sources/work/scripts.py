"""Finding the commands and patches in the JavaScript of Codex's `exec` tool, without running it.

Only those that the script spells out as one string are found.
"""

import re

from fieldterm.chatlog.sources.work.patches import PATCH_OPENING

# The closing quote is optional, or a script with many that are missing would take quadratic time.
_STRING = re.compile(
    r"""(?P<raw>String\.raw)?"""
    r"""(?P<literal>"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?)""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def patches_in_script(script: str) -> list[str]:
    if "apply_patch" not in script:
        return []
    return [text for _, text in _strings(script) if PATCH_OPENING in text]


def commands_in_script(script: str) -> tuple[list[str], str]:
    """Return the commands, and the first working folder that is given for one."""
    if "exec_command" not in script and "shell_command" not in script:
        return [], ""
    strings = _strings(script)
    folder = next((text for key, text in strings if key == "workdir"), "")
    return [text for key, text in strings if key in ("cmd", "command")], folder


def _strings(script: str) -> list[tuple[str, str]]:
    """Return each string with the key that it is the value of, or with "" if it has none."""
    strings: list[tuple[str, str]] = []
    previous_end = 0
    for match in _STRING.finditer(script):
        text = match["literal"][1:-1]
        if not match["raw"]:
            text = _unescape(text)
        gap = script[previous_end : match.start()].strip()
        is_value_of_quoted_key = bool(strings) and gap == ":"
        strings.append((strings[-1][1] if is_value_of_quoted_key else _last_key(gap), text))
        previous_end = match.end()
    return strings


def _last_key(code: str) -> str:
    words = re.findall(r"\w+", code) if code.endswith(":") else []
    return words[-1] if words else ""


def _unescape(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)

    # JavaScript writes a character beyond U+FFFF as two escapes.
    units = _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace")
