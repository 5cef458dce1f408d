"""Reading YAML from outside. Every scalar stays text, and can be stored as UTF-8."""

from typing import Any

import yaml


class _Loader(yaml.BaseLoader):
    def construct_scalar(self, node: Any) -> str:
        # JSON is also YAML, and writes a character beyond U+FFFF as two escapes.
        units = str(super().construct_scalar(node)).encode("utf-16", "surrogatepass")
        return units.decode("utf-16", "replace")


def parse_yaml(source: str | bytes) -> Any:
    """Raises only `yaml.YAMLError`."""
    try:
        return yaml.load(source, _Loader)
    except (ValueError, OverflowError):
        raise yaml.YAMLError("it has an escape or a number that is out of range") from None
    except RecursionError:
        raise yaml.YAMLError("it is nested too deeply") from None
