from tests.chatlog.sources.copilot_builders import push, request, rounds, session, write_operations
from tests.chatlog.specimens import Expected


def write(folder, grown):
    first = session(request(1, "Name a tree", "Elm"))
    operations = [push(request(2, "Taller", result=None))]
    if not grown:
        write_operations(folder, first, *operations)
        return Expected(["Name a tree", "Taller"], ["Elm"], 100, 5)
    result = rounds(("run_in_terminal", {"command": "sort heights"}, "redwood"), reply="Redwood")
    operations += [
        {"kind": 1, "k": ["requests", 1, "result"], "v": result},
        push(request(3, "Shorter", "Hazel"), i=1),
    ]
    write_operations(folder, first, *operations)
    return Expected(["Name a tree", "Taller", "Shorter"], ["Elm", "Redwood", "Hazel"], 200, 10)
