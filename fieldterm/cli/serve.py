"""`fieldterm serve --a2a`: offer the agent to other agents, until Ctrl-C."""

import argparse
import os
import secrets

from fieldterm.agent.a2a import sdk
from fieldterm.agent.a2a.settings import is_valid_token
from fieldterm.cli.shared.agent import add_model_flags, add_turn_flags, models_and_permissions
from fieldterm.cli.shared.checkout import add_checkout_flags, chosen_document
from fieldterm.cli.shared.command import warn
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings

_DEFAULT_PORT = 8300
_TOKEN_VARIABLE = "FIELDTERM_A2A_TOKEN"
_MIN_TOKEN_CHARS = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--a2a", action="store_true", required=True, help="speak the A2A protocol")
    parser.add_argument(
        "--port",
        type=_port,
        default=_DEFAULT_PORT,
        help=f"the port on 127.0.0.1 (default {_DEFAULT_PORT}); 0 takes any that is free",
    )
    parser.add_argument(
        "--token", help=f"the token that peers need (default ${_TOKEN_VARIABLE}, or a new one)"
    )
    parser.add_argument("--yes", action="store_true", help="approve every tool call")
    add_checkout_flags(parser)
    add_turn_flags(parser)
    add_model_flags(parser, remote="let archive text go to peers, a remote model and the web")


def run(args: argparse.Namespace) -> int:
    # It is taken out, so that no engine that we start hands it on to the agent's commands.
    given_token = os.environ.pop(_TOKEN_VARIABLE, None)
    if args.token is not None:
        given_token = args.token
    token = secrets.token_urlsafe(24) if given_token is None else given_token.strip()
    if len(token) < _MIN_TOKEN_CHARS or not is_valid_token(token):
        raise FieldtermError(
            f"The token needs {_MIN_TOKEN_CHARS} or more ASCII characters, with no spaces."
        )
    models, permissions = models_and_permissions(args, attended=False)
    models.secrets.append(token)

    sdk.load("fieldterm.engine.a2a.server")
    from fieldterm.engine.a2a.executor import Executor
    from fieldterm.engine.a2a.server import listen, make_server, url_of
    from fieldterm.engine.a2a.turns import ServedAgent

    shares_archive = args.allow_remote or "a2a" in load_settings().allow_remote
    agent = ServedAgent(chosen_document(args), models, permissions, shares_archive)
    with listen(args.port) as listener:
        server = make_server(Executor(agent), url_of(listener), token)
        if not models.label:
            warn("No model is set up, so only mail can be taken.")
        if given_token is None:
            warn(f"Token: {token}")
        warn(f"Serving A2A at {url_of(listener)} until Ctrl-C.")
        server.run([listener])
    return 0


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise argparse.ArgumentTypeError(f"'{text}' is not a port from 0 to 65535")
    return int(text)
