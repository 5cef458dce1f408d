from tests.chatlog.sources.llm_builders import LlmLog, call, result
from tests.chatlog.specimens import Expected


def write(folder, grown):
    log = LlmLog()
    log.response("r1", "Name a knot.", "Bowline.")
    asked = log.message(log.message(None, "system", "Be brief."), "user", "Add 2 and 3.")
    log.turn("new", asked, "No.")
    called = log.turn("new", asked, call("add", "c1", a=2, b=3))
    tip = log.turn("new", log.message(called, "tool", result("add", "5", "c1")), "It is 5.")
    expected = Expected(["Name a knot.", "Add 2 and 3."], ["Bowline.", "No.", "It is 5."], 130, 10)
    if grown:
        log.ask("new", tip, "Double it.", "10.")
        repeated = log.message(log.message(None, "user", "Name a knot."), "assistant", "Bowline.")
        log.ask("old", repeated, "Another.", "Reef.")
        requests = [*expected.requests, "Double it.", "Another."]
        expected = Expected(requests, [*expected.replies, "10.", "Reef."], 150, 12)
    log.write(folder)
    return expected
