"""Answers a question from the archive. A claim whose citation does not check out is dropped."""

import asyncio
import re

from fieldterm.agent.archive.tools import ArchiveTools
from fieldterm.agent.archive.view import ArchiveView
from fieldterm.agent.subagent import Send, SubagentRunner
from fieldterm.agent.templates import prompt, prompt_file
from fieldterm.agent.types import TurnResult
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import format_count
from fieldterm.errors import FieldtermError
from fieldterm.lenses.evidence import Evidence
from fieldterm.lenses.recall import NO_EVIDENCE, make_citation
from fieldterm.lenses.recall.excerpts import excerpts_for
from fieldterm.lenses.requests import Citation, RecallResult

_ADDRESS = r"[^\s\[\](),;`]+?\.b\d+"
_CITATION = re.compile(rf"(?:(?<=[\[,;(]) *([^\[\](),;\n]+?) +)?({_ADDRESS}(?:\.\.{_ADDRESS})?)\b")
"""Matches an optional chat's name, and then an address or a range."""
_BRACKETED_CITATIONS = re.compile(r" *[\[(][^\[\]()\n]*\.b\d+[^\[\]()\n]*[\])]")
_BETWEEN_CLAIMS = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*]|\d+\.) )")
"""A claim is a paragraph or a list item."""
_NO_EVIDENCE_REPLY = "NO EVIDENCE"
_MAX_ROUNDS = 12


async def recall(view: ArchiveView, runner: SubagentRunner, question: str) -> RecallResult:
    request = await asyncio.to_thread(_first_request, view, question)
    answer = await _ask(view, runner, request, with_tools=runner.models.calls_tools)
    answer.model = runner.models.label
    answer.spend = runner.take_usage()
    return answer


def _first_request(view: ArchiveView, question: str) -> str:
    """Return the question, with the passages that a first search finds."""
    excerpts = []
    room = view.page_chars
    for passage, text in excerpts_for(view.library.archive, question, view.redactor):
        chat_id, block = passage.chat.id, passage.block
        if len(text) <= room:
            room -= len(text)
            view.shown[chat_id].add(block.address)
            excerpts.append(f"[{chat_id} {block.address}] {block.kind}: {text}")
    found = "\n\n".join(excerpts)
    return prompt("recall", question=view.redactor.text(question), found=found or "(none)")


async def _ask(
    view: ArchiveView, runner: SubagentRunner, request: str, with_tools: bool
) -> RecallResult:
    tools = ArchiveTools(lambda context: view).read_only_tools() if with_tools else []
    with runner.chat(prompt_file("recall.md"), tools, _MAX_ROUNDS) as send:
        result = await send(request)
        if not (with_tools and result.error_kind in ("refused", "overflow")):
            return await _check_and_correct(view, send, _reply_of(result))
    # The model cannot take the tools, but it can still answer from the passages that we found.
    return await _ask(view, runner, request, with_tools=False)


async def _check_and_correct(view: ArchiveView, send: Send, reply: str) -> RecallResult:
    """Check a reply, and give the model one chance to correct its problems."""
    answer, problems = await asyncio.to_thread(_check_reply, view, reply)
    if problems:
        corrected = _reply_of(await send(prompt("recall_again", problems="\n".join(problems))))
        if corrected.strip():
            answer, _ = await asyncio.to_thread(_check_reply, view, corrected)
    return answer


def _reply_of(result: TurnResult) -> str:
    if result.ending == "failed":
        raise FieldtermError(result.problem)
    return result.reply


def _check_reply(view: ArchiveView, reply: str) -> tuple[RecallResult, list[str]]:
    """Return the answer with its valid citations numbered, and the problems that were found."""
    citations: list[Citation] = []
    problems: list[str] = []
    kept = []
    dropped = 0
    for paragraph in _BETWEEN_CLAIMS.split(reply):
        claim = paragraph.strip()
        if not claim or claim.upper().startswith(_NO_EVIDENCE_REPLY):
            continue
        if checked := _check_claim(view, claim, citations, problems):
            kept.append(checked)
        else:
            dropped += 1
    if kept and dropped:
        kept.append(f"({format_count(dropped, 'claim')} with no checked citation left out.)")
    return RecallResult("\n\n".join(kept) or NO_EVIDENCE, citations), problems


def _check_claim(
    view: ArchiveView, claim: str, citations: list[Citation], problems: list[str]
) -> str | None:
    """Return the claim with numbered citations, or None if it has no valid one.

    This adds to `citations` and `problems`.
    """
    cited_blocks: list[Block] = []
    numbers = []
    for chat_name, span in _CITATION.findall(claim):
        try:
            citation, blocks = _resolve_citation(view, chat_name, span)
        except FieldtermError as error:
            problems.append(f"{span}: {error}")
            continue
        if citation not in citations:
            citations.append(citation)
        cited_blocks += blocks
        numbers.append(citations.index(citation) + 1)

    text = _BRACKETED_CITATIONS.sub("", claim)
    if not cited_blocks:
        problems.append(f"This has no citation that holds: {text[:100]}")
        return None
    suffix = "".join(f"[{number}]" for number in dict.fromkeys(numbers))
    ungrounded = ", ".join(Evidence(cited_blocks, {}).ungrounded(_CITATION.sub("", text)))
    if ungrounded:
        problems.append(f"The cited text does not hold: {ungrounded}")
        suffix += f" (not in the cited text: {ungrounded})"
    return f"{text} {suffix}"


def _resolve_citation(view: ArchiveView, chat_name: str, span: str) -> tuple[Citation, list[Block]]:
    """Find cited blocks among those shown. The name is needed only if two chats share them."""
    last_address = span.rpartition("..")[2]
    chat_ids = [chat_id for chat_id, shown in view.shown.items() if last_address in shown]
    if len(chat_ids) > 1 and chat_name:
        named_id = view.identify(chat_name).id
        chat_ids = [chat_id for chat_id in chat_ids if chat_id == named_id]
    if not chat_ids:
        raise FieldtermError("you have not been shown that")
    chat = view.open(chat_ids[0])
    blocks = chat.resolve(span)
    if view.addresses_not_shown(chat, blocks):
        raise FieldtermError("you have not been shown all of that")
    first = view.redactor.block(blocks[0])
    return make_citation(chat.info, first.address, first.text), blocks
