"""The tools that replace text in one file or box, or write the whole of one."""

from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list
from fieldterm.chatlog.sources.work.call import StoredCall, text_under
from fieldterm.chatlog.sources.work.hunks import replacement_hunks, site_hunks, whole_file_hunks
from fieldterm.chatlog.work.model import Action, Edit, Hunk, Work

_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path")
_OLD_KEYS = ("old_string", "oldString", "oldText", "old_text", "old_str", "old")
_NEW_KEYS = ("new_string", "newString", "newText", "new_text", "new_str", "new")
_CREATED_OPENINGS = ("File created", "Successfully created", "Created new file")


def replace_in_file(call: StoredCall) -> Work:
    replacements = _replacements(call)
    if not replacements:
        return Work()
    first_old, first_new = replacements[0]
    if call.details.sites:
        return _file_work(call, site_hunks(call.details.sites, first_old, first_new), "modify")
    if len(replacements) == 1 and not first_old:
        return _file_work(call, whole_file_hunks(first_new), "create")
    hunks = [hunk for old, new in replacements for hunk in replacement_hunks(old, new)]
    return _file_work(call, tuple(hunks), "modify")


def write_file(call: StoredCall) -> Work:
    content = text_under(call.arguments, "content")
    if content is None:
        return Work()
    is_new = call.result.startswith(_CREATED_OPENINGS)
    return _file_work(call, whole_file_hunks(content), "create" if is_new else "overwrite")


def edit_notebook(call: StoredCall) -> Work:
    """The call has a cell's new text, but not its old text."""
    is_deletion = call.arguments.get("edit_mode") == "delete"
    source = "" if is_deletion else text_under(call.arguments, "new_source") or ""
    return _file_work(call, replacement_hunks("", source), "modify")


def new_box(call: StoredCall) -> Work:
    return _box_work(call, whole_file_hunks(text_under(call.arguments, "code") or ""), "create")


def set_box(call: StoredCall) -> Work:
    return _box_work(call, whole_file_hunks(text_under(call.arguments, "code") or ""), "overwrite")


def patch_box(call: StoredCall) -> Work:
    hunks = [hunk for old, new in _replacements(call) for hunk in replacement_hunks(old, new)]
    return _box_work(call, tuple(hunks), "modify")


def delete_box(call: StoredCall) -> Work:
    return _box_work(call, (), "delete")


def _replacements(call: StoredCall) -> list[tuple[str, str]]:
    """Return the old and new text of each replacement. A call has one, or a list of them."""
    replacements = []
    for item in [call.arguments, *map(as_dict, as_list(call.arguments.get("edits")))]:
        old, new = text_under(item, *_OLD_KEYS), text_under(item, *_NEW_KEYS)
        if old is not None and new is not None:
            replacements.append((old, new))
    return replacements


def _file_work(call: StoredCall, hunks: tuple[Hunk, ...], action: Action) -> Work:
    """Use the log's own diff if there is one, and otherwise the hunks that the arguments gave."""
    path = text_under(call.arguments, *_PATH_KEYS)
    if not path:
        return Work()
    if diffs := call.details.diffs:
        hunks, action = diffs[0].hunks or hunks, diffs[0].action
    return Work((Edit(path, hunks, action, call.tool.failed, call.pending),))


def _box_work(call: StoredCall, hunks: tuple[Hunk, ...], action: Action) -> Work:
    # An argument may give the box by its id, but `changed` has its name.
    name = call.tool.changed[0] if call.tool.changed else text_under(call.arguments, "box", "name")
    if not name:
        return Work()
    if diffs := call.details.diffs:  # It was made, even if the turn was stopped just afterwards.
        return Work((Edit(diffs[0].path, diffs[0].hunks, diffs[0].action, is_box=True),))
    return Work((Edit(name, hunks, action, call.tool.failed, call.pending, is_box=True),))
