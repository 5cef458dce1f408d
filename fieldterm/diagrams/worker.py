"""The drawing process. It reads a `Source` from each line of its input, and answers a `Drawing`."""

import resource
import signal
import sys
import textwrap
from contextlib import suppress
from pkgutil import resolve_name

import msgspec
from rich.cells import cell_len

from fieldterm.diagrams.languages import languages
from fieldterm.diagrams.maths import draw_inline_formula
from fieldterm.diagrams.model import MAX_CPU_SECONDS, MAX_LINES, Drawing, DrawingError, Source

_MAX_MEMORY_BYTES = 1 << 30
_MAX_PROBLEM_CHARS = 200


def draw(source: Source) -> Drawing:
    """This is not bounded in time. Use `Drawer` for text from outside."""
    try:
        return Drawing(_checked_lines(source))
    except DrawingError as error:
        return Drawing(problem=str(error)[:_MAX_PROBLEM_CHARS].rstrip("."))
    except (MemoryError, RecursionError):
        return Drawing(problem="it is too complex")
    except Exception:  # The libraries raise errors of many kinds on text that they do not expect.
        return Drawing(problem="it could not be parsed")


def _checked_lines(source: Source) -> list[str]:
    if source.is_inline:
        lines = draw_inline_formula(source.text)
    else:
        renderer = resolve_name(f"fieldterm.diagrams.{languages()[source.language].renderer}")
        lines = renderer(source.text, source.width)
    text = textwrap.dedent("\n".join(line.rstrip() for line in lines)).strip("\n")
    lines = text.split("\n")
    if not text:
        raise DrawingError("there is nothing in it to draw")
    if len(lines) > MAX_LINES:
        raise DrawingError(f"it is over {MAX_LINES} lines tall")
    needed = max(map(cell_len, lines))
    if needed > source.width and not source.is_inline:
        raise DrawingError(f"it needs {needed} columns, and has {source.width}")
    return lines


def main() -> None:
    with suppress(ValueError, OSError):  # macOS does not have this limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    answers, sys.stdout = sys.stdout.buffer, sys.stderr  # A library's print is not an answer.
    for line in sys.stdin.buffer:
        # Nothing handles this timer's signal, so it ends the process even inside a regex.
        signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
        drawing = draw(msgspec.json.decode(line, type=Source))
        answers.write(msgspec.json.encode(drawing) + b"\n")
        answers.flush()


if __name__ == "__main__":
    main()
