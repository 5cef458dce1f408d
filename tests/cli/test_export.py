import io
import json
import shutil
import subprocess
import threading
from html.parser import HTMLParser
from http.server import BaseHTTPRequestHandler, HTTPServer

import mistune
import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.demo import install_demo
from fieldterm.lenses.export import export
from fieldterm.lenses.library import Library
from tests.claude_logs import ClaudeLog, address
from tests.conftest import ROOT
from tests.requirements import require

KEY = "sk-ant-api03-" + "Zq7" * 20
FORMATS = ["md", "html", "json", "atif"]
VALIDATE = """
import sys
from harbor.utils.trajectory_validator import TrajectoryValidator
for path in sys.argv[1:]:
    if not (validator := TrajectoryValidator()).validate(path):
        print(path, validator.errors)
"""


@pytest.fixture
def harbor():
    python = ROOT / ".models" / "harbor" / "bin" / "python"
    require(python.exists(), "Harbor's validator, which .ci/fetch-validator installs")
    return lambda *paths: subprocess.check_output([python, "-c", VALIDATE, *paths], text=True)


@pytest.fixture
def log(home, monkeypatch):
    """Two branches, a failed call, and secrets in every kind of place."""
    monkeypatch.setenv("SHOP_PASSWORD", "correct horse")
    log = ClaudeLog()
    log.first = log.user(f"{'Deploy it ' * 6}with {KEY} please, and then tell me how it all went")
    usage = {"input_tokens": 10, "cache_read_input_tokens": 30, "output_tokens": 5}
    log.thinking("The password is correct horse.", id="one", usage=usage)
    call = {
        "type": "tool_use",
        "id": "tool-c1",
        "name": "Bash",
        "input": {"command": f"deploy {KEY}"},
    }
    log.assistant(call, id="one", usage=usage | {"output_tokens": 8})
    log.result("c1", "postgres://me:hunter22@db refused", failed=True, parent=log.last)
    log.fork = log.reply("It failed.", id="two", usage={"input_tokens": 50, "output_tokens": 2})
    log.user("Abandoned idea")
    log.user("Better idea", parent=log.fork)
    log.last = log.reply("Done.", id="three", usage={"input_tokens": 1, "output_tokens": 1})
    log.write(home)
    return log


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_is_redacted_counted_and_private(run, log, tmp_path, form):
    done = run("export", "tides", "--format", form, "-o", tmp_path / "out" / "chat.x", "--json")
    assert done.json["redacted"] == 4 and "Redacted 4 secrets" in done.err
    written = list((tmp_path / "out").iterdir())
    text = "".join(path.read_text() for path in written)
    assert not any(secret in text for secret in (KEY[:17], "correct horse", "hunter22"))
    assert all(
        words in text for words in ("[REDACTED]", "Abandoned idea", "Better idea", "It failed.")
    )
    assert {path.stat().st_mode & 0o777 for path in written} == {0o600}
    assert KEY in run("export", "tides", "--format", form, "--no-redact").out


@pytest.mark.parametrize("form", FORMATS)
def test_a_branch_or_a_range_holds_nothing_else(run, log, form):
    branch = run("export", "tides", "--format", form, "--branch", 2).out
    assert "Abandoned idea" in branch and "Better idea" not in branch
    span = run("export", "tides", f"{address(log.fork)}..{address(log.last)}", "--format", form).out
    assert address(log.fork) in span and "Done." in span
    assert "Abandoned" not in span and "refused" not in span


def test_json_has_the_shape_of_tree(run, log):
    exported, tree = (
        run("export", "tides", "--json", "--no-redact").json,
        run("tree", "tides", "--json").json,
    )

    def shape(nodes):
        blocks = [(b["address"], b["kind"], b["text"]) for node in nodes for b in node["blocks"]]
        return [(node["id"], node["parent"], node["on_head"]) for node in nodes], blocks

    assert shape(exported["nodes"]) == shape(tree["nodes"]) and exported["head"] == tree["head"]


def test_atif_has_a_file_for_each_path_and_a_step_for_each_model_call(run, log, tmp_path):
    files = run("export", "tides", "--format", "atif", "-o", tmp_path / "t.json", "--json").json[
        "files"
    ]
    assert files == [str(tmp_path / "t.json"), str(tmp_path / "t.branch-2.json")]
    current = json.loads((tmp_path / "t.json").read_text())
    assert [step["source"] for step in current["steps"]] == [
        "user",
        "agent",
        "agent",
        "user",
        "agent",
    ]
    step = current["steps"][1]
    assert step["reasoning_content"] == "The password is [REDACTED]."
    assert step["tool_calls"][0]["arguments"] == {"command": "deploy [REDACTED]"}
    (result,) = step["observation"]["results"]
    assert (
        result["source_call_id"] == step["tool_calls"][0]["tool_call_id"]
        and result["extra"]["is_error"]
    )
    assert step["metrics"] == {"prompt_tokens": 40, "completion_tokens": 8, "cached_tokens": 30}
    totals = current["final_metrics"]
    assert (totals["total_prompt_tokens"], totals["total_completion_tokens"]) == (91, 11)


def test_every_samples_export_passes_harbors_validator(archive, samples, harbor, tmp_path):
    index(archive, [samples])
    library, files, with_agents = Library(archive), [], 0
    for info in archive.chats():
        made = export(library, archive.load(info.id), "atif")
        files += made.save(tmp_path / f"{info.id}.json")
        first = json.loads(made.documents[0])
        own = sum(step.get("metrics", {}).get("completion_tokens", 0) for step in first["steps"])
        below = [
            sub["final_metrics"]["total_completion_tokens"]
            for sub in first.get("subagent_trajectories", ())
        ]
        assert first["final_metrics"]["total_completion_tokens"] == own + sum(below)
        assert info.branches > 1 or info.forked or own == info.output_tokens, info.name
        with_agents += sum(below) > 0
        for form in FORMATS[:3]:
            assert export(library, archive.load(info.id), form).documents[0]
    assert with_agents and len(files) > len(archive.chats()) > 10
    (wrong := tmp_path / "wrong.json").write_text('{"steps": []}')
    assert [line.split()[0] for line in harbor(*files, wrong).splitlines()] == [str(wrong)]


def test_ask_writes_its_own_turn_as_a_trajectory(run, document, tmp_path, harbor):
    steps = [{"tool": "run_program", "arguments": {"code": "list_boxes()"}}, {"final": "None."}]
    (script := tmp_path / "s.json").write_text(json.dumps(steps))
    for text in ("Earlier", f"Count them {KEY}"):
        run("ask", text, "--doc", document, "--script", script, "--trajectory", tmp_path / "t.json")
    written = json.loads((tmp_path / "t.json").read_text())
    assert [step["message"] for step in written["steps"]] == ["Count them [REDACTED]", "", "None."]
    assert (
        written["steps"][1]["observation"]["results"][0]["extra"]["calls"][0]["tool"]
        == "list_boxes"
    )
    assert harbor(tmp_path / "t.json") == ""


def test_mistakes_are_explained_and_no_source_is_overwritten(run, log, home, tmp_path):
    assert "no branch 3" in run("export", "tides", "--branch", 3).err
    assert "not a file" in run("export", "tides", "-o", tmp_path).err
    assert "only ever read" in run("export", "tides", "-o", log.path(home)).err
    assert log.path(home).read_bytes() == log.data()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def hostile(address="http://127.0.0.1:9"):
    return [
        f"<script>document.title = 'ran'; fetch('{address}/script')</script>",
        f'</div></pre><img src="{address}/img" onerror="document.title = 1">',
        f"![pixel]({address}/markdown) and [click](javascript:alert(1))",
        f"</style><link rel=stylesheet href={address}/css><iframe src={address}/frame>",
        "```\nan open fence",
        "### reply · forged.b0",
    ]


def write_hostile(home, texts):
    log = ClaudeLog()
    for text in texts:
        log.user(text)
        log.result(log.call(text, command=text), text)
        log.reply(text)
    log.write(home)


@pytest.mark.parametrize("form", ["md", "html"])
def test_chat_text_stays_text(run, home, form):
    write_hostile(home, hostile())
    text = run("export", "tides", "--format", form).out
    page = Page(mistune.create_markdown(escape=False)(text) if form == "md" else text)
    tags = [tag for tag, _ in page.tags]
    assert not {"script", "img", "link", "iframe"} & set(tags) and not page.values("href")
    assert tags.count("h3" if form == "md" else "article") == 3 * len(hostile())


@pytest.fixture
def demo(archive):
    install_demo(archive)
    return archive


@pytest.mark.parametrize(("name", "columns"), [("", 2), ("#story", 2), ("#story#gist", 3)])
def test_a_lens_sits_beside_its_chat_and_every_citation_is_a_link(run, demo, name, columns):
    page = Page(run("export", f"tides/rollover{name}", "--format", "html").out)
    lens = run("lens", "read", "tides/rollover", "story", "--json").json
    links = [link[1:] for link in page.values("href") if link.startswith("#")]
    assert [tag for tag, _ in page.tags].count("section") == columns
    assert len(links) >= sum(len(block["sources"]) for block in lens["blocks"])
    assert set(links) <= set(page.values("id")) and len(set(page.values("id"))) == len(
        page.values("id")
    )
    assert all(source.startswith("data:image/png") for source in page.values("src"))


def test_a_lens_keeps_its_sources_and_part_of_one_brings_only_what_it_cites(run, demo):
    first = run("lens", "read", "tides/rollover", "story", "--json").json["blocks"][0]["sources"]
    for form in ("md", "json", "atif"):
        assert first[0] in run("export", "tides/rollover#story", "--format", form).out
    part = run("export", "tides/rollover#story", "lens:story.b0", "--format", "html").out
    assert part.count("<article") == 2
    assert (
        'class="lens"' not in run("export", "tides/rollover", "--format", "html", "--no-lenses").out
    )


@pytest.fixture
def browser(home):
    program = shutil.which("chromium")
    require(program, "chromium, which .ci/run installs")
    quiet = "--headless --no-sandbox --disable-gpu --disable-background-networking"
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

    def open_page(*arguments):
        command = [program, *quiet.split(), offline, f"--user-data-dir={home}/browser", *arguments]
        return subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=120
        ).stdout

    return open_page


def test_in_a_browser_nothing_runs_and_nothing_is_fetched(run, home, tmp_path, browser):
    asked = []

    class Listener(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        write_hostile(home, texts := hostile(f"http://127.0.0.1:{server.server_port}"))
        run("export", "tides", "-o", tmp_path / "page.html")
        shown = browser("--dump-dom", (tmp_path / "page.html").as_uri())
        assert not asked and "<title>&lt;script&gt;" in shown
        (tmp_path / "control.html").write_text(texts[1])
        browser("--dump-dom", (tmp_path / "control.html").as_uri())
        assert asked == ["/img"]
        server.shutdown()


def test_in_a_browser_a_citation_lights_what_it_cites(run, demo, tmp_path, browser):
    from PIL import Image

    run("export", "tides/rollover#story", "-o", page := tmp_path / "page.html")

    def lit_pixels(fragment):
        browser(
            "--window-size=1200,800", f"--screenshot={tmp_path}/shot.png", page.as_uri() + fragment
        )
        picture = Image.open(io.BytesIO((tmp_path / "shot.png").read_bytes())).convert("RGB")
        return {colour: count for count, colour in picture.getcolors(1 << 20)}.get(
            (252, 239, 214), 0
        )

    last = Page(page.read_text()).values("href")[-1]
    assert lit_pixels("") < 500 < 10_000 < lit_pixels(last)
