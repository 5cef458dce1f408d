from tests.chatlog.sources.chatgpt_builders import save
from tests.chatlog.sources.web_export_builders import grok_export, grok_response
from tests.chatlog.specimens import Expected


def write(folder, grown):
    responses = [
        grok_response(1, None, "human", "How hot is cone 6?"),
        grok_response(2, 1, "assistant", "Very."),
        grok_response(3, 1, "ASSISTANT", "1222 C.", thinking_trace="Be exact."),
    ]
    expected = Expected(["How hot is cone 6?"], ["Very.", "1222 C."])
    if grown:
        responses += [
            grok_response(4, 3, "human", "And 10?"),
            grok_response(5, 4, "assistant", "1285 C."),
        ]
        expected.requests.append("And 10?")
        expected.replies.append("1285 C.")
    save(folder / "prod-grok-backend.json", grok_export(*responses))
    return expected
