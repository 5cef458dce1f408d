"""Four times the size costs about four times as much, in operations and in bytes."""

import asyncio
import json
import sys

import pytest

from fieldterm.chatlog.export.atif import MAX_WHOLE_PATHS
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store import Archive
from fieldterm.lenses.export import export
from fieldterm.lenses.globs import Glob
from fieldterm.lenses.jobs import LensJob, OfflineAuthor
from fieldterm.lenses.library import Library
from fieldterm.lenses.requests import LensRequest
from tests.claude_logs import START, ClaudeLog
from tests.lenses.documents import KITE, Documents, lens
from tests.support import make_chat

ABOUT_FOUR = 4.8


def count_calls(work):
    """Count the function calls that `work` makes, including those of C functions."""
    count = 0

    def on_profile_event(frame, event, argument):
        nonlocal count
        if event in ("call", "c_call"):
            count += 1

    sys.setprofile(on_profile_event)
    try:
        work()
    finally:
        sys.setprofile(None)
    return count


@pytest.fixture
def count_job_calls(monkeypatch):
    """Run a lens job wholly in this thread, where calls can be counted."""

    async def call_directly(function, *arguments):
        return function(*arguments)

    monkeypatch.setattr(asyncio, "to_thread", call_directly)

    def count_job_calls(archive, request):
        job = LensJob(Library(archive), OfflineAuthor(), lambda words: None)
        return count_calls(lambda: asyncio.run(job.run(request)))

    return count_job_calls


def with_a_branch_at_every_turn(turns):
    nodes = []
    for n in range(turns):
        parent = f"main{n - 1}" if n else None
        nodes.append((f"side{n}", parent, ("user", f"Try {n}."), ("reply", "No.")))
        nodes.append((f"main{n}", parent, ("user", f"Do {n}."), ("reply", "Done.")))
    return make_chat(*nodes)


@pytest.mark.parametrize("form", ["atif", "md", "html"])
def test_exporting_many_branches(library, form):
    def cost(turns):
        chat, documents = with_a_branch_at_every_turn(turns), []
        calls = count_calls(
            lambda: documents.extend(export(library, chat, form, redact=False).documents)
        )
        return calls, sum(map(len, documents))

    cost(1)  # Imports.
    for small, large in zip(cost(100), cost(400), strict=True):
        assert large < ABOUT_FOUR * small


def test_later_atif_files_say_where_they_fork_and_nothing_is_left_out(library):
    chat = with_a_branch_at_every_turn(30)
    files = [json.loads(text) for text in export(library, chat, "atif").documents]
    held = [[at for step in file["steps"] for at in step["extra"]["addresses"]] for file in files]
    assert {at for addresses in held for at in addresses} == {b.address for b in chat.blocks()}
    for number, (file, addresses) in enumerate(zip(files, held, strict=True), 1):
        ours = file["extra"]["fieldterm"]
        whole = [block.address for block in chat.branch(ours["end"])]
        if number <= MAX_WHOLE_PATHS:
            assert addresses == whole and "continues_after" not in ours
        else:
            assert [ours["continues_after"], *addresses] == whole[-3:]
    (alone,) = export(library, chat, "atif", branch=31).documents
    assert len(json.loads(alone)["steps"]) == 60


def test_a_story_and_its_update(tmp_path, count_job_calls):
    def costs(chats):
        folder, counts = tmp_path / str(chats), []
        logs = [ClaudeLog(f"{n:08}", "pond", start=START + 100 * n) for n in range(chats)]
        with Archive.open(folder / "data") as archive:
            for task in ("Count", "Weigh"):
                for n, log in enumerate(logs):
                    log.turn(f"{task} the newts of pond {n}.", f"{task}ed those of pond {n}.")
                    log.write(folder)
                index(archive, [folder / ".claude"])
                counts.append(count_job_calls(archive, LensRequest("story", "pond", "story")))
        return counts

    costs(2)
    for small, large in zip(costs(15), costs(60), strict=True):
        assert large < ABOUT_FOUR * small


def test_updating_a_long_lens_that_has_another_over_it(tmp_path, count_job_calls):
    def cost(turns):
        with Archive.open(tmp_path / str(turns)) as archive:
            documents, library = Documents(archive, tmp_path / f"of{turns}"), Library(archive)
            said = [f"\n<<you>>\nTask {n}." for n in range(turns)]
            documents.write("kites", *said)
            story = lens(*((f"t-{n + 1}.b0", f"Told {n}.") for n in range(turns)))
            library.save(library.open_chat("kites"), "story", story, model="a-model")
            above = lens(*((f"lens:story.b{n}", f"Again {n}.") for n in range(turns)))
            library.save(library.open_chat("kites#story"), "top", above)
            edited = [f"{text} Soon." if n % 2 else text for n, text in enumerate(said)]
            documents.write("kites", *edited, *KITE)
            return count_job_calls(archive, LensRequest("update", "kites", "story"))

    cost(2)
    assert cost(200) < ABOUT_FOUR * cost(50)


def test_a_glob_that_lists_its_chats():
    def cost(count):
        names = [f"kite-{n}" for n in range(count)]
        glob = Glob(f"{{{','.join(names)}}}")
        assert all(map(glob.matches, names))
        return count_calls(lambda: list(map(glob.matches, names)))

    assert cost(200) < ABOUT_FOUR * cost(50)
