"""The limits that stop agents from talking for ever. They are read from the log, so they last."""

from collections.abc import Iterator

from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree

MAX_TURNS_WITHOUT_A_PERSON = 10


def turns_are_used_up(tree: LogTree) -> bool:
    turns = sum(isinstance(step, r.Wake) for step in _steps_since_a_person(tree))
    return turns >= MAX_TURNS_WITHOUT_A_PERSON


def next_hops(tree: LogTree) -> int:
    """Return the hops of a message that this chat sends now."""
    hops = (step.mail.hops for step in _steps_since_a_person(tree) if step.mail)
    return 1 + max(hops, default=0)


def _steps_since_a_person(tree: LogTree) -> Iterator[r.Steer | r.Wake]:
    """A child's parent stands for the person, since the parent's own turns are capped."""
    for entry in reversed(tree.path_to(tree.head)):
        step = entry.step
        if isinstance(step, r.Request) or any(b.kind == "queued" for b in entry.node.blocks[:1]):
            return
        if isinstance(step, r.Steer | r.Wake):
            if step.mail and step.mail.kind in ("person", "parent"):
                return
            yield step
