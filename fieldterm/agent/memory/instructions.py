"""The facts as they join the agent's instructions."""

from fieldterm.agent.context import ContextPart, Warn
from fieldterm.agent.memory.fact import Fact
from fieldterm.agent.memory.store import Memory
from fieldterm.agent.templates import prompt_from

BUDGET_CHARS = 6_000
"""Each part has its own, so that a checkout's facts cannot crowd out the person's."""


def memory_parts(memory: Memory, warn: Warn) -> list[ContextPart]:
    facts = memory.facts(warn)
    users = [fact for fact in facts if fact.set == "user"]
    groups = {
        "project": [fact for fact in facts if fact.set == "project"],
        "user": [fact for fact in users if not fact.from_archive],
        "archive": [fact for fact in users if fact.from_archive],
    }
    return [
        ContextPart(
            f"memory: {name}",
            prompt_from("memory.md", name, facts=_newest_that_fit(group)),
            stable=True,
            from_archive=name == "archive",
            optional=True,
        )
        for name, group in groups.items()
        if group
    ]


def _newest_that_fit(facts: list[Fact]) -> str:
    lines: list[str] = []
    chars_left = BUDGET_CHARS
    for fact in reversed(facts):
        line = f"- [{fact.id}] {fact.text}"
        chars_left -= len(line) + 1
        if chars_left < 0:
            lines.append(prompt_from("memory.md", "more", count=len(facts) - len(lines)))
            break
        lines.append(line)
    return "\n".join(reversed(lines))
