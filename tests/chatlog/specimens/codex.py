from tests.chatlog.sources.codex_builders import (
    call,
    event,
    header,
    message,
    output,
    tokens,
    turn,
    uuid,
    write_rollout,
)
from tests.chatlog.specimens import Expected


def write(folder, grown):
    lines = [
        header(uuid(1)),
        message("user", "<environment_context><cwd>/srv/shop</cwd></environment_context>"),
        *turn(2, "Count the jars", "Nine.", 1),
        *turn(3, "Sell them all", "Sold.", 2),
        event("thread_rolled_back", num_turns=1),
        *turn(4, "List them", "Plum and fig.", 4, call("c1"), tokens(3), output("c1", "plum fig")),
        *turn(5, "Price them", "Two each.", 5),
    ]
    requests = ["Count the jars", "Sell them all", "List them", "Price them"]
    replies = ["Nine.", "Sold.", "Plum and fig.", "Two each."]
    if grown:
        write_rollout(folder, uuid(1), lines)
        return Expected(requests, replies, 500, 50)
    write_rollout(folder, uuid(1), lines[: lines.index(call("c1")) + 1])
    return Expected(requests[:3], replies[:2], 200, 20)
