"""Invented Claude Code logs.

    log = ClaudeLog()
    log.user("When is high water?")
    answer = log.reply("At noon.")
    log.result(log.call("Bash", command="tides"), "12:04")
    log.user("And low water?", parent=answer)  # A rewind.
    path = log.write(home)

Each method adds a record below the one before, or below `parent`, and returns its uuid. Other
keywords become fields of the record.
"""

import json
from datetime import UTC, datetime

from fieldterm.chatlog.addresses import short_id

START = datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()
_LAST = object()


def address(uuid, index=0):
    return f"{short_id(uuid)}.b{index}"


class ClaudeLog:
    def __init__(self, session="aaaaaaaa", project="tides", start=START, agent=None):
        """A short `session` is padded to a uuid. With `agent`, this is that sub-agent's log."""
        self.session = f"{session}-0000-4000-8000-000000000000" if len(session) == 8 else session
        self.project, self.agent, self.time = project, agent, start
        self.name = f"{project}/agent-{agent[:8]}" if agent else f"{project}/{session[:8]}"
        self.records, self.last = [], None

    def add(self, kind, parent=_LAST, seconds=1, **fields):
        self.time += seconds
        record = {
            "parentUuid": self.last if parent is _LAST else parent,
            "isSidechain": bool(self.agent),
            "cwd": f"/home/someone/{self.project}",
            "sessionId": self.session,
            "type": kind,
            "uuid": f"{self.agent or self.session[:8]}-{len(self.records)}",
            "timestamp": datetime.fromtimestamp(self.time, UTC).isoformat().replace("+00:00", "Z"),
            **({"agentId": self.agent} if self.agent else {}),
            **fields,
        }
        self.records.append(record)
        self.last = record["uuid"]
        return self.last

    def note(self, kind, **fields):
        """A record that is not in the tree."""
        self.records.append({"type": kind, **fields})

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, *content, id=None, usage=None, model="model-1", **fields):
        """Lines with one `id` are one reply. `usage` is `(input, output)` or a whole object."""
        message = {
            "id": id or f"msg-{self.agent or self.session[:8]}-{len(self.records)}",
            "model": model,
            "content": list(content),
        }
        if isinstance(usage, tuple):
            usage = {"input_tokens": usage[0], "output_tokens": usage[1]}
        return self.add("assistant", message=message | {"usage": usage}, **fields)

    def reply(self, text, **fields):
        return self.assistant({"type": "text", "text": text}, **fields)

    def thinking(self, text, **fields):
        return self.assistant({"type": "thinking", "thinking": text, "signature": "x"}, **fields)

    def call(self, name, id=None, **arguments):
        """Keywords are the tool's arguments. The uuid also names the call, for `result`."""
        uuid = self.assistant(id=id)
        use = {"type": "tool_use", "id": f"tool-{uuid}", "name": name, "input": arguments}
        self.records[-1]["message"]["content"].append(use)
        return uuid

    def result(self, call, content, failed=False, **fields):
        item = {"type": "tool_result", "tool_use_id": f"tool-{call}", "content": content}
        return self.user([item | {"is_error": failed}], **{"parent": call} | fields)

    def turn(self, request, answer="Done.", **fields):
        """A request and its reply; returns the reply's uuid."""
        self.user(request, **fields)
        return self.reply(answer)

    def lines(self):
        return [json.dumps(record, ensure_ascii=False).encode() + b"\n" for record in self.records]

    def data(self):
        return b"".join(self.lines())

    def path(self, home):
        folder = home / ".claude/projects" / f"-home-someone-{self.project}"
        if self.agent:
            return folder / self.session / "subagents" / f"agent-{self.agent}.jsonl"
        return folder / f"{self.session}.jsonl"

    def write(self, home, data=None):
        """Save the log, or other bytes in its place, where Claude Code would under `home`."""
        path = self.path(home)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.data() if data is None else data)
        return path
