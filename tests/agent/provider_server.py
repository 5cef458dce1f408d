"""A model provider on loopback, for OpenAI's two wire formats, Anthropic's and Ollama's.

It refuses what the real ones refuse, and a test that sent it such a request fails when it stops.
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.agent.provider_rules import violation
from tests.agent.provider_streams import KEEP_ALIVES, STREAMS

_WIRES = {
    "messages": "anthropic",
    "completions": "openai",
    "responses": "responses",
    "chat": "ollama",
}


@dataclass
class ModelReply:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each a tool's name and its arguments: a dict, or the raw text."""
    ending: str = "whole"
    """After the text: `whole`; `cut` drops the connection; `short` ends the body tidily."""
    wait: threading.Event | None = None
    """The stream is silent after the text until this is set."""
    pace: float = 0
    """Seconds between its pieces, for benchmarks."""
    thinking: str = ""
    finish: str = ""
    """`length`, `content_filter`, or `refusal`, of which the text is then the words."""
    keep_alive: float = 0
    """Seconds for which it sends only keep-alives after the text."""
    has_ids: bool = True


@dataclass
class ErrorReply:
    status: int
    message: str = "no"
    retry_after: str = "0"
    code: str = "api_error"
    headers: dict = field(default_factory=dict)


def calls(name, /, **arguments):
    return ModelReply(calls=[(name, arguments)])


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.plan, self.requests, self.keys, self.violations = [], [], [], []
        self.otherwise = lambda body: ErrorReply(400, "nothing was planned")
        self.models_reply = 200, b'{"object": "list", "data": [{"id": "local"}]}'
        """The status and the body with which it answers `GET /v1/models`."""
        self.max_history_chars = None
        """A request whose messages, without the instructions, are longer than this overflows."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *answers):
        self.plan += [
            ModelReply(answer) if isinstance(answer, str) else answer for answer in answers
        ]

    def base(self, wire):
        path = "" if wire in ("anthropic", "ollama") else "/v1"
        return f"http://127.0.0.1:{self.server_port}{path}"

    @property
    def unpaired(self):
        return [problem for problem in self.violations if "result" in problem]

    @property
    def sent(self):
        """The last request's messages, as text."""
        return json.dumps(_messages(self.requests[-1]), ensure_ascii=False)

    @property
    def tools(self):
        return {(t := tool.get("function", tool))["name"]: t for tool in self.requests[-1]["tools"]}

    def stop(self):
        self.shutdown()
        self.server_close()
        assert not self.violations, self.violations


def _messages(body):
    return body.get("messages") or body["input"]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        status, body = self.server.models_reply if self.path == "/v1/models" else (404, b"")
        self.server.keys.append(self.headers.get("Authorization"))
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def do_POST(self):
        server, wire = self.server, _WIRES.get(self.path.rpartition("/")[2])
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if wire is None:
            self._refuse(ErrorReply(404, "not found"), wire)
            return
        server.requests.append(body)
        server.keys.append(self.headers.get("x-api-key") or self.headers.get("Authorization"))
        said = [message for message in _messages(body) if message.get("role") != "system"]
        if problem := violation(wire, body):
            server.violations.append(problem)
            answer = ErrorReply(400, problem)
        elif server.max_history_chars and len(json.dumps(said)) > server.max_history_chars:
            too_long = {
                "anthropic": "prompt is too long: 9000 > 8192",
                "ollama": "the input length exceeds the context length",
            }
            usual = "This model's maximum context length is 8192 tokens."
            answer = ErrorReply(400, too_long.get(wire, usual))
        else:
            answer = server.plan.pop(0) if server.plan else server.otherwise(body)
        with suppress(ConnectionError):
            if isinstance(answer, ErrorReply):
                self._refuse(answer, wire)
            else:
                self._stream(answer, wire, body)

    def _refuse(self, answer, wire):
        error = {"message": answer.message, "type": answer.code, "code": answer.code}
        whole = {"error": answer.message} if wire == "ollama" else {"type": "error", "error": error}
        data = json.dumps(whole).encode()
        self.send_response(answer.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        for name, value in {"Retry-After": answer.retry_after, **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, answer, wire, body):
        self.send_response(200)
        kind = "application/x-ndjson" if wire == "ollama" else "text/event-stream"
        self.send_header("Content-Type", kind)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in STREAMS[wire](answer, body):
            if event is not None:
                time.sleep(answer.pace)
                self._send(event)
            elif answer.ending == "cut":
                self.close_connection = True
                return
            elif answer.ending == "short":
                break
            elif answer.wait:
                answer.wait.wait(60)
            else:
                for _ in range(int(10 * answer.keep_alive)):
                    self._send(KEEP_ALIVES[wire])
                    time.sleep(0.1)
        self._send("")

    def _send(self, text):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data := text.encode()), data))
