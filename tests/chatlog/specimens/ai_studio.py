from tests.chatlog.sources.chatgpt_builders import save
from tests.chatlog.sources.web_export_builders import chunk, studio_chat
from tests.chatlog.specimens import Expected


def write(folder, grown):
    chunks = [
        chunk("user", "How hot is cone 6?", tokenCount=7),
        chunk("model", "Recalling.", isThought=True, tokenCount=30),
        chunk("model", "1222 C.", tokenCount=4, parts=[{"text": "1222"}, {"text": " C."}]),
    ]
    expected = Expected(["How hot is cone 6?"], ["1222 C."], output_tokens=34)
    if grown:
        chunks += [chunk("user", "And cone 10?"), chunk("model", "1285 C.", tokenCount=5)]
        expected.requests.append("And cone 10?")
        expected.replies.append("1285 C.")
        expected.output_tokens += 5
    save(folder / "Cones 6 vs. 10", studio_chat(*chunks))
    return expected
