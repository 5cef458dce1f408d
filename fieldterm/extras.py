"""The optional extras, and the command that installs one."""

import shlex
import sys
from importlib.util import find_spec

# A test keeps these the same as in pyproject.toml.
REQUIREMENTS = {
    "a2a": ["a2a-sdk[http-server]>=1.4,<2", "protobuf>=5.29", "starlette>=1", "uvicorn>=0.30"],
    "browser": ["playwright>=1.59,<2"],
    "speech": ["piper-tts>=1.8,<2"],
    "team": ["psycopg[binary]>=3.2,<4"],
}


def install_command(extra: str) -> str:
    """Return a shell command that adds an extra's packages to the Python that runs fieldterm.

    It names the packages, because fieldterm itself is on no package index.
    """
    if find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:  # uv makes environments without pip.
        installer = ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join([*installer, *REQUIREMENTS[extra]])
