"""A local server with the rules of OpenAI's APIs for images, speech and video, and of Gemini's."""

import base64
import email
import io
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

from tests.agent.helpers import KEY


def _png():
    file = io.BytesIO()
    Image.new("RGB", (32, 32), "teal").save(file, "PNG")
    return file.getvalue()


PNG = _png()
MP3 = b"ID3\4\0\0\0\0\0\0\xff\xfb\x90\0" + bytes(413)
MP4 = b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom"


class BadRequestError(Exception):
    pass


def _check(body, required, optional):
    """`optional` gives the values that each field may have. None allows any."""
    if missing := [name for name in required if not body.get(name)]:
        raise BadRequestError(f"Missing required parameter: '{missing[0]}'.")
    for name in body.keys() - set(required):
        if name not in optional:
            raise BadRequestError(f"Unknown parameter: '{name}'.")
        if optional[name] and body[name] not in optional[name]:
            raise BadRequestError(f"Invalid value for {name}: {body[name]}.")


class MediaServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        """Each is a path and a body."""
        self.statuses = ["completed"]
        """The answer to each poll: a video's status, or an HTTP one. The last one repeats."""
        self.is_video_ready = False
        self.picture, self.link = PNG, f"{self.url}/files/picture.png"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, method, path, body):
        match method, path:
            case "POST", "/v1/images/generations":
                _check(body, ["model", "prompt"], {"n": [1], "size": ["1024x1024", "1536x1024"]})
                image = {"b64_json": base64.b64encode(self.picture).decode()}
                is_linked = body["model"].startswith("dall-e")
                return 200, {"created": 1, "data": [{"url": self.link} if is_linked else image]}
            case "POST", "/v1/audio/speech":
                _check(body, ["model", "input", "voice"], {"response_format": ["mp3"]})
                return 200, MP3
            case "POST", "/v1/videos":
                _check(body, ["model", "prompt"], {"seconds": ["4", "8"], "size": ["1280x720"]})
                return 200, _video("queued")
            case "GET", "/v1/videos/video_1":
                status = self.statuses.pop(0) if len(self.statuses) > 1 else self.statuses[0]
                self.is_video_ready = status == "completed"
                return (200, _video(status)) if isinstance(status, str) else (status, _error("no"))
            case "GET", "/v1/videos/video_1/content" if self.is_video_ready:
                return 200, MP4
            case "POST", _ if re.fullmatch(r"/v1beta/models/lyria[\w.-]+:generateContent", path):
                _check(body, ["contents"], {"generationConfig": None})
                config = body.get("generationConfig", {})
                _check(config, [], {"responseModalities": [["AUDIO"], ["AUDIO", "TEXT"]]})
                sound = {"mimeType": "audio/mpeg", "data": base64.b64encode(MP3).decode()}
                content = {"role": "model", "parts": [{"text": "[Intro]"}, {"inlineData": sound}]}
                usage = {"promptTokenCount": 5, "candidatesTokenCount": 9, "totalTokenCount": 14}
                candidate = {"content": content, "finishReason": "STOP"}
                return 200, {"candidates": [candidate], "usageMetadata": usage}
        return 404, _error("Not found.")


def _video(status):
    error = {"code": "moderation_blocked", "message": "It was blocked."}
    return {
        "id": "video_1",
        "object": "video",
        "status": status,
        "progress": 40 if status == "in_progress" else 0,
        "seconds": "4",
        "error": error if status == "failed" else None,
    }


def _error(message):
    return {"error": {"message": message, "type": "invalid_request_error"}}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = self._body()
        self.server.requests.append((self.path, body))
        key = self.headers.get("x-goog-api-key") or self.headers.get("Authorization")
        if self.path == "/files/picture.png":
            status, answer = (400, _error("A link takes no key.")) if key else (200, PNG)
        elif key not in (KEY, f"Bearer {KEY}"):
            status, answer = 401, _error("Incorrect API key provided.")
        else:
            try:
                status, answer = self.server.answer(self.command, self.path, body)
            except BadRequestError as error:
                status, answer = 400, _error(str(error))
        is_json = isinstance(answer, dict)
        data = json.dumps(answer).encode() if is_json else answer
        self.send_response(status)
        self.send_header("Content-Type", f"application/{'json' if is_json else 'octet-stream'}")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.do_POST()

    def _body(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind = self.headers.get("Content-Type", "")
        if not kind.startswith("multipart/"):
            return json.loads(data or "{}")
        form = email.message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + data)
        return {
            part.get_param("name", header="content-disposition"): part.get_payload()
            for part in form.get_payload()
        }
