"""The first `./run` of a new clone, to the first screen: `python benchmarks/first_run.py`.

The home folder is empty, so nothing is cached. Only variables that lead to the package index are
passed on. The time depends on the link to that index.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from measurement import Table, Terminal, folder_mb

ROOT = Path(__file__).parent.parent
PASSED_PREFIXES = ("PIP_", "SSL_CERT_", "REQUESTS_CA_", "HTTPS_PROXY", "PYENV_")
DEMO_TITLE = "Evening tides"


def main() -> int:
    passed = [
        f"{name}={value}"
        for name, value in os.environ.items()
        if name.upper().startswith(PASSED_PREFIXES)
    ]
    table = Table()
    with tempfile.TemporaryDirectory() as scratch:
        home, clone = Path(scratch, "home"), Path(scratch, "clone")
        home.mkdir()
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        with Terminal(home, "env", *passed, clone / "run", "--demo") as app:
            seconds = app.seconds_until(DEMO_TITLE, timeout=600)
            cpu_seconds = sum(app.process.cpu_times()[:4])
        measured = f"{cpu_seconds:.0f} s of CPU; {folder_mb(clone / '.venv'):.0f} MB in .venv"
        table.add_row("The first `./run`, to the first screen", measured, seconds, "s", 20)
    return table.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
