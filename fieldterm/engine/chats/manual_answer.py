"""Has a model answer a question from passages of the manual that were found locally."""

from collections.abc import Callable, Sequence

from fieldterm.agent.search.model import Exchange, Match
from fieldterm.agent.subagent import SubagentRunner
from fieldterm.agent.templates import prompt_from
from fieldterm.chatlog.redaction import Redactor
from fieldterm.errors import FieldtermError

_PROMPTS = "manual.md"
_MAX_EARLIER = 4


async def answer_from_manual(
    runner: SubagentRunner,
    question: str,
    passages: Sequence[Match],
    earlier: Sequence[Exchange],
    on_text: Callable[[str], None],
) -> str:
    """`on_text` is given the whole answer so far, as it streams in."""
    redactor = Redactor(runner.models.secret_values())
    parts = [
        prompt_from(_PROMPTS, "earlier", question=redactor.text(each.question), answer=each.answer)
        for each in earlier[-_MAX_EARLIER:]
    ]
    parts += [
        f"[{number}] {passage.title}\n{passage.text}" for number, passage in enumerate(passages, 1)
    ]
    parts.append(prompt_from(_PROMPTS, "question", question=redactor.text(question)))
    with runner.chat(prompt_from(_PROMPTS, "instructions"), [], 1, on_text=on_text) as send:
        result = await send("\n\n".join(parts))
    if result.ending == "failed":
        raise FieldtermError(result.problem)
    if not result.reply.strip():
        raise FieldtermError("The model gave no answer.")
    return result.reply
