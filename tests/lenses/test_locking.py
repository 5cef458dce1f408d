import subprocess
import sys

WRITER = """
import sys
from fieldterm.chatlog.store import Archive
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock

library = Library(Archive.open())
chat = library.open_chat("kites")
print("ready", flush=True)
sys.stdin.readline()
for number in range(15):
    library.add_block(chat, "notes", LensBlock("summary", f"{sys.argv[1]} {number}", ("t-1.b0",)))
"""


def test_two_processes_adding_to_one_lens_lose_nothing(library, kites):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name], **pipes) for name in "ab"]
    assert [writer.stdout.readline() for writer in writers] == [b"ready\n"] * 2
    for writer in writers:
        writer.stdin.close()
    for writer in writers:
        with writer:
            assert writer.wait(60) == 0
    lens = library.read(kites, "notes")
    assert len(set(lens.blocks)) == len(lens.record.fingerprints) == 30
    assert len(library.previous_versions(kites, "notes")) == 29
