"""Reading a compatible server's list of models."""

import pytest

from fieldterm.agent.providers.model_list import list_models
from fieldterm.agent.providers.models import Model
from fieldterm.errors import FieldtermError


async def test_the_names_are_listed_with_the_key(provider):
    provider.models_reply = 200, b'{"data": [{"id": "b", "object": "model"}, {"id": "a"}]}'
    assert await list_models(Model("openai/", provider.base("openai") + "/", "k")) == ["a", "b"]
    assert await list_models(Model("ollama_chat/", provider.base("ollama"))) == ["a", "b"]
    assert provider.keys == ["Bearer k", None]


@pytest.mark.parametrize(
    ("status", "body", "problem"),
    [
        (200, b"<html>Sign in</html>", "answered, but not with a list of models"),
        (200, b'{"error": "no"}', "answered, but not with a list of models"),
        (200, b'{"data": [{"id": "\xff"}]}', "answered, but not with a list of models"),
        (200, b'{"data": null}', "has no models"),
        (200, b'{"data": [{"id": "a\\u001b[2J"}]}', "control character"),
        (200, b" " * (9 << 20), "too much"),
        (401, b"", "needs a key"),
        (302, b"", "answered /v1/models with HTTP 302"),
    ],
    ids=range(8),
)
async def test_a_bad_reply_is_reported_as_such(provider, status, body, problem):
    provider.models_reply = status, body
    with pytest.raises(FieldtermError, match=problem):
        await list_models(Model("openai/", provider.base("openai")))
