import io
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import pytest
from PIL import Image

from fieldterm.agent.repo import archives
from fieldterm.agent.tools import repo_files
from fieldterm.errors import FieldtermError

TEN_LINES = "".join(f"line {number}\n" for number in range(1, 11))


def numbers(data):
    return [int(row.split(":")[0]) for row in data["text"].splitlines()]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (":9", [9, 10]),
        (":2-3", [2, 3]),
        (":2..3", [2, 3]),
        (":4+3", [4, 5, 6]),
        (":9-99", [9, 10]),
        (":7-8,1-2,2-3,10", [1, 2, 3, 7, 8, 10]),
    ],
)
async def test_selectors(checkout, selector, expected):
    checkout.put("a.py", TEN_LINES)
    checkout.allow(read=("*.py",))
    data = await checkout.read("a.py" + selector)
    assert (numbers(data), data["total"], data["path"]) == (expected, 10, "a.py")


async def test_start_and_end_raw_and_ranges_past_the_end(checkout):
    checkout.put("a", TEN_LINES)
    assert (await checkout.read("a", start=2, end=3))["text"] == "2:line 2\n3:line 3"
    assert (await checkout.read("a:1-1,40-50"))["notice"] == "Past the end of its 10 lines: 40-50."
    for path in ("a:1-2,40:raw", "a:raw:1-2"):
        assert await checkout.read(path) == {"path": "a", "total": 10, "text": "line 1\nline 2"}


async def test_a_real_name_beats_a_selector(checkout):
    checkout.put("x", TEN_LINES)
    checkout.put("x:1-2", "a\nb\nc\n")
    assert (await checkout.read("x:1-2"))["text"] == "1:a\n2:b\n3:c"
    assert (await checkout.read("x:1-2:3"))["text"] == "3:c"


@pytest.mark.parametrize(
    ("path", "options", "reason"),
    [
        ("a:1-2", {"start": 3}, "not both"),
        ("a:1-2", {"end": 3}, "not both"),
        ("a:0", {}, "counted from 1"),
        ("a:5-2", {}, "ends before"),
        ("a:5+0", {}, "ends before"),
        ("a:five", {}, "not a selector"),
        ("a:raw", {"hashline": True}, "cannot be :raw"),
        ("gone:1-2", {}, "gone does not exist"),
        ("binary", {}, r"not text \(3 bytes"),
        ("bad.png", {}, "not a picture"),
        ("bad.zip", {}, "cannot be read as an archive"),
        ("bad.tgz", {}, "cannot be read as an archive"),
    ],
)
async def test_bad_reads(checkout, path, options, reason):
    checkout.put("a", TEN_LINES)
    for name in ("binary", "bad.png", "bad.zip", "bad.tgz"):
        checkout.put(name, b"a\0b")
    with pytest.raises(FieldtermError, match=reason):
        await checkout.read(path, **options)


@pytest.mark.parametrize(("line", "first_count"), [("x", 2000), ("é" * 500, 49)])
async def test_a_long_file_is_read_in_parts_that_join(checkout, line, first_count):
    total = first_count + 20
    checkout.put("a", f"{line}\n" * total)
    first = await checkout.read("a")
    second = await checkout.read("a" + first["next"])
    assert len(numbers(first)) == first_count
    assert numbers(first) + numbers(second) == list(range(1, total + 1))
    assert "next" not in second


async def test_a_huge_line_is_cut_but_not_inside_a_secret(checkout):
    secret = "planted-value-0123456789"
    checkout.context.client_secrets = [secret]
    checkout.put("a", "x " * 4992 + secret + " y" * 30_000)
    data = await checkout.read("a")
    assert "Line 1 is cut" in data["notice"]
    assert "planted" not in data["text"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_a_file_reads_the_same_however_it_was_saved(checkout, encoding, line_end):
    checkout.put("a", f"café{line_end}b\fc{line_end}".encode(encoding))
    assert (await checkout.read("a"))["text"] == "1:café\n2:b\fc"


async def test_a_picture_shrinks(checkout):
    Image.new("RGB", (4000, 100), "red").save(checkout.root / "wide.JPG", "JPEG")
    result = await checkout.run("read", path="wide.JPG")
    assert Image.open(io.BytesIO(result.pictures[0])).size == (2000, 50)
    assert "cannot see pictures" in result.data["notice"]


def make_archive(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in members.items():
                archive.writestr(name, text)
        return
    with tarfile.open(path, "w" if path.suffix == ".tar" else "w:gz") as archive:
        for name, text in members.items():
            info = tarfile.TarInfo(f"./{name}")
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tgz", "a.tar.gz"])
async def test_archives(checkout, name):
    members = {"top": "t", "dir/f": TEN_LINES, "dir/f:1": "odd", "dir/sub/g": ""}
    make_archive(checkout.root / name, members | {f"many/{n}": "" for n in range(501)})
    assert (await checkout.read(name))["entries"] == ["dir/", "many/", "top (1 bytes)"]
    listed = await checkout.read(f"{name}:dir/")
    assert (listed["entries"], listed["complete"]) == (
        ["f (71 bytes)", "f:1 (3 bytes)", "sub/"],
        True,
    )
    assert (await checkout.read(f"{name}:dir/f:5-6"))["text"] == "5:line 5\n6:line 6"
    assert (await checkout.read(f"{name}:dir/f:1"))["text"] == "1:odd"
    many = await checkout.read(f"{name}:many")
    assert (len(many["entries"]), many["complete"]) == (500, False)
    with pytest.raises(FieldtermError, match="has no member nope"):
        await checkout.read(f"{name}:nope")
    assert checkout.names() == [name]


async def test_inflated_bytes_are_counted(checkout, monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEMBER_BYTES", 1 << 20)
    monkeypatch.setattr(archives, "MAX_ARCHIVE_BYTES", 2 << 20)
    for name in ("a.zip", "a.tgz"):
        make_archive(checkout.root / name, {"big": "x" * (3 << 20), "last": ""})
        with pytest.raises(FieldtermError, match="big inflates to more than 1 MiB"):
            await checkout.read(f"{name}:big")
    with pytest.raises(FieldtermError, match="The archive inflates to more than 2 MiB"):
        await checkout.read("a.tgz")
    make_archive(checkout.root / "a.tar", {"big": "x" * (3 << 20)})
    with pytest.raises(FieldtermError, match="too large"):
        await checkout.read("a.tar")


async def test_a_link_in_an_archive_is_not_read(checkout):
    with tarfile.open(checkout.root / "a.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(checkout.put("target", "text"))
        archive.addfile(link)
    with pytest.raises(FieldtermError, match="is a link"):
        await checkout.read("a.tar:link")


@pytest.fixture
def database(checkout):
    with closing(sqlite3.connect(checkout.root / "d.db")) as connection:
        connection.executescript("""
            PRAGMA synchronous = OFF;
            CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT);
            CREATE TABLE "odd: ""name" (key PRIMARY KEY, data);
            INSERT INTO "odd: ""name" VALUES (7, x'0001'), ('a/b', 'text');
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
            INSERT INTO t SELECT i, 'n' || i FROM n;
            PRAGMA journal_mode = WAL;
        """)
    return checkout


async def test_database_selectors(database):
    async def rows(selector):
        return (await database.read("d.db" + selector))["rows"]

    assert (await database.read("d.db"))["tables"] == ['odd: "name', "t"]
    table = await database.read("d.db:t")
    assert table["schema"].startswith("CREATE TABLE t")
    assert (table["columns"], len(table["rows"])) == (["id", "name"], 5)
    assert await rows(":t:42") == [[42, "n42"]]
    assert await rows(':odd: "name:7') == [[7, "(blob, 2 bytes)"]]
    assert await rows(':odd: "name:a/b') == [["a/b", "text"]]
    page = await database.read("d.db:t?limit=2&offset=1&order=id:desc&where=id&1 AND id<9")
    assert (page["rows"], page["next_offset"]) == ([[5, "n5"], [3, "n3"]], 3)
    assert len(await rows(":t?limit=&offset=&order=&where=")) == 20
    assert len(await rows(":t?limit=9999")) == 500
    everything = await database.read("d.db?q=SELECT * FROM t")
    assert (len(everything["rows"]), everything["complete"]) == (1000, False)
    assert await rows("?q=SELECT value FROM json_each('[1]') WHERE '/../' LIKE '%.%'") == [[1]]
    assert database.names() == ["d.db"]


async def test_rows_that_are_still_in_the_write_ahead_log_are_read(database):
    with closing(sqlite3.connect(database.root / "d.db")) as writer:
        writer.executescript("CREATE VIRTUAL TABLE f USING fts5(a); INSERT INTO f VALUES ('tide')")
        data = await database.read("d.db?q=SELECT a FROM f WHERE f MATCH 'tide'")
    assert data["rows"] == [["tide"]]


@pytest.mark.parametrize(
    ("selector", "reason"),
    [
        ("?q=ATTACH '{made}' AS other", "only reading"),
        ("?q=VACUUM INTO '{made}'", "only reading"),
        ("?q=DELETE FROM t", "only reading"),
        ("?q=PRAGMA query_only = OFF", "only reading"),
        ("?q=SELECT 1; DROP TABLE t", "one statement"),
        ("?q=SELECT zeroblob(1e9)", "too big"),
        (":t?where=nope", "no such column"),
        (":t?limit=-1", "whole number"),
        (":t?limt=1", "not an option"),
        (":t:0", "no row"),
        (":u", "no table 'u'"),
    ],
)
async def test_a_database_is_only_read(database, selector, reason):
    before = (database.root / "d.db").read_bytes()
    with pytest.raises(FieldtermError, match=reason):
        await database.read("d.db" + selector.format(made=database.root / "made.db"))
    assert database.names() == ["d.db"]
    assert (database.root / "d.db").read_bytes() == before


async def test_an_endless_query_meets_the_deadline(database, monkeypatch):
    monkeypatch.setattr(repo_files, "_READ_SECONDS", 0.05)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
    with pytest.raises(FieldtermError, match="took more than"):
        await database.read(f"d.db?q={endless}")
