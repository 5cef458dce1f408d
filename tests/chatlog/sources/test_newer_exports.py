"""Two exports of one account, taken at different times, make one archive."""

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.lenses.library import Library
from tests.chatlog.sources import chatgpt_builders as gpt
from tests.chatlog.sources.chatgpt_builders import message, save, zipped
from tests.chatlog.sources.claude_ai_builders import ROOT, claude, conversation, human, simple
from tests.lenses.documents import lens
from tests.support import said

THOUGHT = {"type": "thinking", "thinking": "Hm."}
OLD_FORMAT = human("q", 0, text="Hot?"), claude("a", 1, text=" Yes.")
NEW_FORMAT = human("q", 0, "Hot?", parent=ROOT), claude("a", 1, THOUGHT, "Yes.", parent="q")
MORE = human("q2", 2, "Cold?", parent="a"), claude("a2", 3, "No.", parent="q2")
GPT = [message("user", "Hot?"), message("assistant", "Yes.")]
GPT_MORE = [message("user", "Cold?"), message("assistant", "No.")]
EXPORTS = {
    "claude-ai": (
        [conversation(*OLD_FORMAT, name="Old"), simple("deleted")],
        [
            conversation(*NEW_FORMAT, *MORE, name="New"),
            conversation(uuid="deleted"),
            simple("added"),
        ],
    ),
    "chatgpt": (
        [gpt.chain(*GPT, title="Old", update_time=10), gpt.simple("deleted")],
        [gpt.chain(*GPT, *GPT_MORE, title="New", update_time=20), gpt.simple("added")],
    ),
}
either_order = pytest.mark.parametrize("step", [1, -1], ids=["older first", "newer first"])


def index_export(archive, path, conversations):
    assert index(archive, [save(path, zipped({"conversations.json": conversations}))]).skipped == []


@either_order
@pytest.mark.parametrize("source", EXPORTS)
def test_two_exports_merge_and_a_lens_still_resolves(archive, tmp_path, source, step):
    first, second = EXPORTS[source][::step]
    index_export(archive, tmp_path / "first.zip", first)
    library = Library(archive)
    before = library.open_chat(f"{source}/c1").branch()
    cited = f"{before[0].address}..{before[-1].address}"
    library.save(library.open_chat(f"{source}/c1"), "story", lens((cited, "Heat.")))

    index_export(archive, tmp_path / "second.zip", second)
    assert sorted(info.source_id for info in archive.chats()) == ["added", "c1", "deleted"]
    chat = library.open_chat(f"{source}/c1")
    spoken = [block.text for block in chat.blocks() if block.kind != "thinking"]
    assert sorted(spoken) == ["Cold?", "Hot?", "No.", "Yes."]
    assert (chat.info.title, chat.branch()[-1].text, len(chat.tips())) == ("New", "No.", 1)
    assert said(chat.block(block.address) for block in before) == said(before)
    (reviewed,) = library.review(chat, library.read(chat, "story")).blocks
    assert {block.address for block in before} <= set(reviewed.cited)


@either_order
def test_the_richer_format_wins_for_an_unchanged_chat(archive, tmp_path, step):
    for number, messages in enumerate([OLD_FORMAT, NEW_FORMAT][::step]):
        index_export(archive, tmp_path / f"{number}.zip", [conversation(*messages)])
    (info,) = archive.chats()
    assert [block.text for block in archive.load(info.id).branch()] == ["Hot?", "Hm.", "Yes."]


@pytest.mark.parametrize("packed", [False, True], ids=["folders", "inner zips"])
def test_one_zip_may_hold_an_export_of_each(archive, tmp_path, packed):
    files = {}
    for name, chats in {"claude": [simple("kiln")], "openai": [gpt.simple("tide")]}.items():
        inner = {f"{name}/conversations.json": chats}
        files |= {f"{name}.zip": zipped(inner)} if packed else inner
    assert index(archive, [save(tmp_path / "both.zip", zipped(files))]).skipped == []
    assert sorted(info.name for info in archive.chats()) == ["chatgpt/tide", "claude-ai/kiln"]
    assert not any(info.source_gone for info in archive.chats())
