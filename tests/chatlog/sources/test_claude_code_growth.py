"""A log that is indexed while it is written ends as it would if it were indexed whole."""

import codecs
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.search import parse_query, search
from fieldterm.chatlog.store import Archive
from tests.chatlog.store.connections import connection_of
from tests.claude_logs import ClaudeLog

STEPS = [
    "request", "rewind", "reply", "call", "call", "result", "result", "progress", "aside",
    "queued", "compact", "title", "summary", "repeat", "orphan", "sidechain", "unknown",
    "enqueue", "enqueue", "remove", "remove", "dequeue", "repeated", "refusal", "stub", "cleared",
]  # fmt: skip


@st.composite
def logs(draw):
    log, waiting, message = ClaudeLog(), [], None
    uuids = [log.user("word at the start")]
    for number, step in enumerate(draw(st.lists(st.sampled_from(STEPS), min_size=4, max_size=30))):
        text = f"word {number} é🌊"
        if step in ("reply", "call") and (message is None or draw(st.booleans())):
            message = f"m{number}"
        if step == "request":
            log.user(text)
        elif step in ("rewind", "orphan"):
            log.user(text, parent=draw(st.sampled_from(uuids)) if step == "rewind" else "absent")
        elif step == "reply":
            log.reply(text, id=message, usage=(10, number))
        elif step == "call":
            waiting.append(log.call(draw(st.sampled_from(["Bash", "Task"])), message, prompt=text))
        elif step == "result" and waiting:
            call = waiting.pop(draw(st.integers(0, len(waiting) - 1)))
            log.result(call, text, failed=draw(st.booleans()))
        elif step == "progress":
            log.add("progress", parent=draw(st.sampled_from(uuids)))
        elif step == "aside":
            log.add("system", content=text)
        elif step == "queued":
            log.add("attachment", attachment={"type": "queued_command", "prompt": text})
        elif step == "compact":
            log.add("system", None, subtype="compact_boundary", logicalParentUuid=log.last)
            log.user(text, isCompactSummary=True)
        elif step == "title":
            log.note("ai-title", aiTitle=text)
        elif step == "summary":
            log.note("summary", summary=text, leafUuid=draw(st.sampled_from(uuids)))
        elif step == "repeat":
            log.records.append(draw(st.sampled_from(log.records)))
        elif step == "sidechain":
            log.turn("word", parent=None, isSidechain=True)
            log.records[-1]["isSidechain"], log.last = True, uuids[-1]
        elif step == "enqueue":
            log.note("queue-operation", operation=step, content="word in mid-turn")
        elif step in ("remove", "dequeue"):
            log.note("queue-operation", operation=step)
        elif step == "repeated":
            attachment = {"type": "queued_command", "prompt": "word in mid-turn"}
            log.add("attachment", attachment=attachment)
        elif step == "refusal" and waiting:
            log.result(waiting.pop(), f"The user doesn't want to. The user said: {text}", True)
        elif step == "stub":
            log.reply(text, model="<synthetic>", parent=draw(st.sampled_from(uuids)))
        elif step == "cleared":
            log.add("progress", parent=None)
        elif step == "unknown":
            log.note("novelty")
        uuids.append(log.last)
    endings = st.sampled_from([b"\n"] * 6 + [b"\r\n", b"\n\n", b"", b"\nnot JSON\n"])
    mark = draw(st.sampled_from([b"", codecs.BOM_UTF8]))
    return mark + b"".join(line[:-1] + draw(endings) for line in log.lines()) + b"\n"


def blocks_of(archive):
    return {
        (info.id, block.address): (block.kind, block.text)
        for info in archive.chats(sub_agents=True)
        for node in archive.load(info.id).nodes.values()
        if not node.provisional
        for block in node.blocks
    }


def everything(archive):
    chats = [
        (
            replace(info, revision=0),
            [
                replace(node, blocks=[replace(b, body=b.text, fetch=None) for b in node.blocks])
                for node in archive.load(info.id).nodes.values()
            ],
        )
        for info in archive.chats(sub_agents=True)
    ]
    hits = sorted((hit.chat, hit.address) for hit in search(archive, parse_query("word"), 500))
    return (
        chats,
        hits,
        connection_of(archive).execute("SELECT skipped, unknown FROM files").fetchall(),
    )


@given(logs(), st.data())
def test_pieces_cut_at_any_byte_equal_the_whole(data, choices):
    line_ends = [at + shift for at, byte in enumerate(data) if byte == 10 for shift in (0, 1)]
    places = st.integers(0, len(data)) | st.sampled_from(line_ends)
    cuts = sorted(choices.draw(st.lists(places, min_size=1, max_size=8)))
    with tempfile.TemporaryDirectory() as name:
        folder, seen = Path(name), {}
        with Archive.open(folder / "pieces") as pieces, Archive.open(folder / "whole") as whole:
            for cut in [*cuts, len(data)]:
                path = ClaudeLog().write(folder, data[:cut])
                index(pieces, [path])
                now = blocks_of(pieces)
                for place, (kind, text) in seen.items():
                    # Only a call changes, and only by gaining its result.
                    assert now[place][0] == kind
                    assert now[place][1] == text or now[place][1].startswith(f"{text}\n=> ")
                seen = now
            index(whole, [path])
            assert everything(pieces) == everything(whole)


def test_a_parent_that_arrives_in_a_later_pass_takes_its_child(archive, home):
    log = ClaudeLog()
    answer = log.turn("One")
    log.turn("Abandoned")
    log.turn("Two", "Answer to two", parent=answer)
    log.records[-2:] = log.records[:-3:-1]
    for count in (-1, None):
        log.write(home, b"".join(log.lines()[:count]))
        index(archive)
    chat = archive.load(archive.find(log.name).id)
    assert [block.text for block in chat.branch()] == ["One", "Done.", "Two", "Answer to two"]
    assert chat.info.branches == 2
