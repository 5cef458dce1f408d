"""A model provider on loopback that speaks OpenAI's and Anthropic's wire formats.

Like the real ones, it refuses a history in which a tool call and its result are not paired.
"""

import itertools
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count(1)


@dataclass
class Says:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each a tool's name and its arguments: a dict, or the raw text."""
    ending: str = "whole"
    """After the text: `whole`; `cut` drops the connection; `short` ends the body tidily."""
    wait: threading.Event | None = None
    """The stream is silent after the text until this is set."""
    pace: float = 0
    """Seconds between its pieces, for benchmarks."""


@dataclass
class Refuses:
    status: int
    message: str = "no"
    retry_after: str = "0"


def calls(name, /, **arguments):
    return Says(calls=[(name, arguments)])


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.plan, self.requests, self.keys, self.unpaired = [], [], [], []
        self.otherwise = lambda body: Refuses(400, "nothing was planned")
        self.most_chars = None
        """Of the messages after the instructions; more is an overflow."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *answers):
        self.plan += [Says(answer) if isinstance(answer, str) else answer for answer in answers]

    def base(self, wire):
        return f"http://127.0.0.1:{self.server_port}{'/v1' if wire == 'openai' else ''}"

    @property
    def sent(self):
        """The last request's messages, as text."""
        return json.dumps(self.requests[-1]["messages"], ensure_ascii=False)

    @property
    def tools(self):
        return {(t := tool.get("function", tool))["name"]: t for tool in self.requests[-1]["tools"]}

    def stop(self):
        self.shutdown()
        self.server_close()


def _pairing_problem(messages):
    owed, seen = [], set()
    for message in messages:
        parts = message["content"] if isinstance(message.get("content"), list) else []
        made = [c["id"] for c in message.get("tool_calls") or ()]
        made += [part["id"] for part in parts if part["type"] == "tool_use"]
        answered = [part["tool_use_id"] for part in parts if part["type"] == "tool_result"]
        for call in [message["tool_call_id"]] if message["role"] == "tool" else answered:
            if call not in owed:
                return f"a result for {call}, which was not just called"
            owed.remove(call)
        if owed and message["role"] != "tool":
            break
        if len(seen | {*made}) < len(seen) + len(made):
            return "two calls have one id"
        seen |= {*made}
        owed += made
    return f"no result for {owed[0]}" if owed else ""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        server, anthropic = self.server, self.path.endswith("/messages")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(body)
        server.keys.append(self.headers.get("x-api-key") or self.headers.get("Authorization"))
        said = [message for message in body["messages"] if message["role"] != "system"]
        if problem := _pairing_problem(said):
            server.unpaired.append(problem)
            answer = Refuses(400, problem)
        elif server.most_chars and len(json.dumps(said)) > server.most_chars:
            too_long = "This model's maximum context length is 8192 tokens."
            answer = Refuses(400, "prompt is too long: 9000 > 8192" if anthropic else too_long)
        else:
            answer = server.plan.pop(0) if server.plan else server.otherwise(body)
        with suppress(ConnectionError):
            if isinstance(answer, Refuses):
                self._refuse(answer)
            else:
                self._stream(answer, _anthropic if anthropic else _openai, body["model"])

    def _refuse(self, answer):
        error = {"type": "error", "error": {"type": "api_error", "message": answer.message}}
        data = json.dumps(error).encode()
        self.send_response(answer.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Retry-After", answer.retry_after)
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, answer, events, model):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events(answer, model):
            if event is not None:
                time.sleep(answer.pace)
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data := event.encode()), data))
            elif answer.ending == "cut":
                self.close_connection = True
                return
            elif answer.ending == "short":
                break
            elif answer.wait:
                answer.wait.wait(60)
        self.wfile.write(b"0\r\n\r\n")


def _pieces(value):
    text = value if isinstance(value, str) else json.dumps(value)
    return [text[at : at + 12] for at in range(0, len(text), 12)]


def _openai(answer, model):
    """Yields None where the text has ended."""

    def chunk(choices, **more):
        whole = {"id": "r", "object": "chat.completion.chunk", "created": 1, "model": model}
        return f"data: {json.dumps(whole | {'choices': choices} | more)}\n\n"

    def delta(finish=None, **fields):
        return chunk([{"index": 0, "delta": fields, "finish_reason": finish}])

    yield delta(role="assistant", content="")
    yield from (delta(content=piece) for piece in _pieces(answer.text))
    yield None
    for index, (name, arguments) in enumerate(answer.calls):
        call = {"index": index, "id": f"call_{next(_ids)}", "type": "function"}
        yield delta(tool_calls=[call | {"function": {"name": name, "arguments": ""}}])
        for piece in _pieces(arguments):
            yield delta(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    yield delta("tool_calls" if answer.calls else "stop")
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    yield chunk([], usage=usage | {"prompt_tokens_details": {"cached_tokens": 60}})
    yield "data: [DONE]\n\n"


def _anthropic(answer, model):
    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    usage = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1}
    message = {"id": "r", "type": "message", "role": "assistant", "model": model, "content": []}
    yield event("message_start", message=message | {"usage": usage})
    yield event("content_block_start", index=0, content_block={"type": "text", "text": ""})
    for piece in _pieces(answer.text):
        yield event("content_block_delta", index=0, delta={"type": "text_delta", "text": piece})
    yield None
    yield event("content_block_stop", index=0)
    for index, (name, arguments) in enumerate(answer.calls, 1):
        block = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": {}}
        yield event("content_block_start", index=index, content_block=block)
        for piece in _pieces(arguments):
            delta = {"type": "input_json_delta", "partial_json": piece}
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    stop = {"stop_reason": "tool_use" if answer.calls else "end_turn"}
    yield event("message_delta", delta=stop, usage={"output_tokens": 10})
    yield event("message_stop")
