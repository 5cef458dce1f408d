from tests.chatlog.sources.chatgpt_builders import message, save, tree
from tests.chatlog.specimens import Expected


def write(folder, grown):
    nodes = [
        ("root", None, None),
        ("q1", "root", message("user", "When is high water?", time=1)),
        ("a1", "q1", message("assistant", "Soon.", time=2)),
        ("call", "q1", message("assistant", "tides()", recipient="python", time=3)),
        ("result", "call", message("tool", "12:04", name="python", time=4)),
        ("a2", "result", message("assistant", "At 12:04.", time=5)),
    ]
    expected = Expected(["When is high water?"], ["Soon.", "At 12:04."])
    if grown:
        nodes += [
            ("q2", "a2", message("user", "And low water?", time=6)),
            ("a3", "q2", message("assistant", "At dusk.", time=7)),
        ]
        expected.requests.append("And low water?")
        expected.replies.append("At dusk.")
    save(folder / "conversations.json", [tree(*nodes)])
    return expected
