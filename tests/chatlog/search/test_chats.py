"""Ranking whole chats for a question in any words."""

import random
import shutil

import pytest

from fieldterm.chatlog.indexing import catch_up, derivations, index
from fieldterm.chatlog.search import parse_query
from fieldterm.chatlog.search.chats import finder, search_chats
from fieldterm.chatlog.search.chats.candidates import Budget
from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.records import BlockLocation
from fieldterm.chatlog.terms import stem, terms_of
from tests.archives import write_all
from tests.chatlog.store.coding_logs import edit
from tests.claude_logs import START, ClaudeLog, address


def chat(letter, *texts, **options):
    """A chat of requests and replies in turn. A later letter makes a newer chat."""
    log = ClaudeLog(letter * 8, start=START + 1000 * ord(letter), **options)
    for request, reply in zip(texts[::2], texts[1::2], strict=True):
        log.turn(request, reply)
    return log


@pytest.fixture
def add(archive, home):
    def add(*logs):
        write_all(logs, home)
        index(archive)

    return add


@pytest.fixture
def find(archive):
    return lambda text, **options: search_chats(archive, parse_query(text), **options)


def letters(results):
    return "".join(result.name[-1] for result in results)


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.marks]


@pytest.mark.parametrize(
    ("written", "typed", "marks"),
    [
        ("The option vanished again.", "vanishing options", ["option", "vanished"]),
        ("It retries.", "retry", ["retries"]),
        ("Call loadTideChart now.", "chart tide", ["TideChart"]),
        ("Call loadTideChart now.", "loadtidechart", ["loadTideChart"]),
        ("Use parseHTTPHeader here.", "http", ["HTTP"]),
        ("Set high_water_mark first.", "waterMark", ["water", "mark"]),
        ("See src/gauges/buoy.py there.", "gauge buoy", ["gauges", "buoy"]),
        ("Remove the worktree.", "work tree", ["worktree"]),
        ("The barometer broke.", "baromteer", ["barometer"]),
        ("The thermometer broke.", "thermmoetr", ["thermometer"]),
        ("The config is wrong.", "configuration", ["config"]),
        ("Clone the repository.", "repo", ["repository"]),
        ("Meet at the Café Zürich.", "CAFE zurich", ["Café", "Zürich"]),
        ("Meet at the cafe.", "café", ["cafe"]),
        ("明日の満潮は何時ですか", "満潮", ["満潮"]),
        ("내일 만조는 언제입니까", "만조", ["만조"]),
        ("Прилив начался.", "прилив", ["Прилив"]),
        ("What is it?", "what is it", ["What", "is", "it"]),
        ("The release failed twice.", "why release failed", ["release", "failed"]),
    ],
)
def test_a_word_is_found_and_marked_in_any_form(add, find, written, typed, marks):
    add(chat("a", "Hello", written), chat("b", "Bake bread", "Knead dough."))
    [result] = find(typed)
    assert (letters([result]), marked(result.hits[0])) == ("a", marks)


def test_a_hash_is_one_term():
    assert terms_of("3fa9c1e sha256 IDs") == [stem("3fa9c1e"), "sha256", "sha", "256", "id"]


def test_a_word_that_misses_does_not_empty_the_list(add, find):
    add(chat("a", "Mend the gauge", "Mended."))
    assert letters(find("the time the gauge xylophoned")) == "a"
    assert find("xylophone") == []


def test_an_unfinished_word_is_completed_only_while_typing_or_with_a_star(add, find):
    add(chat("a", "The buoy vanished", "Oh."))
    for typed in ("va", "vanis", "vanishi"):
        assert letters(find(typed, typing=True)) == "a"
    assert find("va") == [] and letters(find("va*")) == "a"


def test_what_was_typed_beats_a_reply_then_a_paste_then_tool_output(add, find):
    tool = chat("d", "Run the script", "Soon.")
    tool.result(tool.call("Bash", command="run"), "barnacle " * 50)
    paste = chat("c", "Read this log. " + "line " * 300 + "barnacle " + "line " * 300, "Read.")
    add(chat("a", "Hi", "Hi.", "Scrape the barnacle", "Yes."), chat("b", "Scrape", "A barnacle."))
    add(paste, tool)
    results = find("barnacle")
    assert letters(results) == "abcd"
    assert [result.hits[0].kind for result in results] == ["user", "reply", "user", "tool"]


def test_near_words_beat_distant_ones(add, find):
    filler = "one two three four five six"
    add(chat("a", "Hi", f"spring tide {filler}"), chat("b", "Hi", f"spring {filler} tide"))
    assert letters(find("tide spring")) == "ab"


def test_the_chat_that_did_the_work_beats_one_that_mentions_it(add, find):
    did = chat("a", "Hi", "The gauge is next.")
    edit(did, "src/gauge.py", "pass", "calibrate_sensor()")
    add(did, chat("b", "Hi", "The gauge is next."))
    assert letters(find("gauge")) == "ab"
    assert [hit.kind for hit in find("calibrating sensors")[0].hits] == ["tool"]


def test_a_chat_is_found_by_its_title_alone(add, find):
    titled = chat("a", "Begin", "Begun.")
    titled.note("custom-title", customTitle="Lighthouse keeping", sessionId=titled.session)
    add(titled, chat("b", "Other", "Done."))
    assert letters(find("lighthouses")) == "a"


def test_the_answer_is_shown_though_it_has_none_of_the_words(add, find):
    log = chat("a", "Hello", "Hello.")
    log.turn("Why does the gauge drift?", "Let me look.")
    log.result(log.call("Bash", command="ls"), "files")
    log.reply("Salt built up on its float.")
    add(log)
    snippets = [hit.snippet for hit in find("gauge drift")[0].hits]
    assert snippets == ["Why does the gauge drift?", "Salt built up on its float."]


def test_the_snippet_is_where_most_words_are_and_is_safe(add, find):
    add(chat("a", "Hi", "gauge " + "filler " * 100 + "the \x1b[2J gauge drifts " + "end " * 100))
    hit = find("gauge drift")[0].hits[0]
    assert marked(hit) == ["gauge", "drifts"] and "\x1b" not in hit.snippet


def test_quotes_and_excluded_words_bind(add, find):
    add(
        chat("a", "When is high water", "At noon.", "And the moon", "Full."),
        chat("b", "The water is high", "At noon."),
        chat("c", "High water again", "At dusk."),
    )
    assert sorted(letters(find('"high water" noon'))) == ["a", "c"]
    assert all("high water" in h.text.lower() for r in find('"high water" noon') for h in r.hits)
    assert letters(find('"high water" "at dusk"')) == "c"
    assert find('"low water" noon') == []
    assert sorted(letters(find("water -moon"))) == ["b", "c"]
    assert sorted(letters(find('"high water'))) == ["a", "b", "c"]


def test_filters_bind(add, find):
    worker = chat("a", "Mend the gauge", "The gauge is mended.")
    edit(worker, "src/gauge.py", "pass", "mend()")
    worker.result(worker.call("Bash", command="test gauge"), "broken", failed=True)
    late = chat("c", "A late gauge", "Yes.")
    add(worker, chat("b", "Which gauge?", "That one.", project="boats"), late)

    def kinds(text):
        return {hit.kind for result in find(text) for hit in result.hits}

    assert letters(find("gauge project:boats")) == letters(find("project:boats")) == "b"
    assert sorted(letters(find("gauge -project:boats"))) == ["a", "c"]
    assert letters(find("gauge file:gauge.py")) == letters(find("file:gauge.py")) == "a"
    assert kinds("gauges kind:user") == kinds("kind:user") == {"user"}
    assert kinds("gauge -kind:user -kind:tool") == {"reply"}
    for text in ("gauge tool:Bash", "failed", "gauge kind:tool failed"):
        [[hit]] = [result.hits for result in find(text)]
        assert "test gauge" in hit.text


def test_dates_bind_on_moments(add, archive):
    log = chat("a", "An early gauge", "Yes.")
    log.time += 86400
    log.turn("A late gauge", "Indeed.")
    add(log, chat("b", "Another early gauge", "No."))
    query = parse_query("early gauge")
    query.after = log.time - 60
    [result] = search_chats(archive, query)
    assert [hit.text for hit in result.hits] == ["A late gauge", "Indeed."]


def test_a_fork_is_listed_only_for_what_is_its_own(add, find):
    original = chat("a", "Mend the gauge", "Mended.")
    fork = chat("b")
    fork.records, fork.last = list(original.records), original.last
    fork.turn("Paint the buoy", "Painted.")
    add(original, fork)
    assert letters(find("gauge")) == "a"
    texts = {letters([r]): [hit.text for hit in r.hits] for r in find("gauge buoy")}
    assert texts == {"a": ["Mend the gauge", "Mended."], "b": ["Paint the buoy", "Painted."]}


def test_a_sub_agent_is_listed_under_the_call_that_started_it(add, run):
    parent = chat("a", "Survey the coast", "Starting.")
    call = parent.call("Task", prompt="Look around")
    parent.result(call, "Reported.", toolUseResult={"agentId": "abc12345"})
    add(parent, chat("a", "Look around", "An estuary by the coast.", agent="abc12345"))
    [result] = run("search", "--chats", "--json", "estuary coast").json
    [hit] = [hit for hit in result["hits"] if "sub_agent" in hit]
    assert (result["name"], hit["address"]) == (parent.name, address(call))
    assert "An estuary" in run("read", hit["sub_agent"], hit["sub_agent_address"]).out
    assert run("search", "--chats", "--json", "estuary -survey").json == []


def test_a_lens_is_listed_only_if_its_chat_is_not(add, run, tmp_path):
    log = chat("a", "Mend the gauge", "Mended.")
    add(log)
    lens = tmp_path / "lens.md"
    lens.write_text(f"<<ai>>\n<<source:{address(log.last)}>>\nThe gauge had a splendid repair.\n")
    assert run("lens", "write", log.name, "story", lens).code == 0

    def names(text):
        return [result["name"] for result in run("search", "--chats", "--json", text).json]

    assert names("gauge") == [log.name]
    assert names("splendid") == [f"{log.name}#story"]


def test_another_ranking_is_fused_and_filters_bind_it(add, archive, find):
    add(chat("a", "The loaf stayed flat", "Old yeast."), chat("b", "Hi", "Bread.", project="food"))
    near = [BlockLocation(archive.find("tides/aaaaaaaa").id, 0, 1), BlockLocation("gone", 0, 0)]
    assert sorted(letters(find("bread", near=near))) == ["a", "b"]
    assert letters(find("bread project:food", near=near)) == "b"
    assert letters(find('"bread"', near=near)) == "b"


def test_a_chat_written_a_moment_ago_is_found(home, run):
    log = chat("a", "Mend the gauge", "Mended.")
    log.write(home)
    assert run("search", "--chats", "--json", "painting").json == []
    log.turn("Paint the buoy", "Done.")
    log.write(home)
    [result] = run("search", "--chats", "--json", "painting").json
    assert result["hits"][0]["snippet"] == "Paint the buoy"
    assert {"chat", "name", "title", "hits"} <= result.keys()


def test_forgetting_leaves_no_term(add, archive, run):
    add(chat("a", "The quokkazebra gauge", "Mended."), chat("b", "Another gauge", "Done."))
    archive.close()
    assert run("forget", "tides/aaaaaaaa", "--yes").code == 0
    for path in archive.folder.glob("archive.db*"):
        assert b"kkazebra" not in path.read_bytes()
    found = run("search", "--chats", "--json", "quokkazebra gauge").json
    assert [result["name"] for result in found] == ["tides/bbbbbbbb"]


def test_search_works_while_the_turns_are_indexed_again(add, archive, find, home, monkeypatch, run):
    add(*(chat(letter, "Hi", f"loadTideChart drifted {letter}") for letter in "abc"))
    shutil.rmtree(home / ".claude")
    derivations.queue_everything(archive)
    monkeypatch.setattr(derivations, "_CHARS_PER_COMMIT", 0)
    assert sorted(letters(find("drifting xylophone"))) == ["a", "b", "c"]
    assert find("chart") == []
    catch_up(archive)
    assert letters(find("chart")) == "c"
    assert "ranked only roughly" in run("search", "--chats", "chart").err
    index(archive)
    assert sorted(letters(find("chart"))) == ["a", "b", "c"]
    assert run("search", "--chats", "chart").err == ""


def test_a_long_chat_is_found_in_its_later_chunks(add, archive, find):
    log = chat("a", "Begin", "filler " * (chunks.CHUNK_CHARS // 6), "Paint the buoy", "Painted.")
    add(log)
    hit = find("buoy")[0].hits[0]
    assert hit.chunk == 1 and archive.load(hit.chat).block(hit.address).text == "Paint the buoy"


def test_a_small_budget_keeps_the_rare_word_and_what_a_filter_allows(add, find, monkeypatch):
    common = chat("c", *["gauge gauge", "gauge"] * 60)
    add(chat("a", "Hi", "A rusty gauge."), chat("b", "Hi", "A gauge.", project="boats"), common)
    monkeypatch.setattr(finder, "BUDGET", Budget(postings=5, turns=4))
    assert letters(find("gauge rusty", limit=1)) == "a"
    assert letters(find("gauge project:boats", limit=1)) == "b"


def test_any_text_is_a_query(add, run, find):
    add(chat("a", "Mend the gauge", "Mended."))
    pieces = [
        *"\"'*-:()^%_\\ \x00é満İß²\u0301\ud800😀",
        "AND",
        "NEAR(",
        "gauge",
        "failed",
        "x" * 99,
    ]
    noise = random.Random(1)
    for _ in range(300):
        text = "".join(noise.choices(pieces, k=noise.randrange(1, 8)))
        assert all(result.hits for result in find(text, typing=noise.random() < 0.5))
    outcome = run("search", "--chats", "gauge after:lunch")
    assert outcome.code == 0 and "Mend the gauge" in outcome.out and "not a date" in outcome.err
