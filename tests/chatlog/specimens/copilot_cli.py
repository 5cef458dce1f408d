from tests.chatlog.sources.copilot_builders import (
    asked,
    returned,
    said,
    shutdown,
    start,
    write_events,
)
from tests.chatlog.specimens import Expected


def write(folder, grown):
    events = [
        start(),
        asked(1, "Name a tree"),
        said(2, "Elm"),
        shutdown(3, 100, 5),
        asked(4, "Taller"),
        said(5, "", ("c1", "bash", {"command": "sort heights"})),
    ]
    if not grown:
        write_events(folder, events)
        return Expected(["Name a tree", "Taller"], ["Elm"], 100, 10)
    events += [returned(6, "c1", "redwood"), said(7, "Redwood"), asked(8, "Shorter")]
    write_events(folder, [*events, said(9, "Hazel"), shutdown(10, 400, 20, cached=150)])
    return Expected(["Name a tree", "Taller", "Shorter"], ["Elm", "Redwood", "Hazel"], 400, 20)
