"""Each kind of check, passing and failing, on what a real engine did."""

from tests.evals.helpers import assert_checks, create_and_run, step


def tool_source(name, effects):
    return f"@ai_tool({effects})\ndef {name}() -> int:\n    'Count.'\n    return 1"


def test_checks_on_boxes_and_their_output():
    steps = [
        *create_and_run("Top", "print('a: 4, 09 and -16')\ndisplay('25')"),
        *create_and_run("Low", "print('first run')", parent="Top"),
        step("set_box", box="Low", code="print('second run')"),
        step("run_box", box="Low"),
        *create_and_run("Broken", "print('quoted' + 1)"),
        *create_and_run("Live", "every(9, lambda: None)", "launch_box"),
        step("new_box", name="Foot", parent="Low"),
    ]
    expected = {
        "box-exists:Top": True,
        "box-exists:top": False,
        "output-contains:Top:a: 4": True,
        "output-contains:Top:A: 4": False,
        "output-contains:Low:first run": True,
        "output-contains:Top:first run": False,
        "output-contains::second run": True,
        "output-contains::quoted": False,
        "output-ints-include:Top:4,9,-16": True,
        "output-ints-include:Top:4 -16": True,
        "output-ints-include:Top:9,4": False,
        "output-ints-include:Top:16": False,
        "output-ints-include:Top:4,25": False,
        "property-contains:Low:code:second": True,
        "property-contains:Low:code:first": False,
        "property-contains:Low:revision:2": False,
        "property-lacks:Low:code:second": False,
        "property-lacks:Low:colour:red": True,
        "property-lacks:Gone:code:x": False,
        "connected:Top:Low": True,
        "connected:Low:Top": False,
        "connected:Top:Foot": False,
        "running:Live": True,
        "running:Top": False,
        "not-running:Top": True,
        "not-running:Live": False,
        "not-running:Gone": False,
    }
    assert assert_checks(steps, expected).verdict == "fail"


def test_last_run_ok_needs_the_latest_run_to_have_the_present_code():
    steps = [
        *create_and_run("Good", "1"),
        *create_and_run("Edited", "1"),
        step("set_box", box="Edited", code="2"),
        *create_and_run("Bad", "1 / 0"),
        *create_and_run("Stopped", "every(9, lambda: None)", "launch_box"),
        step("stop_box", box="Stopped"),
        *create_and_run("Parent", "1"),
        *create_and_run("Blocked", "1", parent="Parent"),
        *create_and_run("Nested", "1", parent="Parent"),
        *create_and_run("Spared", "1", parent="Parent"),
        step("set_box", box="Parent", code="1 / 0"),
        step("run_box", box="Blocked"),
        step("run_program", code="raw('run_box', box='Nested')"),
    ]
    passing = {"Good", "Stopped", "Spared"}
    names = *passing, "Edited", "Bad", "Blocked", "Nested", "Earlier"
    expected = {f"last-run-ok:{name}": name in passing for name in names}
    assert_checks(steps, expected, setup=create_and_run("Earlier", "1"))


def test_the_set_up_does_not_count_as_the_agents_work():
    live = (
        "import os\nprint('before')\nevery(0.01, lambda: os.path.exists('go') and print('after'))"
    )
    setup = [
        *create_and_run(
            "Red", "from PIL import Image\nprint('old')\nImage.new('RGB', (9, 9), 'red')"
        ),
        *create_and_run("Live", live, "launch_box"),
    ]
    wait = "while 'after' not in read_output(box='Live')['output']:\n    pass"
    steps = [
        step("evaluate", expression="open('go', 'w').close()"),
        step("run_program", code=wait, max_calls=200),
    ]
    expected = {
        "box-exists:Red": True,
        "output-contains:Red:old": False,
        "output-picture:Red": False,
        "output-contains:Live:before": False,
        "output-contains:Live:after": True,
        "tool-used:new_box": False,
        "effects-absent:MUTATE_DOCUMENT": True,
    }
    result = assert_checks(steps, expected, setup=setup)
    assert [call.tool for call in result.tool_calls] == ["evaluate", "run_program"]


def test_calls_in_programs_count_with_the_effects_that_their_tools_had_at_the_time():
    program = (
        "fetch()\n"
        f"set_box(box='Giver', code={tool_source('fetch', 'effects=[]')!r})\n"
        "run_box(box='Giver')\nfetch()\ndelete_box(box='Giver')\n"
        "lens_list()\nraw('read_box', box='Giver')\nSaveRequest()"
    )
    setup = create_and_run("Giver", tool_source("fetch", "effects=['NETWORK']"))
    setup += create_and_run("Other", tool_source("SaveRequest", "effects=[]"))
    expected = {
        "tool-ok:fetch": True,
        "tool-ok:lens.list": True,
        "tool-ok:lens_list": True,
        "tool-ok:Save": True,
        "tool-used:read_box": True,
        "tool-ok:read_box": False,
        "tool-used:stop_box": False,
        "effects-present:NETWORK": True,
        "effects-absent:NETWORK": False,
        "effects-present:GPU": False,
        "effects-absent:GPU": True,
    }
    (call,) = assert_checks([step("run_program", code=program)], expected, setup=setup).tool_calls
    assert [made.effects for made in call.calls if made.tool == "fetch"] == [("NETWORK",), ()]


def test_a_tool_that_declares_nothing_may_have_any_effect():
    expected = {"effects-absent:GPU": False, "effects-present:GPU": False}
    assert_checks([*create_and_run("Giver", tool_source("vague", "")), step("vague")], expected)


def test_checks_on_pictures():
    half = "from PIL import Image\np = Image.new('RGB', (9, 8), 'white')\ndisplay(p)\n"
    steps = [
        *create_and_run("Blank", half),
        *create_and_run("Half", half + "p.paste('red', (0, 0, 9, 4))\np"),
        *create_and_run("Words", "print('no picture')"),
        *create_and_run("Up", "chart([1, 2, 3])"),
        *create_and_run("Level", "chart([1, 2, 2])"),
        *create_and_run("Two", "chart({'a': [1, 3], 'b': [2, 4]})"),
        step("view_output", box="Up"),
    ]
    expected = {
        "output-picture:Half": True,
        "output-picture:Up": True,
        "output-picture:Blank": False,
        "output-picture:Words": False,
        "output-colour:Half:#f01010:0.5": True,
        "output-colour:Half:#ff0000:0.6": False,
        "output-rising:Up:#2563eb:3": True,
        "output-rising:Up:#2563eb:4": False,
        "output-rising:Up:#ff0000:1": False,
        "output-rising:Level:#2563eb:2": False,
        "output-rising:Two:#2563eb,#ea580c:4": True,
        "output-rising:Two:#ea580c,#2563eb:4": False,
        "tool-ok:view_output": True,
    }
    assert_checks(steps, expected)


def test_checks_on_lenses_which_stay_out_of_the_persons_archive(archive, run):
    def lens(name, text):
        markup = f"<<summary>>\n<<source:u1.b0..a1.b0>>\n{text}"
        return step("lens.write", chat="kitchen/rye", name=name, markdown=markup)

    expected = {
        "lens-ok:kitchen/rye#true": True,
        "lens-ok:kitchen/rye#false": False,
        "lens-ok:kitchen/rye#none": False,
        "lens-ok:no/chat#true": False,
        "lens-contains:kitchen/rye#true:600 g": True,
        "lens-contains:kitchen/rye#true:source": False,
        "lens-cites:kitchen/rye#true:a1.b0": True,
        "lens-cites:kitchen/rye#true:a1.b0..a2.b0": False,
        "lens-shorter:kitchen/rye#true:5": True,
        "lens-shorter:kitchen/rye#true:50": False,
    }
    steps = [lens("true", "Use 600 g of flour."), lens("false", "Use 7351 g of flour.")]
    assert_checks(steps, expected, demo_archive=True)
    assert run("list", "--all", "--json").json == run("lens", "list", "--json").json == []
    assert not archive.roots()
