"""What is particular to the chats of a team: whose they are, and that anything may be in them."""

from hashlib import sha256

import msgspec
import pytest
import zstandard

from fieldterm.chatlog.model import Block, Image, Node, Tool
from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.counts import Activity, UsageTotal
from fieldterm.chatlog.store.errors import AccessError, ConflictError, DamagedArchiveError
from fieldterm.chatlog.store.postgres import untrusted
from fieldterm.chatlog.store.queries import ChatFilter, NameFilter
from fieldterm.chatlog.store.records import (
    BlockLocation,
    ChatChange,
    ChatDescription,
    ForgottenChat,
)


def described(chat_id, project, revision=0, **changes):
    texts = ["source", "source_id", "name", "title", "folder", "parent", "order", "path"]
    description = ChatDescription(
        project=project, aliases=(), head=None, forked=False, **dict.fromkeys(texts, "")
    )
    return ChatChange(chat_id, revision, description=description, **changes)


def write(archive, change, image=None):
    archive.store.chats.write([change], lambda key: image)


def test_chats_are_filtered_by_person(add_chat):
    ids = {role: add_chat(role, session=role[-1] * 8) for role in ("ann", "anna", "bob")}
    bob = ids["bob"][0]

    def by(*included, excluded=()):
        chats = ChatFilter(people=NameFilter(list(included), list(excluded)))
        return sorted(chat.person for chat in bob.chats_matching(chats))

    assert (by("ANN"), by("an"), by("me"), by("zed")) == (["ann"], ["ann", "anna"], ["bob"], [])
    assert by(excluded=["me", "anna"]) == ["ann"]


@pytest.mark.parametrize("role", ["bob", "admin"])
def test_a_chat_is_changed_only_by_whoever_pushed_it(team_database, add_chat, role):
    ann, chat_id = add_chat("ann")
    before = ann.get(chat_id)
    team_database.add_member("bob", "tides")
    other = team_database.archive(role)
    for revision in (0, before.revision):
        with pytest.raises(ConflictError, match="another member"):
            write(other, described(chat_id, "tides", revision))
    other.store.chats.set_activity({chat_id: Activity()})
    other.store.chats.forget([ForgottenChat(chat_id, "", "")])
    assert ann.get(chat_id) == before
    assert ann.store.chats.forgotten_fingerprints() == {}


def test_a_chat_moves_whole_but_only_to_a_project_that_was_given(team_database, add_chat):
    ann, chat_id = add_chat("ann")
    move = described(chat_id, "orchard", ann.get(chat_id).revision)
    with pytest.raises(AccessError, match="not given the project orchard"):
        write(ann, move)
    team_database.add_member("ann", "orchard")
    team_database.add_member("bob", "orchard")
    team_database.add_member("cy", "tides")
    write(ann, move)
    assert len(list(team_database.archive("bob").load(chat_id).blocks())) == 3
    assert team_database.archive("cy").store.chats.chunk(chat_id, 0) is None


def test_a_member_can_forget_a_chat_after_losing_its_project(team_database, add_chat):
    ann, chat_id = add_chat("ann")
    admin = team_database.archive()
    admin.store.members.revoke("ann", "tides")
    assert admin.get(chat_id) and not ann.get(chat_id)
    ann.store.chats.forget([ForgottenChat(chat_id, "", "")])
    assert admin.get(chat_id) is None and admin.store.chats.chunk(chat_id, 0) is None


def test_slots_fall_as_time_rises_and_outlast_a_crowded_second(team_database, add_chat):
    ann, chat_id = add_chat("ann")
    sql = team_database.connect("ann")
    times = [float("-inf"), 1.0, 1.7e9, 1.7e9 + 1, float("inf")]
    slots = [sql.execute("SELECT free_slot(%s)", [time]).fetchone()[0] for time in times]
    assert slots == sorted(set(slots), reverse=True) and 0 < slots[-1] < slots[0] < 2**43
    sql.execute(
        "INSERT INTO chunks (chat, number, project, slot, nodes, tools)"
        " SELECT %s, number, 'tides', free_slot(0), '', '' FROM generate_series(1, 1500) number",
        [chat_id],
    )
    assert len(ann.store.chats.chunk_numbers(chat_id)) == 1501


def test_a_teammate_supplies_neither_a_false_image_nor_a_local_file(team_database, tmp_path):
    key = sha256(b"real").hexdigest()[:32]
    for role in ("ann", "bob", "cy"):
        team_database.add_member(role, "tides")
    ann, bob, cy = map(team_database.archive, ("ann", "bob", "cy"))
    write(bob, described("b", "tides", image_keys={key}), b"false")
    assert cy.image_bytes(Image(key)) is None
    write(ann, described("a", "tides", image_keys={key}), b"real")
    assert cy.image_bytes(Image(key)) == b"real"
    (tmp_path / "private").write_text("mine")
    assert cy.image_bytes(Image(file=str(tmp_path / "private"))) is None


def test_nonsense_in_the_columns_of_a_chat_breaks_nothing(team_database, add_chat):
    ann, chat_id = add_chat("ann")
    team_database.connect("ann").execute(
        "UPDATE chats SET aliases = '{', dropped = '[\"absent\"]', activity = 'x', head = 'absent',"
        " created = 'NaN', updated = 'Infinity', given_title = repeat('x', 1000000)"
    )
    [chat] = ann.chats()
    assert (chat.aliases, chat.created, chat.updated, len(chat.title)) == ((), 0, 0, 2000)
    assert len(list(ann.load(chat_id).blocks())) == 3
    assert ann.store.chats.activity()[0].activity == Activity()


@pytest.mark.parametrize(
    "activity",
    [
        Activity(requests={2**60: 1}),
        Activity(tools={"shell": []}),
        Activity(usage=[UsageTotal("m", -(2**60), 0)]),
        Activity(usage=[UsageTotal("m", 0, 0, recorded_cost=float("nan"))]),
    ],
)
def test_activity_that_cannot_be_added_up_is_left_out(activity):
    assert untrusted.activity(msgspec.msgpack.encode(activity)) == Activity()


def two_calls(time=0.0):
    return chunks.pack([Node("n", None, [Block("tool", "x", Tool("Bash")) for _ in "ab"], time)])


@pytest.mark.parametrize(
    ("nodes", "tools"),
    [
        (b"rubbish", b""),
        (chunks.compress(b"\x91\x98\xa1\xff"), b""),
        (two_calls().nodes, chunks.compress(msgspec.msgpack.encode(["only one"]))),
    ],
    ids=["not packed", "not UTF-8", "a text too few"],
)
def test_a_damaged_chunk_is_reported_and_the_list_still_works(
    team_database, add_chat, nodes, tools
):
    ann, chat_id = add_chat("ann")
    team_database.connect("ann").execute("UPDATE chunks SET nodes = %s, tools = %s", [nodes, tools])
    with pytest.raises(DamagedArchiveError):
        [block.text for block in ann.load(chat_id).blocks()]
    with pytest.raises(DamagedArchiveError):
        chunks.unpack_block(nodes, 1, lambda: tools)
    assert [chat.id for chat in ann.chats()] == [chat_id]


def test_a_chunk_that_would_fill_the_memory_is_not_unpacked(team_database, add_chat):
    ann, chat_id = add_chat("ann")
    compressor = zstandard.ZstdCompressor().compressobj(size=2**40)
    header = compressor.compress(b"x") + compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    team_database.connect("ann").execute("UPDATE chunks SET nodes = %s", [header])
    with pytest.raises(DamagedArchiveError, match="too large"):
        ann.load(chat_id)
    assert ann.store.text.blocks_at([BlockLocation(chat_id, 0, 0)]) == [None]


@pytest.mark.parametrize("time", [float("nan"), 1e300, -1e300])
def test_a_time_that_cannot_be_shown_is_unknown(time):
    chunk = two_calls(time)
    assert chunks.unpack(chunk)[0].time == 0
    assert chunks.unpack_block(chunk.nodes, 0, lambda: chunk.tools)[1] == 0
