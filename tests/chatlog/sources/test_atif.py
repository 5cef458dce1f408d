import json

import pytest

from fieldterm.chatlog import limits
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources import read_head
from fieldterm.chatlog.sources.atif import READER
from fieldterm.chatlog.tool_text import split_tool_text
from tests.chatlog.sources.atif_builders import result, step, trajectory
from tests.chatlog.sources.chatgpt_builders import save
from tests.support import read_file, said

PNG = b"\x89PNG small"
ASK, ANSWER = step("user", "Grind the rye."), step("agent", "Ground é.", tokens=(40, 9))


@pytest.fixture
def read(tmp_path):
    return lambda *steps, **more: read_file(
        save(tmp_path / "run/trajectory.json", trajectory(*steps, **more))
    )


def picture(path):
    return {"type": "image", "source": {"media_type": "image/png", "path": str(path)}}


def starts(**reference):
    started = result("c", "Done", subagent_trajectory_ref=[reference])
    return step("agent", calls=[("c", "hand_over", {})], results=[started])


def test_a_step_is_its_reasoning_reply_calls_and_unclaimed_output(read):
    calls = [("c", "Bash", {"command": "a"}), ("c", "write_file", {"path": "b"})]
    results = [{"content": "$ "}, result("c", "A"), result("c", "B")]
    blocks = read(step("agent", "On it.", calls, results, reasoning_content="Hm.")).chat.branch()
    assert [block.kind for block in blocks] == ["thinking", "reply", "tool", "tool", "context"]
    assert [split_tool_text(block)[1] for block in blocks[2:4]] == ["A", "B"]
    assert [(b.tool.family, b.tool.changed) for b in blocks[2:4]] == [
        ("computing", ()),
        ("editing", ("b",)),
    ]


@pytest.mark.parametrize(
    ("outcome", "failed"),
    [
        (result("c", "no", extra={"is_error": True}), True),
        (result("c", '{"output": "", "exit_code": 2}'), True),
        (result("c", '{"output": "", "exit_code": 0, "error": null}'), False),
        (result("c", "error: only a word"), False),
    ],
)
def test_failure_is_told_by_extra_or_by_a_json_result(read, outcome, failed):
    (block,) = read(step("agent", "", [("c", "shell", {})], [outcome])).chat.branch()
    assert block.failed is failed


def test_cached_tokens_are_part_of_the_prompt(read):
    metrics = {"prompt_tokens": "100", "cached_tokens": 60, "completion_tokens": -1}
    metrics |= {"cost_usd": 0.5, "extra": {"cache_creation_input_tokens": 30}}
    (node,) = read(step("agent", "Hi", metrics=metrics)).chat.nodes.values()
    used = node.usage
    assert (used.input, used.cache_read, used.cache_write, used.output) == (10, 60, 30, 0)
    assert (used.cost, node.model) == (0.5, "model-1")


def test_a_continuation_repeats_no_request_and_no_tokens(archive, tmp_path):
    copied = [one | {"is_copied_context": True} for one in (ASK, ANSWER)]
    totals = {"total_prompt_tokens": 90, "total_completion_tokens": 10}
    sequel = trajectory(*copied, step("agent", "Sifted.", tokens=(50, 1)), final_metrics=totals)
    save(tmp_path / "trajectory.cont-1.json", sequel)
    save(
        tmp_path / "trajectory.json",
        trajectory(ASK, ANSWER, continued_trajectory_ref="trajectory.cont-1.json"),
    )
    index(archive, [tmp_path])
    assert sorted((c.title, c.user_turns, c.input_tokens) for c in archive.chats()) == [
        ("Continued: Grind the rye.", 0, 50),
        ("Grind the rye.", 1, 40),
    ]


def test_totals_stand_in_only_where_no_step_has_tokens(read):
    totals = {"final_metrics": {"total_prompt_tokens": 70}}
    for answer, expected in (ANSWER, [40]), (step("agent", "Ground."), [70]):
        nodes = read(ASK, answer, **totals).chat.nodes.values()
        assert [node.usage.input for node in nodes if node.usage] == expected


def test_a_replayed_prompt_is_dropped_but_a_repeated_request_is_not(read):
    system = step("system", "You run a mill.")
    chat = read(system, ASK, ANSWER, system, ASK, ANSWER, ASK, ANSWER).chat
    kinds = [block.kind for block in chat.branch()]
    assert kinds == ["context", "user", "reply", "reply", "user", "reply"]


def test_compaction_leaves_a_summary(read):
    extra = {"context_management": {"type": "compaction", "boundary": "replace"}}
    chat = read(step("system", "Compacted.", results=[{"content": "Rye."}], extra=extra)).chat
    assert said(chat.branch()) == [("status", "Compacted."), ("summary", "Rye.")]


def test_embedded_sub_agents_nest_and_are_linked_from_their_calls(read):
    inner = trajectory(ASK, ANSWER, trajectory_id="inner")
    outer = trajectory(
        starts(trajectory_id="inner"), trajectory_id="outer", subagent_trajectories=[inner]
    )
    top, middle, bottom = read(starts(trajectory_id="outer"), subagent_trajectories=[outer]).chats
    for parent, child in (top, middle), (middle, bottom):
        tool = parent.branch()[0].tool
        assert (tool.family, tool.child, child.info.parent) == (
            "agents",
            child.info.id,
            parent.info.id,
        )


def test_a_sub_agent_in_a_file_beside_the_run_is_read_once(archive, tmp_path):
    save(tmp_path / "trajectory.json", trajectory(starts(trajectory_path="trajectory.sift.json")))
    save(tmp_path / "trajectory.sift.json", trajectory(ASK, ANSWER))
    index(archive, [tmp_path])
    (run,) = archive.chats()
    (child,) = [info for info in archive.chats(sub_agents=True) if info.parent == run.id]
    assert archive.load(run.id).branch()[0].tool.child == child.id


@pytest.mark.parametrize(
    "path", ["absent.json", "trajectory.json", "../other.json", "https://a.test/t.json", "a\0b"]
)
def test_a_reference_that_is_absent_circular_outside_or_remote_leads_nowhere(read, tmp_path, path):
    save(tmp_path / "other.json", trajectory(ASK))
    call, note = read(starts(trajectory_path=path)).chat.branch()
    assert (call.tool.child, note.kind) == ("", "status")


def test_only_real_pictures_inside_the_folder_are_taken(read, tmp_path):
    outside = save(tmp_path / "outside.png", PNG + b"!")
    save(tmp_path / "run/images/a.png", PNG)
    save(tmp_path / "run/notes.txt", b"private")
    large = save(tmp_path / "run/large.png", PNG + bytes(limits.MAX_COPIED_ATTACHMENT_BYTES))
    (tmp_path / "run/link.png").symlink_to(outside)
    refused = [
        "../outside.png",
        str(outside),
        "link.png",
        "notes.txt",
        "gone.png",
        "http://a.test/b",
    ]
    outcome = read(step("user", [*map(picture, ["images/a.png", "large.png", *refused])]))
    small, pointed, *others = outcome.chat.branch()[0].images
    assert (outcome.blobs, pointed.file) == ({small.key: PNG}, str(large))
    assert others == [Image("", "image/png", name) for name in refused]


def test_files_that_break_the_rules_are_read(tmp_path):
    calls = [("a", "check", ["fast"]), ("b", "check", '{"speed": 2}')]
    raw = trajectory(
        step("assistant", None, calls, [result("a", {"n": 1})], step_id=7),
        step("narrator", [{"type": "video"}], step_id=7),
        schema_version="1.4",
    )
    raw["steps"].append("junk")
    read = read_file(save(tmp_path / "t.json", raw))
    assert said(read.chat.branch()) == [
        ("tool", 'check\ninput: ["fast"]\n=> {"n":1}'),
        ("tool", "check\nspeed: 2"),
        ("context", '{"type":"video"}'),
    ]
    assert read.reading.unknown == {"source narrator": 1, "part video": 1}
    assert read.reading.skipped == ["step 3 is not an object"]


def test_trials_that_share_every_id_stay_apart(archive, tmp_path):
    for trial in "ab":
        save(
            tmp_path / trial / "trajectory.json",
            trajectory(ASK, step("agent", trial, tokens=(5, 1))),
        )
    index(archive, [tmp_path])
    chats = archive.chats()
    assert sorted(archive.load(info.id).branch()[1].text for info in chats) == ["a", "b"]
    assert [info.input_tokens for info in chats] == [5, 5]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("cut", [False, True])
def test_any_encoding_whole_or_cut_off(read, tmp_path, encoding, cut):
    steps = ASK, ANSWER, step("user", "Sift it.")
    text = json.dumps(trajectory(*steps), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    got = read_file(save(tmp_path / "saved.txt", (text[:-20] if cut else text).encode(encoding)))
    whole = read(*steps).chat
    assert (got.chat.info.id, got.chat.branch()) == (whole.info.id, whole.branch()[: 3 - cut])
    assert len(got.reading.skipped) == cut


def test_addresses_do_not_depend_on_how_numbers_and_times_are_spelled(read):
    plain = read(ASK | {"timestamp": "2026-01-02T03:00:00Z"}).chat
    other = read(ASK | {"timestamp": "2026-01-02 04:00:00+01:00", "step_id": 1.0}).chat
    assert (plain.info.id, plain.branch()) == (other.info.id, other.branch())


def test_a_huge_file_is_read_step_by_step(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 100)
    outcome = read(ASK, ANSWER, subagent_trajectories=[trajectory(ASK, ANSWER, ASK)])
    assert len(outcome.chat.branch()) == 2
    assert "2 steps were read" in outcome.reading.skipped[0]


@pytest.mark.parametrize(
    "content",
    [{"agent": "linux", "steps": [{"run": "make"}]}, {"type": "user", "input": trajectory(ASK)}],
)
def test_other_files_are_not_claimed(tmp_path, content):
    path = save(tmp_path / "trajectory.json", content)
    assert not READER.claims(path, read_head(path))


def test_the_samples_have_the_counts_of_their_raw_files(samples):
    paths = sorted(samples.glob("atif/*/*.json"))
    assert paths
    for path in paths:
        raw, read = json.loads(path.read_text()), read_file(path)
        steps = [one for one in raw["steps"] if not one.get("is_copied_context")]
        kinds = [block.kind for block in read.chats[0].branch()]
        used = [node.usage for node in read.chats[0].nodes.values() if node.usage]
        assert len(read.chats) == 1 + len(raw.get("subagent_trajectories", ()))
        assert kinds.count("user") == len(
            {str(s["message"]) for s in steps if s["source"] == "user"}
        )
        assert kinds.count("reply") == sum(
            s["source"] == "agent" and bool(s["message"].strip()) for s in steps
        )
        assert kinds.count("tool") == sum(len(s.get("tool_calls", ())) for s in steps)
        prompts = sum(s.get("metrics", {}).get("prompt_tokens", 0) for s in steps)
        assert sum(usage.input + usage.cache_read for usage in used) == prompts
