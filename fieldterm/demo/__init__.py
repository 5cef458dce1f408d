"""A small invented archive, for looking around before any chats are added."""

from contextlib import closing
from pathlib import Path

from fieldterm.chatlog.indexing.batch import Batch, FileRecord
from fieldterm.chatlog.indexing.detail import index_detail
from fieldterm.chatlog.projects.update import update_projects
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.merge import ChatMerger
from fieldterm.chatlog.store.reconcile import reconcile
from fieldterm.demo.chat_files import SOURCE, read_chat_file
from fieldterm.engine.protocol import NewBox
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text
from fieldterm.lenses.library import Library

_FOLDER = Path(__file__).parent
# Each lens and the chat that it is over. A lens must come before any that is written over it.
_LENSES = {"story": "tides/rollover", "gist": "tides/rollover#story"}
# Each box's name, file and parents. The files are not modules: they use names that boxes are given.
_BOXES = [
    ("Chats", "chats", []),
    ("By project", "turns", ["Chats"]),
    ("Failures by week", "failures", []),
    ("Tide", "tide", []),
]


def example_boxes() -> list[NewBox]:
    return [
        NewBox(name, read_text(_FOLDER / "boxes" / f"{file}.py.txt"), parents)
        for name, file, parents in _BOXES
    ]


def install_demo(archive: Archive) -> None:
    """Add the demo's chats and lenses to an archive."""
    _add_chats(archive)
    _add_lenses(Library(archive))


def _add_chats(archive: Archive) -> None:
    with closing(Batch(archive)) as batch:
        record = FileRecord(Reading(Path(SOURCE), batch.add_blob), signature="", reader=SOURCE)
        for path in sorted(_FOLDER.glob("chats/*.toml")):
            info, nodes = read_chat_file(path, record.reading)
            merger = ChatMerger(archive, info, SOURCE, whole=True)
            batch.add_change(merger.add(info, nodes, last=True))
            record.chats.add(merger.id)
        batch.add_file(record)
        batch.commit()
    update_projects(archive)
    reconcile(archive)
    for _ in index_detail(archive):
        pass


def _add_lenses(library: Library) -> None:
    for name, chat in _LENSES.items():
        markup = read_text(_FOLDER / "lenses" / f"{name}.md")
        report = library.save(library.open_chat(chat), name, markup, model=SOURCE)
        if not report.ok:
            raise FieldtermError(f"The demo's lens '{name}' was refused: {report.problems[0]}")
