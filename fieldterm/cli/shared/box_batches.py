"""`box run-all` and `box run --descendants`: running several boxes, one after another."""

import argparse
import shutil

from fieldterm.chatlog.text import format_count, one_line
from fieldterm.cli.shared.box_output import follow_run
from fieldterm.cli.shared.command import print_json, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.notebook import selections


def run_batch(client: Client, args: argparse.Namespace) -> int:
    """Print each box's output as it comes, and stop at the first box that fails."""
    boxes = _choose_boxes(client, args)
    if not boxes:
        warn("No box needs to run.")
    width = shutil.get_terminal_size().columns
    results: list[object] = []
    exit_code = 0
    for number, box in enumerate(boxes, 1):
        if not args.json:
            warn(f"── {one_line(box.name, 80)} ({number} of {len(boxes)})")
        request = p.Run(box.id, timeout=args.timeout, width=width)
        exit_code = follow_run(client, request, args.json, report_json=results.append)
        if exit_code:
            if later := len(boxes) - number:
                warn(f"{format_count(later, 'box', 'boxes')} after it did not run.")
            break
    if args.json:
        print_json(results)
    return exit_code


def _choose_boxes(client: Client, args: argparse.Namespace) -> list[p.Box]:
    boxes = client.call(p.ListBoxes()).boxes
    if args.action == "run":
        return selections.box_and_descendants(boxes, client.call(p.ReadBox(args.box)).id)
    return selections.stale_boxes(boxes) if args.stale else selections.all_boxes(boxes)
