"""Every reader, through the indexer and then each view and export."""

import io
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from fieldterm.chatlog import sources, views
from fieldterm.chatlog.branches import tree_rows
from fieldterm.chatlog.export import FORMATS
from fieldterm.chatlog.indexing import index, ingest
from fieldterm.chatlog.stats import archive_stats
from fieldterm.chatlog.store import Archive
from fieldterm.errors import FieldtermError, describe
from fieldterm.lenses import drafts
from fieldterm.lenses.export import export
from fieldterm.lenses.library import Library
from tests.chatlog.sources.chatgpt_builders import zipped
from tests.fuzz.mutation import NUMBERS, as_bytes, spoil_bytes, spoil_text, spoil_value

SAMPLES = Path(__file__).parents[3] / "shared" / "samples"
LARGEST_SAMPLE = 150_000


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def write_specimens(folder):
    for name in sorted(reader.name.replace("-", "_") for reader in sources.readers()):
        (own := folder / name).mkdir(parents=True)
        import_module(f"tests.chatlog.specimens.{name}").write(own, True)
        yield own


def spoil_lines(random, data):
    lines = data.splitlines(keepends=True)
    at, other = random.randrange(len(lines)), random.randrange(len(lines))
    if (way := random.random()) < 0.1:
        lines.insert(other, lines.pop(at) if way < 0.05 else lines[at])
    else:
        lines[at] = spoil_content(random, lines[at]) + b"\n"
    return b"".join(lines)


def spoil_content(random, data):
    if random.random() < 0.1 or not 0 < len(data) < 4 * LARGEST_SAMPLE:
        return spoil_bytes(random, data)
    if data.startswith(b"PK"):
        with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as packed:
            members = {name: packed.read(name) for name in packed.namelist()}
            name = max(members, key=lambda name: len(members[name]) * random.random())
            return zipped(members | {name: spoil_content(random, members[name])})
    with suppress(ValueError, RecursionError):
        return json.dumps(spoil_value(random, json.loads(data))).encode()
    if data.count(b"\n{") > 1:
        return spoil_lines(random, data)
    return as_bytes(spoil_text(random, data.decode("utf-8", "replace")))


def spoil_cell(random, path):
    with closing(sqlite3.connect(path)) as db, db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        (table,) = random.choice(tables or [("absent",)])
        rows = db.execute(f"SELECT rowid, * FROM {table}")
        column, cells = random.randrange(1, len(rows.description)), rows.fetchall()
        if cells:
            row, other = random.choice(cells), random.choice(cells)
            text = spoil_content(random, as_bytes(str(row[column]))).decode("utf-8", "replace")
            odd = random.choice((None, b"\xff", float("inf"), *NUMBERS[:6]))
            value = random.choice((text, text, odd, other[column], random.choice(other)))
            name = rows.description[column][0]
            db.execute(f'UPDATE {table} SET "{name}" = ? WHERE rowid = ?', (value, row[0]))


def spoil_file(random, path):
    if path.suffix == ".db" and random.random() < 0.9:
        with suppress(sqlite3.Error):
            spoil_cell(random, path)
    else:
        path.write_bytes(spoil_content(random, path.read_bytes()))


def only_named_causes(error):
    if not isinstance(error, FieldtermError | OSError):
        raise error
    return describe(error)


def use(archive, random):
    library = Library(archive)
    archive_stats(archive)
    for info in archive.chats(sub_agents=True)[:4]:
        chat = archive.load(info.id)
        tree_rows(chat)
        views.outline(chat, archive.get).encode()
        views.read(chat, archive.get, full=True, page_chars=None).text.encode()
        with suppress(FieldtermError):
            "".join(export(library, chat, random.choice(FORMATS)).documents).encode()
        with suppress(drafts.NothingToDraftError):
            report = drafts.save_draft(library, chat, "story", random.choice(drafts.KINDS))
            assert report.ok, report.problems


@contextmanager
def readers(folder):
    specimens = list(write_specimens(folder / "specimens"))
    samples = [p for p in files_in(SAMPLES) if ".json" in p.name]
    samples = [p for p in samples if p.stat().st_size < LARGEST_SAMPLE]
    Archive.open(folder / "empty").close()

    def attempt(random):
        shutil.rmtree(work := folder / "work", ignore_errors=True)
        shutil.copytree(folder / "empty", work / "archive")
        origin = random.choice(random.choice((specimens, samples or specimens)))
        if origin.is_dir():
            shutil.copytree(origin, work / "logs")
        else:
            (work / "logs" / origin.parent.name).mkdir(parents=True)
            shutil.copyfile(origin, work / "logs" / origin.parent.name / origin.name)
        with Archive.open(work / "archive") as archive:
            for _ in range(random.choice((1, 1, 2))):  # The second is merged into the first.
                for _ in range(random.choice((1, 2, 5, 12))):
                    spoil_file(random, random.choice(files_in(work / "logs")))
                index(archive, [work / "logs"])
            use(archive, random)

    # The indexer survives any exception of a reader, but the rest of that file is then lost.
    with patch.object(ingest, "describe", only_named_causes):
        yield attempt
