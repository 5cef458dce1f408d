"""Answering a question from the archive. A claim whose citation does not check out is dropped."""

import asyncio
import re

from fieldterm.agent.archive.tools import ArchiveTools
from fieldterm.agent.archive.view import ArchiveReading
from fieldterm.agent.subagent import Errands
from fieldterm.agent.templates import instructions, prompt
from fieldterm.agent.types import TurnResult
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.search import parse_query
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.text import format_count
from fieldterm.errors import FieldtermError
from fieldterm.lenses.evidence import Evidence
from fieldterm.lenses.recall import NO_EVIDENCE, best_passages, make_citation
from fieldterm.lenses.requests import Citation, RecallResult

_ADDRESS = r"[^\s\[\](),;`]+?\.b\d+"
_CITED = re.compile(rf"(?:(?<=[\[,;(]) *([^\[\](),;\n]+?) +)?({_ADDRESS}(?:\.\.{_ADDRESS})?)\b")
_BRACKETED = re.compile(r" *[\[(][^\[\]()\n]*\.b\d+[^\[\]()\n]*[\])]")
_CLAIMS = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*]|\d+\.) )")
_NOTHING = "NO EVIDENCE"


async def recall(reading: ArchiveReading, errands: Errands, question: str) -> RecallResult:
    def opening() -> str:
        matcher = Matcher(parse_query(question).terms)
        hits = (reading.hit(h, matcher) for h in best_passages(reading.library.archive, question))
        found = "\n".join(f"[{hit['chat']} {hit['address']}] {hit['snippet']}" for hit in hits)
        return prompt("recall", question=reading.redactor.text(question), found=found or "(none)")

    request, every_tool = (
        await asyncio.to_thread(opening),
        ArchiveTools(lambda use: reading).tools(),
    )
    for tools in (every_tool, []) if errands.models.calls_tools else ([],):
        with errands.begin(instructions("recall.md"), tools, rounds=12) as say:
            report = await say(request)
            if tools and report.error_kind in ("refused", "overflow"):
                continue  # It can still answer from the passages that we found.
            answer, problems = await asyncio.to_thread(_checked, reading, _finished(report))
            if problems:
                again = _finished(await say(prompt("recall_again", problems="\n".join(problems))))
                if again.strip():
                    answer, _ = await asyncio.to_thread(_checked, reading, again)
        break
    answer.model, answer.spend = errands.models.label, errands.take_usage()
    return answer


def _finished(report: TurnResult) -> str:
    if report.ending == "failed":
        raise FieldtermError(report.problem)
    return report.reply


def _checked(reading: ArchiveReading, reply: str) -> tuple[RecallResult, list[str]]:
    """The answer with its sound citations as numbers, and all that is wrong with the rest."""
    citations: list[Citation] = []
    kept, problems, dropped = list[str](), list[str](), 0
    for claim in filter(None, map(str.strip, _CLAIMS.split(reply))):
        if claim.upper().startswith(_NOTHING):
            continue
        evidence, numbers = list[Block](), []
        for name, item in _CITED.findall(claim):
            try:
                citation, blocks = _followed(reading, name, item)
            except FieldtermError as error:
                problems.append(f"{item}: {error}")
                continue
            citations += [citation] * (citation not in citations)
            evidence += blocks
            numbers.append(citations.index(citation) + 1)
        words = _BRACKETED.sub("", claim)
        if not evidence:
            problems.append(f"This has no citation that holds: {words[:100]}")
            dropped += 1
            continue
        marks = "".join(f"[{number}]" for number in dict.fromkeys(numbers))
        if details := ", ".join(Evidence(evidence, {}).ungrounded(_CITED.sub("", words))):
            problems.append(f"The cited text does not hold: {details}")
            marks += f" (not in the cited text: {details})"
        kept.append(f"{words} {marks}")
    if kept and dropped:
        kept.append(f"({format_count(dropped, 'claim')} with no checked citation left out.)")
    return RecallResult("\n\n".join(kept) or NO_EVIDENCE, citations), problems


def _followed(reading: ArchiveReading, name: str, item: str) -> tuple[Citation, list[Block]]:
    holders = [chat for chat, shown in reading.shown.items() if item.rpartition("..")[2] in shown]
    if len(holders) > 1 and name:
        holders = [chat for chat in holders if chat == reading.identify(name).id]
    if not holders:
        raise FieldtermError("you have not been shown that")
    chat = reading.open(holders[0])
    if reading.unshown(chat, blocks := chat.resolve(item)):
        raise FieldtermError("you have not been shown all of that")
    first = reading.redactor.block(blocks[0])
    return make_citation(chat.info, first.address, first.text), blocks
