"""The older transcripts, which are plain text with a heading for each speaker."""

import re
from collections.abc import Iterator

from fieldterm.chatlog.sources.cursor.rows import Json
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.encoding import as_utf8
from fieldterm.chatlog.sources.shared.input_files import InputFile

_SPEAKERS = {"user:": "user", "assistant:": "assistant", "A:": "assistant"}
_MARK = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?", re.MULTILINE)
_ARGUMENT = re.compile(r"^  (\w+): ?", re.MULTILINE)


def text_messages(reading: Reading) -> Iterator[Json]:
    """Yield messages of the shape that the newer transcripts have."""
    data = as_utf8(InputFile.from_path(reading.path).read(reading.skipped.append))
    role = ""
    lines: list[str] = []
    is_in_query = False
    for line in data.decode("utf-8", "replace").replace("\r\n", "\n").split("\n"):
        if line.rstrip() in _SPEAKERS and not is_in_query:
            if role:
                yield _message(role, "\n".join(lines))
            role, lines = _SPEAKERS[line.rstrip()], []
            continue
        lines.append(line)
        if role == "user" and "user_query>" in line:
            is_in_query = "</user_query>" not in line
    if role:
        yield _message(role, "\n".join(lines))


def _message(role: str, text: str) -> Json:
    if role == "user":
        return {"role": role, "content": text}
    opening, *marked = _MARK.split(text)
    parts: list[Json] = [{"type": "text", "text": opening}]
    for mark, body in zip(marked[::2], marked[1::2], strict=True):
        if mark == "Thinking":
            parts.append({"type": "thinking", "text": body})
        elif mark == "Tool call":
            name, *pairs = map(str.strip, _ARGUMENT.split(body))
            arguments = dict(zip(pairs[::2], pairs[1::2], strict=True))
            parts.append({"type": "tool_use", "name": name, "input": arguments})
        else:  # A result is only the tool's name. The model's next words follow it.
            parts.append({"type": "text", "text": body.partition("\n")[2]})
    return {"role": role, "content": parts}
