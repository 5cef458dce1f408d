"""A URL's password is never kept or shown."""

from urllib.parse import quote

import pytest

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.postgres.url import has_password, parameters, without_password
from fieldterm.errors import FieldtermError


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ann:s3cret@db.test:6000/team", "postgresql://ann@db.test:6000/team"),
        ("postgres://db.test/team?password=s3cret", "postgresql://db.test/team"),
        ("postgresql://a%40b:s3%40cret@db.test/t", "postgresql://a%40b@db.test/t"),
        ("postgresql://a:s3cret@[::1]:6000/t", "postgresql://a@/t?host=%3A%3A1&port=6000"),
        ("host=/a/b dbname='my team' password=s3cret", "postgresql:///my%20team?host=/a/b"),
        ("service=team sslpassword=s3cret", "postgresql:///?service=team"),
    ],
)
def test_a_url_without_its_password_names_the_same_database(url, shown):
    assert without_password(url) == shown
    assert has_password(url) and not has_password(shown)
    assert parameters(shown) == {k: v for k, v in parameters(url).items() if "password" not in k}


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:x@s3cret@db.test/team",
        "postgresql://ann:s3cret/x@db.test/team",
        "postgresql://ann:s3cret%zz@db.test/team",
        "postgresql://ann:s3cret/x?y@db.test/team",
        "mysql://ann:s3cret@db.test/team",
        "",
        " ",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(url):
    with pytest.raises(FieldtermError, match="not a PostgreSQL URL") as refusal:
        parameters(url)
    assert "s3cret" not in str(refusal.value)
    assert refusal.value.__cause__ is None


def test_a_failure_to_connect_neither_shows_nor_logs_the_password(home):
    url = f"postgresql://ann:s3cret@/team?host={quote(str(home), safe='')}&port=1"
    with pytest.raises(FieldtermError) as failure, Archive.open_team(url) as archive:
        archive.chats()
    assert "Cannot reach the team's archive at postgresql://ann@/team" in str(failure.value)
    written = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"s3cret" not in written + str(failure.value).encode()
