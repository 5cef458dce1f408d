from tests.agent.conftest import desk  # noqa: F401
