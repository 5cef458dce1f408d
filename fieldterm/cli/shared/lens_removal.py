"""`fieldterm lens rename` and `lens delete`."""

import argparse

from fieldterm.cli.shared.command import confirm, print_json, print_text, warn
from fieldterm.errors import FieldtermError
from fieldterm.lenses.library import Library
from fieldterm.lenses.removal import LensesAbove, delete_lens, full_name, lenses_above, rename_lens


def rename(library: Library, args: argparse.Namespace) -> int:
    chat = library.open_chat(args.chat)
    above = lenses_above(library, chat, args.name)
    _name_lenses(above, "It will move with it, and stay valid.")
    if above.over_series and not (args.yes or confirm("Rename it?")):
        raise FieldtermError("Nothing was renamed. Give --yes to go ahead.")
    rename_lens(library, chat, args.name, args.new_name)
    if args.json:
        names = {"chat": chat.info.name, "old": args.name, "name": args.new_name}
        print_json(names | _above_as_json(above))
    else:
        print_text(f"Renamed {chat.info.name}#{args.name} to {chat.info.name}#{args.new_name}")
    return 0


def delete(library: Library, args: argparse.Namespace) -> int:
    chat = library.open_chat(args.chat)
    above = lenses_above(library, chat, args.name)
    _name_lenses(above, "It will be deleted too.")
    affects_others = above.stacked or above.over_series
    if affects_others and not (args.yes or confirm("Delete it?")):
        raise FieldtermError("Nothing was deleted. Give --yes to go ahead.")
    delete_lens(library, chat, args.name)
    warn(f"Its text is kept as {library.previous_versions(chat, args.name)[-1]}")
    if args.json:
        print_json({"chat": chat.info.name, "name": args.name} | _above_as_json(above))
    else:
        print_text(f"Deleted {chat.info.name}#{args.name}")
    return 0


def _name_lenses(above: LensesAbove, fate_of_stacked: str) -> None:
    for entry in above.stacked:
        warn(f"{full_name(entry)} is written over this lens. {fate_of_stacked}")
    for entry in above.over_series:
        warn(f"{full_name(entry)} is written over a series with this lens. It will be stale.")


def _above_as_json(above: LensesAbove) -> dict[str, list[str]]:
    return {
        "above": [full_name(entry) for entry in above.stacked],
        "stale": [full_name(entry) for entry in above.over_series],
    }
