import pytest

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.search.finder import Filters, Finder
from fieldterm.agent.search.items import MAX_PASSAGE_CHARS, markdown_items, python_items
from fieldterm.agent.search.related import RelatedContext
from fieldterm.chatlog.search.encoder import Encoder
from fieldterm.folders import cache_folder

GUIDES = Filters(["guides"])


@pytest.fixture
def finder(tmp_path):
    (guides := tmp_path / "doc" / "guides").mkdir(parents=True)
    (guides / "sea_level.md").write_text("# Sea\n\nThe water rises twice a day, with the moon.")
    (guides / "baking.md").write_text("# Bread\n\nKnead the dough, and put it in a hot oven.")
    return Finder(guides.parent)


def paths(results):
    return [found.item.path for found in results.found]


def test_markdown_is_cut_at_headings_outside_fences_and_then_at_paragraphs():
    long = "\n\n".join(["word " * 100] * 3)
    page = (
        "# Tides\n<img src=x>See <b>[this](a.md)</b> `<name>`.\n"
        "## Tables\n````sh\n```\n# no\n````\n"
        f"### Long\n{long}\n## Ports\nDover"
    )
    items = markdown_items("tides.md", page)
    assert [(item.title, item.line) for item in items] == [
        ("Tides", 2),
        ("Tides › Tables", 4),
        *[("Tides › Tables › Long", line) for line in (9, 11, 13)],
        ("Tides › Ports", 15),
    ]
    assert items[0].body == "See this `<name>`." and "# no" in items[1].body
    assert all(item.method.startswith(item.title) for item in items)
    assert max(len(item.body) for item in items) <= MAX_PASSAGE_CHARS


def test_definitions_are_found_even_in_code_that_does_not_parse():
    code = 'A, b = 1, 2\nclass Port(Base):\n  async def tide(self, day=1) -> int:\n    "High."\n'
    _, *items = python_items("a.py", code)
    assert [(item.kind, item.title, item.line) for item in items] == [
        ("variable", "A", 1),
        ("variable", "b", 1),
        ("class", "class Port(Base)", 2),
        ("method", "async def Port.tide(self, day=1) -> int", 3),
    ]
    assert items[-1].summary == "High."
    assert [item.name for item in python_items("a.py", f"%time x\n{code}")] == ["", "Port", "tide"]


def test_without_a_model_words_still_match_and_the_result_says_so(finder):
    results = finder.search("ovens", GUIDES, 10, Deadline(60))
    assert paths(results) == ["guides/baking.md"] and "words only" in results.notice
    assert not finder.search("ocean tides", GUIDES, 10, Deadline(60)).found


def test_meaning_follows_edits_and_private_vectors_are_not_saved(finder, model):
    finder.vectors(["guides"])
    assert finder.embed_pending(Deadline(60))
    results = finder.search("ocean tides", GUIDES, 10, Deadline(60))
    assert paths(results) == ["guides/sea_level.md"] and not results.notice

    (finder.document / "guides/sea_level.md").unlink()
    (finder.document / "guides/baking.md").write_text("Waves flood the beach.")
    assert finder.embed_pending(Deadline(60))
    assert paths(finder.search("ocean tides", GUIDES, 10, Deadline(60))) == ["guides/baking.md"]
    assert not (cache_folder() / "vectors").exists()


def test_shipped_vectors_are_saved_and_a_damaged_file_is_made_again(finder, model, monkeypatch):
    from fieldterm.agent.search import finder as module

    monkeypatch.setitem(
        module.SHIPPED_ROOTS, "manual", module.folders.Root(finder.document / "guides", bool)
    )
    encoded, encode = [], Encoder.encode
    monkeypatch.setattr(
        Encoder, "encode", lambda self, text: (encoded.append(text), encode(self, text))[1]
    )

    def texts_embedded_by_a_new_finder():
        new = Finder(finder.document)
        new.vectors(["manual"])
        encoded.clear()
        assert new.embed_pending(Deadline(60))
        return len(encoded)

    assert texts_embedded_by_a_new_finder() > 0
    assert texts_embedded_by_a_new_finder() == 0
    (cache_folder() / "vectors/manual.msgpack").write_bytes(b"\xc1 damaged")
    assert texts_embedded_by_a_new_finder() > 0


def test_related_context_goes_by_the_words_of_a_path(finder):
    related = RelatedContext(finder.document, with_manual=False)
    assert related.of("baking/seaLevels.py") == {
        "guides": ["guides/sea_level.md", "guides/baking.md"]
    }
    assert related.of("src/shader_cache.py") == {"examples": ["shader"]}
    assert related.of("boxes/other.py") == {}
