from tests.chatlog.sources.pi_builders import (
    assistant,
    call,
    entry,
    header,
    result,
    user,
    write_log,
)
from tests.chatlog.specimens import Expected


def write(folder, grown, below=".pi/agent/sessions/--srv-orchard--"):
    entries = [
        header(),
        entry(1, None, "model_change", modelId="elm-1"),
        user(2, 1, "Name a tree"),
        assistant(3, 2, "Elm"),
        user(4, 3, "Taller"),
        assistant(5, 4, call("c1", command="sort heights")),
    ]
    if not grown:
        write_log(folder / below, entries)
        return Expected(["Name a tree", "Taller"], ["Elm"], 200, 10)
    entries += [result(6, 5, "c1", "redwood"), assistant(7, 6, "Redwood")]
    write_log(folder / below, [*entries, user(8, 3, "Shorter"), assistant(9, 8, "Hazel")])
    return Expected(["Name a tree", "Taller", "Shorter"], ["Elm", "Redwood", "Hazel"], 400, 20)
