"""An OAuth server on loopback that keeps to RFC 6749, 7636 and 8252 for a public client.

A code or a refresh token works once, and a refresh token that is used twice ends the sign-in.
"""

import base64
import hashlib
import json
import re
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

CLIENT_ID = "tide-tables"


class OAuthServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.codes, self.grants = {}, []
        self.access = self.refresh = None
        self.person_agrees = self.rotates = True
        self.broken_answer = None
        """A status and a body with which the token endpoint answers everything."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def grant(self, form):
        if form.get("client_id") != CLIENT_ID or "client_secret" in form:
            return 401, {"error": "invalid_client"}
        kind = form.get("grant_type")
        self.grants.append(kind)
        if kind == "authorization_code":
            asked = self.codes.pop(form.get("code"), {})
            verifier = form.get("code_verifier", "")
            digest = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
            is_valid = (
                re.fullmatch(r"[\w.~-]{43,128}", verifier, re.ASCII)
                and digest.rstrip(b"=").decode() == asked.get("code_challenge")
                and form.get("redirect_uri") == asked["redirect_uri"]
            )
        else:
            is_valid = kind == "refresh_token" and form.get("refresh_token", "") == self.refresh
        if not is_valid:
            self.access = self.refresh = None
            return 400, {"error": "invalid_grant"}
        self.access = f"access-{secrets.token_hex(12)}"
        answer = {"access_token": self.access, "token_type": "Bearer", "expires_in": 3600}
        if self.rotates or kind == "authorization_code":
            self.refresh = answer["refresh_token"] = f"refresh-{secrets.token_hex(12)}"
        return 200, answer


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        asked = dict(parse_qsl(urlsplit(self.path).query))
        required = {
            "client_id": CLIENT_ID,
            "response_type": "code",
            "code_challenge_method": "S256",
            "scope": "models offline",
        }
        returns = re.fullmatch(r"http://127\.0\.0\.1:\d+/callback", asked.get("redirect_uri", ""))
        if not (returns and required.items() <= asked.items()) or "code_verifier" in asked:
            self._answer(400, b"invalid_request")
            return
        answer = {"error": "access_denied"}
        if self.server.person_agrees:
            answer = {"code": secrets.token_hex(8)}
            self.server.codes[answer["code"]] = asked
        query = urlencode(answer | {"state": asked["state"]})
        self._answer(302, b"", Location=f"{asked['redirect_uri']}?{query}")

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.server.broken_answer:
            self._answer(*self.server.broken_answer)
        elif self.headers.get_content_type() != "application/x-www-form-urlencoded":
            self._answer(400, b'{"error": "invalid_request"}')
        else:
            status, answer = self.server.grant(form)
            self._answer(status, json.dumps(answer).encode())

    def _answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
