"""Invented coding chats, and the rows that the archive derives from them."""

from tests.chatlog.store.connections import connection_of
from tests.claude_logs import START, ClaudeLog

FOLDER = "/home/someone/tides"
DAY = 86400


def edit(log, path, old, new, failed=False):
    call = log.call("Edit", file_path=f"{FOLDER}/{path}", old_string=old, new_string=new)
    log.result(call, "No match." if failed else "The file was updated.", failed=failed)
    return call


def commit(log, short_hash, subject):
    call = log.call("Bash", command=f"git commit -m '{subject}'")
    log.result(call, f"[main {short_hash}] {subject}\n 1 file changed, 1 insertion(+)")
    return call


def gauge_chat():
    """On 1 March, on the branch fix/gauge. It edits two files, fails on a third, and commits."""
    log = ClaudeLog("aaaaaaaa")
    log.user("Mend the gauge.", gitBranch="fix/gauge")
    edit(log, "src/gauge.py", "level = 0", "level = read()\nlog(level)")
    edit(log, "pages/[id].tsx", "old", "new")
    edit(log, "src/missing.py", "one", "two", failed=True)
    commit(log, "abc1234", "Mend the gauge")
    log.reply("Mended.", usage=(100, 10))
    return log


def moon_chats():
    """On 11 March, on main. A chat, and its sub-agent, which makes the only edit."""
    log = ClaudeLog("bbbbbbbb", start=START + 10 * DAY)
    log.user("Describe the moon.", gitBranch="main")
    log.reply("Described.", usage=(50, 5))
    agent = ClaudeLog("bbbbbbbb", start=START + 10 * DAY, agent="abc12345")
    agent.user("Write about the gauge.")
    edit(agent, "docs/moon.md", "waxes", "wanes")
    return [log, agent]


def work_rows(archive):
    db = connection_of(archive)
    return {
        table: sorted(db.execute(f"SELECT * FROM {table}"))
        for table in ("edits", "commits", "evidence")
    }
