import pytest

from fieldterm.locks import LockHeldError, fast_file_lock, file_lock


def give_up():
    raise LockHeldError


def test_the_two_kinds_of_lock_exclude_each_other(home):
    path = home / "a.lock"
    with file_lock(path), pytest.raises(LockHeldError), fast_file_lock(path, give_up):
        pass
    with fast_file_lock(path), pytest.raises(LockHeldError), file_lock(path, wait=False):
        pass
    with file_lock(path, wait=False):
        assert path.stat().st_mode & 0o077 == 0
