"""The demo's chat: a tour of the agent, in which a script plays the model."""

from pathlib import Path

from fieldterm.agent.providers.models import Models, Script, ScriptStep
from fieldterm.agent.types import TurnResult
from fieldterm.files import read_text

WELCOME = "A script plays the model here; the tools, boxes and rewinds are real. Enter goes on."
_WRITE_TOOL = "Write a tool that logs tides."
_LOG_HIGH = "Log a high tide."
_LOG_LOW = "Log a low tide."
_METRES = {_LOG_HIGH: 3.4, _LOG_LOW: 0.6}
# Each message that the tour suggests, with what it shows.
_SUGGESTIONS = [
    (_WRITE_TOOL, "it writes a box and runs it"),
    (_LOG_HIGH, "the very next request uses the tool"),
    (_LOG_LOW, "and again"),
    ("/tides", "a command from the same box"),
    ("/rewind 2", "go back two requests"),
    ("/tides", "the box's state went back too"),
    (_LOG_LOW, "this starts a second branch"),
    ("/branch 1", "return to the first"),
    ("/tides", "and its state has returned"),
]


class Tour:
    """Suggests one message after another, and scripts the reply to each."""

    def __init__(self) -> None:
        self._position = 0

    def upcoming(self) -> list[tuple[str, str]]:
        """Return the next suggestion in a list, which is empty when the tour is over."""
        return _SUGGESTIONS[self._position : self._position + 1]

    def record_turn(self, text: str, result: TurnResult) -> None:
        """Move on if the suggested message was sent and its turn succeeded."""
        was_suggested = any(text == suggestion for suggestion, _ in self.upcoming())
        last_call_failed = result.tool_calls and not result.tool_calls[-1].ok
        if was_suggested and not result.problem and not last_call_failed:
            self._position += 1

    def models(self, text: str) -> Models:
        return Models(script=Script(_script_for(text)))


def _script_for(text: str) -> list[ScriptStep]:
    if text == _WRITE_TOOL:
        code = read_text(Path(__file__).with_name("boxes") / "logbook.py.txt")
        return [
            ScriptStep("new_box", {"name": "Logbook", "code": code}),
            ScriptStep("run_box", {"box": "Logbook"}),
            ScriptStep(
                final="Running **Logbook** gives me `log_tide`. Its state: ${run_box.state}."
            ),
        ]
    if metres := _METRES.get(text):
        reply = f"Logged {metres} m, as entry ${{log_tide.entries}}."
        return [ScriptStep("log_tide", {"metres": metres}), ScriptStep(final=reply)]
    return [ScriptStep(final="I am only a script. Outside the demo, a real model answers here.")]
