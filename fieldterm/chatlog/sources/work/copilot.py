"""The tools of Copilot whose arguments are like no other program's."""

import re

from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list
from fieldterm.chatlog.sources.work.call import StoredCall, text_under
from fieldterm.chatlog.sources.work.edits import replace_in_file
from fieldterm.chatlog.sources.work.hunks import replacement_hunks, whole_file_hunks
from fieldterm.chatlog.work.model import Action, Edit, Hunk, Work

_UNCHANGED_CODE = re.compile(r"^.*\.\.\. ?existing code ?\.\.\..*\n?", re.MULTILINE)


def create_file(call: StoredCall) -> Work:
    content = text_under(call.arguments, "file_text", "content")
    return Work() if content is None else _work(call, whole_file_hunks(content), "create")


def editor_command(call: StoredCall) -> Work:
    """Read a call of the one tool with which the early CLI viewed, made and changed files."""
    command = call.arguments.get("command")
    if command == "create":
        return create_file(call)
    return insert_code(call) if command == "insert" else replace_in_file(call)


def replace_in_files(call: StoredCall) -> Work:
    edits: list[Edit] = []
    for replacement in as_list(call.arguments.get("replacements")):
        edits += replace_in_file(call._replace(arguments=as_dict(replacement))).edits
    return Work(tuple(edits))


def insert_code(call: StoredCall) -> Work:
    """The call has the new code, with comments for what stays, but not the code it replaces."""
    code = text_under(call.arguments, "code", "newCode", "new_str")
    if code is None:
        return Work()
    pieces = _UNCHANGED_CODE.split(code)
    hunks = [hunk for piece in pieces for hunk in replacement_hunks("", piece)]
    return _work(call, tuple(hunks), "modify")


def _work(call: StoredCall, hunks: tuple[Hunk, ...], action: Action) -> Work:
    path = text_under(call.arguments, "filePath", "path")
    return Work((Edit(path, hunks, action, call.tool.failed, call.pending),)) if path else Work()
