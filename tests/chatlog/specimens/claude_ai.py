from tests.chatlog.sources.chatgpt_builders import save, zipped
from tests.chatlog.sources.claude_ai_builders import ROOT, claude, conversation, human, result, use
from tests.chatlog.specimens import Expected


def write(folder, grown):
    search = use("web_search", query="cone 6"), result("web_search", "1222 C")
    messages = [
        human("q1", 0, "How hot is cone 6?", parent=ROOT),
        claude("a1", 1, "Very.", parent="q1"),
        claude("a2", 2, *search, "About 1222 C.", parent="q1"),
    ]
    expected = Expected(["How hot is cone 6?"], ["Very.", "About 1222 C."])
    if grown:
        messages += [
            human("q2", 3, "And cone 10?", parent="a2"),
            claude("a3", 4, {"type": "thinking", "thinking": "Hotter."}, "1285 C.", parent="q2"),
        ]
        expected.requests.append("And cone 10?")
        expected.replies.append("1285 C.")
    files = {"users.json": [], "conversations.json": [conversation(*messages)]}
    save(folder / "data-batch-0000.zip", zipped(files))
    return expected
