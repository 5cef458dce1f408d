"""Run one target for long, and print each distinct failure once."""

import argparse
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from random import Random

from tests.fuzz import TARGETS

SECONDS_A_RUN = 8
MOST_MEMORY = 4 << 30


class TooSlow(BaseException):
    """Not an Exception, which the indexer would take for a fault of the file."""


def interrupt(number, frame):
    raise TooSlow


def fuzz(attempt, first, seconds):
    number, end, places = first, time.monotonic() + seconds, set()
    while number == first or time.monotonic() < end:
        signal.alarm(SECONDS_A_RUN)
        try:
            attempt(Random(number))
        except (Exception, TooSlow) as error:
            signal.alarm(0)
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "/fieldterm/" in frame.filename]
            place = (ours[-1].filename, ours[-1].lineno) if ours else str(error)[-60:]
            if place not in places:
                places.add(place)
                report = "".join(traceback.format_exception(error, limit=-6, chain=False))
                print(f"Run {number}:", report[:4000].encode(errors="replace").decode(), flush=True)
        number += 1
    signal.alarm(0)
    print(f"{number - first:,} runs in {seconds} s, {len(places)} distinct failures")
    return bool(places)


parser = argparse.ArgumentParser(prog="python -m tests.fuzz")
parser.add_argument("target", choices=TARGETS)
parser.add_argument("--seconds", type=int, default=300)
parser.add_argument("--first", type=int, default=0, help="the number of the first run")
args = parser.parse_args()
signal.signal(signal.SIGALRM, interrupt)
resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
with tempfile.TemporaryDirectory() as scratch:
    bare = {"PATH": os.environ["PATH"], "HOME": scratch, "LANG": "C.UTF-8"}
    os.environ.clear()
    os.environ.update(bare, LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_MODE="PRODUCTION")
    with TARGETS[args.target](Path(scratch)) as attempt:
        sys.exit(fuzz(attempt, args.first, args.seconds))
