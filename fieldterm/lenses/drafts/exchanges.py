"""All that a storyline could say about each turn, before it is cut to length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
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
_MAX_FINDINGS = 2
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
    changed: list[str] = field(default_factory=list)
    """The names of the files that it changed, as Markdown."""
    records: list[str] = field(default_factory=list)
    """What the log itself shows: plans, choices, commits and a final failure."""
    context: list[Block] = field(default_factory=list)
    """The earlier reply that the request answers, if the draft quotes it."""
    label: str = ""
    """How the request changed the course of the work, if it did."""
    weight: float = 1.0


def exchanges_of(turns: Sequence[Turn], folder: str) -> list[Exchange]:
    """Read the turns of a chat whose agent worked in `folder`."""
    corrected = {correction.address: correction.kind for correction in find_corrections(turns)}
    exchanges: list[Exchange] = []
    for turn, following in zip_longest(turns, turns[1:]):
        if following and not steps_of(turn) and _is_superseded(turn, following):
            continue
        exchange = _read_turn(turn, following, folder)
        if exchanges and turn.arrival == "answer":
            _explain_decision(exchange, exchanges[-1].turn)
        elif exchanges:
            _explain_answer(exchange, exchanges[-1])
        if turn.request and turn.request.address in corrected:
            exchange.label = _label(turn, corrected[turn.request.address])
            exchange.weight += 0.6 if exchange.label == "Correction" else 0.2
        if exchanges and turn.arrival in ("refusal", "interruption", "mid-turn"):
            exchanges[-1].weight += 0.4  # This turn's work answers that request too.
        exchanges.append(exchange)
    _tell_plans_once(exchanges)
    return exchanges


def _tell_plans_once(exchanges: Sequence[Exchange]) -> None:
    """A plan is handed over again whenever it is revised, mostly under the same summary."""
    told = set()
    for exchange in exchanges:
        if exchange.turn.arrival == "plan" and exchange.asked:
            text = exchange.asked[0].text
            if text in told:
                exchange.asked = [Statement("Go on with the plan.", 1.0)]
            told.add(text)


def _label(turn: Turn, kind: CorrectionKind) -> str:
    if kind == "pushback" or pushes_back(turn.text, after_edits=True):
        return "Correction"
    return "Redirected"


def _is_superseded(turn: Turn, following: Turn) -> bool:
    """Whether a request that got no response was taken back, or typed again."""
    terms, later_terms = terms_in(turn.text), terms_in(following.text)
    is_retyped = 2 * len(terms & later_terms) >= len(terms | later_terms) > 0
    return is_retyped or is_bare_answer(turn.text) or following.text.startswith(turn.text)


def _read_turn(turn: Turn, following: Turn | None, folder: str) -> Exchange:
    steps = steps_of(turn)
    changed = _changed_files(steps, folder)
    commits = _commits(steps, folder)
    asked = request_statements(request_text(turn) or turn.text)
    answered = _answers(steps, did_work=bool(changed))

    # What answers the request, or is taken up by the next one, is what mattered to the person.
    wanted = terms_in(turn.text[:1000]) | terms_in(following.text[:400] if following else "")
    exchange = Exchange(turn, asked, _favouring(answered, wanted))
    exchange.records += _decisions(turn, following)
    if exchange.records:
        exchange.weight += 0.3
    if changed and (folder or not answered):  # A web chat changes one artifact again and again.
        exchange.changed = changed
        exchange.weight += 0.5
    if commits:
        exchange.records.append(f"**Committed:** {list_some(commits, separator='; ')}.")
        exchange.weight += 0.3
    if steps and steps[-1].kind == "failure":
        exchange.records.append(f"**Failed:** {error_line(steps[-1])}")
    return exchange


def _answers(steps: Sequence[Block], *, did_work: bool) -> list[Statement]:
    """Read the turn's reports whole. The remarks between its calls give only what they found."""
    reports: list[Statement] = []
    findings: list[Statement] = []
    causes: list[Statement] = []
    indexes = [index for index, block in enumerate(steps) if is_prose(block)]
    uses_tools = len(indexes) < len(steps)
    for index in indexes[-_MAX_REPLIES:]:
        reply = steps[index]
        if reply is steps[-1] or is_in_lens(reply) or not uses_tools:
            reports += _favouring_lead(statements_in(reply.text, did_work=did_work))
        elif reply.size >= _REPORT_CHARS:
            reports += statements_in(reply.text, did_work=did_work and index == indexes[-1])
        else:
            found = findings_in(reply.text)
            follows_failure = index > 0 and steps[index - 1].failed
            findings += found
            causes += [said for said in found if _names_cause(said) or follows_failure]
    # The later findings are kept, since earlier ones tend to be guesses that were given up.
    if all(said.value < 1 for said in reports):
        return findings[-_MAX_FINDINGS:] + reports
    if any(map(_names_cause, reports)):
        return reports
    for cause in causes:
        cause.value -= 0.8  # It is often about a slip on the way, such as a typing error.
    return causes[-_MAX_FINDINGS:] + reports


def _names_cause(statement: Statement) -> bool:
    return bool(cues.DIAGNOSIS.search(join_statements([statement])[0]))


def _favouring_lead(statements: list[Statement]) -> list[Statement]:
    """Raise the value of a reply's first real statement, since a reply opens with its point."""
    if lead := next((statement for statement in statements if statement.value >= 1), None):
        lead.value += 0.5
    return statements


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
    elif is_bare and (subject := with_subject(question, previous)):
        exchange.asked = [
            Statement(f"“{one_line(answer, _MAX_SUBJECT_CHARS)}”, to: {subject}", 3.0)
        ]
    else:
        return
    exchange.weight += 0.2
    exchange.context = replies if is_bare and not options else replies[-1:]


def with_subject(question: str, exchange: Exchange) -> str:
    """Return the question that ends an exchange, after what any "that" in it refers to.

    That statement is taken out of the exchange, so that it is not told twice. If no single
    statement will do, the exchange and its suggestions are made likelier to be told instead.
    """
    if question and not (cues.VAGUE.search(question) and count_words(question) < 12):
        return question
    candidates = [statement for statement in exchange.answered if not statement.follows]
    # An afterthought, or one item of a list, would misstate what the question is about.
    suggestions = [
        statement
        for statement in candidates
        if statement.is_suggestion and not (statement.is_item or " also " in statement.text)
    ]
    if question and not suggestions:
        exchange.weight += 0.3
        for statement in candidates:
            if statement.is_suggestion:
                statement.value += 0.5
    if not (suggestions or (candidates and not question)):
        return question
    best = max(suggestions or candidates, key=lambda statement: statement.value)
    if len(candidates) > 1:
        exchange.answered.remove(best)
    return f"{join_statements([best])[0]} {question}".strip()


def _explain_decision(exchange: Exchange, previous: Turn) -> None:
    """Show an answer to the agent's form with the questions that it answers."""
    calls = [block for block in previous.work if awaits_person(block)]
    request = exchange.turn.request
    if not (calls and request):
        return
    dialogue = DialogueFinder([calls[-1], request]).at(0, 1)
    if not isinstance(dialogue, Questions):
        return
    answers = list(_answered_questions(dialogue))
    if not answers and len(dialogue.questions) == 1:
        answers = [_decision(dialogue.questions[0].text, request.text)]
    if answers:
        exchange.asked = [Statement(answer, 3.0) for answer in answers]
        exchange.context = calls[-1:]
        exchange.weight += 0.3


def _decisions(turn: Turn, following: Turn | None) -> Iterator[str]:
    """Yield the questions that the person answered, and the last plan that was put to them.

    One that the next request answers or hands over is told with that request instead.
    """
    arrival = following.arrival if following else None
    blocks = turn.work + ([following.request] if following and following.request else [])
    dialogues = DialogueFinder(blocks)
    indexes = [index for index, block in enumerate(blocks) if awaits_person(block)]
    for index in indexes:
        dialogue = dialogues.at(index, index + 1)
        is_last = index == indexes[-1]
        if isinstance(dialogue, Questions) and not (is_last and arrival == "answer"):
            yield from _answered_questions(dialogue)
        elif isinstance(dialogue, Plan) and is_last and arrival != "plan":
            gist = plan_gist(dialogue.markdown)
            if dialogue.verdict == "rejected":  # Its title is enough.
                gist = gist.partition(". ")[0]
            if label := _PLAN_LABELS.get(dialogue.verdict):
                yield f"**{label}:** {with_full_stop(gist)}"


def _answered_questions(dialogue: Questions) -> Iterator[str]:
    for question in dialogue.questions:
        chosen = ", ".join(option.label for option in question.options if option.is_chosen)
        if answer := question.answer or chosen:
            yield _decision(question.text, answer)


def _decision(question: str, answer: str) -> str:
    question, answer = (shorten(one_line(text, 1000), 200) for text in (question, answer))
    return f"**Decided:** {question} → {answer.removesuffix(' (Recommended)')}"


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
