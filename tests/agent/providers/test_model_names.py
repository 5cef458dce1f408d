import pytest

from fieldterm.agent.providers import provider
from fieldterm.agent.providers.models import PROVIDERS, Model

HOSTED_EXAMPLES = [
    f"{all_models.prefix}/{all_models.example}" for all_models in PROVIDERS if not all_models.server
]
ON_OPENROUTER = [
    "anthropic/claude-sonnet-5:nitro",
    "anthropic/claude-haiku-4.5",
    "openai/gpt-5.5:online",
    "google/gemini-2.5-pro",
]


@pytest.mark.parametrize("name", [*HOSTED_EXAMPLES, *(f"openrouter/{n}" for n in ON_OPENROUTER)])
async def test_a_hosted_model_is_in_the_price_list(name):
    known = (await provider.load()).model_cost
    facts = next(
        known[all_models] for all_models in Model(name).price_list_names if all_models in known
    )
    assert facts["max_input_tokens"] > 100_000 and facts["input_cost_per_token"] > 0


def test_a_local_model_is_not_taken_for_a_hosted_one():
    assert "gpt-5.5" not in Model("ollama_chat/someone/gpt-5.5:8b").price_list_names
