"""The instructions that people commonly have to repeat, and how to recognise each in English."""

import re
from typing import NamedTuple


class Instruction(NamedTuple):
    text: str
    """The instruction, as a line of an AGENTS.md."""
    pattern: re.Pattern[str]
    """Matches a sentence in which a person had to give it."""


def _instruction(text: str, pattern: str) -> Instruction:
    return Instruction(text, re.compile(pattern, re.IGNORECASE))


COMMON_INSTRUCTIONS = (
    _instruction(
        "Run the tests, the linter and the build before you report that a change is done.",
        r"\b(?:tests?|lint\w*|build|ci|typecheck)\b[\w:\"`' -]{0,12} (?:is |are )?(?:still |now )?"
        r"(?:fails?|failing|broken)\W*$|\b(?:did you|forgot to|please|can you) run (?:the )?"
        r"(?:tests|lint\w*|formatter|build)\b",
    ),
    _instruction(
        "Add tests with each change.",
        r"\b(?:add|write) (?:an? |some |more )?(?:[\w-]+ ){0,3}tests?\b|\bare there tests\b",
    ),
    _instruction(
        "Write only tests that check real behaviour, and that no other test covers.",
        r"\btests?\b.{0,50}(?:useful|useless|pointless|duplicat|really test|just testing)"
        r"|\b(?:useful|useless|pointless)\b.{0,30}tests?\b",
    ),
    _instruction(
        "Look for existing code that does the job, and reuse it instead of writing it again.",
        r"\bduplicat(?:ed|ing)\b|\brepeated (?:\w+ )?times|\b(?:re)?use (?:the |an |our )?existing"
        r"|\bwe already have\b|\bin (?:two|multiple) places\b",
    ),
    _instruction(
        "When you change something, find and change every other place that needs the same.",
        r"\b(?:more|other|all(?: the)?) (?:places|usages|call ?sites|occurrences)\b"
        r"|\b(?:used|changed|updated|fixed) everywhere\b|\bany remaining\b"
        r"|\bdo the same (?:to|for)",
    ),
    _instruction(
        "Remove the code that a change leaves unused.",
        r"\b(?:dead|unused) (?:code|functions?|imports?)\b|\b(?:still used|used anywhere)\b",
    ),
    _instruction(
        "Update the documentation with the code.",
        r"\bupdate (?:the |our )?(?:docs?\b|documentation|readme|changelog|(?:claude|agents)\.md)",
    ),
    _instruction(
        "Do not commit or push unless you are asked to.",
        r"(?:(?:^|please |no, |but )(?:don't|do not|never)|did(?: not|n't) (?:say|ask)(?: you)?"
        r"(?: to)?) (?:commit|push)\b",
    ),
    _instruction(
        "When you are asked a question, answer it and change nothing until you are told to.",
        r"\b(?:don't|do not) (?:change|edit|implement|write) any\w*"
        r"|\b(?:let's|can we) (?:talk|discuss)|\bjust (?:answer|explain)\b"
        r"|\bno code (?:yet|changes)\b",
    ),
    _instruction(
        "Choose the simplest solution that works.",
        r"\b(?:too|overly) (?:complex|complicated)|\bover-?(?:engineer|kill)|\bkeep it simple",
    ),
)
