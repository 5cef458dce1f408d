import msgspec
import pytest

from fieldterm.engine.evidence.specs import Check, format_spec, parse_check
from fieldterm.errors import FieldtermError
from fieldterm.evals.task_file import SHIPPED_SUITE, Step, Task, read_suite, read_task, write_task


@pytest.mark.parametrize(
    ("spec", "check"),
    [
        (" output-contains : A: x:y ", Check("output-contains", " A", " x:y ")),
        ("output-contains::hi", Check("output-contains", "", "hi")),
        (
            "output-ints-include:A:4, x -9 1.5,16",
            Check("output-ints-include", "A", ints=[4, -9, 16]),
        ),
        ("property-lacks:A:name:a:b", Check("property-lacks", "A", "a:b", "name")),
        ("connected:A:B:C", Check("connected", parent="A", child="B:C")),
        ("tool-ok: run_box ", Check("tool-ok", text="run_box")),
        ("effects-absent: GPU", Check("effects-absent", text="GPU")),
        (
            "output-rising:A:#000000,#ff0000:5",
            Check("output-rising", "A", "#000000,#ff0000", fraction=5),
        ),
        (
            '{"kind": "property-contains", "box": "a:b", "text": "x"}',
            Check("property-contains", "a:b", "x"),
        ),
    ],
)
def test_a_spec_is_read(spec, check):
    assert parse_check(spec) == check
    assert ":" in check.box or parse_check(format_spec(check)) == check


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("box-exist:A", "Did you mean box-exists"),
        ("box-exists", "write box-exists:BOX"),
        ("not-running:", "has no box"),
        ("output-contains:A", "BOX:TEXT"),
        ("output-ints-include:A:none", "has no ints"),
        ("effects-absent:network", "no effect 'network'"),
        ("output-colour:A:red:0.2", "'red' is not a colour"),
        ("output-colour:A:#ff0000:20", "at most 1"),
        ("output-colour:A:#ff0000:0", "above 0"),
        ("output-rising:A:#ff0000:many", "'many' is not a number"),
        ("output-rising:A:#ff0000:nan", "above 0"),
        ("lens-ok:chat", "names no lens"),
        ('{"kind": "running", "bx": "A"}', "unknown field `bx`"),
    ],
)
def test_a_bad_spec_names_its_fault(spec, cause):
    with pytest.raises(FieldtermError, match=cause):
        parse_check(spec)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_task_saved_on_windows_or_as_json_is_the_same(tmp_path, encoding):
    task = read_task(original := SHIPPED_SUITE / "mend-error.toml")
    as_json = msgspec.json.encode({"version": 1} | msgspec.to_builtins(task)).decode()
    for name, text in ((original.name, original.read_text()), ("other.JSON", as_json)):
        (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert read_task(tmp_path / name) == task


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('goal = "x"', "needs `version`"),
        ('version = 2\ngoal = "x"', "has version 2"),
        ("version = 1", "missing required field `goal`"),
        ('version = 1\ngoal = "x"\ncheck = []', "unknown field `check`"),
        ('version = 1\ngoal = "x"\n[[setup]]\ntool = "t"\nchecks = []', r"`checks`.*setup\[0\]"),
        ('version = 1\ngoal = "x"\n[[solution]]', "neither `tool` nor `final`"),
        ('version = 1\ngoal = "x"\nchecks = ["no:A"]', "no kind 'no'"),
        ('version = 1\ngoal = "x"\ndocument = "gone"', "is not a folder"),
        ("version = 1\ngoal = x", "line 2"),
    ],
)
def test_a_bad_task_file_names_its_fault(tmp_path, text, cause):
    (path := tmp_path / "bad.toml").write_text(text)
    with pytest.raises(FieldtermError, match=f"bad.toml.*{cause}"):
        read_task(path)


@pytest.mark.parametrize("code", ["\n\na\nb", 'a = """\n\\n"""\n"', "a\r\nb", "é\x1b\n\t'''\\"])
def test_any_code_survives_a_task_file(tmp_path, code):
    checks = [Check("running", "a:b")]
    task = Task("x", "t", checks=checks, solution=[Step("set_box", {"code": code})])
    write_task(tmp_path / "t.toml", task)
    assert read_task(tmp_path / "t.toml") == task


def test_two_tasks_cannot_share_a_name(tmp_path):
    write_task(tmp_path / "mine.toml", Task("x", "flag"))
    with pytest.raises(FieldtermError, match="another task is named 'flag'"):
        read_suite([SHIPPED_SUITE, tmp_path])
