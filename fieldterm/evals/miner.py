"""Making tasks of a document's own boxes: write this box again, given its ancestors."""

import ast
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from fieldterm.agent.providers.models import Models, Script
from fieldterm.agent.templates import prompt
from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol as p
from fieldterm.engine.protocol.evidence import BoxEvidence
from fieldterm.errors import FieldtermError
from fieldterm.evals.document_copy import TASKS_FOLDER, borrow
from fieldterm.evals.runner import RunConfig, run_task
from fieldterm.evals.scratch import scratch_engine
from fieldterm.evals.specs import Check, spec_of
from fieldterm.evals.task_file import Step, Task, read_task, task_files, write_task
from fieldterm.notebook.documents.graph import ancestors
from fieldterm.notebook.documents.storage import MANIFEST, file_name_for

_MOST_LINES, _LONGEST_LINE = 8, 200
_SHORTEST_ANSWER = 3
"""Anything shorter could be in honest code by chance."""
_LEAST_COLOUR, _COLOUR_ALLOWANCE = 0.02, 0.7
_ARCHIVE = re.compile(r"\barchive\.")


class Mined(Struct):
    box: str
    file: str
    held_out: bool
    new: bool


class Skipped(Struct):
    box: str
    reason: str


class Mining(Struct):
    tasks: list[Mined] = []
    skipped: list[Skipped] = []


class _UnfitError(Exception):
    """Says why a box makes no task."""


def mine(document: Path, names: list[str], seconds: float, show: Callable[[str], None]) -> Mining:
    """Of the named boxes, or all. One that has a task keeps it, with a person's edits."""
    if not (document / MANIFEST).is_file():
        raise FieldtermError(f"There is no document at {document}")
    with scratch_engine(lambda copy, archive: borrow(document, copy, with_boxes=True)) as scratch:
        boxes = {box.id: box for box in scratch.client.workspace.boxes}
        wanted = list({(b := scratch.client.call(p.ReadBox(n))).id: b for n in names}.values())
    folder, mining, fresh = document / TASKS_FOLDER, Mining(), list[Task]()
    files = {path: read_task(path) for path in task_files(folder)} if folder.is_dir() else {}
    earlier = {task.mined_from: (path, task) for path, task in files.items() if task.mined_from}
    for number, box in enumerate(wanted := wanted or list(boxes.values()), 1):
        if box.id in earlier:
            path, task = earlier[box.id]
            mining.tasks.append(Mined(box.name, str(path), task.held_out, new=False))
            continue
        show(f"[{number}/{len(wanted)}] Running {box.name} twice")
        try:
            fresh.append(_task_for(box, boxes, document, seconds))
        except _UnfitError as unfit:
            mining.skipped.append(Skipped(box.name, str(unfit)))
    _hold_out_a_third(fresh, [task for _, task in earlier.values()])
    taken = {f"{name}.py".lower() for path, t in files.items() for name in (path.stem, t.name)}
    for task in fresh:
        taken.add(file := file_name_for(name := boxes[task.mined_from].name, taken))
        task.document = ".."
        write_task(path := (folder / file).with_suffix(".toml"), task)
        mining.tasks.append(Mined(name, str(path), task.held_out, new=True))
    return mining


def _hold_out_a_third(fresh: list[Task], earlier: list[Task]) -> None:
    """No task ever changes sides, and nothing about a task but its box's id chooses its side."""
    owed = round((len(fresh) + len(earlier)) / 3) - sum(task.held_out for task in earlier)
    drawn = sorted(fresh, key=lambda task: sha256(task.mined_from.encode()).digest())
    for task in drawn[: max(owed, 0)]:
        task.held_out = True


def _task_for(box: p.Box, boxes: dict[str, p.Box], document: Path, seconds: float) -> Task:
    lineage = [*(boxes[above] for above in ancestors(boxes, box.id)), box]
    if any(_ARCHIVE.search(member.code) for member in lineage):
        raise _UnfitError("it reads your archive, which a task does not have")
    if max(Counter(member.name.lower() for member in lineage).values()) > 1:
        raise _UnfitError("among it and its ancestors, two boxes have one name")
    task = Task("Run it.", group="mined", document=str(document), mined_from=box.id)
    for member in lineage:
        task.setup.append(_call("new_box", name=member.name, code=member.code * (member != box)))
        task.setup += [
            _call("connect_boxes", parent=boxes[parent].name, child=member.name)
            for parent in member.parents
        ]
    task.solution = [_call("set_box", box=box.name, code=box.code), _call("run_box", box=box.name)]
    first, second = (_tried(task, box.name, seconds) for _ in range(2))
    checks, wishes = _same_lines(box, first, second)
    picture_checks, picture_wishes = _same_picture(box, first, second)
    if not (checks := checks + picture_checks):
        why = "its output differs from run to run" if first.shown else "it has no output"
        raise _UnfitError(why)
    checks.insert(0, Check("last-run-ok", box.name))
    task.checks = list(checks) if ":" in box.name else list(map(spec_of, checks))
    about = [prompt("mined_goal", box=box.name)]
    about += [prompt("mined_about", text=text) for text in [_description(box.code)] if text]
    task.goal = "\n\n".join([*about, *wishes, *picture_wishes])
    return task


def _call(tool: str, /, **arguments: str) -> Step:
    return Step(tool, dict(arguments), literal=any("${" in text for text in arguments.values()))


def _tried(task: Task, name: str, seconds: float) -> BoxEvidence:
    """In an engine of its own, so that what depends on the process or its folder differs."""
    terms = RunConfig(
        Models(script=Script([*task.solution])), yes=True, seconds=seconds, captures=True
    )
    run = run_task(task, terms)
    problems = (run.result.problem, *(call.problem for call in run.result.tool_calls))
    if problem := next(filter(None, problems), ""):
        raise _UnfitError(one_line(problem[0].lower() + problem[1:].removesuffix("."), 200))
    ids = [box.id for box in run.boxes if box.name == name]
    return next(seen for seen in run.evidence.boxes if seen.id in ids)


def _lines(seen: BoxEvidence) -> list[str]:
    texts = (shown.text for shown in seen.shown if shown.kind not in ("stderr", "image"))
    lines = (line.strip() for text in texts for line in text.splitlines())
    return [line for line in lines if re.search(r"\w", line) and line.isprintable()]


def _same_lines(
    box: p.Box, first: BoxEvidence, second: BoxEvidence
) -> tuple[list[Check], list[str]]:
    """The checks, and the goal's words for them."""
    again = set(_lines(second))
    same = list(dict.fromkeys(line[:_LONGEST_LINE] for line in _lines(first) if line in again))
    if len(same) > _MOST_LINES:
        same = same[: _MOST_LINES // 2] + same[-_MOST_LINES // 2 :]
    checks = [Check("output-contains", box.name, line) for line in same]
    wishes = [prompt("mined_lines", lines="\n".join(f"    {line}" for line in same))] * bool(same)
    if any(shown.kind == "table" for shown in first.shown) and same:
        wishes.append(prompt("mined_table"))
    # The goal gives the answers away, so printing them must not be enough.
    answers = [line for line in same if len(line) >= _SHORTEST_ANSWER and line not in box.code]
    checks += [Check("property-lacks", box.name, line) for line in answers]
    return checks, wishes + [prompt("mined_compute")] * bool(answers)


def _same_picture(
    box: p.Box, first: BoxEvidence, second: BoxEvidence
) -> tuple[list[Check], list[str]]:
    from fieldterm.evals.pixels import LEAST_DRAWN, Capture

    captures = [Capture(seen.capture) for seen in (first, second) if seen.capture]
    if len(captures) < 2 or min(capture.drawn_share() for capture in captures) < LEAST_DRAWN:
        return [], []
    is_chart = any(shown.kind == "chart" for shown in first.shown)
    checks = [Check("output-picture", box.name)]
    wishes = [prompt("mined_chart" if is_chart else "mined_image")]
    colour = captures[0].main_colour() if first.capture == second.capture and not is_chart else None
    if colour and (share := captures[0].share_of(colour)) >= _LEAST_COLOUR:
        least = round(share * _COLOUR_ALLOWANCE, 3)
        checks.append(Check("output-colour", box.name, colour, fraction=least))
        wishes[0] += " " + prompt("mined_colour", share=f"{share:.0%}", colour=colour)
    return checks, wishes


def _description(code: str) -> str:
    """Its docstring, or its opening comment."""
    with suppress(SyntaxError, ValueError):
        if docstring := ast.get_docstring(ast.parse(code)):
            return docstring
    comments = takewhile(lambda line: line.startswith("#"), code.strip().splitlines())
    return " ".join(line.lstrip("# ") for line in comments).strip()
