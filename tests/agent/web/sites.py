"""Web sites on loopback, which record the requests that they get."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

HTML = "text/html; charset=utf-8"


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: object
    body: str


class Reply(NamedTuple):
    body: str | bytes = ""
    status: int = 200
    kind: str = HTML
    headers: tuple = ()


def redirect(url):
    return Reply(status=302, headers=[("Location", url)])


class Site:
    """A page is HTML, a Reply, or a function from a Request to either."""

    def __init__(self, tls=None):
        self.pages, self.requests, self.stopping = {}, [], threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        site, url = self.server.site, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        site.requests.append(request)
        page = site.pages.get(url.path, Reply("No such page.", 404))
        page = page(request) if callable(page) else page
        reply = page if isinstance(page, Reply) else Reply(page)
        content = reply.body.encode() if isinstance(reply.body, str) else reply.body
        with suppress(OSError):  # A client may hang up at its limit.
            self.send_response(reply.status)
            for name, value in [("Content-Type", reply.kind), *reply.headers]:
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
