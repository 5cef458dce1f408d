"""Invented chats that edit the files of a test's repository."""

from tests.claude_logs import START, ClaudeLog, address

HOUR = 3600
DAY = 24 * HOUR
BASE = '"""Tide tables for the harbour office."""\n'
HEIGHT = (
    "def height_at(table, minute):\n"
    "    before, after = table.readings_around(minute)\n"
    "    return interpolate(before, after, minute)\n"
)
SLACK = (
    "def slack_water(table, day):\n"
    "    turning_points = table.extremes_on(day)\n"
    "    return [point.minute for point in turning_points]\n"
)
BY_HAND = "HARBOUR_DATUM_METRES = 2.75  # As surveyed in spring.\n"


class CodingLog(ClaudeLog):
    """A chat that starts with a request. Its methods return the address of their call."""

    def __init__(self, session="aaaaaaaa", request="Work out the height.", start=START, **options):
        super().__init__(session, start=start, **options)
        self.user(request)

    def edit(self, path, old, new, failed=False):
        call = self.call("Edit", file_path=self.whole(path), old_string=old, new_string=new)
        self.result(call, "No match." if failed else "The file has been updated.", failed=failed)
        return address(call)

    def append(self, path, text, **options):
        return self.edit(path, BASE, BASE + text, **options)

    def shell(self, command, output=""):
        call = self.call("Bash", command=command)
        self.result(call, output)
        return address(call)

    def whole(self, path):
        return f"/home/someone/{self.project}/{path}"
