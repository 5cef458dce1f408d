from tests.chatlog.sources.chatgpt_builders import save
from tests.chatlog.sources.web_export_builders import deepseek_mapping, fragment
from tests.chatlog.specimens import Expected


def write(folder, grown):
    messages = [
        (1, None, fragment("REQUEST", "How hot is cone 6?")),
        (2, 1, fragment("RESPONSE", "Very.")),
        (3, 1, fragment("THINK", "Be exact."), fragment("RESPONSE", "1222 C.")),
    ]
    expected = Expected(["How hot is cone 6?"], ["Very.", "1222 C."])
    if grown:
        messages += [
            (4, 3, fragment("REQUEST", "And 10?")),
            (5, 4, fragment("RESPONSE", "1285 C.")),
        ]
        expected.requests.append("And 10?")
        expected.replies.append("1285 C.")
    save(folder / "conversations.json", [deepseek_mapping(*messages)])
    return expected
