"""The part of `index` that pulls from other machines."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from fieldterm.chatlog.hosts import split_remote
from fieldterm.chatlog.hosts.mirror import Mirror
from fieldterm.chatlog.hosts.pull import PullResult, pull
from fieldterm.cli.shared.command import clear_progress, show_progress
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings, ssh_command


def split_paths(paths: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Separate local paths from HOST:PATH arguments. An existing file is always local."""
    local_paths = []
    hosts: dict[str, list[str]] = {}
    for path in paths:
        if not os.path.lexists(path) and (remote := split_remote(path)):
            host, remote_path = remote
            hosts.setdefault(host, []).append(remote_path)
        else:
            local_paths.append(path)
    return local_paths, hosts


def pull_named(data_folder: Path, hosts: dict[str, list[str]]) -> list[PullResult]:
    """Pull from these hosts one at a time, since each may ask for a password."""
    results = []
    for host, paths in hosts.items():
        ssh = ssh_command(load_settings())
        results.append(pull(Mirror(data_folder, host), paths, ssh, partial(_show_size, host)))
        clear_progress()
    return results


def pull_remembered(data_folder: Path) -> list[PullResult]:
    """Pull from all known hosts at once, so that the timeouts of any that are down overlap."""
    mirrors = Mirror.list_all(data_folder)
    if not mirrors:
        return []
    try:
        ssh = ssh_command(load_settings())
    except FieldtermError as error:
        return [PullResult(mirror.host, error=str(error)) for mirror in mirrors]
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda mirror: pull(mirror, [], ssh), mirrors))


def _show_size(host: str, size: int) -> None:
    show_progress(f"Pulling from {host}: {size / 1e6:.0f} MB")
