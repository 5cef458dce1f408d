"""A team whose members each have a home folder of their own."""

from tests.claude_logs import START, ClaudeLog, address

WRITTEN = "def high_water(port):\n    return read_table(port).peak()\n"


class Members:
    def __init__(self, database, home, monkeypatch, run):
        self.database = database
        self._homes = home
        self._monkeypatch = monkeypatch
        self._run = run

    def become(self, role):
        """Run later commands in this person's home folder, and return it."""
        home = self._homes / role
        home.mkdir(exist_ok=True)
        self._monkeypatch.setenv("HOME", str(home))
        return home

    def join(self, role, *projects):
        home = self.become(role)
        joined = self._run("team", "init", self.database.add_member(role, *projects))
        assert joined.code == 0, joined.err
        return home

    def push(self, role, log):
        log.write(self.join(role, log.project))
        pushed = self._run("team", "push", log.project, "--yes")
        assert pushed.code == 0, pushed.err


def adas_chat():
    log = ClaudeLog("aaaaaaaa")
    log.user("Find the time of high water after midnight")
    call = log.call("Write", file_path="/home/someone/tides/tides.py", content=WRITTEN)
    log.result(call, "File created successfully")
    log.answer = address(log.reply("We chose chart datum for the table.", usage=(100, 10)))
    return log


def bos_chat():
    log = ClaudeLog("bbbbbbbb", start=START + 600)
    log.turn("Why does the gauge stop at midnight?", "Its battery is flat.")
    log.turn("Order a new one")
    call = log.call("Write", file_path="/home/someone/tides/tides.py", content="VOLTS = 12\n")
    log.result(call, "File created successfully")
    return log


def cys_chat():
    log = ClaudeLog("cccccccc", "payroll")
    log.turn("Send the salaries at midnight")
    return log
