"""The part of `index` that pulls from other machines."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fieldterm.chatlog.hosts import split_remote
from fieldterm.chatlog.hosts.mirror import Mirror
from fieldterm.chatlog.hosts.pull import PullResult, pull
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings, ssh_command


def split_paths(given: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The paths here, and those of each host. A file with a colon in its name is still a file."""
    here, hosts = [], dict[str, list[str]]()
    for path in given:
        if not os.path.lexists(path) and (remote := split_remote(path)):
            hosts.setdefault(remote[0], []).append(remote[1])
        else:
            here.append(path)
    return here, hosts


def pull_named(data: Path, hosts: dict[str, list[str]]) -> list[PullResult]:
    """One at a time, since each may ask for a password."""
    results = []
    for host, paths in hosts.items():

        def show(size: int, host: str = host) -> None:
            if sys.stderr.isatty():
                print(f"\rPulling from {host}: {size / 1e6:.0f} MB", end="", file=sys.stderr)

        results.append(pull(Mirror(data, host), paths, ssh_command(load_settings()), show))
        print("\r\x1b[K" * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)
    return results


def pull_remembered(data: Path) -> list[PullResult]:
    """All at once, so that those that are down cost one wait between them."""
    if not (mirrors := Mirror.list_all(data)):
        return []
    try:
        ssh = ssh_command(load_settings())
    except FieldtermError as error:
        return [PullResult(mirror.host, error=str(error)) for mirror in mirrors]
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda mirror: pull(mirror, [], ssh), mirrors))
