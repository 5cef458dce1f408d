"""Invented coding chats on chosen days and branches."""

from tests.chatlog.projects.chats import CodingChat
from tests.claude_logs import START, ClaudeLog

DAY = 86400


class WorkChat(CodingChat):
    """`day` counts from Sunday 1 March 2026."""

    def __init__(self, number, day, request, *, branch="main", project="tides"):
        self.folder, self.branch = f"/home/someone/{project}", branch
        ClaudeLog.__init__(self, f"{number:08x}", project, START + day * DAY + 60 * number)
        self.opening = self.user(request)

    def done(self, *paths, report="The change is in place and it works."):
        for path in paths:
            self.edit(path)
        self.reply(report)
        return self
