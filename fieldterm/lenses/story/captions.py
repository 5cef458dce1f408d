"""What a story calls a chat or a thread, and what it says came of a chat."""

import re
from collections.abc import Sequence

from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.redaction import REDACTED, Redactor
from fieldterm.chatlog.sentences import capitalised, shorten
from fieldterm.chatlog.text import one_line
from fieldterm.lenses.drafts.extracts import summarize_replies
from fieldterm.lenses.evidence import Evidence
from fieldterm.lenses.story.threads import subject_terms

_TITLE_CHARS = 100
_OUTCOME_CHARS = 200
_MIN_BRANCH_WORDS = 3
_COURTESY = re.compile(
    r"(?:(?:ok|okay|so|hi|hey|please)[,!]? +|(?:can|could|would) (?:you|we) +|help me +|let's +)+",
    re.IGNORECASE,
)
# In a storyline, a paragraph with a label is a suggestion or a record, and not the agent's report.
_LABEL = re.compile(r"\*\*[\w ]+:\*\*")
_WORK_LABEL = re.compile(r"\*\*(?:Changed|Committed):\*\*")
_TICKET = re.compile(r"^(?:[A-Za-z]{2,6}-)?[0-9]+(?:[-_]|$)")
_SPOKEN = re.compile(r"[?…]|\b(?:I|me|my|we|you|this)\b")


def chat_title(chat: ChatInfo, lens: Sequence[Block]) -> str:
    """The chat's title, or the start of its lens if the title has a detail that the lens lacks."""
    title = Redactor().title(chat.title).replace(REDACTED, "[…]")
    if not title or Evidence(lens).ungrounded(title):
        title = lens[0].text.replace("**", "")
    title = one_line(title, 4 * _TITLE_CHARS)
    if courtesy := _COURTESY.match(title):
        title = title[courtesy.end() :].removesuffix("?") or title
    return capitalised(shorten_grounded(title, _TITLE_CHARS, Evidence(lens)))


def chat_outcome(title: str, lens: Sequence[Block]) -> str:
    """What the lens reports of the work that the title names. A chat often ends on a side issue."""
    wanted = subject_terms(title)
    reports = []
    for block in lens:
        paragraphs = [part for part in block.text.split("\n\n") if not _LABEL.match(part)]
        if block.kind == "reply" and paragraphs:
            text = "\n\n".join(paragraphs)
            did_work = _WORK_LABEL.search(block.text) is not None
            reports.append((did_work, len(wanted & subject_terms(text)), text))
    evidence = Evidence(lens)
    for _, _, text in sorted(reports, key=lambda report: report[:2], reverse=True):
        outcome = " ".join(summarize_replies([text], _OUTCOME_CHARS))
        if outcome and not evidence.ungrounded(outcome):
            return outcome
    return ""


def thread_name(branch: str, titles: Sequence[str], lenses: Sequence[Block]) -> str:
    """Name a thread by its branch, which a person chose, or else by the first of these titles.

    A title that reads as a heading is better than one that is a request as it was typed.
    """
    headings = [title for title in titles if not _SPOKEN.search(title)]
    subject = _branch_in_words(branch)
    if not _is_about(lenses, subject) or Evidence(lenses).ungrounded(subject):
        return [*headings, *titles][0]
    on_subject = [title for title in headings if subject_terms(title) & subject_terms(subject)]
    if on_subject and len(subject.split()) < _MIN_BRANCH_WORDS:
        title = on_subject[0].rstrip(".")
        return title if subject.lower() in title.lower() else f"{subject}: {title}"
    return subject


def _is_about(lenses: Sequence[Block], subject: str) -> bool:
    """A chat may only happen to be on a branch, and never mention its subject."""
    terms = subject_terms(subject)
    mentioned = terms & subject_terms(" ".join(block.text for block in lenses))
    return bool(mentioned) and 2 * len(mentioned) >= len(terms)


def shorten_grounded(text: str, max_chars: int, evidence: Evidence) -> str:
    """Shorten the text, and go on while a cut leaves part of a number, a path or some code."""
    short = shorten(text, max_chars)
    while " " in short and (short.count("`") % 2 or evidence.ungrounded(short)):
        short = short.rpartition(" ")[0].rstrip(",;:") + "…"
    return short


def _branch_in_words(branch: str) -> str:
    """`ann/TID-12-fix-leap-year` becomes `Fix leap year`."""
    name = _TICKET.sub("", Redactor().text(branch).rpartition("/")[2])
    words = [word for word in re.split(r"[-_]+", name) if word.isalnum() and not word.isdigit()]
    return capitalised(" ".join(words))
