import os
import sqlite3

import pytest

from fieldterm.folders import data_folder


@pytest.fixture
def mounts(tmp_path, monkeypatch):
    """Sets what the `mount` command prints."""

    def mounts(*lines):
        program = tmp_path / "mount"
        program.write_text("\n".join(["#!/bin/sh", "cat <<END", *lines, "END", ""]))
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    return mounts


def test_an_old_sqlite_is_named_by_doctor_and_by_the_first_run(run, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.26.0")
    (problem,) = run("doctor", "--json").json["problems"]
    assert "3.26.0 is too old" in problem and "3.27 or newer" in problem
    outcome = run("index")
    assert outcome.code == 1 and problem in outcome.err


def test_an_sqlite_without_fts5_is_named(run, archive, monkeypatch):
    connect = sqlite3.connect

    def without_fts5(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_authorizer(
            lambda action, *_: (
                sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_CREATE_VTABLE else sqlite3.SQLITE_OK
            )
        )
        return db

    monkeypatch.setattr(sqlite3, "connect", without_fts5)
    (problem,) = run("doctor", "--json").json["problems"]
    assert "built without FTS5" in problem


@pytest.mark.parametrize(
    "line",
    [
        "files:/people on {} type nfs4 (rw,relatime,vers=4.2)",
        "files:/people on {} (nfs, nodev, nosuid, automounted)",
        "//me@files/people on {} (smbfs)",
    ],
)
def test_a_data_folder_on_a_network_is_a_problem(run, home, mounts, line):
    mounts("/dev/sda1 on / type ext4 (rw)", line.format(home.resolve()))
    outcome = run("doctor")
    assert outcome.code == 1 and "network file system" in outcome.out


def test_a_local_disk_within_or_beside_a_network_folder_is_not(run, home, mounts):
    local = f"/dev/sdb1 on {data_folder().resolve()} type xfs (rw)"
    mounts(f"files:/people on {home.resolve()} type nfs (rw)", local)
    assert run("doctor", "--json").json["ok"]
    mounts(f"files:/people on {str(home.resolve())[:-1]} type nfs (rw)")
    assert run("doctor", "--json").json["ok"]


def test_an_sqlite_without_json_is_named(run, archive, monkeypatch):
    connect = sqlite3.connect

    def deny_json(action, table, *_):
        return sqlite3.SQLITE_DENY if table == "json_each" else sqlite3.SQLITE_OK

    def without_json(path, **options):
        db = connect(path, **options)
        if path == ":memory:":
            db.set_authorizer(deny_json)
        return db

    monkeypatch.setattr(sqlite3, "connect", without_json)
    (problem,) = run("doctor", "--json").json["problems"]
    assert "built without the JSON functions" in problem
