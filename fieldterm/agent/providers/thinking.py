"""Turns a level of thinking into a request's options: a budget of tokens, or an effort."""

from typing import Any

from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.providers.responses import Message

BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384}
_MIN_BUDGET = 1024
_TOKENS_FOR_ANSWER = 1024


def thinking_options(
    model: Model, info: dict[str, Any], effort: str, max_output_tokens: int
) -> Message:
    """`info` is what litellm knows of the model. A caller's `effort` beats the model's level."""
    level = effort or model.thinking
    if level not in BUDGETS or not _takes_budget(model, info):
        return {"reasoning_effort": "none" if level == "off" else level or None}
    budget = BUDGETS[level]
    # With no known limit, litellm chooses one that leaves room for the answer.
    if limit := max_output_tokens or info.get("max_output_tokens"):
        budget = min(budget, limit - _TOKENS_FOR_ANSWER)
    if budget < _MIN_BUDGET:
        return {}
    return {"thinking": {"type": "enabled", "budget_tokens": budget}, "max_tokens": limit or None}


def lowest_effort(models: Models) -> str:
    """Ollama can turn thinking off. Others may refuse `none`, and `low` can turn thinking on."""
    candidates = models.main_and_fallback()
    if not candidates or not all(model.is_ollama for model in candidates):
        return ""
    return "low" if any("gpt-oss" in model.name for model in candidates) else "none"


def _takes_budget(model: Model, info: dict[str, Any]) -> bool:
    """Newer Claude and Gemini models take only an effort, as does any server with OpenAI's API."""
    if model.provider in ("openai", "openrouter") or model.is_ollama:
        return False
    if model.is_claude:
        return not info.get("supports_adaptive_thinking")
    return "gemini-2.5" in model.name
