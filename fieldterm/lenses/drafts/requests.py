"""Reading what a person typed as statements, without what they pasted."""

import re

from fieldterm.chatlog.card.goal import plan_gist
from fieldterm.chatlog.sentence_kinds import refers_back, without_pleasantry
from fieldterm.chatlog.sentences import sentences_in, shorten
from fieldterm.chatlog.sources.dialogue.interruptions import handed_over_plan
from fieldterm.lenses.drafts import cues
from fieldterm.lenses.drafts.format import as_code
from fieldterm.lenses.drafts.statements import Statement, count_words

_MAX_SENTENCE_CHARS = 320
_MAX_OPTION_CHARS = 120
_SHORT_REQUEST_WORDS = 45
_BARE_CHOICE_WORDS = 5
_PASTED_LINE = re.compile(r"^(?: {4}|\t|\s*[❯$⏺⎿│├└✓✗{}]|\s*\S+:\d+:|\s*\d+ [+-]).*$", re.MULTILINE)


def request_statements(text: str) -> list[Statement]:
    """Return the statements in order. A short request is one statement, and is never cut."""
    if plan := handed_over_plan(text):
        return [Statement(f"Implement the plan: {plan_gist(plan)}", 3.0)]
    sentences = sentences_in(_PASTED_LINE.sub("", text)) or sentences_in(text)
    texts = [without_pleasantry(sentence.text) for sentence in sentences]
    texts = [text for text in texts if text] or [sentence.text for sentence in sentences]
    if not texts:
        return [Statement(f"(pasted {as_code(text.strip('`'), 50)})", 0.1)] if text else []
    whole = _run_together(texts)
    if count_words(whole) <= _SHORT_REQUEST_WORDS:
        return [Statement(whole, 3.0)]
    return [
        Statement(shorten(text, _MAX_SENTENCE_CHARS), _value(text, index, len(texts)))
        for index, text in enumerate(texts)
    ]


def is_bare_answer(text: str) -> bool:
    """Whether a request, such as "yes" or "option 2", means nothing without the reply before it."""
    is_choice = cues.CHOICE.match(text) and len(text.split()) <= _BARE_CHOICE_WORDS
    return bool(is_choice or cues.ASSENT.fullmatch(text))


def chosen_options(reply: str, answer: str) -> str:
    """Return the options of a reply that an answer such as "2" or "1 and 3" names."""
    choice = cues.CHOICE.match(answer)
    if not choice or re.search(r"^2[.)] ", answer.partition("\n")[2], re.MULTILINE):
        return ""  # The second is a list of the person's own.
    names = [choice["choice"]]
    if is_bare_answer(answer):
        names += re.findall(r"\d", answer)[1:]
    options = [found[-1] for name in names if (found := _options(reply, name))]
    return "; ".join(map(_option_name, options))


def closing_question(reply: str) -> str:
    """Return the question that a reply ends on. One that is only an item of a list comes second."""
    questions = [sentence for sentence in sentences_in(reply)[-8:] if sentence.text.endswith("?")]
    questions = [sentence for sentence in questions if not sentence.depth] or questions
    if not questions:
        return ""
    # "Does this plan look right? Anything else?" is about the plan.
    question = next((found for found in reversed(questions) if found.is_first), questions[-1])
    return shorten(question.text, _MAX_SENTENCE_CHARS)


def _option_name(option: str) -> str:
    """Drop the description after an option's name, unless the name says too little."""
    name = re.split(" [-–—] ", option)[0]
    is_telling = len(name.split()) >= 3 and not cues.VAGUE.search(name) and "above" not in name
    return shorten(name if is_telling else option, _MAX_OPTION_CHARS)


def _options(reply: str, name: str) -> list[str]:
    """Return the first sentence of each option or, failing that, list item with this name."""
    for marker in (rf"option {name}\b[:.)* -]*", rf"{name}[.)] "):
        lines = re.findall(rf"^[#* -]*{marker}(.+)", reply, re.MULTILINE | re.IGNORECASE)
        options = [sentences_in(line.replace("**", "")) for line in lines]
        if any(options):
            return [option[0].text.rstrip(".:") for option in options if option]
    return []


def _run_together(texts: list[str]) -> str:
    """Join lines and sentences, with a full stop after a line that has no ending of its own."""
    ended = [text if re.search(r"[.?!:,;…。？！]\W?$", text) else f"{text}." for text in texts[:-1]]
    return " ".join([*ended, texts[-1]])


def _value(text: str, index: int, count: int) -> float:
    """A person's own words come first and last. What lies between is often pasted."""
    value = 0.6 + 1.8 / (1 + index)
    if index == count - 1:
        value += 0.4
    if cues.ASKING.search(text) and not refers_back(text):
        value += 1.0
    if len(text.split()) < 4 or text.endswith(":"):
        value -= 1.4
    return value
