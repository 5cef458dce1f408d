import pytest

from fieldterm.files import read_text, write_atomically


def test_what_is_written_is_private(home):
    path = home / "new/deeper/file.txt"
    write_atomically(path, "é")
    assert read_text(path) == "é"
    assert [p.stat().st_mode & 0o077 for p in (path, path.parent, home / "new")] == [0, 0, 0]


def test_a_failed_write_leaves_the_old_file_and_no_litter(home):
    write_atomically(home / "file.txt", "old")
    with pytest.raises(UnicodeEncodeError):
        write_atomically(home / "file.txt", "\ud800")
    assert [(path.name, path.read_text()) for path in home.iterdir()] == [("file.txt", "old")]
