"""Judging checks on a task's boxes and calls."""

import re
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from fieldterm.agent.tools.definition import wire_name
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.engine import protocol as p
from fieldterm.engine.protocol.evidence import BoxEvidence, Evidence, RecordedCall, flatten_calls
from fieldterm.errors import FieldtermError
from fieldterm.evals.specs import PICTURE_KINDS, Check, colours_of, spec_of, title_of

Finding = tuple[bool, str]
_INTEGER = re.compile(r"(-?)0*([0-9]+)")


class Checked(Struct):
    spec: str
    kind: str
    title: str
    ok: bool
    detail: str


class Judge:
    def __init__(self, boxes: list[p.Box], evidence: Evidence, archive: Path) -> None:
        self._boxes, self._archive = boxes, archive
        self._calls = flatten_calls(evidence.calls)
        self._seen = {box.id: BoxEvidence(box.id) for box in boxes} | {
            s.id: s for s in evidence.boxes
        }

    def checked(self, check: Check) -> Checked:
        try:
            ok, detail = self._find(check)
        except FieldtermError as error:
            ok, detail = False, str(error)
        return Checked(spec_of(check), check.kind, title_of(check), ok, detail)

    def _find(self, check: Check) -> Finding:
        kind = check.kind
        if kind.startswith("lens-"):
            from fieldterm.evals.lens_checks import judge_lens

            return judge_lens(check, self._archive)
        if kind.startswith("tool-"):
            return _judge_tool(check, self._calls)
        if kind.startswith("effects-"):
            return _judge_effect(check, self._calls)
        if kind == "connected":
            parent, child = self._box(check.parent), self._box(check.child)
            is_child = parent.id in child.parents
            return is_child, f"{child.name} is {'not ' * (not is_child)}a child of {parent.name}"
        if kind == "output-contains" and not check.box:
            return _judge_text(check, [s.text for seen in self._seen.values() for s in seen.shown])
        seen = self._seen[(box := self._box(check.box)).id]
        if kind == "box-exists":
            return True, "it exists"
        if kind in ("running", "not-running"):
            is_running = box.state in p.BUSY_STATES
            return is_running == (kind == "running"), f"it is {'not ' * (not is_running)}running"
        if kind == "last-run-ok":
            is_ok = seen.last_run == "ok"
            return is_ok, "it ran" if is_ok else seen.last_run or "it has not run in this task"
        if kind.startswith("property-"):
            value = getattr(box, check.property) if check.property in box.__struct_fields__ else ""
            holds = isinstance(value, str) and check.text in value
            words = f"its {check.property} {'has' if holds else 'lacks'} {_quoted(check.text)}"
            return holds == (kind == "property-contains"), words
        if kind in PICTURE_KINDS:
            return _judge_picture(check, seen.capture)
        return _judge_text(check, [shown.text for shown in seen.shown])

    def _box(self, name: str) -> p.Box:
        found = [box for box in self._boxes if box.id == name]
        found = found or [box for box in self._boxes if box.name == name]
        if len(found) != 1:
            many = f"{len(found)} boxes are" if found else "no box is"
            raise FieldtermError(f"{many} named {_quoted(name)}")
        return found[0]


def _quoted(text: str) -> str:
    return f"'{one_line(text, 40)}'"


def _judge_text(check: Check, texts: list[str]) -> Finding:
    if check.kind == "output-contains":
        wanted, found = _quoted(check.text), any(check.text in text for text in texts)
    else:
        wanted = one_line(", ".join(map(str, check.ints)), 40)
        found = any(_has_in_order(check.ints, text) for text in texts)
    if found:
        return True, f"the output has {wanted}"
    last = f"it ends {_quoted(texts[-1].rstrip()[-39:])}" if texts else "there is none"
    return False, f"the output lacks {wanted}; {last}"


def _has_in_order(wanted: list[int], text: str) -> bool:
    # As text, since Python will not read a very long run of digits as a number.
    there = ((sign + digits).replace("-0", "0") for sign, digits in _INTEGER.findall(text))
    return all(str(number) in there for number in wanted)


def _judge_picture(check: Check, png: bytes | None) -> Finding:
    if not png:
        return False, "its output has no picture"
    from fieldterm.evals.pixels import LEAST_DRAWN, Capture

    capture, colours = Capture(png), colours_of(check)
    if check.kind == "output-picture":
        return (share := capture.drawn_share()) >= LEAST_DRAWN, f"{share:.1%} of it is drawn on"
    if check.kind == "output-colour":
        share = capture.share_of(colours[0])
        return share >= check.fraction, f"{share:.1%} of it is {colours[0]}"
    bars = capture.bars(colours)
    heights = [bar.height for bar in bars]
    words = format_count(len(bars), "bar")
    words += f", {one_line(', '.join(map(str, heights)), 40)} high" * bool(bars)
    if len(bars) < check.fraction or any(left >= right for left, right in pairwise(heights)):
        return False, words
    ends_well = colours[bars[-1].colour].lower() == colours[-1].lower()
    return ends_well, words + f"; the last is not {colours[-1]}" * (not ends_well)


def _judge_tool(check: Check, calls: list[RecordedCall]) -> Finding:
    names = wire_name(check.text), f"{wire_name(check.text)}Request"
    results = [call.ok for call in calls if wire_name(call.tool) in names]
    words = f"{format_count(len(results), 'call')}, {results.count(False)} failed"
    is_met = any(results) if check.kind == "tool-ok" else bool(results)
    return is_met, words if results else "it was not called"


def _judge_effect(check: Check, calls: list[RecordedCall]) -> Finding:
    must_have = check.kind == "effects-present"
    for effect in (check.text,) if must_have else (check.text, "UNDECLARED"):
        if tools := dict.fromkeys(call.tool for call in calls if effect in call.effects):
            return must_have, f"{effect}: {one_line(', '.join(tools), 50)}"
    return not must_have, "no call's tool declares it"
