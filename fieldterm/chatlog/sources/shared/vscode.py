"""Where VS Code and the editors that are built on it keep their data."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Reading

VS_CODE = ("Code", "Code - Insiders", "Code - OSS", "VSCodium")
ALL_EDITORS = (*VS_CODE, "Cursor", "Windsurf")
"""The editors that can run an extension for VS Code."""

# Where an editor keeps its data on a machine that it reaches over SSH, and as a Flatpak.
_OTHER_FOLDERS = {
    "Code": ("~/.vscode-server/data", "~/.var/app/com.visualstudio.code/config/Code"),
    "Code - Insiders": ("~/.vscode-server-insiders/data",),
    "VSCodium": ("~/.vscodium-server/data",),
    "Cursor": ("~/.cursor-server/data",),
    "Windsurf": ("~/.windsurf-server/data",),
}
_SCHEME_AND_HOST = re.compile(r"\A[a-z][\w+.-]+://[^/]*")
_SLASH_BEFORE_DRIVE = re.compile(r"\A/(?=[A-Za-z]:)")


def editor_places(
    below: str, editors: Sequence[str] = ALL_EDITORS, *, can_be_pulled: bool = True
) -> tuple[Place, ...]:
    """Return the places of a path in each editor's `User` folder, on Linux and on macOS."""
    places = []
    fixed_folders = []
    for editor in editors:
        path = f"{editor}/User/{below}"
        places.append(Place("XDG_CONFIG_HOME", path, ("~/.config",), can_be_pulled))
        fixed_folders.append(f"~/Library/Application Support/{editor}")
        fixed_folders += _OTHER_FOLDERS.get(editor, ())
    return (*places, Place("", f"User/{below}", tuple(fixed_folders), can_be_pulled))


def path_of_uri(uri: object) -> str:
    """Return the path in a URI, which VS Code stores as text or as an object of its parts."""
    if isinstance(uri, dict):
        path = uri.get("path") or uri.get("fsPath")
    elif isinstance(uri, str) and _SCHEME_AND_HOST.match(uri):
        path = unquote(_SCHEME_AND_HOST.sub("", uri))
    else:
        path = uri
    return _SLASH_BEFORE_DRIVE.sub("", path) if isinstance(path, str) else ""


def workspace_folder(storage: Path, reading: Reading) -> str:
    """Return the folder that `workspaceStorage/<hash>` belongs to, or "" if it does not say."""
    from fieldterm.chatlog.sources.shared.coerce import as_dict
    from fieldterm.chatlog.sources.shared.input_files import InputFile

    path = storage / "workspace.json"
    reading.companions.append(path)
    if not path.is_file():
        return ""
    workspace = as_dict(InputFile.from_path(path).read_json(reading.skipped.append))
    if folder := path_of_uri(workspace.get("folder")):
        return folder
    # A workspace of several folders is a file, which is usually kept at their top.
    file = path_of_uri(workspace.get("workspace"))
    return file.rpartition("/")[0] if file.endswith(".code-workspace") else ""
