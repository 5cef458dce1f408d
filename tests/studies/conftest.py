from tests.agent.conftest import harness  # noqa: F401
from tests.engine.conftest import boxes  # noqa: F401
