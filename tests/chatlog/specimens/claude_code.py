from tests.chatlog.specimens import Expected
from tests.claude_logs import ClaudeLog


def write(folder, grown):
    log = ClaudeLog()
    log.user("When is high water?")
    log.result(log.call("Bash", command="tides"), "12:04")
    log.thinking("That is noon.", id="m1", usage=(30, 2))
    answer = log.reply("At noon.", id="m1", usage=(30, 5))
    expected = Expected(["When is high water?"], ["At noon."], 30, 5)
    if grown:
        log.turn("And low water?", "At dusk.")
        log.user("And tomorrow?", parent=answer)
        log.reply("At one.", usage=(50, 3))
        expected = Expected(
            [*expected.requests, "And low water?", "And tomorrow?"],
            ["At noon.", "At dusk.", "At one."],
            80,
            8,
        )
    log.write(folder)
    return expected
