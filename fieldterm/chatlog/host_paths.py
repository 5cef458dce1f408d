"""The paths of logs that were pulled from other machines, which name those machines."""

import re

HOSTS_FOLDER = "ssh-hosts"
"""The folder, within the archive's, that holds `<host>/files/<path on that host>`."""
HOST_PATTERN = r"[\w][\w.@-]*"
_HOST_IN_PATH = re.compile(rf"/{HOSTS_FOLDER}/({HOST_PATTERN})/files/")


def host_of(path: str) -> str:
    """Return the machine that a file was pulled from, or "" for a file of this machine."""
    match = _HOST_IN_PATH.search(path)
    return match[1] if match else ""
