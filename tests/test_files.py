import pytest

from fieldterm.errors import FieldtermError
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_marked_file_reads_as_a_plain_one(home, encoding):
    (path := home / "file.txt").write_bytes("é\r\nline\r".encode(encoding))
    assert read_text(path) == "é\nline\n"


def test_a_bad_byte_is_named_by_its_line(home):
    (path := home / "file.txt").write_bytes(b"\xef\xbb\xbfone\n\n\xe9")
    with pytest.raises(FieldtermError, match="line 3 is not UTF-8"):
        read_text(path)
