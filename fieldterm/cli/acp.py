"""`fieldterm acp`: offer the agent to an editor, over the Agent Client Protocol."""

import argparse
import asyncio
import os
import stat
from functools import partial

from fieldterm.cli.shared.agent import (
    AGENT_REMOTE_HELP,
    add_model_flags,
    add_turn_flags,
    chosen_models,
    chosen_permissions,
)
from fieldterm.errors import FieldtermError
from fieldterm.notebook.locations import document_folder


def configure(parser: argparse.ArgumentParser) -> None:
    add_turn_flags(parser)
    add_model_flags(parser, remote=AGENT_REMOTE_HELP)
    parser.add_argument(
        "--sandbox", default="", metavar="PROFILE", help="confine its commands by this profile"
    )


def run(args: argparse.Namespace) -> int:
    if not all(map(_is_stream, (0, 1))):
        raise FieldtermError("An editor starts this command, with pipes for its input and output.")
    from fieldterm.acp.server import serve
    from fieldterm.acp.session import Options

    if args.sandbox:
        from fieldterm.sandbox.profile_files import load_profile

        load_profile(args.sandbox)
    permissions = chosen_permissions(args, attended=True)
    # The settings are read again for each message, but a script must go on from where it stopped.
    models = chosen_models(args)
    choose_models = (lambda: models) if args.script else partial(chosen_models, args)
    is_named = args.doc or os.environ.get("FIELDTERM_DOC")
    document = document_folder(args.doc) if is_named else None
    asyncio.run(serve(Options(choose_models, permissions, document, args.sandbox)))
    return 0


def _is_stream(descriptor: int) -> bool:
    """asyncio cannot wait for a file, or for /dev/null."""
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)
