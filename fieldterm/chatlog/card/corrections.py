"""Where the person corrected the agent.

Refusals and interruptions are facts of the log, in any language. Other requests count only if
their words push back, which is recognised in English alone.
"""

import re
from collections.abc import Iterator, Sequence

from fieldterm.chatlog.card.ending import describe_call
from fieldterm.chatlog.card.gist import request_gist
from fieldterm.chatlog.card.model import Correction, CorrectionKind
from fieldterm.chatlog.sources.dialogue import awaits_person
from fieldterm.chatlog.turns import COMMAND, GO_ON, Turn

# Later text is usually pasted: a log, a diff or somebody's review.
_OWN_WORDS_CHARS = 300
_COMPLAINT_CHARS = 160
_QUOTATION = re.compile(
    r"```.*?(?:```|\Z)|^(?:[ \t]*[>+]|-? {4}|-?\t).*?$", re.MULTILINE | re.DOTALL
)
_OBJECTING_START = re.compile(
    r"(?:(?:ok|okay|yeah|yes|sorry|ah|oh|all good|hm+|um+|uh+)\W+)*"
    r"(?:no(?! (?:problem|worries|rush|thanks|idea))|nope|not (?:as|like|that|quite|what)"
    r"|wait|stop|hold on|wrong|actually|but|ugh|don't|do not|i meant?|my point)\b"
    r"|hm+\b(?!\W+(?:ok\w*|can|could|let's|interesting)\b)",
    re.IGNORECASE,
)
_OBJECTION = re.compile(
    r"\b(?:"
    # The agent is wrong.
    r"(?:that|this|it)(?:'s| is| was| looks| seems) (?:\w+ ){0,2}(?:wrong|incorrect|strange|odd)"
    r"|(?:not|isn't) (?:\w+ )?(?:correct|right|true|what i)\b"
    r"|you (?:forgot|missed|broke|ignored|misunderstood|didn't|did not|shouldn't|haven't)"
    r"|you(?: also)? (?:said|wrote)|are you sure|i (?:didn't|did not|never) (?:say|ask|want|mean)"
    r"|i (?:said|asked for|told you)|why (?:did|do|are|would|have) you"
    r"|why (?:not|(?:did|do|are|ca|could|is)n't (?:we|you))|are we not|why did we"
    # It did not work.
    r"|still (?:not|no|\w+n't|fail\w*|broken|wrong|see|gets?|\w+ing)\b"
    r"|(?:that|this|it) (?:doesn't|does not|didn't|did not|won't) (?:work|compile|run|help)"
    # The person wants something else.
    r"|i(?: \w+)? (?:don't|do not) (?:like|want|think|agree)"
    r"|i(?:'d| would)(?: \w+)? (?:prefer\w*|rather)"
    r"|i(?:'m| am)? (?:doubt|disagree|questioning|not convinced)|the problem with"
    r"|too? (?:much|complex|complicated|verbose)|is too \w+|go back to the"
    r"|(?:^|(?:you|we|please|let's|just) )(?:revert|undo)\b"
    r")",
    re.IGNORECASE,
)
# These are about the agent's work only if it has changed something, and if they come early.
_COMPLAINT = re.compile(
    r"\b(?:instead|(?:doesn't|does not|didn't|did not) work|not working|(?:is|are) failing"
    r"|fails|broke|broken|(?:is|are)(?: also)? missing|(?:remove|delete)\b.{0,40}\bagain"
    r"|but (?:\w+ ){0,3}(?:not|\w+n't))\b",
    re.IGNORECASE,
)


def find_corrections(turns: Sequence[Turn]) -> list[Correction]:
    """Return the corrections in order. Words that the person typed twice are given once."""
    corrections: dict[str, Correction] = {}
    for correction in _corrections(turns):
        corrections.setdefault(correction.text, correction)
    return list(corrections.values())


def pushes_back(text: str, *, after_edits: bool = False) -> bool:
    """Whether a request objects to what the agent said or did."""
    words = _own_words(text)[:_OWN_WORDS_CHARS].replace("’", "'")
    if _OBJECTING_START.match(words) or _OBJECTION.search(words):
        return True
    return after_edits and bool(_COMPLAINT.search(words[:_COMPLAINT_CHARS]))


def _corrections(turns: Sequence[Turn]) -> Iterator[Correction]:
    answered: Turn | None = None
    after_edits = False
    for turn in turns:
        was_retyped = turn.interruption and not turn.responses and turn is not turns[-1]
        kind = _kind(turn, answered, after_edits) if answered and not was_retyped else None
        if kind and turn.request:
            yield Correction(turn.request.address, request_gist(_own_words(turn.text)), kind)
        after_edits = after_edits or any(block.tool and block.tool.changed for block in turn.work)
        if turn.responses:
            answered = turn
    # A plan that is left at the end may have been accepted into a new chat.
    if turns and (call := turns[-1].refused_call) and not awaits_person(call):
        yield Correction(call.address, describe_call(call), "refusal")


def _kind(turn: Turn, previous: Turn, after_edits: bool) -> CorrectionKind | None:
    """Return the kind of correction that a request is, given the last turn that was answered."""
    text = turn.text
    says_nothing_new = GO_ON.fullmatch(text) or text == previous.text or COMMAND.fullmatch(text)
    if not text or says_nothing_new or turn.arrival in ("opening", "plan", "answer"):
        return None
    if turn.arrival == "refusal":
        return "refusal"
    if turn.arrival == "interruption":
        return "interruption"
    objects = pushes_back(text, after_edits=after_edits)
    if turn.arrival == "mid-turn":
        return "redirection" if objects or "?" not in text else None
    was_asked = previous.responses[-1].text.rstrip().endswith("?")
    if was_asked and text.lower().strip(".!") in ("no", "nope"):
        return None
    return "pushback" if objects else None


def _own_words(text: str) -> str:
    return _QUOTATION.sub("", text).strip() or text
