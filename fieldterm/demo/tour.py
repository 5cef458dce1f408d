"""The demo's chat: a tour of the agent, in which a script plays the model."""

from pathlib import Path

from fieldterm.agent.providers.models import Models, Script, ScriptStep
from fieldterm.agent.types import TurnResult
from fieldterm.files import read_text

WELCOME = "A script plays the model here; the tools, boxes and rewinds are real. Enter goes on."
_WRITE, _HIGH, _LOW = "Write a tool that logs tides.", "Log a high tide.", "Log a low tide."
# What to send next, and why.
_STOPS = [
    (_WRITE, "it writes a box and runs it"),
    (_HIGH, "the very next request uses the tool"),
    (_LOW, "and again"),
    ("/tides", "a command from the same box"),
    ("/rewind 2", "go back two requests"),
    ("/tides", "the box's state went back too"),
    (_LOW, "this starts a second branch"),
    ("/branch 1", "return to the first"),
    ("/tides", "and its state has returned"),
]


class Tour:
    def __init__(self) -> None:
        self._done = 0

    def upcoming(self) -> list[tuple[str, str]]:
        return _STOPS[self._done : self._done + 1]

    def record_turn(self, text: str, report: TurnResult) -> None:
        went_well = not report.problem and all(call.ok for call in report.tool_calls[-1:])
        self._done += went_well and [text] == [stop for stop, _ in self.upcoming()]

    def models(self, text: str) -> Models:
        return Models(script=Script(_steps(text)))


def _steps(text: str) -> list[ScriptStep]:
    if text == _WRITE:
        code = read_text(Path(__file__).with_name("boxes") / "logbook.py.txt")
        return [
            ScriptStep("new_box", {"name": "Logbook", "code": code}),
            ScriptStep("run_box", {"box": "Logbook"}),
            ScriptStep(
                final="Running **Logbook** gives me `log_tide`. Its state: ${run_box.state}."
            ),
        ]
    if metres := {_HIGH: 3.4, _LOW: 0.6}.get(text):
        done = f"Logged {metres} m, as entry ${{log_tide.entries}}."
        return [ScriptStep("log_tide", {"metres": metres}), ScriptStep(final=done)]
    return [ScriptStep(final="I am only a script. Outside the demo, a real model answers here.")]
