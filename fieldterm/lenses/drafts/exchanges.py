"""All that a storyline could say about each turn, before it is cut to length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from fieldterm.chatlog.card.corrections import find_corrections, pushes_back
from fieldterm.chatlog.card.goal import plan_gist
from fieldterm.chatlog.card.model import CorrectionKind
from fieldterm.chatlog.dialogue import Plan, Questions
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sentences import shorten, with_full_stop
from fieldterm.chatlog.sources.dialogue import DialogueFinder, awaits_person
from fieldterm.chatlog.sources.work import work_of
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.turns import Turn
from fieldterm.chatlog.work.paths import is_near
from fieldterm.lenses.drafts import cues
from fieldterm.lenses.drafts.format import error_line, grounded_name, list_some
from fieldterm.lenses.drafts.replies import findings_in, statements_in
from fieldterm.lenses.drafts.requests import (
    chosen_options,
    closing_question,
    is_bare_answer,
    request_statements,
)
from fieldterm.lenses.drafts.statements import Statement, count_words, join_statements, terms_in
from fieldterm.lenses.drafts.turns import is_in_lens, is_prose, request_text, steps_of

_REPORT_CHARS = 600
"""A reply this long is a report, even if more work follows it."""
_MAX_REPLIES = 40
_MAX_SUBJECT_CHARS = 100
_PLAN_LABELS = {
    "approved": "Plan approved",
    "rejected": "Plan rejected",
    "not approved here": "Plan proposed",
    "unanswered": "Plan proposed",
}


@dataclass(slots=True, eq=False)
class Exchange:
    turn: Turn
    asked: list[Statement]
    answered: list[Statement]
    records: list[str] = field(default_factory=list)
    """What the log itself shows: plans, choices, changed files, commits and a final failure."""
    context: list[Block] = field(default_factory=list)
    """The earlier reply that the request answers, if the draft quotes it."""
    label: str = ""
    """How the request changed the course of the work, if it did."""
    weight: float = 1.0


def exchanges_of(turns: Sequence[Turn], folder: str) -> list[Exchange]:
    """Read the turns of a chat whose agent worked in `folder`."""
    corrected = {correction.address: correction.kind for correction in find_corrections(turns)}
    exchanges: list[Exchange] = []
    last_plan = ""
    for index, turn in enumerate(turns):
        following = turns[index + 1] if index + 1 < len(turns) else None
        if following and not steps_of(turn) and _is_superseded(turn, following):
            continue
        exchange = _read_turn(turn, following, folder)
        if exchanges:
            _explain_answer(exchange, exchanges[-1])
        if turn.request and turn.request.address in corrected:
            exchange.label = _label(turn, corrected[turn.request.address])
            exchange.weight += 0.6
        if turn.arrival == "plan":
            if exchange.asked[0].text == last_plan:
                exchange.asked = [Statement("Go on with the plan.", 1.0)]
            else:
                last_plan = exchange.asked[0].text
        exchanges.append(exchange)
    return exchanges


def _label(turn: Turn, kind: CorrectionKind) -> str:
    if kind == "pushback" or pushes_back(turn.text, after_edits=True):
        return "Correction"
    return "Redirected"


def _is_superseded(turn: Turn, following: Turn) -> bool:
    """Whether a request that got no response was taken back, or typed again."""
    terms, later_terms = terms_in(turn.text), terms_in(following.text)
    is_retyped = 2 * len(terms & later_terms) > len(terms | later_terms)
    return is_retyped or is_bare_answer(turn.text) or following.text.startswith(turn.text)


def _read_turn(turn: Turn, following: Turn | None, folder: str) -> Exchange:
    steps = steps_of(turn)
    changed = _changed_files(steps, folder)
    commits = _commits(steps, folder)
    did_work = bool(changed or commits)
    asked = request_statements(request_text(turn) or turn.text)
    answered = _answers(steps, did_work)

    # What answers the request, or is taken up by the next one, is what mattered to the person.
    wanted = terms_in(turn.text[:1000]) | terms_in(following.text[:400] if following else "")
    exchange = Exchange(turn, asked, _favouring(answered, wanted))
    exchange.records += _decisions(turn, following)
    if exchange.records:
        exchange.weight += 0.3
    if changed:
        exchange.records.append(f"**Changed:** {list_some(changed)}.")
        exchange.weight += 0.5
    if commits:
        exchange.records.append(f"**Committed:** {list_some(commits, separator='; ')}.")
        exchange.weight += 0.3
    if steps and steps[-1].kind == "failure":
        exchange.records.append(f"**Failed:** {error_line(steps[-1])}")
    return exchange


def _answers(steps: Sequence[Block], did_work: bool) -> list[Statement]:
    """Read the turn's reports whole. The remarks between its calls give only what they found."""
    statements: list[Statement] = []
    findings: list[Statement] = []
    replies = [block for block in steps if is_prose(block)]
    uses_tools = len(replies) < len(steps)
    for reply in replies[-_MAX_REPLIES:]:
        is_closing = reply is steps[-1] or is_in_lens(reply) or not uses_tools
        if is_closing:
            statements += statements_in(reply.text, did_work=did_work)
        elif reply.size >= _REPORT_CHARS:
            is_last = reply is replies[-1]
            statements += statements_in(reply.text, did_work=did_work and is_last)
        else:
            findings += findings_in(reply.text)
    if any(cues.DIAGNOSIS.search(f"{said.topic}: {said.text}".lstrip(": ")) for said in statements):
        return statements
    return findings[-2:] + statements  # Earlier ones tend to be guesses that were given up.


def _favouring(statements: list[Statement], terms: frozenset[str]) -> list[Statement]:
    for statement in statements:
        statement.value += 0.2 * min(4, len(statement.terms & terms))
    return statements


def _explain_answer(exchange: Exchange, previous: Exchange) -> None:
    """Show a bare "yes" with what it agreed to, and a number with the option that it chose."""
    replies = [block for block in steps_of(previous.turn) if is_prose(block)]
    if not (replies and exchange.asked) or is_in_lens(replies[-1]):
        return
    answer = exchange.turn.text
    is_bare = is_bare_answer(answer)
    question = closing_question(replies[-1].text)
    options = chosen_options(replies[-1].text, answer) if question or is_bare else ""
    if options and not is_bare:
        first = exchange.asked[0]
        first.text = f"**Chose:** {with_full_stop(options)} {first.text}"
    elif options:
        exchange.asked = [Statement(f"**Chose:** {with_full_stop(options)}", 3.0)]
    elif is_bare and (subject := _subject(question, previous)):
        exchange.asked = [
            Statement(f"“{one_line(answer, _MAX_SUBJECT_CHARS)}”, to: {subject}", 3.0)
        ]
    else:
        return
    exchange.context = replies if is_bare and not options else replies[-1:]


def _subject(question: str, previous: Exchange) -> str:
    """Return the question. One like "Shall I do that?" comes after what it refers to."""
    if question and not (cues.VAGUE.search(question) and count_words(question) < 12):
        return question
    candidates = [statement for statement in previous.answered if not statement.follows]
    if not candidates:
        return question
    best = max(candidates, key=lambda statement: (statement.is_suggestion, statement.value))
    return f"{shorten(join_statements([best])[0], 2 * _MAX_SUBJECT_CHARS)} {question}".strip()


def _decisions(turn: Turn, following: Turn | None) -> Iterator[str]:
    """Yield the plans that were put to the person, and the questions that they answered."""
    blocks = turn.work + ([following.request] if following and following.request else [])
    dialogues = DialogueFinder(blocks)
    plan = ""
    for index, block in enumerate(blocks):
        dialogue = dialogues.at(index, index + 1) if awaits_person(block) else None
        if isinstance(dialogue, Plan) and dialogue.verdict in _PLAN_LABELS:
            plan = f"**{_PLAN_LABELS[dialogue.verdict]}:** {plan_gist(dialogue.markdown)}"
        elif isinstance(dialogue, Questions):
            for question in dialogue.questions:
                chosen = ", ".join(option.label for option in question.options if option.is_chosen)
                if answer := question.answer or chosen:
                    asked = shorten(one_line(question.text, 1000), 2 * _MAX_SUBJECT_CHARS)
                    yield f"**Decided:** {asked} → {one_line(answer, 2 * _MAX_SUBJECT_CHARS)}"
    if plan and not (following and following.arrival == "plan"):  # Or that request tells it.
        yield plan


def _changed_files(steps: Sequence[Block], folder: str) -> list[str]:
    """Return the names of the files that were changed. Plans and scratch files are left out."""
    names: dict[str, str] = {}
    for block in steps:
        if block.tool is None or block.tool.failed:
            continue
        for path in block.tool.changed:
            name = PurePosixPath(path.replace("\\", "/")).name
            if name not in names and (
                is_near(path, folder) or not PurePosixPath(path).is_absolute()
            ):
                names[name] = grounded_name(name, block)
    return [name for name in names.values() if name]


def _commits(steps: Sequence[Block], folder: str) -> list[str]:
    subjects = []
    for block in steps:
        if block.tool and block.tool.family == "computing":
            for commit in work_of(block).commits:
                if is_near(commit.folder, folder):
                    subject = one_line(commit.subject, _MAX_SUBJECT_CHARS)
                    subjects.append(f"`{commit.hash}` {subject}" if commit.hash else subject)
    return subjects
