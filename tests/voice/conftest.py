from tests.screens.conftest import outside_any_checkout  # noqa: F401 (a fixture for every test)
