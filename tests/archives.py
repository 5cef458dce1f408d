"""Comparing archives, and running the product as a process of its own."""

import random
import subprocess
import sys

from msgspec.structs import replace

from fieldterm.chatlog.search import parse_query, search
from fieldterm.chatlog.store import Archive
from tests.chatlog.store.connections import connection_of
from tests.claude_logs import START, ClaudeLog

COMMAND = "import sys; from fieldterm.cli import main; sys.exit(main())"


def start(*arguments, before="", prefix=(), **options):
    """`before` is Python that runs first. The process leads a group of its own."""
    command = [*prefix, sys.executable, "-c", f"{before}\n{COMMAND}", *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, start_new_session=True, **pipes | options)


def finish(process):
    """The exit code and stderr."""
    _, err = process.communicate(timeout=120)
    assert "Traceback" not in err and "last-crash" not in err, err
    return process.returncode, err


def found(archive, query):
    return [hit.snippet for hit in search(archive, parse_query(query))]


def contents(folder=None):
    """All that a person can get from an archive, after checking that it is sound."""
    with Archive.open(folder) as archive:
        db = connection_of(archive)
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        chats, words = {}, {}
        for info in archive.all_chats():
            chat = archive.load(info.id)
            blocks = [
                (b.address, b.kind, b.text, b.dropped, [archive.image_bytes(i) for i in b.images])
                for b in chat.blocks()
            ]
            tree = [(node.id, node.parent, node.usage) for node in chat.nodes.values()]
            chats[info.name] = replace(info, revision=0), tree, blocks
        for tier in ("prose", "detail"):
            db.execute(f"INSERT INTO {tier} ({tier}) VALUES ('integrity-check')")
            db.execute(f"CREATE VIRTUAL TABLE temp.{tier}_words USING fts5vocab(main, {tier}, row)")
            words[tier] = db.execute(f"SELECT * FROM {tier}_words").fetchall()
        db.execute("CREATE VIRTUAL TABLE temp.turn_words USING fts5vocab(main, turn_postings, row)")
        words["turns"] = db.execute("SELECT term, doc FROM turn_words").fetchall()
        words["turn vocabulary"] = db.execute("SELECT * FROM turn_vocabulary").fetchall()
        hits = {
            word: sorted(hit.address for hit in search(archive, parse_query(word), 500))
            for word in ("apples", "harvest")
        }
        return chats, words, hits


def orchard(count=6, turns=3, words=40):
    """Logs with tool output, tokens and a fork. More `turns` give the same logs, grown."""
    logs = []
    for number in range(count):
        log = ClaudeLog(f"{number:08}", start=START + number * 1000)
        noise = random.Random(number)
        if number == 1:
            log.records = logs[0].records[:4]
            log.last = log.records[-1]["uuid"]
        for turn in range(turns):
            log.user(f"apples {number} {turn}")
            output = " ".join(f"w{noise.randrange(5000)}" for _ in range(words))
            log.result(log.call("Bash", command="harvest"), output)
            log.reply("Picked.", usage=(100, 10))
        logs.append(log)
    return logs


def write_all(logs, home):
    return [log.write(home) for log in logs]
