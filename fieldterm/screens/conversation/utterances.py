"""Understands what a person says without a model: commands, answers to approvals, and options.

Only a whole utterance counts, so "stop the server" is a message and "yes, but…" is no yes.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from fieldterm.agent.decisions import Decision
from fieldterm.agent.types import Approval

Command = Literal["stop", "undo", "repeat", "cancel", "end"]

_COMMANDS: dict[Command, tuple[str, ...]] = {
    "stop": ("stop", "stop it", "stop that", "stop now", "stop stop"),
    "undo": ("undo that", "undo it"),
    "repeat": ("read that again", "read it again", "say that again", "repeat that"),
    "cancel": ("cancel", "cancel that", "never mind", "scratch that"),
    "end": ("stop listening", "end conversation", "end the conversation"),
}
# "OK", "sure" and "one" are left out: people say them in passing, and Whisper hears them in noise.
# So is "go ahead", which is what remains of "don't go ahead" if the microphone opens late.
_DECISIONS: dict[Decision, tuple[str, ...]] = {
    "once": ("yes", "yeah", "yep", "yes once", "yes go ahead", "yes do it", "yes run it"),
    "chat": ("yes always in this chat",),
    "always": ("yes always in this folder",),
    "no": ("no", "nope", "no thanks", "no thank you", "dont", "dont do it", "dont do that"),
    "never": ("never", "no never", "no never in this chat"),
    "undo": ("no undo", "no and undo", "no and undo the edits"),
}
_REFUSAL_WITH_REASON = re.compile(r"(no|nope) (?!problem|worries|objection|doubt)")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")


class Answer(NamedTuple):
    decision: Decision
    reason: str = ""


def parse_command(text: str) -> Command | None:
    words = _normalised(text)
    return next((command for command, forms in _COMMANDS.items() if words in forms), None)


def parse_answer(text: str, approval: Approval) -> Answer | None:
    """Return None if the words are unclear, or ask for something that is not on offer."""
    words = _normalised(text)
    for decision, forms in _DECISIONS.items():
        if words in forms:
            is_clear = "?" not in text and _is_offered(decision, approval)
            return Answer(decision) if is_clear else None
    if _REFUSAL_WITH_REASON.match(words):
        return Answer("no", reason=text)
    return None


def parse_option(text: str, options: Sequence[str]) -> int | None:
    """Return the number of the option named by its words or its place, as in "the second one"."""
    words = _normalised(text)
    for number, option in enumerate(options, 1):
        if words and words == _normalised(option):
            return number
    for index in range(min(len(options), len(_NUMBERS))):
        by_number = rf"(option |number )?({index + 1}|{_NUMBERS[index]})"
        by_ordinal = rf"(the )?{_ORDINALS[index]}( one| option)?"
        if re.fullmatch(f"{by_number}|{by_ordinal}", words):
            return index + 1
    return None


def _is_offered(decision: Decision, approval: Approval) -> bool:
    if decision in ("once", "no"):
        return True
    if approval.is_once_only:
        return False
    if decision == "always":
        return bool(approval.always)
    return decision != "undo" or approval.can_undo


def _normalised(text: str) -> str:
    words = re.findall(r"\w+", re.sub("['’]", "", text.casefold()))
    return " ".join(words).removeprefix("please ").removesuffix(" please")
