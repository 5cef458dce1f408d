"""Mining tasks from a document's boxes. Each asks the agent to write one box again."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from fieldterm.agent.templates import prompt
from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol as p
from fieldterm.engine.evidence.specs import Check, format_spec
from fieldterm.engine.protocol.evidence import BoxEvidence
from fieldterm.errors import FieldtermError
from fieldterm.evals.document_copy import TASKS_FOLDER, copy_document
from fieldterm.evals.runner import RunConfig, run_task, scripted_models
from fieldterm.evals.scratch import scratch_engine
from fieldterm.evals.task_file import Step, Task, list_task_files, read_task, write_task
from fieldterm.notebook.documents.graph import ancestors
from fieldterm.notebook.documents.storage import MANIFEST, file_name_for

_MAX_LINES_CHECKED = 8
_MAX_LINE_CHARS = 200
_MIN_ANSWER_CHARS = 3
"""A shorter line of output could occur in honest code by chance."""
_MIN_COLOUR_SHARE = 0.02
_COLOUR_TOLERANCE = 0.7
"""The agent's picture must have at least this fraction of the original's main colour."""
_USES_ARCHIVE = re.compile(r"\barchive\.")


class MinedTask(Struct):
    box: str
    file: str
    held_out: bool
    new: bool


class SkippedBox(Struct):
    box: str
    reason: str


class MineResult(Struct):
    """The JSON of `eval mine`."""

    tasks: list[MinedTask] = []
    skipped: list[SkippedBox] = []


class _UnsuitableBoxError(Exception):
    """No task can be made from a box. The message says why."""


@dataclass
class _Requirements:
    """Some checks, with the paragraphs of the goal that ask for the same things."""

    checks: list[Check] = field(default_factory=list)
    paragraphs: list[str] = field(default_factory=list)


def mine(
    document: Path, names: list[str], seconds: float, on_progress: Callable[[str], None]
) -> MineResult:
    """Write a task for each named box, or for every box. Existing tasks are left as they are."""
    boxes, chosen_boxes = _read_boxes(document, names)
    folder = document / TASKS_FOLDER
    paths = list_task_files(folder) if folder.is_dir() else []
    existing = {path: read_task(path) for path in paths}
    path_by_box = {task.mined_from: path for path, task in existing.items() if task.mined_from}

    result = MineResult()
    new_tasks = []
    for number, box in enumerate(chosen_boxes, 1):
        if path := path_by_box.get(box.id):
            result.tasks.append(MinedTask(box.name, str(path), existing[path].held_out, new=False))
            continue
        on_progress(f"[{number}/{len(chosen_boxes)}] Running {box.name} twice")
        try:
            new_tasks.append(_make_task(box, boxes, document, seconds))
        except _UnsuitableBoxError as error:
            result.skipped.append(SkippedBox(box.name, str(error)))
    _hold_out_a_third(new_tasks, [existing[path] for path in path_by_box.values()])

    # Tasks' files are named as boxes' files are, which `file_name_for` does with a `.py` suffix.
    used_names: set[str] = set()
    for path, task in existing.items():
        used_names |= {f"{path.stem}.py".lower(), f"{task.name}.py".lower()}
    for task in new_tasks:
        box_name = boxes[task.mined_from].name
        file_name = file_name_for(box_name, used_names)
        used_names.add(file_name)
        path = (folder / file_name).with_suffix(".toml")
        task.document = ".."
        write_task(path, task)
        result.tasks.append(MinedTask(box_name, str(path), task.held_out, new=True))
    return result


def _read_boxes(document: Path, names: list[str]) -> tuple[dict[str, p.Box], list[p.Box]]:
    """Return all the boxes by id, and the chosen ones. They are read from a copy."""
    if not (document / MANIFEST).is_file():
        raise FieldtermError(f"There is no document at {document}")

    def populate(copy: Path, archive: Path) -> None:
        copy_document(document, copy, with_boxes=True)

    with scratch_engine(populate) as scratch:
        boxes = {box.id: box for box in scratch.client.workspace.boxes}
        named_boxes = [scratch.client.call(p.ReadBox(name)) for name in names]
    chosen = {box.id: box for box in named_boxes} if names else boxes
    return boxes, list(chosen.values())


def _hold_out_a_third(new_tasks: list[Task], old_tasks: list[Task]) -> None:
    """Hold out new tasks until a third of all are. Only the hashes of their boxes' ids choose."""
    target = round((len(new_tasks) + len(old_tasks)) / 3)
    already_held_out = [task for task in old_tasks if task.held_out]
    count = max(target - len(already_held_out), 0)
    shuffled = sorted(new_tasks, key=lambda task: sha256(task.mined_from.encode()).digest())
    for task in shuffled[:count]:
        task.held_out = True


def _make_task(box: p.Box, boxes: dict[str, p.Box], document: Path, seconds: float) -> Task:
    """Run a box twice, and make a task that checks for whatever was the same both times."""
    task = Task(
        goal="Run it.",
        group="mined",
        document=str(document),
        mined_from=box.id,
        setup=_setup_steps(box, boxes),
        solution=[_step("set_box", box=box.name, code=box.code), _step("run_box", box=box.name)],
    )
    first = _run_solution(task, box.name, seconds)
    second = _run_solution(task, box.name, seconds)
    text = _text_requirements(box, first, second)
    picture = _picture_requirements(box, first, second)
    if not text.checks and not picture.checks:
        reason = "its output differs from run to run" if first.shown else "it has no output"
        raise _UnsuitableBoxError(reason)

    checks = [Check("last-run-ok", box.name), *text.checks, *picture.checks]
    if ":" in box.name:  # A spec cannot hold this name.
        task.checks = list(checks)
    else:
        task.checks = [format_spec(check) for check in checks]
    paragraphs = [prompt("mined_goal", box=box.name)]
    if description := _description(box.code):
        paragraphs.append(prompt("mined_about", text=description))
    task.goal = "\n\n".join([*paragraphs, *text.paragraphs, *picture.paragraphs])
    return task


def _setup_steps(box: p.Box, boxes: dict[str, p.Box]) -> list[Step]:
    """Return the steps that create a box's ancestors, and the box itself with no code."""
    lineage = [*(boxes[ancestor] for ancestor in ancestors(boxes, box.id)), box]
    if any(_USES_ARCHIVE.search(member.code) for member in lineage):
        raise _UnsuitableBoxError("it reads your archive, which a task does not have")
    if len({member.name.lower() for member in lineage}) < len(lineage):
        raise _UnsuitableBoxError("among it and its ancestors, two boxes have the same name")
    steps = []
    for member in lineage:
        code = "" if member.id == box.id else member.code
        steps.append(_step("new_box", name=member.name, code=code))
        for parent in member.parents:
            steps.append(_step("connect_boxes", parent=boxes[parent].name, child=member.name))
    return steps


def _step(tool: str, /, **arguments: str) -> Step:
    looks_like_template = any("${" in text for text in arguments.values())
    return Step(tool, dict(arguments), literal=looks_like_template)


def _run_solution(task: Task, box_name: str, seconds: float) -> BoxEvidence:
    """Run in a new engine, so that output which depends on the process or the folder differs."""
    config = RunConfig(scripted_models(task.solution), yes=True, seconds=seconds, captures=True)
    run = run_task(task, config)
    for problem in (run.result.problem, *(call.problem for call in run.result.tool_calls)):
        if problem:
            clause = problem[0].lower() + problem[1:].removesuffix(".")
            raise _UnsuitableBoxError(one_line(clause, 200))
    box_ids = [box.id for box in run.boxes if box.name == box_name]
    return next(evidence for evidence in run.evidence.boxes if evidence.id in box_ids)


def _output_lines(evidence: BoxEvidence) -> list[str]:
    texts = [output.text for output in evidence.shown if output.kind not in ("stderr", "image")]
    lines = [line.strip() for text in texts for line in text.splitlines()]
    return [line for line in lines if re.search(r"\w", line) and line.isprintable()]


def _text_requirements(box: p.Box, first: BoxEvidence, second: BoxEvidence) -> _Requirements:
    second_lines = set(_output_lines(second))
    repeated = [line[:_MAX_LINE_CHARS] for line in _output_lines(first) if line in second_lines]
    lines = list(dict.fromkeys(repeated))
    if not lines:
        return _Requirements()
    if len(lines) > _MAX_LINES_CHECKED:
        half = _MAX_LINES_CHECKED // 2
        lines = lines[:half] + lines[-half:]
    checks = [Check("output-contains", box.name, line) for line in lines]
    paragraphs = [prompt("mined_lines", lines="\n".join(f"    {line}" for line in lines))]
    if any(output.kind == "table" for output in first.shown):
        paragraphs.append(prompt("mined_table"))
    # The goal gives the answers away, so code that merely prints them must fail.
    answers = [line for line in lines if len(line) >= _MIN_ANSWER_CHARS and line not in box.code]
    if answers:
        checks += [Check("property-lacks", box.name, answer) for answer in answers]
        paragraphs.append(prompt("mined_compute"))
    return _Requirements(checks, paragraphs)


def _picture_requirements(box: p.Box, first: BoxEvidence, second: BoxEvidence) -> _Requirements:
    if not first.capture or not second.capture:
        return _Requirements()
    from fieldterm.engine.evidence.pixels import MIN_DRAWN_SHARE, Capture

    capture = Capture(first.capture)
    if min(capture.drawn_share(), Capture(second.capture).drawn_share()) < MIN_DRAWN_SHARE:
        return _Requirements()
    checks = [Check("output-picture", box.name)]
    if any(output.kind == "chart" for output in first.shown):
        return _Requirements(checks, [prompt("mined_chart")])
    paragraph = prompt("mined_image")
    if first.capture == second.capture and (colour := capture.main_colour()):
        share = capture.share_of(colour)
        if share >= _MIN_COLOUR_SHARE:
            min_share = round(share * _COLOUR_TOLERANCE, 3)
            checks.append(Check("output-colour", box.name, colour, fraction=min_share))
            paragraph += " " + prompt("mined_colour", share=f"{share:.0%}", colour=colour)
    return _Requirements(checks, [paragraph])


def _description(code: str) -> str:
    """Return a box's docstring, or else its opening comment."""
    with suppress(SyntaxError, ValueError):
        if docstring := ast.get_docstring(ast.parse(code)):
            return docstring
    comments = takewhile(lambda line: line.startswith("#"), code.strip().splitlines())
    return " ".join(line.lstrip("# ") for line in comments).strip()
