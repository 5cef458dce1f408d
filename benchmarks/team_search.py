"""Times ranked searches of a team's archive while ten members push, and counts their round trips.

python benchmarks/team_search.py [--mb 5000] [--pushed-mb 100] [--questions 100] [--pause 5]

One member pushes `--pushed-mb` of synthetic logs, and `team_corpus.py` copies the rows on the
server until they stand for `--mb` of logs. Then each of ten processes writes a new chat, indexes
it, pushes it and waits `--pause` seconds, over and over. Another member searches on loopback, from
this process, over one connection. The questions are stretches of the archive's replies.
"""

import argparse
import multiprocessing
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Barrier, Event
from pathlib import Path

from chat_search_speed import questions
from make_corpus import Text, write_chat
from measurement import MB, Table, use_bare_environment
from team_corpus import add_copies

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.search import Query, parse_query
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team.push import push
from fieldterm.chatlog.team.settings import changing_team_settings
from fieldterm.chatlog.terms import STOP_WORDS
from fieldterm.lenses.search import search_chats_and_lenses
from fieldterm.lenses.search.chats import find_chats

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.postgres import Server, TeamDatabase
from tests.round_trips import RoundTripProxy

MEMBERS = [f"member{number}" for number in range(10)]
PROJECTS = [f"project{number}" for number in range(24)]
MAX_MILLISECONDS = 300
MAX_ROUND_TRIPS = 4
COUNTED_SEARCHES = 20
Search = tuple[str, Callable[[Archive, Query], object], list[str]]
"""Its name, its function, and its queries."""


def join(archive: Archive, url: str) -> None:
    with changing_team_settings(archive.folder) as settings:
        settings.url = url
        settings.projects = {project: project for project in PROJECTS}


def add_chat(home: Path, text: Text, number: int) -> int:
    """Write a chat of a usual length, and return its size."""
    turns = min(int(text.rng.lognormvariate(1.5, 1.2)), 400)
    return int(write_chat(home, text, number, turns)["bytes"])


def fill(home: Path, url: str, mb: float, question_count: int) -> tuple[int, list[str]]:
    """Push a new corpus. Returns its size, and questions about it."""
    text = Text(random.Random(1))
    size = number = 0
    while size < mb * MB or number < question_count:
        size += add_chat(home, text, number)
        number += 1
    with Archive.open() as archive:
        index(archive)
        join(archive, url)
        assert push(archive).chats == number
        return size, questions(archive, question_count)


def keep_pushing(
    home: Path, url: str, pause: float, ready: Barrier, stop: Event, pushes: "Synchronized[int]"
) -> None:
    use_bare_environment(home)
    text = Text(random.Random(home.name))

    def push_a_chat() -> None:
        add_chat(home, text, text.rng.randrange(8000))
        index(archive)
        assert push(archive).chats == 1

    with Archive.open() as archive:
        join(archive, url)
        push_a_chat()
        ready.wait()
        while not stop.wait(pause * text.rng.uniform(0, 2)):
            push_a_chat()
            with pushes.get_lock():
                pushes.value += 1


@contextmanager
def pushing(scratch: Path, database: TeamDatabase, pause: float) -> Iterator[None]:
    context = multiprocessing.get_context("spawn")
    ready, stop, pushes = context.Barrier(len(MEMBERS) + 1), context.Event(), context.Value("i", 0)
    pushers = [
        context.Process(
            target=keep_pushing,
            args=(scratch / member, loopback_url(database, member), pause, ready, stop, pushes),
        )
        for member in MEMBERS
    ]
    for pusher in pushers:
        pusher.start()
    try:
        ready.wait(timeout=300)
        started = time.perf_counter()
        yield
        print(f"\n{pushes.value} chats were pushed in {time.perf_counter() - started:.0f} s.")
    finally:
        stop.set()
        for pusher in pushers:
            pusher.join()
    if any(pusher.exitcode for pusher in pushers):
        raise SystemExit("A member's push failed.")


def loopback_url(database: TeamDatabase, role: str, port: int | None = None) -> str:
    port = port or database.server.port
    return f"postgresql://{role}@127.0.0.1:{port}/{database.name}?sslmode=disable"


def searches(texts: list[str]) -> list[Search]:
    keywords = [[word for word in text.split() if word not in STOP_WORDS] for text in texts]

    def first(count: int) -> list[str]:
        return [" ".join(words[:count]) for words in keywords]

    return [
        ("`search`, one word", search_chats_and_lenses, first(1)),
        ("`search`, three words", search_chats_and_lenses, first(3)),
        ("`search --chats`, three words", find_chats, first(3)),
        ("`search --chats`, twelve words", find_chats, texts),
    ]


def median_and_p95(team: Archive, search: Search) -> tuple[float, float]:
    _, find, texts = search
    times = []
    for text in texts:
        started = time.perf_counter()
        find(team, parse_query(text))
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]


def count_round_trips(table: Table, database: TeamDatabase, all_searches: list[Search]) -> None:
    with (
        RoundTripProxy(database.server.socket) as proxy,
        Archive.open_team(loopback_url(database, "reader", proxy.port)) as team,
    ):
        find_chats(team, parse_query("first"))  # This connects, and fetches the team's lenses.
        for name, find, texts in all_searches:
            counted = []
            for text in texts[:COUNTED_SEARCHES]:
                with proxy.counting() as traffic:
                    find(team, parse_query(text))
                counted.append(traffic)
            received = statistics.median(traffic.received for traffic in counted) / MB
            most = max(traffic.round_trips for traffic in counted)
            measured = f"the most of {len(counted)}; median {received:.1f} MB received"
            table.add_row(name, measured, most, "round trips", MAX_ROUND_TRIPS)


def measure(scratch: Path, database: TeamDatabase, args: argparse.Namespace) -> int:
    for member in [*MEMBERS, "reader"]:
        database.add_member(member, *PROJECTS)
    size, texts = fill(scratch, database.url(MEMBERS[0]), args.pushed_mb, args.questions)
    copies = max(1, round(args.mb * MB / size))
    admin = database.connect()
    add_copies(admin, copies - 1, MEMBERS)
    [(stored,)] = admin.execute("SELECT pg_database_size(current_database())")
    print(f"{copies} x {size / MB:.0f} MB of logs take {stored / MB:.0f} MB on the server.\n")

    table = Table()
    all_searches = searches(texts)
    count_round_trips(table, database, all_searches)
    with Archive.open_team(loopback_url(database, "reader")) as team:
        team.store.verify()
        alone = [median_and_p95(team, search)[1] for search in all_searches]
        with pushing(scratch, database, args.pause):
            for search, p95_alone in zip(all_searches, alone, strict=True):
                median, p95 = median_and_p95(team, search)
                measured = f"median {median:.0f} ms; p95 {p95_alone:.0f} ms with nobody pushing"
                table.add_row(f"{search[0]}, p95", measured, p95, "ms", MAX_MILLISECONDS)
    return table.exit_code


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--mb", type=float, default=5000)
    parser.add_argument("--pushed-mb", type=float, default=100)
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--pause", type=float, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        use_bare_environment(Path(folder))
        server = Server(tcp=True, fsync="on", shared_buffers="1GB")
        with server, server.database() as database:
            return measure(Path(folder), database, args)


if __name__ == "__main__":
    sys.exit(main())
