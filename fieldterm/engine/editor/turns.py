"""An editor turn: a turn in a box's chat whose reply is proposed as the box's new code."""

from functools import partial

from fieldterm.agent.context import MAX_PART_CHARS, ContextPart
from fieldterm.agent.conversation import Conversation
from fieldterm.agent.provenance import mark_box, read_marks
from fieldterm.agent.templates import prompt_from
from fieldterm.agent.types import TurnResult
from fieldterm.chatlog.sources.own.diffs import diff_between
from fieldterm.chatlog.text import format_count, without_colour_codes
from fieldterm.engine import protocol as p
from fieldterm.engine.editor.replies import fenced, split_reply, syntax_error
from fieldterm.engine.operations import Operations
from fieldterm.engine.provenance import reads_archive
from fieldterm.errors import FieldtermError
from fieldterm.notebook.runs.kernel_lock import REQUESTER

_MAX_CODE_CHARS = 30_000
_MAX_TRACEBACK_LINES = 60
_prompt = partial(prompt_from, "editor.md")


async def propose_edit(
    operations: Operations, chat: Conversation, request: p.ProposeEdit
) -> p.Proposal:
    document = operations.document
    box = operations.describe_box(document.find(request.box))
    _check(operations, box, request)
    if chat.is_busy or box.id in operations.boxes_in_editor_turns:
        raise FieldtermError(f"The chat of '{box.name}' is busy. Wait for its turn, or stop it.")
    parts = _context(operations, box, request)
    message = _prompt(request.kind, instruction=request.instruction, place=_place(request))

    REQUESTER.set(box.id)
    operations.boxes_in_editor_turns.add(box.id)
    chat.session.request_context = parts
    try:
        result = await chat.say(message, request.models, request.permissions)
    finally:
        chat.session.request_context = []
        operations.boxes_in_editor_turns.remove(box.id)
    _require_finished(result)

    tree = chat.log.tree
    saw_archive_text = tree.path_to(tree.head)[-1].from_archive
    if parts[0].from_archive and not saw_archive_text and not request.models.script:
        raise FieldtermError(
            "The box may quote your archive, and was withheld from the model. Nothing is proposed."
        )
    code, remarks = split_reply(result.reply, box.code)
    if saw_archive_text and code != box.code:
        mark_box(document.folder, box.id)
    diff = diff_between(box.name, box.code, code, is_box=True)
    return p.Proposal(box.id, box.revision, code, diff, remarks, syntax_error(code))


def _check(operations: Operations, box: p.Box, request: p.ProposeEdit) -> None:
    if box.id in operations.unreadable_boxes():
        raise FieldtermError(f"The file of '{box.name}' cannot be read.")
    if len(box.code) > _MAX_CODE_CHARS:
        raise FieldtermError(
            f"A box of over {_MAX_CODE_CHARS:,} characters is too long to be written out again."
            " Ask for the change in its chat."
        )
    if request.kind != "fix" and not request.instruction.strip():
        raise FieldtermError("Say what should change.")
    line_count = box.code.count("\n") + 1
    last_line = request.last_line or request.line
    if request.kind == "change" and not 1 <= request.line <= last_line <= line_count:
        size = format_count(line_count, "line")
        raise FieldtermError(f"'{box.name}' has {size}, so it has no {_place(request)}.")


def _context(operations: Operations, box: p.Box, request: p.ProposeEdit) -> list[ContextPart]:
    """The code is not put in the message, since only context can be marked as archive text."""
    document = operations.document
    from_archive = box.id in read_marks(document.folder).boxes
    texts = {"editor": _prompt("turn", box=box.id, code=fenced(box.code))}
    if request.kind == "change":
        lines = box.code.split("\n")[request.line - 1 : request.last_line or request.line]
        texts["lines"] = _prompt("lines", place=_place(request), code=fenced("\n".join(lines)))
    elif request.kind == "fix":
        texts["error"] = _prompt("traceback", error=fenced(_traceback(operations, box), "text"))
        from_archive = reads_archive(document, [box.id])
    return [
        ContextPart(name, text, stable=False, from_archive=from_archive)
        for name, text in texts.items()
    ]


def _traceback(operations: Operations, box: p.Box) -> str:
    entries = operations.outputs[box.id].read().entries
    errors = [entry.text for entry in entries if entry.kind == "error"]
    if not errors:
        raise FieldtermError(f"The output of '{box.name}' has no error. Run it first.")
    # Whole lines are dropped, since half a secret could not be recognised.
    lines = without_colour_codes(errors[-1]).split("\n")[-_MAX_TRACEBACK_LINES:]
    while len(lines) > 1 and sum(map(len, lines)) > MAX_PART_CHARS // 2:
        del lines[0]
    return "\n".join(lines)


def _place(request: p.ProposeEdit) -> str:
    if request.last_line in (0, request.line):
        return f"line {request.line}"
    return f"lines {request.line} to {request.last_line}"


def _require_finished(result: TurnResult) -> None:
    if result.ending == "asked":
        raise FieldtermError(f"The agent has a question, in the box's chat: {result.reply}")
    if result.ending != "done":
        raise FieldtermError(f"{result.problem or result.reply} Nothing is proposed.")
    if result.cut_short:
        raise FieldtermError("The reply reached the model's limit, so nothing is proposed.")
