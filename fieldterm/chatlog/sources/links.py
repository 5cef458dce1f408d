"""Recognising, in every source, the blocks that link one chat to another."""

import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import Literal

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.dialogue import Plan
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.dialogue import awaits_person, decisions
from fieldterm.chatlog.sources.dialogue.interruptions import handed_over_plan

LinkKind = Literal[
    "plan",  # The agent proposed a plan. The key is a hash of the plan.
    "handover",  # The agent was given a plan to carry out. The key is a hash of the plan.
    "origin",  # The chat goes on from another. The key is the other chat's id.
]

CONTINUED_FROM = re.compile(r"Continued from (?P<chat>.+?) at (?P<address>\S+) ")
"""Matches the first block of a chat in which fieldterm's agent continues another."""
_CLAUDE_TRANSCRIPT = re.compile(r"read the full transcript at: .*[/\\]([\w-]+)\.jsonl")
_FOOTER_CHARS = 1000


def links_in(block: Block) -> Iterator[tuple[LinkKind, str]]:
    """The kind and the key of each link in a block."""
    if awaits_person(block):
        dialogue = decisions.read(block, following=())
        if isinstance(dialogue, Plan) and dialogue.markdown.strip():
            yield "plan", _plan_key(dialogue.markdown)
        return
    if block.kind not in ("user", "context", "summary"):
        return
    plan = handed_over_plan(block.text)
    if plan:
        yield "handover", _plan_key(plan)
    if block.kind == "user" and not plan:  # The person may only be quoting a program's note.
        return
    if origin := CONTINUED_FROM.match(block.text):
        yield "origin", origin["chat"]
    elif transcript := _CLAUDE_TRANSCRIPT.search(block.text[-_FOOTER_CHARS:]):
        yield "origin", chat_id("claude-code", transcript[1])


def _plan_key(plan: str) -> str:
    words = " ".join(plan.split())
    return blake2b(words.encode(errors="replace"), digest_size=8).hexdigest()
