"""The small languages: EDN, lens files, queries, and the names of chats and blocks."""

import json
import shutil
from contextlib import contextmanager, suppress

from fieldterm.chatlog import views
from fieldterm.chatlog.export import FORMATS
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.search import QueryError, parse_query
from fieldterm.chatlog.search.spelling import did_you_mean
from fieldterm.chatlog.sources.field.edn import EdnError, parse_edn
from fieldterm.chatlog.store import Archive
from fieldterm.errors import FieldtermError
from fieldterm.lenses import drafts
from fieldterm.lenses.export import export
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock, normalize_markup, parse_lens, write_lens
from fieldterm.lenses.recall import recall_offline
from fieldterm.lenses.search import search_chats_and_lenses
from tests.fuzz.mutation import as_bytes, spoil_bytes, spoil_text, spoil_value
from tests.fuzz.readers import write_specimens

EDN = '{"v" 2, :boxes [{"id" "k\\u00e9" "at" (1e3 nil) #{true} #afield/file "a.md"}]} ; x'
LENS = (
    '<<you>>\n<<source:t-1.b0>>\nBake "a loaf" of 1,250 g.\n\n<<summary>>\n'
    "<<source:t-1.b1..t-3.b1, t-2.b0>>\n> Toasted, in `oven()`\n1. see ./a/b.py ![x](ai4img:a.png)"
)
MARKUP = (
    "<<ai>>", "<<progress>>\n", "<\\<you>>", "<<at:1>>\n", "<<source:t-1.b0>>\n", ">>", "“", "‘",
    '<<model:{"provider":"p","requestedModel":"m"}>>\n', "<<run-model:", "~~~", "...", "a/",
)  # fmt: skip
QUERY = (
    "jars", "toast*", '"sell them"', "-plum", "failed", "-failed", "kind:user", "-kind:tool", "AND",
    "tool:bash", "source:co", "-project:x", "host:local", "host:a", "tag:starred", "after:7d", "^",
    "before:2026-03", "after:0001", "before:9999-12-31", "NEAR(", "tags:", "潮", "tsat", "\u0301",
)  # fmt: skip
CHATS = ("bakery", "bakery#story", "series:**", "series:{b*,[!x]?*/*}@story", "series:b*@story#top")
NAMING = ("#story", "series:", "**", "*?", "{,}", "[z-a]", "[!", "@story", "t-1.b0", "~")


@contextmanager
def library_of_specimens(folder):
    with Archive.open() as archive:
        index(archive, list(write_specimens(folder / "specimens")))
        library = Library(archive)
        assert library.save(library.open_chat("bakery"), "story", LENS).ok
        assert drafts.save_draft(library, library.open_chat("series:b*@story"), "top").ok
        yield library


@contextmanager
def edn(folder):
    def attempt(random):
        with suppress(EdnError):
            parse_edn(spoil_text(random, EDN, ("#a ", "#{", "{{", "\\u", "\\ud800", "} 1", ";")))

    yield attempt


@contextmanager
def lenses(folder):
    with library_of_specimens(folder) as library:
        chat = library.open_chat("bakery")
        path = library.path(chat, "story")
        record = json.loads(path.with_suffix(".json").read_text())

        def attempt(random):
            markup = spoil_text(random, LENS, MARKUP)
            block = LensBlock("summary", normalize_markup(f"x{markup}x").strip(), ("t-1.b0",))
            assert parse_lens(write_lens([block])) == [block]
            stored = json.dumps(spoil_value(random, record)).encode()
            path.with_suffix(".json").write_bytes(
                random.choice((stored, stored, spoil_bytes(random, stored)))
            )
            path.write_bytes(as_bytes(random.choice((markup, LENS))))
            shutil.rmtree(path.with_name("previous"), ignore_errors=True)
            with suppress(FieldtermError):
                search_chats_and_lenses(library.archive, parse_query("loaf"))
                library.review(chat, library.read(chat, "story"))
                export(library, library.open_chat("bakery#story"), random.choice(FORMATS))
                library.add_block(chat, "story", block)
            with suppress(FieldtermError):
                library.save(chat, "story", markup)

        yield attempt


@contextmanager
def queries(folder):
    with library_of_specimens(folder) as library:

        def attempt(random):
            text = " ".join(random.choices(QUERY, k=random.choice((1, 2, 3, 8, 70))))
            text = random.choice((text, spoil_text(random, text, QUERY)))
            with suppress(QueryError):
                search_chats_and_lenses(
                    library.archive, parse_query(text), typing=random.random() < 0.5
                )
                random.choice((did_you_mean, recall_offline))(library.archive, text)

        yield attempt


@contextmanager
def names(folder):
    with library_of_specimens(folder) as library:

        def attempt(random):
            name = random.choice(CHATS)
            with suppress(FieldtermError):
                chat = library.open_chat(random.choice((name, spoil_text(random, name, NAMING))))
                library.lenses(chat.info)
                span = "..".join(block.address for block in random.choices([*chat.blocks()], k=2))
                span = random.choice((span, spoil_text(random, span, NAMING)))
                views.read(chat, library.archive.get, span)
                export(library, chat, random.choice(FORMATS), span=span)

        yield attempt
