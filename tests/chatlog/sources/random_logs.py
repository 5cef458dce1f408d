"""Logs of random turns, with the records that change how earlier lines read.

Each function takes a folder and a seeded `random.Random`.
"""

import json

from tests.chatlog.sources import codex_builders as codex
from tests.chatlog.sources import pi_builders as pi
from tests.chatlog.specimens import gemini
from tests.claude_logs import ClaudeLog

TURNS = 8


def write_codex(folder, random):
    lines = [codex.header(codex.uuid(1))]
    answers = json.dumps({"answers": {"a": {"answers": ["Plum"]}}})
    for n in range(2, 2 + TURNS):
        a, b = f"a{n}", f"b{n}"
        work = [
            [codex.call(a), codex.call(b), codex.output(b, "fig"), codex.output(a, "plum")],
            [codex.call(a), codex.output(a, "no"), codex.event("exec_end", call_id=a, exit_code=1)],
            [codex.call(a, "request_user_input", "{}"), codex.output(a, answers)],
            [codex.event("thread_goal_updated", goal={"objective": f"Goal {n // 2}"})],
            [codex.event("task_complete", error={"message": "Out of credit."})],
            [codex.line("compacted", message=f"Summary {n}")],
            [codex.event("thread_name_updated", thread_name=f"Name {n}")],
        ]
        request = random.choice([f"Ask {n}", f"<typed_tag>{n}</typed_tag>"])
        lines += codex.turn(n, request, f"Reply {n}", n, *random.choice(work))
        if random.random() < 0.25:
            lines.append(codex.event("thread_rolled_back", num_turns=random.randint(1, 2)))
    codex.write_rollout(folder, codex.uuid(1), lines)


def write_gemini(folder, random):
    records = [gemini.snapshot(gemini.CONTEXT)]
    for n in range(TURNS):
        request, reply = gemini.user(f"q{n}", f"Ask {n}"), gemini.reply(f"r{n}", f"Reply {n}")
        name, output = random.choice([("glob", "a.txt"), ("ask_user", '{"answers": {"0": "Yes"}}')])
        waiting = reply | {"toolCalls": [gemini.call(f"c{n}", None, name)]}
        calls = [gemini.call(f"c{n}", output, name), gemini.call(f"d{n}", "b.txt")]
        summary = gemini.user(f"s{n}", f"<state_snapshot>{n}</state_snapshot>")
        endings = [
            [waiting, gemini.user(f"e{n}", [gemini.response(f"c{n}", output, name)])],
            [reply | {"toolCalls": calls[:1]}, reply | {"toolCalls": calls}],
            [reply | {"tokens": gemini.tokens(9, 2), "thoughts": [{"subject": "Hm"}]}],
            [{"$rewindTo": f"q{n}"}],
            [{"$set": {"summary": f"Title {n}"}}],
            [gemini.snapshot(summary, request | {"id": f"k{n}"}, reply | {"id": f"l{n}"})],
        ]
        records += [request, reply, *random.choice(endings)]
    gemini.write_log(folder, *records)


def write_pi(folder, random):
    entries, ends = [pi.header()], [None]
    for n in range(1, 10 * TURNS, 10):
        calls = pi.call(f"a{n}", random.choice(["bash", "question"])), pi.call(f"b{n}")
        entries += [
            pi.user(n, random.choice(ends[-2:]), f"Ask {n}"),
            pi.assistant(n + 1, n, *calls),
            pi.result(n + 2, n + 1, f"b{n}", "no", isError=True),
            pi.result(n + 3, n + 2, f"a{n}", "User wrote: Oak"),
            random.choice(
                [
                    pi.entry(n + 4, n + 3, "session_info", name=f"Name {n}"),
                    pi.entry(n + 4, n + 3, "compaction", summary=f"Summary {n}"),
                    pi.entry(n + 4, n + 3, "leaf", targetId=f"{n + 1:08x}"),
                ]
            ),
        ]
        ends.append(n + 4)
    pi.write_log(folder, entries)


def write_claude_code(folder, random):
    log, ends = ClaudeLog(), [None]
    rejected = "The user doesn't want to proceed with this tool use. The user said:\nNot now"
    for n in range(TURNS):
        log.user(f"Ask {n}", parent=random.choice(ends[-2:]))
        log.thinking("Hm.", id=f"m{n}", usage=(30, 2))
        calls = [log.call("Bash", command=f"tides {n} {k}") for k in range(random.randrange(3))]
        for call in random.sample(calls, len(calls)):
            is_rejected = random.random() < 0.3
            log.result(call, rejected if is_rejected else "12:04", failed=is_rejected)
        ends.append(log.reply(f"Reply {n}", usage=(40, 5)))
    log.write(folder)
