"""Signs in through the person's browser, with OAuth's authorization code and PKCE."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from urllib.parse import parse_qsl, urlsplit

from fieldterm.agent.accounts.named import SignIn
from fieldterm.agent.accounts.tokens import oauth_client, save_tokens
from fieldterm.errors import FieldtermError, describe

WAIT_SECONDS = 300
_HOST = "127.0.0.1"
AcceptAddress = Callable[[str], bool]
"""Takes the address to which the browser was sent back. Returns whether it is this sign-in's."""


def sign_in_with_browser(
    name: str, sign_in: SignIn, show: Callable[[str, AcceptAddress], None]
) -> None:
    """Wait for the person to sign in, and save the tokens.

    `show` gets the page to open, and a way to hand in the last address if the browser is on
    another machine and cannot come back by itself.
    """
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(64)
    answers: SimpleQueue[dict[str, str]] = SimpleQueue()

    def accept(address: str) -> bool:
        answer = dict(parse_qsl(address.strip().partition("?")[2].partition("#")[0]))
        is_ours = secrets.compare_digest(answer.get("state", "").encode(), state.encode())
        if is_ours:
            answers.put(answer)
        return is_ours

    with _callback(sign_in.port, accept) as redirect_uri, oauth_client(name, sign_in) as client:
        page, _ = client.create_authorization_url(
            sign_in.authorize_url,
            state=state,
            code_verifier=verifier,
            redirect_uri=redirect_uri,
            scope=" ".join(sign_in.scopes) or None,
        )
        show(page, accept)
        try:
            answer = answers.get(timeout=WAIT_SECONDS)
        except Empty:
            raise FieldtermError(f"Nobody signed in within {WAIT_SECONDS} s.") from None
        if "code" not in answer:
            reason = answer.get("error_description") or answer.get("error", "no reason was given")
            raise FieldtermError(f"{name} did not sign you in: {reason}")
        tokens = client.fetch_token(
            sign_in.token_url,
            grant_type="authorization_code",
            code=answer["code"],
            code_verifier=verifier,
            redirect_uri=redirect_uri,
        )
    save_tokens(name, tokens)


@contextmanager
def _callback(port: int, accept: AcceptAddress) -> Iterator[str]:
    """Listen on loopback for the browser's return. Yields the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if urlsplit(self.path).path == "/callback" and accept(self.path):
                status, text = 200, "You can close this page, and go back to fieldterm."
            else:
                status, text = 400, "This is not the sign-in that fieldterm is waiting for."
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, format: str, *args: object) -> None:
            """The request's line holds the code, so it is not printed."""

    try:
        server = ThreadingHTTPServer((_HOST, port), Handler)
    except OSError as error:
        raise FieldtermError(f"Port {port} cannot be used to sign in: {describe(error)}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://{_HOST}:{server.server_port}/callback"
        finally:
            server.shutdown()
