from tests.engine.conftest import boxes  # noqa: F401
