"""What a story calls a chat or a thread, and what it says came of a chat."""

import re
from collections.abc import Sequence

from fieldterm.chatlog.card.gist import reply_gist
from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.redaction import REDACTED, Redactor
from fieldterm.chatlog.sentences import shorten
from fieldterm.chatlog.text import one_line
from fieldterm.lenses.evidence import Evidence
from fieldterm.lenses.story.threads import subject_terms

_TITLE_CHARS = 100
_OUTCOME_CHARS = 160
_MIN_BRANCH_WORDS = 3
_COURTESY = re.compile(
    r"(?:(?:ok|okay|so|hi|hey|please)[,!]? +|(?:can|could|would) (?:you|we) +|help me +|let's +)+",
    re.IGNORECASE,
)
_TICKET = re.compile(r"^(?:[A-Za-z]{2,6}-)?[0-9]+(?:[-_]|$)")
_SPOKEN = re.compile(r"[?…]|\b(?:I|me|my|we|you|this)\b")


def chat_title(chat: ChatInfo, lens: Sequence[Block]) -> str:
    """The chat's title, or the start of its lens if the title has a detail that the lens lacks."""
    title = Redactor().excerpt(chat.title).replace(REDACTED, "[…]")
    if not title or Evidence(lens).ungrounded(title):
        title = lens[0].text.replace("**", "")
    title = one_line(title, 4 * _TITLE_CHARS)
    if courtesy := _COURTESY.match(title):
        title = title[courtesy.end() :].removesuffix("?") or title
    return _capitalised(shorten_grounded(title, _TITLE_CHARS, Evidence(lens)))


def chat_outcome(lens: Sequence[Block]) -> str:
    """The start of what the lens says last of the agent's work."""
    replies = [block for block in lens if block.kind == "reply"]
    if not replies:
        return ""
    outcome = shorten(reply_gist(replies[-1].text), _OUTCOME_CHARS)
    return "" if Evidence(lens).ungrounded(outcome) else outcome


def thread_name(branch: str, titles: Sequence[str], lenses: Sequence[Block]) -> str:
    """Name a thread by its branch, which a person chose, or else by the first of these titles.

    A title that reads as a heading is better than one that is a request as it was typed.
    """
    headings = [title for title in titles if not _SPOKEN.search(title)]
    subject = _branch_in_words(branch)
    if not subject or Evidence(lenses).ungrounded(subject):
        return [*headings, *titles][0]
    on_subject = [title for title in headings if subject_terms(title) & subject_terms(subject)]
    if on_subject and len(subject.split()) < _MIN_BRANCH_WORDS:
        return f"{subject}: {on_subject[0]}"
    return subject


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
    return _capitalised(" ".join(words))


def _capitalised(text: str) -> str:
    """A first word that may be a name in code, such as `readFile` or `a.py`, is left alone."""
    first_word = text.partition(" ")[0].rstrip(",:").replace("'", "")
    if first_word.isalpha() and first_word.islower():
        return text[0].upper() + text[1:]
    return text
