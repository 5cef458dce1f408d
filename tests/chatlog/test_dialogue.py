"""Plans, to-do lists and questions: recognised in every source, and drawn in views and exports."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.dialogue import Plan, dialogue_label, dialogue_text
from fieldterm.chatlog.export.excerpt import make_excerpt
from fieldterm.chatlog.export.html import Column, render_html
from fieldterm.chatlog.export.markdown import render_markdown
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import fold_rounds
from fieldterm.chatlog.sources.dialogue import DialogueFinder
from fieldterm.chatlog.tool_text import add_result, call_block
from fieldterm.chatlog.views import format_section, outline, read
from tests.support import make_chat

REFUSED = "The user doesn't want to proceed with this tool use."
OPTIONS = [{"label": "Oak", "description": "Lasts"}, {"label": "Pine, treated"}]
WOOD = {"id": "wood", "question": 'Which "wood"?', "options": OPTIONS}


def call(name, result="", failed=False, **arguments):
    block = call_block(name, "other", arguments)
    block.tool.failed = failed
    if result:
        add_result(block, result if isinstance(result, str) else json.dumps(result))
    return block


def todo_write(*statuses):
    items = zip(["Dig", "Line", "Fill"], statuses, strict=False)
    return call("TodoWrite", "ok", todos=[{"content": t, "status": s} for t, s in items])


def answered(*pairs):
    listed = ", ".join(f'"{question}"="{answer}"' for question, answer in pairs)
    return f"User has answered your questions: {listed}. You can now continue with them."


def said(*blocks, at=0):
    return DialogueFinder(blocks).at(at, at + 1)


def find_no_chat(chat_id):
    return None


@pytest.mark.parametrize(
    "blocks",
    [
        [todo_write("completed", "pending")],
        *(
            [call(name, **{key: [{field: "Dig", "status": "completed"}, {field: "Line"}]})]
            for name, key, field in [
                ("update_plan", "plan", "step"),
                ("write_todos", "todos", "description"),
                ("todowrite", "todos", "content"),
            ]
        ),
        [call("checklist", {"checklist": "- [x] Dig\n- [ ] Line"}, done=["Dig"])],
        [
            call("TaskCreate", "Task #7 created successfully: Dig", subject="Dig"),
            call("TaskCreate", "Task #8 created successfully: Line", subject="Line"),
            call("TaskUpdate", "No such task", failed=True, taskId="8", status="completed"),
            call("TaskUpdate", "Updated task #7 status", taskId="7", status="completed"),
        ],
        [
            call("todo", "Added todo #1: Dig", action="add", text="Dig"),
            call("todo", "Added todo #2: Line", action="add", text="Line"),
            call("todo", "Todo #1 completed", action="toggle", id=1),
        ],
    ],
    ids=lambda blocks: blocks[0].tool.name,
)
def test_every_source_gives_the_same_checklist(blocks):
    todos = said(*blocks, at=len(blocks) - 1)
    assert dialogue_text(todos) == "- [x] Dig\n- [ ] Line"
    assert dialogue_label(todos) == ("to-do", "1 of 2 done")


@pytest.mark.parametrize(
    "blocks",
    [
        [call("AskUserQuestion", answered((WOOD["question"], "Pine, treated")), questions=[WOOD])],
        [
            call(
                "request_user_input",
                {"answers": {"wood": {"answers": ["Pine, treated"]}}},
                questions=[WOOD],
            )
        ],
        [call("ask_user", {"answers": {"0": "Pine, treated"}}, questions=[WOOD])],
        [call("question", "User selected: 2. Pine, treated", **WOOD)],
        [
            call("ask_user", {"asked": True}, question="Wood?", choices=["Oak", "Pine, treated"]),
            Block("user", "Pine, treated"),
        ],
    ],
    ids=["Claude Code and OpenCode", "Codex", "Gemini", "Pi", "ours"],
)
def test_every_source_marks_the_chosen_option(blocks):
    asked = said(*blocks)
    (question,) = asked.questions
    assert [option.is_chosen for option in question.options] == [False, True]
    assert (asked.verdict, question.answer) == ("answered", "")


def test_several_questions_with_several_choices_and_typed_words():
    result = answered((WOOD["question"], "Oak, Pine, treated"), ("Sure?", 'Yes, but "later"'))
    questions = [WOOD | {"multiSelect": True}, {"question": "Sure?", "options": ["Yes", "No"]}]
    block = call("AskUserQuestion", result, questions=questions)
    wood, sure = said(block).questions
    assert all(option.is_chosen for option in wood.options) and not wood.answer
    assert sure.answer == 'Yes, but "later"' and not any(o.is_chosen for o in sure.options)
    assert not said(block, Block("user", 'Sure? Yes, but "later"')).questions[1].answer


@pytest.mark.parametrize(
    ("result", "after", "expected"),
    [
        ("User has approved your plan.", "", Plan("# Pond", "approved")),
        ("User has approved\n## Approved Plan (edit):\n# Lake", "", Plan("# Lake", "approved")),
        (f"{REFUSED} the user said:\nToo deep", "", Plan("# Pond", "rejected", "Too deep")),
        (f"{REFUSED} the user said:\nToo deep", "Too deep", Plan("# Pond", "rejected")),
        ("Plan rejected. User feedback: Too deep", "", Plan("# Pond", "rejected", "Too deep")),
        (REFUSED, "Something else", Plan("# Pond", "rejected")),
        (REFUSED, "Implement the following plan:\n# Pond", Plan("# Pond", "approved")),
        (REFUSED, "", Plan("# Pond", "not approved here")),
        ("", "", Plan("# Pond", "unanswered")),
    ],
)  # fmt: skip
def test_a_plan_has_its_verdict_and_its_reason_once(result, after, expected):
    following = [Block("user", after)] if after else []
    assert said(call("ExitPlanMode", result, plan="# Pond"), *following) == expected


_KEYS = st.sampled_from(
    [
        "todos",
        "plan",
        "questions",
        "question",
        "options",
        "label",
        "content",
        "status",
        "answers",
        "id",
        "asked",
        "taskId",
    ]
)
_VALUES = st.recursive(
    st.none() | st.integers(0, 9) | st.sampled_from(["", "a", "completed"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner),
    max_leaves=8,
)
_OBJECTS = st.dictionaries(_KEYS, _VALUES)


@given(
    st.sampled_from(["TodoWrite", "TaskUpdate", "checklist", "ExitPlanMode", "ask_user"]),
    _OBJECTS,
    _OBJECTS,
)
def test_a_call_of_any_shape_can_be_read(name, arguments, result):
    chat = make_chat(("a", None, call(name, result, **arguments)))
    assert "[a.b0] " in read(chat, find_no_chat).text


@pytest.fixture
def pond():
    def work():
        return call("Bash", "done", command="dig")

    return make_chat(
        (
            "a",
            None,
            work(),
            call("AskUserQuestion", answered((WOOD["question"], "Oak")), questions=[WOOD]),
            call("ExitPlanMode", "User has approved your plan.", plan="# Pond\n\n1. **Dig** it"),
            todo_write("in_progress", "pending"),
            work(),
            ("reply", "Dug."),
            work(),
            todo_write("completed", "in_progress"),
        )
    )


def test_read_and_outline_show_dialogues_without_unfolding(pond):
    assert read(pond, find_no_chat).text.partition("[a.b1] ")[2].split("\n\n") == [
        'question · answered\nWhich "wood"?\n- (x) Oak: Lasts\n- ( ) Pine, treated',
        "[a.b2] plan · approved\n# Pond",
        "1. **Dig** it",
        "[a.b3..a.b4] 2 tool calls\nto-do · 0 of 2 done\n- [>] Dig\n- [ ] Line",
        "[a.b5] reply\nDug.",
        "[a.b6..a.b7] 2 tool calls\nto-do · 1 of 2 done: Line",
    ]
    assert read(pond, find_no_chat, "a.b7").text.endswith("1 of 2 done\n- [x] Dig\n- [>] Line")
    assert outline(pond, find_no_chat).splitlines()[4:7] == [
        '[a.b1] question · answered: Which "wood"? → Oak',
        "[a.b2] plan · approved: Pond",
        "[a.b3..a.b4] 2 tool calls · to-do · 0 of 2 done: Dig",
    ]


def test_a_round_given_to_a_model_shows_no_text_since_it_is_not_redacted(pond):
    assert (
        format_section(pond.branch()[3:5], find_no_chat, full=False) == "[a.b3..a.b4] 2 tool calls"
    )


def test_folding_loads_no_text(pond):
    stored = [Block(b.kind, tool=b.tool, fetch=lambda at: pytest.fail()) for b in pond.branch()]
    assert list(fold_rounds(stored)) == [(0, 1), (1, 2), (2, 3), (3, 5), (5, 6), (6, 8)]


def test_exports_show_dialogues(pond):
    excerpt = make_excerpt(pond, None)
    markdown, page = (
        render_markdown(excerpt),
        render_html([Column([excerpt], {})], lambda image: None),
    )
    assert "### plan · approved · a.b2\n\n# Pond\n\n1. **Dig** it" in markdown
    assert "- [ ] Dig (in progress)\n- [ ] Line" in markdown and "In progress: Line" in markdown
    assert "<strong>Dig</strong>" in page and '<li class="chosen"><span class="typed">Oak' in page
    assert "todos:" not in markdown + page and "questions:" not in markdown + page


def test_dialogue_text_is_escaped():
    odd = "<script>\x1b[2J\n[z.b9] user"
    chat = make_chat(
        (
            "a",
            None,
            call("ExitPlanMode", f"{REFUSED} the user said:\n{odd}", plan=odd),
            call("question", f"User wrote: {odd}!", question=odd, options=[odd]),
            call("TodoWrite", todos=[{"content": odd}]),
        )
    )
    excerpt, text = make_excerpt(chat, None), read(chat, find_no_chat).text
    markdown, page = (
        render_markdown(excerpt),
        render_html([Column([excerpt], {})], lambda image: None),
    )
    assert "\x1b" not in text + markdown + page and "\n[z.b9]" not in text
    assert "<script" not in page and markdown.count("```text") == 2 and r"\<script\>" in markdown
