"""`resolve_for_mac.py MACOS MACHINE ARGUMENT…`: what `pip install ARGUMENT…` picks on that Mac.

It fails if pip finds no solution, or picks a package that it would have to compile.

pip's own --platform would show neither. It evaluates markers for the machine that it runs on, and
it forbids source packages, which a plain install prefers to an older wheel.
"""

import json
import sys
import tempfile
from pathlib import Path

from pip._vendor.packaging import markers, tags

DARWIN_OF_MACOS = {13: 22, 14: 23, 15: 24}


def pose_as_mac(macos: int, machine: str) -> None:
    darwin = f"{DARWIN_OF_MACOS[macos]}.6.0"
    environment = markers.default_environment() | {
        "sys_platform": "darwin",
        "platform_system": "Darwin",
        "platform_machine": machine,
        "platform_release": darwin,
        "platform_version": f"Darwin Kernel Version {darwin}: root:xnu/RELEASE_{machine.upper()}",
    }
    markers.default_environment = environment.copy
    tags.platform_tags = lambda: tags.mac_platforms((macos, 0), machine)


def main(macos: str, machine: str, *arguments: str) -> None:
    pose_as_mac(int(macos), machine)
    from pip._internal.cli.main import main as pip

    mac = f"macOS {macos} on {machine}"
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        dry_run = ["install", "--quiet", "--dry-run", "--ignore-installed", f"--report={report}"]
        if pip([*dry_run, *arguments]) != 0:
            sys.exit(f"pip cannot install on {mac}.")
        picked = json.loads(report.read_text())["install"]
    files = [package["download_info"]["url"].rpartition("/")[2] for package in picked]
    if sources := [file for file in files if not file.endswith(".whl")]:
        sys.exit(f"On {mac}, pip would compile {', '.join(sources)}.")
    if not any("macosx" in file for file in files):
        sys.exit("pip ignored the Mac's platform tags, so this check shows nothing.")
    print(f"resolves to {len(files)} wheels: {mac}")


if __name__ == "__main__":
    main(*sys.argv[1:])
