"""What a chat left open."""

import re
from collections.abc import Iterator, Sequence

from fieldterm.chatlog.card.ending import Ending, last_real_turn
from fieldterm.chatlog.card.gist import MAX_CHARS, list_after, request_gist
from fieldterm.chatlog.card.goal import plan_gist
from fieldterm.chatlog.card.model import OpenItem
from fieldterm.chatlog.dialogue import Questions, TodoList
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sentences import Sentence, sentences_in, shorten
from fieldterm.chatlog.sources.dialogue import DialogueFinder, todos
from fieldterm.chatlog.sources.dialogue.interruptions import handed_over_plan, is_refused
from fieldterm.chatlog.sources.work import may_have_work, work_of
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.turns import GO_ON, Turn

_REPLY_END_CHARS = 8000
_COMMAND_CHARS = 120
# For these programs, the status 1 means only that there was no match, or a difference.
_ANSWERS_BY_STATUS = re.compile(
    r"(?:^|[|&;] *)(?:git )?(?:grep|rg|diff|test|which|pgrep)\b[^|&;]*$"
)
_COURTESY = re.compile(
    r"anything else|what else|(?:can|may) i (?:help|assist)|does (?:that|this) (?:help|make sense)",
    re.IGNORECASE,
)
_REMAINING_HEADING = re.compile(
    r"\W*(?:next steps?|remaining(?: \w+)?|what(?:'s| is)? (?:left|remains|next)|to-?dos?"
    r"|still (?:to do|open|needed)|not (?:yet )?(?:done|implemented)|follow-?ups?"
    r"|known (?:issues|limitations)|open (?:questions|issues)|outstanding(?: \w+)?"
    r"|(?:\w+ ){0,2}steps (?:required|needed)|(?:action|setup) required)\b[^.]{0,40}",
    re.IGNORECASE,
)
_REMAINS = re.compile(
    r"\b(?:still (?:fail\w*|needs?|broken|missing|to do|open|ha(?:s|ve) to)|not yet"
    r"|(?:is|are) (?:still )?failing|you(?:'ll| will| still) (?:\w+ )?(?:need|have) to"
    r"|i (?:haven't|have not|couldn't|could not|was unable to|wasn't able to)"
    r"|i (?:didn't|did not) (?:run|test|get|finish|verify)|remains? to be|left to do"
    r"|remains? (?:open|unfixed|untested|broken)|(?:what|that) remains is)\b|^❌.*\bfail",
    re.IGNORECASE,
)


def find_open_items(turns: Sequence[Turn], ending: Ending | None) -> list[OpenItem]:
    """Return what is open, with what waits for the person first."""
    if ending is None:
        return []
    blocks = [block for turn in turns for block in turn.work]
    return [
        *_unanswered(turns, ending),
        *_last_failing_command(blocks),
        *_remaining(ending),
        *_unfinished_todos(blocks),
    ]


def _unanswered(turns: Sequence[Turn], ending: Ending) -> Iterator[OpenItem]:
    address = ending.block.address
    dialogue = DialogueFinder([ending.block]).at(0, 1)
    if isinstance(dialogue, Questions) and dialogue.verdict == "unanswered":
        for question in dialogue.questions:
            yield OpenItem(address, one_line(question.text, MAX_CHARS), "question")
    elif ending.outcome == "replied":
        if closing := _closing_question(_last_sentences(ending.block)):
            yield OpenItem(address, shorten(closing, MAX_CHARS), "question")
    elif ending.outcome != "planned":
        turn = last_real_turn(turns)
        if turn and turn.request and turn.text:
            yield OpenItem(turn.request.address, _unfinished_request(turn, turns), "request")


def _unfinished_request(turn: Turn, turns: Sequence[Turn]) -> str:
    """Return the gist of a request. A bare "yes" or "2" is given with the question before it."""
    if plan := handed_over_plan(turn.text):
        return plan_gist(plan)
    index = next(index for index, other in enumerate(turns) if other is turn)
    responses = turns[index - 1].responses if index else []
    is_bare_answer = GO_ON.fullmatch(turn.text) or turn.text.isdigit()
    question = _closing_question(_last_sentences(responses[-1])) if responses else ""
    if is_bare_answer and question:
        return request_gist(f"{question} → {turn.text}")
    return request_gist(turn.text)


def _last_sentences(reply: Block) -> list[Sentence]:
    """Return the sentences of a reply, or those of its last paragraphs if it is very long."""
    text = reply.text if reply.kind == "reply" else ""
    if len(text) > _REPLY_END_CHARS:
        start = text.find("\n\n", len(text) - _REPLY_END_CHARS)
        is_in_code = text.count("```", 0, start) % 2 == 1
        text = ("```" if is_in_code else "") + text[start:]
    return sentences_in(text)


def _closing_question(sentences: list[Sentence]) -> str:
    """Return the question in a reply's last paragraph, or the one that its last list completes."""
    for index in reversed(range(len(sentences))):
        sentence = sentences[index]
        if sentence.depth:
            continue
        items = list_after(sentences, index)
        if sentence.text.endswith("?") and not sentence.is_heading:
            return "" if _COURTESY.search(sentence.text) else sentence.text
        if items and items[-1].endswith("?"):
            return f"{sentence.text.rstrip(':')}: {' '.join(items)}"
        if sentence.is_first:
            break
    return ""


def _remaining(ending: Ending) -> Iterator[OpenItem]:
    """Yield what the last reply says is left to do."""
    if ending.outcome != "replied":
        return
    sentences = _last_sentences(ending.block)
    texts = []
    for index, sentence in enumerate(sentences):
        text = sentence.text
        introduces = sentence.is_heading or text.endswith(":")
        if introduces and _REMAINING_HEADING.fullmatch(text):
            texts += list_after(sentences, index) or _paragraph_after(sentences, index)
        elif _REMAINS.search(text) and not text.endswith("?"):
            items = list_after(sentences, index) if introduces else []
            texts.append(f"{text} {'; '.join(items)}".strip(": "))
        elif ":" in text and _REMAINING_HEADING.fullmatch(text.partition(":")[0]):
            texts.append(text)
    for text in dict.fromkeys(text.rstrip(".") for text in texts):
        yield OpenItem(ending.block.address, shorten(text, MAX_CHARS), "remaining")


def _paragraph_after(sentences: list[Sentence], index: int) -> list[str]:
    """Return what the sentence after a heading says, with the items of any list that it begins."""
    if index + 1 == len(sentences) or sentences[index + 1].text.endswith("?"):
        return []
    return list_after(sentences, index + 1) or [sentences[index + 1].text]


def _last_failing_command(blocks: Sequence[Block]) -> Iterator[OpenItem]:
    """Yield the last command that ran, if it failed."""
    for block in reversed(blocks):
        if not may_have_work(block) or is_refused(block):
            continue
        if commands := work_of(block).commands:
            command = commands[-1]
            is_an_answer = command.exit_status == 1 and _ANSWERS_BY_STATUS.search(command.text)
            if command.failed and not is_an_answer:
                status = f" with status {command.exit_status}" if command.exit_status else ""
                text = f"Failed{status}: {one_line(command.text, _COMMAND_CHARS)}"
                yield OpenItem(block.address, text, "command")
            return


def _unfinished_todos(blocks: Sequence[Block]) -> Iterator[OpenItem]:
    updates = [block for block in blocks if todos.changes_list(block)]
    todo_list = DialogueFinder(updates).at(0, len(updates)) if updates else None
    if isinstance(todo_list, TodoList):
        for item in todo_list.items:
            if item.status in ("pending", "active"):
                yield OpenItem(updates[-1].address, one_line(item.text, MAX_CHARS), "todo")
