"""Works out which entries of a branch a model is sent, after summaries and overflows."""

from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogEntry

# Each round walks the whole branch, and a lookup is several times quicker than `isinstance`.
_TURN_STARTS = {r.Request, r.Seed, r.Wake}
_CHANGES_WHAT_IS_SENT = {r.Summary, r.Note}


def sent_turns(path: list[LogEntry]) -> list[list[LogEntry]]:
    """Split the entries that are sent into turns. The first begins with a message to the model."""
    turns: list[list[LogEntry]] = []
    for entry in sent_entries(path):
        kind = type(entry.step)
        if kind in _TURN_STARTS or (kind is r.Summary and (not turns or _begins_turn(entry))):
            turns.append([])
        if turns:
            turns[-1].append(entry)
    return turns


def sent_entries(path: list[LogEntry]) -> list[LogEntry]:
    """Put each summary in the place of what it replaces, and leave out what overflowed."""
    sent: list[LogEntry] = []
    for entry in path:
        step = entry.step
        if type(step) not in _CHANGES_WHAT_IS_SENT:
            sent.append(entry)
            continue
        if isinstance(step, r.Summary) and _replace(sent, entry, step):
            continue
        if isinstance(step, r.Note):
            if step.keep_from:
                del sent[: _index(sent, step.keep_from) or 0]
            elif step.leave_out:
                while sent and not _begins_turn(sent.pop()):
                    pass
        sent.append(entry)
    return sent


def _replace(sent: list[LogEntry], entry: LogEntry, summary: r.Summary) -> bool:
    """Returns False if the summary replaces nothing, or if the log has lost one of its ends."""
    first = _index(sent, summary.first)
    last = _index(sent, summary.last)
    if first is None or last is None or last < first:
        return False
    kept = [other for other in sent[first : last + 1] if other.step.id in summary.keeps]
    sent[first : last + 1] = [entry, *kept]
    return True


def _index(entries: list[LogEntry], node: str) -> int | None:
    return next((index for index, entry in enumerate(entries) if entry.step.id == node), None)


def _begins_turn(entry: LogEntry) -> bool:
    step = entry.step
    if isinstance(step, r.Summary):
        return step.kind != "detour"
    return type(step) in _TURN_STARTS
