"""Asks the fast model one question about some boxes' code."""

from msgspec.structs import replace

from fieldterm.agent.provenance import read_marks
from fieldterm.agent.providers.models import Models
from fieldterm.agent.providers.thinking import lowest_effort
from fieldterm.agent.subagent import SubagentRunner
from fieldterm.agent.templates import prompt_from
from fieldterm.engine.operations import Operations
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings

_MAX_OUTPUT_TOKENS = 320


class FastModel:
    def __init__(self, operations: Operations, models: Models) -> None:
        self._folder = operations.document.folder
        self._secrets = operations.outputs.secrets
        # Thinking would use up the few tokens that the reply may have.
        self._models = models.for_role("smol").map(lambda model: replace(model, thinking=""))
        self._marked_boxes = read_marks(self._folder).boxes
        self._unapproved = self._models.remote_destinations(excluding=load_settings().allow_remote)

    def quotes_archive(self, box_id: str) -> bool:
        return box_id in self._marked_boxes

    def require_consent(self, box_id: str) -> None:
        if self._unapproved and self.quotes_archive(box_id):
            raise FieldtermError(
                f"That box may quote your archive, so it was not sent to {self._unapproved[0]}."
                " The setting allow_remote would allow it."
            )

    async def ask(self, task: str, message: str) -> str:
        """`task` names the instructions, which are a section of prompts/editor.md."""
        runner = SubagentRunner(self._models, self._folder, on_retry_wait=lambda text: None)
        instructions = prompt_from("editor.md", task)
        effort = lowest_effort(self._models)
        with runner.chat(instructions, [], 1, _MAX_OUTPUT_TOKENS, effort) as send:
            result = await send(self._secrets.hide(message))
        if result.problem:
            raise FieldtermError(result.problem)
        return result.reply


def leading_lines(text: str, max_chars: int) -> str:
    """Cut at the end of a line, since half a secret could not be recognised."""
    return text if len(text) <= max_chars else text[:max_chars].rpartition("\n")[0]


def trailing_lines(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else text[-max_chars:].partition("\n")[2]
