"""Invented coding chats, each in a folder of the test's choice."""

import itertools

from tests.claude_logs import START, ClaudeLog

SHOP_FILES = ["billing/invoice.py", "billing/refunds.py", "stock/warehouse.py"]
KITE_FILES = ["sails/spinnaker.py", "sails/rigging.py", "wind/gusts.py"]
SHOP_LOG = "1a2b3c4 Add invoices\n5d6e7f8 Count the stock"
KITE_LOG = "9e8d7c6 Trim the sails\nb5a4f3e Measure gusts"
_numbers = itertools.count(1)


class CodingChat(ClaudeLog):
    """Each chat begins later than the one made before it."""

    def __init__(self, folder, *, reads=(), log="", remote="", branch=""):
        number = next(_numbers)
        self.folder, self.branch = str(folder), branch
        super().__init__(f"{number:08x}", self.folder.rpartition("/")[2], START + 100 * number)
        self.user("Please carry on.")
        self.reply("Done.", usage=(10, 5))
        for path in reads:
            self.result(self.call("Read", file_path=f"{folder}/{path}"), "text")
        if log:
            self.shell("git log --oneline", log)
        if remote:
            self.shell("git remote -v", f"origin\t{remote} (fetch)\norigin\t{remote} (push)")

    def add(self, kind, *arguments, **fields):
        return super().add(kind, *arguments, cwd=self.folder, gitBranch=self.branch, **fields)

    def shell(self, command, output=""):
        self.result(self.call("Bash", command=command), output)
        return self

    def edit(self, path, new="new"):
        path = path if path.startswith("/") else f"{self.folder}/{path}"
        call = self.call("Edit", file_path=path, old_string="old", new_string=new)
        self.result(call, f"The file {path} has been updated.")
        return self


def add(home, run, *chats):
    for chat in chats:
        chat.write(home)
    assert run("index").code == 0


def projects(run):
    return {project["name"]: project["folders"] for project in run("projects", "--json").json}
