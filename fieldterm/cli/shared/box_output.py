"""Printing a box's output, as it comes or as it was left."""

import sys
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

from fieldterm.chatlog.text import escape_controls, without_colour_codes
from fieldterm.cli.shared.box_input import answer_question, answerer_name, own_question
from fieldterm.cli.shared.command import print_json, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.format import format_dropped_output
from fieldterm.errors import FieldtermError

_LOOK_SECONDS = 0.1


class _Printer:
    def __init__(self) -> None:
        self.version = 0
        self.echoed = ""
        """An answer to `input()` that the terminal has shown, and that the output will repeat."""
        self._printed: dict[int, int] = {}
        self._last = 0

    def take(self, output: p.Output) -> None:
        for entry in output.entries:
            if entry.number > self._last + 1:
                warn(format_dropped_output(output))
            self._last = max(self._last, entry.number)
            if entry.kind in ("stdout", "stderr"):
                text = entry.text[self._printed.get(entry.number, 0) :]
                self._printed[entry.number] = len(entry.text)
                text, self.echoed = text.removeprefix(self.echoed), ""
            else:
                text = f"{entry.text}: {entry.image}" if entry.image else entry.text
                text = text.removesuffix("\n") + "\n"
            stream = sys.stderr if entry.kind in ("stderr", "error", "note") else sys.stdout
            lines = escape_controls(
                without_colour_codes(text).replace("\r\n", "\n").replace("\r", "\n")
            )
            print(lines, end="", file=stream, flush=True)
            if entry.image and not entry.channel and sys.stdout.isatty():
                _print_line_art(Path(entry.image))
        self.version = output.version


def _print_line_art(path: Path) -> None:
    from rich.console import Console

    from fieldterm.braille import braille_lines

    console = Console()
    with suppress(FieldtermError, OSError):  # Its path has been printed, which is enough.
        for line in braille_lines(path.read_bytes(), console.width, console.height - 4):
            console.print(line)


def print_output(output: p.Output, as_json: bool) -> None:
    if as_json:
        print_json({"entries": output.entries, "dropped_chars": output.dropped_chars})
    else:
        _Printer().take(output)


def follow_run(
    client: Client,
    request: p.Run,
    as_json: bool,
    report_json: Callable[[object], None] = print_json,
) -> int:
    """Ctrl-C interrupts the box. A hang-up leaves it running."""
    box = client.call(p.ReadBox(request.box))
    request.box, printer = box.id, _Printer()
    earlier = client.call(p.ReadOutput(box.id, after=2**62)).run
    request.answered_by = answerer_name(client)
    running = client.request(request)

    def read_what_is_new() -> p.Output:
        return client.call(p.ReadOutput(box.id, printer.version))

    def show(output: p.Output) -> None:
        if output.run != earlier and not as_json:
            printer.take(output)

    def print_what_is_new() -> None:
        show(read_what_is_new())

    def answer(question: p.Question) -> None:
        if question.box == box.id and not as_json and sys.stdout.isatty():
            printer.echoed = answer_question(client, question, show_prompt=print_what_is_new)
        else:
            print_what_is_new()
            answer_question(client, question)

    try:
        while not wait([running], _LOOK_SECONDS).done:
            # The output may end in a password's prompt, which must wait until echo is off.
            output = read_what_is_new()
            if question := own_question(client):
                answer(question)
            else:
                show(output)
    except (KeyboardInterrupt, BrokenPipeError):
        client.call(p.Stop(box.id))
        raise
    outcome = running.result()
    if as_json:
        output = client.call(p.ReadOutput(outcome.blamed or box.id))
        entries = output.entries if output.run != earlier else []
        report_json(
            {"box": box.id, "ok": not outcome.reason, "state": outcome.state}
            | {"reason": outcome.reason, "entries": entries, "dropped_chars": output.dropped_chars}
        )
    elif outcome.blamed in ("", box.id):
        print_what_is_new()
    else:
        print_output(client.call(p.ReadOutput(outcome.blamed)), as_json=False)
    if outcome.reason:
        warn(f"fieldterm: '{box.name}' {outcome.reason}")
    return 1 if outcome.reason else 0
