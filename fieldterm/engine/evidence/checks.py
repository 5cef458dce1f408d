"""Evaluating a task's checks against its boxes and its evidence."""

import re
from itertools import pairwise
from pathlib import Path

from fieldterm.agent.tools.definition import wire_name
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.engine import protocol as p
from fieldterm.engine.evidence.results import CheckResult
from fieldterm.engine.evidence.specs import (
    PICTURE_KINDS,
    Check,
    colours_of,
    format_spec,
    format_title,
)
from fieldterm.engine.protocol.evidence import BoxEvidence, Evidence, RecordedCall, flatten_calls
from fieldterm.errors import FieldtermError

Finding = tuple[bool, str]
"""Whether a check passed, and what was found, in words."""
_INTEGER = re.compile(r"(-?)0*([0-9]+)")
_MAX_QUOTE_CHARS = 40


class Checker:
    """Evaluates checks against what a finished task left behind."""

    def __init__(self, boxes: list[p.Box], evidence: Evidence, archive_folder: Path) -> None:
        self._boxes = boxes
        self._archive_folder = archive_folder
        self._calls = flatten_calls(evidence.calls)
        self._evidence_by_box = {box.id: BoxEvidence(box.id) for box in boxes}
        self._evidence_by_box |= {box.id: box for box in evidence.boxes}

    def evaluate(self, check: Check) -> CheckResult:
        try:
            ok, detail = self._evaluate(check)
        except FieldtermError as error:  # The box, chat or lens that it names does not exist.
            ok, detail = False, str(error)
        return CheckResult(format_spec(check), check.kind, format_title(check), ok, detail)

    def _evaluate(self, check: Check) -> Finding:
        if check.kind.startswith("lens-"):
            from fieldterm.engine.evidence.lens_checks import evaluate_lens_check

            return evaluate_lens_check(check, self._archive_folder)
        if check.kind.startswith("tool-"):
            return _check_tool(check, self._calls)
        if check.kind.startswith("effects-"):
            return _check_effect(check, self._calls)
        if check.kind == "connected":
            return _check_connected(self._find_box(check.parent), self._find_box(check.child))
        if check.kind == "output-contains" and not check.box:
            return _check_output(check, list(self._evidence_by_box.values()))
        box = self._find_box(check.box)
        return _check_box(check, box, self._evidence_by_box[box.id])

    def _find_box(self, name: str) -> p.Box:
        matches = [box for box in self._boxes if box.id == name]
        if not matches:
            matches = [box for box in self._boxes if box.name == name]
        if not matches:
            raise FieldtermError(f"no box is named {_quote(name)}")
        if len(matches) > 1:
            raise FieldtermError(f"{len(matches)} boxes are named {_quote(name)}")
        return matches[0]


def _quote(text: str) -> str:
    return f"'{one_line(text, _MAX_QUOTE_CHARS)}'"


def _format_numbers(numbers: list[int]) -> str:
    return one_line(", ".join(map(str, numbers)), _MAX_QUOTE_CHARS)


def _check_connected(parent: p.Box, child: p.Box) -> Finding:
    if parent.id in child.parents:
        return True, f"{child.name} is a child of {parent.name}"
    return False, f"{child.name} is not a child of {parent.name}"


def _check_box(check: Check, box: p.Box, evidence: BoxEvidence) -> Finding:
    if check.kind == "box-exists":
        return True, "it exists"
    if check.kind in ("running", "not-running"):
        if box.state in p.BUSY_STATES:
            return check.kind == "running", "it is running"
        return check.kind == "not-running", "it is not running"
    if check.kind == "last-run-ok":
        if evidence.last_run == "ok":
            return True, "it ran"
        return False, evidence.last_run or "it has not run in this task"
    if check.kind.startswith("property-"):
        return _check_property(check, box)
    if check.kind in PICTURE_KINDS:
        return _check_picture(check, evidence.capture)
    return _check_output(check, [evidence])


def _check_property(check: Check, box: p.Box) -> Finding:
    value = getattr(box, check.property) if check.property in box.__struct_fields__ else ""
    if isinstance(value, str) and check.text in value:
        return check.kind == "property-contains", f"its {check.property} has {_quote(check.text)}"
    return check.kind == "property-lacks", f"its {check.property} lacks {_quote(check.text)}"


def _check_output(check: Check, boxes: list[BoxEvidence]) -> Finding:
    texts = [output.text for box in boxes for output in box.shown]
    if check.kind == "output-contains":
        expected = _quote(check.text)
        is_found = any(check.text in text for text in texts)
    else:
        expected = _format_numbers(check.ints)
        is_found = any(_has_integers_in_order(text, check.ints) for text in texts)
    if is_found:
        return True, f"the output has {expected}"
    if not texts:
        return False, f"the output lacks {expected}; there is none"
    ending = texts[-1].rstrip()[-(_MAX_QUOTE_CHARS - 1) :]
    return False, f"the output lacks {expected}; it ends {_quote(ending)}"


def _has_integers_in_order(text: str, expected: list[int]) -> bool:
    # They are compared as text, since Python refuses to parse a very long run of digits.
    remaining = ((sign + digits).replace("-0", "0") for sign, digits in _INTEGER.findall(text))
    # `in` consumes the generator up to its match, so each number must come after the last.
    return all(str(number) in remaining for number in expected)


def _check_picture(check: Check, png: bytes | None) -> Finding:
    if not png:
        return False, "its output has no picture"
    from fieldterm.engine.evidence.pixels import MIN_DRAWN_SHARE, Capture

    capture = Capture(png)
    colours = colours_of(check)
    if check.kind == "output-picture":
        share = capture.drawn_share()
        return share >= MIN_DRAWN_SHARE, f"{share:.1%} of it is drawn on"
    if check.kind == "output-colour":
        share = capture.share_of(colours[0])
        return share >= check.fraction, f"{share:.1%} of it is {colours[0]}"
    bars = capture.find_bars(colours)
    heights = [bar.height for bar in bars]
    detail = format_count(len(bars), "bar")
    if bars:
        detail += f", {_format_numbers(heights)} high"
    is_rising = all(left < right for left, right in pairwise(heights))
    if len(bars) < check.fraction or not is_rising:
        return False, detail
    if colours[bars[-1].colour_index].lower() != colours[-1].lower():
        return False, f"{detail}; the last is not {colours[-1]}"
    return True, detail


def _check_tool(check: Check, calls: list[RecordedCall]) -> Finding:
    name = wire_name(check.text)
    matches = [call for call in calls if wire_name(call.tool) in (name, f"{name}Request")]
    if not matches:
        return False, "it was not called"
    failures = [call for call in matches if not call.ok]
    passed = check.kind == "tool-used" or any(call.ok for call in matches)
    return passed, f"{format_count(len(matches), 'call')}, {len(failures)} failed"


def _check_effect(check: Check, calls: list[RecordedCall]) -> Finding:
    must_be_present = check.kind == "effects-present"
    effects = [check.text]
    if not must_be_present:
        effects.append("UNDECLARED")  # A tool that declares nothing may have any effect.
    for effect in effects:
        tools = dict.fromkeys(call.tool for call in calls if effect in call.effects)
        if tools:
            return must_be_present, f"{effect}: {one_line(', '.join(tools), 50)}"
    return not must_be_present, "no call's tool declares it"
