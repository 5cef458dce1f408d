import pytest

from tests.agent.helpers import AgentHarness

MANIFEST = """\
version = 1
title = "Tides"

[[boxes]]
name = "Highest"
file = "highest.py"
parents = ["Tides"]

[[boxes]]
name = "Tides"
file = "tides.py"
"""


@pytest.fixture
async def harness(tmp_path):
    yield (opened := AgentHarness(tmp_path / "doc", None))
    await opened.close()


@pytest.fixture
def kit(tmp_path):
    files = {
        "kit.toml": MANIFEST,
        "boxes/tides.py": 'heights = asset("tides.txt").read_text().split()\n',
        "boxes/highest.py": "max(heights)\n",
        "files/tides.txt": "2 5 3",
        "guides/tides.md": "Heights are in metres.\n",
    }
    for name, text in files.items():
        path = tmp_path / "tides" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "tides"
