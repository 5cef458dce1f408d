import pytest

from fieldterm.chatlog.addresses import short_id
from tests.long_chats import long_log, small_chunks  # noqa: F401


@pytest.mark.usefixtures("small_chunks")
def test_a_long_chat_has_an_outline_only_if_the_store_keeps_them(store, add):
    log, replies = long_log(20)
    [chat_id] = add(log)
    head = short_id(replies[-1])
    outline = store.chats.outline(chat_id)
    found = store.chats.node_chunks(chat_id, [head, "unknown"])
    assert not store.chats.has_exact_activity(chat_id)
    if store.chats.keeps_outlines:
        assert (outline.runs[-1].blocks, outline.runs[-1].requests) == (60, 20)
        assert found == {head: store.chats.chunk_numbers(chat_id)[-1]}
    else:
        assert (outline, found) == (None, {})
