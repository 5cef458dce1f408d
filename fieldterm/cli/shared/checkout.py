"""The flags that open a checkout to the agent: `--repo`, `--read`, `--write` and `--sandbox`."""

import argparse
import os
from pathlib import Path, PurePosixPath

from fieldterm.agent.checkout.location import whole_scope
from fieldterm.agent.repo.scope import Scope
from fieldterm.notebook.catalog import document_for
from fieldterm.notebook.locations import document_folder


def add_checkout_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repo", type=_folder, metavar="DIR", help="let the agent work on the files in DIR"
    )
    parser.add_argument(
        "--read",
        action="append",
        type=_glob,
        metavar="GLOB",
        help="let it read only these paths, and write only those of --write",
    )
    parser.add_argument(
        "--write", action="append", type=_glob, metavar="GLOB", help="let it write only these paths"
    )
    parser.add_argument(
        "--sandbox", default="", metavar="PROFILE", help="confine its commands by this profile"
    )


def chosen_scope(args: argparse.Namespace, confines_boxes: bool = False) -> Scope | None:
    """`--repo` alone opens every file. Once a glob narrows that, writing needs `--write`."""
    if args.repo is None:
        if args.read or args.write:
            args.usage_error("--read and --write need --repo")
        if args.sandbox and not confines_boxes:
            args.usage_error("--sandbox needs --repo; the setting box_sandbox confines boxes")
        return None
    if args.sandbox:
        from fieldterm.sandbox.profile_files import load_profile

        load_profile(args.sandbox)  # So that a mistake shows before a model is paid.
    whole = whole_scope(args.repo)
    if not (args.read or args.write):
        return Scope(whole.root, whole.read, whole.write, args.sandbox)
    return Scope(whole.root, tuple(args.read or whole.read), tuple(args.write or ()), args.sandbox)


def chosen_document(args: argparse.Namespace) -> Path:
    """Unless a document is named, a checkout's chat is in the one that we keep for that folder."""
    if args.repo is None or args.doc or os.environ.get("FIELDTERM_DOC"):
        return document_folder(args.doc)
    return document_for(args.repo)


def _folder(text: str) -> Path:
    if not text:  # An unset shell variable must not open the current folder.
        raise argparse.ArgumentTypeError("it is empty")
    return Path(text)


def _glob(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    if text.startswith(("/", "~/")) or ".." in PurePosixPath(text).parts:
        raise argparse.ArgumentTypeError(f"'{text}' is not a path from the root, such as 'src/**'")
    return text
