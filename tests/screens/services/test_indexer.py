"""The app with its real watcher."""

import asyncio
import sqlite3
from contextlib import closing, suppress

import pytest
from textual.worker import WorkerFailed

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.indexing.watcher_process import start_watcher
from fieldterm.chatlog.store import Archive
from fieldterm.errors import FieldtermError
from fieldterm.folders import data_folder
from fieldterm.screens.services.indexer import Indexer
from tests.archives import contents, finish, orchard, start, write_all
from tests.claude_logs import ClaudeLog
from tests.screens.driver import LARGE, run_app


async def test_an_open_chat_follows_its_log_and_outlives_it(archive, home):
    (log := ClaudeLog()).turn("apples", "Ripe.")
    path = log.write(home)
    async with run_app(archive, LARGE, demo=False) as ui:
        await ui.until(lambda: ui.app.services.indexer.is_up_to_date and "apples" in ui.text)
        await ui.press("enter")
        log.turn("pears", "Hard as wood.")
        with path.open("ab") as file:
            file.writelines(log.lines()[2:])
        await ui.until(lambda: "Hard as wood." in ui.text)
        log.user("plums", parent=log.records[1]["uuid"])
        log.write(home, b"".join(log.lines()[:2] + log.lines()[4:]))
        await ui.until(lambda: len(ui.screen.chat.branch()) == 3)
        await ui.press("left", "home", "down")
        await ui.until(lambda: "not in the source" in ui.text)
        path.unlink()
        await ui.until(lambda: "source deleted" in ui.text)


async def test_a_watcher_that_was_started_early_is_heard_and_ended(archive, tmp_path):
    (log := ClaudeLog()).turn("apples", "Ripe.")
    log.write(tmp_path / "elsewhere")
    is_idle = asyncio.Event()
    indexer = Indexer(archive.folder, lambda event: event.idle and is_idle.set())
    process = start_watcher(archive.folder, [str(tmp_path / "elsewhere")])
    indexer.adopt(process)
    running = asyncio.create_task(indexer.run([]))
    await asyncio.wait_for(is_idle.wait(), 120)
    assert [chat.title for chat in archive.chats()] == ["apples"]
    running.cancel()
    await asyncio.wait([running])
    assert process.returncode is not None


async def test_two_indexers_and_the_app_at_once(home):
    write_all(orchard(count=12, words=3000), home)
    indexers = [start("index") for _ in range(2)]
    with Archive.open() as archive:
        async with run_app(archive, demo=False) as ui:
            write_all(orchard(count=12, turns=4, words=3000), home)
            for process in indexers:
                assert (await asyncio.to_thread(finish, process))[0] == 0
            await ui.until(lambda: sum(chat.user_turns for chat in archive.chats()) == 49)
            await ui.until(lambda: ui.app.services.indexer.is_up_to_date)
            assert ui.messages == ""
        index(archive)
    with Archive.open(home / "clean") as clean:
        index(clean)
    assert contents() == contents(home / "clean")


@pytest.mark.parametrize("finder", ["the reader", "the watcher"])
async def test_damage_met_in_the_app_is_set_aside_once_and_salvaged(run, home, finder):
    write_all(orchard(count=2), home)
    run("index")
    with closing(sqlite3.connect(data_folder() / "archive.db")) as db, db:
        db.execute("UPDATE chunks SET nodes = x'00'")
    with pytest.raises(FieldtermError, match="set aside"), Archive.open() as archive:
        with suppress(WorkerFailed):
            async with run_app(archive, demo=False) as ui:
                if finder == "the reader":
                    await ui.pilot.press("enter")
                else:
                    write_all(orchard(count=2, turns=4), home)
                await ui.until(lambda: ui.app._exit_error)
        raise ui.app._exit_error  # As `run_to_end` does.
    assert len(list(data_folder().glob("archive.damaged-*.db"))) == 1
    with Archive.open() as archive:
        async with run_app(archive, demo=False) as ui:
            await ui.until(lambda: "Salvaged" in ui.messages and "apples" in ui.text)
