"""The two halves of a coding agent's chat name, `<project>/<short id>`."""

import re
from pathlib import PureWindowsPath

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")


def project_of(folder: str, otherwise: str) -> str:
    """The folder's own name, whichever system's path it is."""
    return PureWindowsPath(folder).name or otherwise


def short_name(session: str) -> str:
    """Ids that begin with the time begin alike for a minute, so those go by their end."""
    if TIME_ORDERED_ID.fullmatch(session):
        return session[-8:]
    return session[:8] if UUID.fullmatch(session) else session
