"""Example boxes and helpers for tests of builds and rules."""

import shutil
from pathlib import Path

from fieldterm.engine import protocol as p

FERRY = Path(__file__).parents[2] / "examples" / "ferry"

# `slow` runs until a file named `go` appears in the document.
TIDES = """
import os, time
from pathlib import Path

home = Path.cwd()
study = build_runner("tides")

@study.stage(inputs={"data": Path("readings.txt"), "scale": 2})
def clean(build):
    "Scale the readings."
    heights = [build.inputs.scale * int(n) for n in build.inputs.data.read_text().split()]
    Path("heights.txt").write_text(" ".join(map(str, heights)))
    print("cleaned", len(heights))
    return {"rows": len(heights)}

@study.stage(needs=["clean"], gate=lambda top: top < 100 or f"{top} is no tide")
def fit(build):
    return max(map(int, (build.needs.clean.folder / "heights.txt").read_text().split()))

@study.stage(inputs={"data": Path("readings.txt")})
def slow(build):
    build.progress(0.4, "sounding")
    try:
        Path("pid").write_text(str(os.getpid()))
        while not (home / "go").exists():
            time.sleep(0.01)
    finally:
        Path("tidied").touch()
    return "deep"
"""


def copy_ferry_example(folder):
    """Copy the example's rule into a folder, and return the code of the box that declares it."""
    folder.mkdir(exist_ok=True)
    shutil.copy(FERRY / "fares.py", folder)
    return (FERRY / "box.py.txt").read_text()


async def add_tides_box(harness, code=TIDES):
    (harness.folder / "readings.txt").write_text("1 2 3")
    await harness.box("Tides", code)


async def read_stage(harness, name):
    return next(s for s in (await harness.do(p.ListStudies())).stages if s.name == name)


async def run_build(harness, name):
    started = await harness.do(p.StartBuild(name))
    return (await harness.do(p.WaitForBuilds([started.id], 60)))[0]
