"""Streaming the records of the HTML log."""

import html
import re
from collections.abc import Iterator
from typing import IO
from urllib.parse import unquote

from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.sources.gemini_web.activity import Activity, chat_in
from fieldterm.chatlog.sources.gemini_web.times import looks_like_time, read_time
from fieldterm.chatlog.sources.shared.input_files import ReportProblem

_RECORD_START = b'<div class="outer-cell'
_CHUNK_BYTES = 1 << 20
_CELL_START = re.compile(r'<div class="(?:header|content)-cell[^<>]*>')
_BREAK = re.compile(r"<br\s*/?>")
_TAG = re.compile(r"<[^<>]*>")
# A prompt is escaped text, so any tag but a line break or a link belongs to what follows it.
_REPLY_START = re.compile(r"<(?!br\b|/?a\b|img\b)")
_LOCAL_FILE = re.compile(r'<(?:a|img)\b[^<>]*?\b(?:href|src)="([^":]+)"')
_FILE_COUNT = re.compile(r"\D{0,30}[0-9]{1,3}\D{0,30}")
_GENERATED_COUNT = re.compile(r"[0-9]+ generated images?\.")


def activities_in(stream: IO[bytes], report: ReportProblem) -> Iterator[Activity]:
    for number, record in enumerate(_records(stream, report), 1):
        cells = _CELL_START.split(record)
        if len(cells) < 3 or record.count("</div>") < len(cells):
            report(f"record {number} is cut off or damaged")
        else:
            yield _activity(cells[1], cells[2], cells[3:])


def _records(stream: IO[bytes], report: ReportProblem) -> Iterator[str]:
    rest = b""
    while chunk := stream.read(_CHUNK_BYTES):
        before, *records = (rest + chunk).split(_RECORD_START)
        rest = _RECORD_START + records.pop() if records else before
        for record in records:
            yield record.decode("utf-8", "replace")
        if len(rest) > MAX_LINE_BYTES:
            report(f"a record is larger than {MAX_LINE_BYTES >> 20} MB")
            rest = rest[-len(_RECORD_START) :]
    if rest.startswith(_RECORD_START):
        yield rest.decode("utf-8", "replace")


def _activity(header: str, body: str, later_cells: list[str]) -> Activity:
    body = body.replace("\r\n", "\n")
    reply_start = _REPLY_START.search(body)
    end = reply_start.start() if reply_start else len(body)
    lines = _BREAK.split(body[:end].rstrip())
    time_line = _find_time_line(lines)
    time_text = _plain(lines[time_line]).strip() if time_line < len(lines) else ""
    prompt_lines, files = _without_files(lines[:time_line])
    for preview in later_cells[:-1]:
        files += _LOCAL_FILE.findall(preview)
    return Activity(
        product=_plain(header).strip(),
        title="\n".join(map(_plain, prompt_lines)),
        chat=chat_in("".join(later_cells)),
        time=read_time(time_text),
        time_text=time_text,
        reply_html="<br>".join(lines[time_line + 1 :]) + body[end:],
        files=[unquote(html.unescape(file)) for file in files],
    )


def _find_time_line(lines: list[str]) -> int:
    """A prompt may quote a time, so take the last. With none, take the last line that has text."""
    filled = [number for number in range(1, len(lines)) if _plain(lines[number]).strip()]
    times = [number for number in filled if looks_like_time(lines[number])]
    if times:
        return times[-1]
    is_ended_by_break = bool(filled) and filled[-1] < len(lines) - 1
    return filled[-1] if is_ended_by_break else len(lines)


def _without_files(lines: list[str]) -> tuple[list[str], list[str]]:
    """Split the list of uploads, and the line that counts them, from the end of a prompt."""
    files: list[str] = []
    while len(lines) > 1:
        if linked := _LOCAL_FILE.findall(lines[-1]):
            files = linked + files
        elif not _GENERATED_COUNT.fullmatch(lines[-1].strip()):
            break
        lines.pop()
    if files and len(lines) > 1 and _FILE_COUNT.fullmatch(lines[-1]):
        lines.pop()
    if len(lines) > 1 and _GENERATED_COUNT.fullmatch(lines[-1].strip()):
        lines.pop()
    return lines, files


def _plain(markup: str) -> str:
    return html.unescape(_TAG.sub("", markup))
