"""Handles the requests about the kernel's variables and its calls of `input()`."""

from fieldterm.engine import protocol as p
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.graph import parents_first
from fieldterm.notebook.runs.runner import Runner


async def handle_kernel_request(
    document: Document, runner: Runner, request: p.KernelRequest
) -> object:
    match request:
        case p.ListVariables():
            return await list_variables(document, runner, request.box)
        case p.ReadQuestion():
            return runner.questions.pending
        case p.AnswerQuestion():
            runner.questions.answer(request.question, request.text)
            return None


async def list_variables(document: Document, runner: Runner, box: str = "") -> list[p.Variable]:
    """Return the variables that one box can use, or else every box's own, with parents first."""
    wanted = [document.find(box).id] if box else list(document.boxes)
    variables = await runner.list_variables(parents_first(document.boxes, wanted))
    if not box:
        return variables
    return list({variable.name: variable for variable in variables}.values())
