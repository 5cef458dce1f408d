"""Choosing a title that says what a chat was about, for a chat whose source gives none."""

import re
from enum import IntEnum

from fieldterm.chatlog.model import Block, Tool
from fieldterm.chatlog.text import one_line

MAX_TITLE_CHARS = 80
_MAX_READ_CHARS = 4000
# A plan that comes after more requests than this is one topic of the chat, and not its subject.
_MAX_REQUESTS_BEFORE_PLAN = 3

_PLAN_HANDOVER = re.compile(r"(?:please )?implement (?:the following|this) plan:\s*", re.I)
_PLAN_LABEL = re.compile(
    r"^(?:implementation )?plan ?[:–—-] +|:? (?:[–—-] )?implementation plan$", re.I
)
_SECTION_NAME = re.compile(
    r"(?:(?:implementation )?plan|context|summary|overview|goals?|problem|background):?", re.I
)
_SLASH_COMMAND = re.compile(r"/(?:[\w.-]+:)*([\w.-]+)(?:\s+(.*)|$)", re.DOTALL)
_ANSWER = re.compile(
    r"(?:(?:yes|yep|yeah|no|ok|okay|sure|and|please|thanks|hi|hello|hey|continue|proceed|go"
    r"|on|ahead|do|it|\d{1,2}|y|n)\b[\s,.!]*)+",
    re.I,
)
_COURTESY = re.compile(
    r"(?:(?:ok|okay|so|hi|hey|please)[,!]? +|(?:can|could|would) (?:you|we) +"
    r"|I(?:'d| would) like (?:you |us )?to +|I want (?:you )?to +|let's +)+",
    re.I,
)
_LEAD_IN = re.compile(
    r"(?:(?:(?:take|have) a )?look at(?: this)?"
    r"|[^:\n]{0,30}\b(?:this|these|the following) (?:feedback|comments?|review)[^:\n]{0,80})"
    r":\s+(?=\S)",
    re.I,
)
_PASTED_OUTPUT_OPENINGS = ("```", "$ ", "❯", "•", "Traceback ")
_FOLDERS = re.compile(r"(?<![^\s`'\"(])~?/?(?:[\w.-]+/){3,}(?=\w)")
# A URL with credentials keeps its scheme, by which redaction recognises them.
_SCHEME = re.compile(r"\bhttps?://(?![^/\s]*@)(?:www\.)?")


class _Rank(IntEnum):
    """How good a title is. A later block replaces the title only if it has a higher rank."""

    NONE = 0
    REPLY = 1
    ANSWER = 2
    COMMAND = 3
    REQUEST = 4
    PLAN = 5


class TitleFinder:
    """Is given a chat's blocks in order, and keeps the best title so far in `title`."""

    def __init__(self) -> None:
        self.title = ""
        self._rank = _Rank.NONE
        self._requests = 0

    @property
    def is_final(self) -> bool:
        """Whether no later block can change the title."""
        return self._rank == _Rank.PLAN or self._requests > _MAX_REQUESTS_BEFORE_PLAN

    def add(self, block: Block) -> None:
        if self.is_final:
            return
        if block.tool:
            self._offer(_Rank.PLAN, _heading_of_proposed_plan(block.tool))
        elif block.kind == "user":
            rank, text = _read_request(block.text[:_MAX_READ_CHARS].strip())
            self._offer(rank, text)
            if rank == _Rank.REQUEST and text:
                self._requests += 1
        elif block.kind == "reply" and self._rank < _Rank.REPLY:
            self._offer(_Rank.REPLY, block.text.strip())

    def _offer(self, rank: _Rank, text: str) -> None:
        if text and rank > self._rank:
            self._rank = rank
            self.title = one_line(text, MAX_TITLE_CHARS)


def _read_request(text: str) -> tuple[_Rank, str]:
    if handover := _PLAN_HANDOVER.match(text):
        return _Rank.PLAN, _subject_of_plan(text[handover.end() :])
    if command := _SLASH_COMMAND.match(text):
        name, arguments = command[1], command[2] or ""
        if len(arguments.split()) > 3:
            return _Rank.REQUEST, _shortened(arguments)
        if re.search(r"[/#]", arguments):  # A link, a file or a number, as in `/review #12`.
            return _Rank.REQUEST, _shortened(f"{name} {arguments}")
        return _Rank.COMMAND, text
    if text.startswith("!"):
        return _Rank.COMMAND, text
    if len(text) < MAX_TITLE_CHARS and _ANSWER.fullmatch(text):
        return _Rank.ANSWER, text
    return _Rank.REQUEST, _shortened(text)


def _shortened(request: str) -> str:
    """Drop what says least from a request that is too long, so that more of its subject fits."""
    if len(request) <= MAX_TITLE_CHARS:
        return request
    last_paragraph = request.rpartition("\n\n")[2]
    if request.startswith(_PASTED_OUTPUT_OPENINGS) and last_paragraph[:1].isalpha():
        request = last_paragraph
    for opening in (_COURTESY, _LEAD_IN):
        if match := opening.match(request):
            request = request[match.end() :] or request
    return _SCHEME.sub("", _FOLDERS.sub("", request))


def _heading_of_proposed_plan(tool: Tool) -> str:
    """The gist has the plan's first line, so the call's text need not be loaded."""
    if tool.gist.startswith("# ") and any(name == "plan" for name, _ in tool.layout):
        return _subject_of_plan(tool.gist)
    return ""


def _subject_of_plan(plan: str) -> str:
    """Return the plan's first line that is more than the name of a section."""
    for line in plan.splitlines():
        text = line.lstrip("# ").strip("*-= \t")
        if text and not _SECTION_NAME.fullmatch(text):
            return _PLAN_LABEL.sub("", text)
    return ""
