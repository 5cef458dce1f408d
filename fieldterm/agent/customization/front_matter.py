"""The YAML between two lines of `---` at the top of a Markdown file."""

import re
from functools import lru_cache
from typing import Any

from fieldterm.agent.project.checkout_files import TextFile
from fieldterm.errors import FieldtermError

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_MAX_CHARS = 16_384


@lru_cache(maxsize=512)
def split_front_matter(file: TextFile) -> tuple[dict[str, Any], str]:
    """Return the keys and the body. Scalars stay strings, so a skill may be named `no` or `1.0`."""
    match = _FRONT_MATTER.match(file.text)
    if match is None:
        return {}, file.text
    if len(match[1]) > _MAX_CHARS:
        raise FieldtermError(f"{file.path}: the front matter is over {_MAX_CHARS:,} characters")
    import yaml

    from fieldterm.yaml_text import parse_yaml

    try:
        keys = parse_yaml(match[1]) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 2 if error.problem_mark else 1
        raise FieldtermError(f"{file.path}: line {line} is not YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        cause = str(error).partition("\n")[0]
        raise FieldtermError(f"{file.path}: the front matter is not YAML: {cause}") from None
    if not isinstance(keys, dict):
        raise FieldtermError(f"{file.path}: the front matter must be lines of `key: value`")
    return keys, file.text[match.end() :]
