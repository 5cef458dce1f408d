"""The flags that switch the agent's tools on and off."""

import argparse
from functools import partial
from typing import get_args

from fieldterm.settings import LoadMode


def add_tool_flags(parser: argparse.ArgumentParser) -> None:
    for flag, is_on in (("--enable-tool", True), ("--disable-tool", False)):
        parser.add_argument(
            flag,
            dest="tool_switches",
            action="append",
            default=[],
            type=partial(_switch, is_on=is_on),
            metavar="GLOB",
            help=f"turn these tools {'on' if is_on else 'off'}, whatever the settings say",
        )
    parser.add_argument(
        "--load-tools", choices=get_args(LoadMode), help="which tools the model is shown at first"
    )


def tool_switches(args: argparse.Namespace) -> dict[str, bool]:
    """Return the switches in the order of their last mention, since the last one wins."""
    switches: dict[str, bool] = {}
    for pattern, is_on in args.tool_switches:
        switches.pop(pattern, None)
        switches[pattern] = is_on
    return switches


def _switch(pattern: str, is_on: bool) -> tuple[str, bool]:
    return pattern, is_on
