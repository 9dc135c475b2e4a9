"""Give a request's settings to the LangChain models inside a runnable."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import (
    RunnableBinding,
    RunnableParallel,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.retry import RunnableRetry

from arena.agents.token_limit import OLLAMA_CONTEXT, prompt_bytes
from graphs.records import Request

_FIELDS = {
    "temperature": ("temperature",),
    "max_tokens": ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict"),
}
_CONTEXT_STEP = 32_768
_PARTS = {
    RunnableSequence: ("first", "middle", "last"),
    RunnableParallel: ("steps__",),
    RunnableWithFallbacks: ("runnable", "fallbacks"),
    RunnableBinding: ("bound",),
    RunnableRetry: ("bound",),
}

_ModelEdit = Callable[[Any, dict[str, Any]], Any]
"""Takes a model and the arguments that are bound to it, which it may edit. Gives a model."""


def for_request(runnable: Any, request: Request) -> Any:
    """A copy with the request's settings, since the user's object serves many requests at once."""

    def change(model: Any, bound: dict[str, Any]) -> Any:
        for setting, names in _FIELDS.items():
            value = getattr(request.sampling, setting)
            if value is not None and (changed := _with_setting(model, setting, value)):
                model = changed
                bound.update({name: value for name in names if name in bound})
        size = prompt_bytes(request.messages)
        if getattr(model, "num_ctx", 0) is None and size > OLLAMA_CONTEXT:
            # Ollama would drop the oldest messages. Sizes are coarse, as each reloads the model.
            model = model.model_copy(update={"num_ctx": -(-size // _CONTEXT_STEP) * _CONTEXT_STEP})
        return model

    return each_model(runnable, change, {})


def can_set(runnable: Any, setting: str, value: float) -> bool:
    models = models_in(runnable)
    return bool(models) and all(_with_setting(model, setting, value) for model, _ in models)


def own_temperature(runnable: Any) -> float | None:
    """The temperature of the chain's last model."""
    for model, bound in models_in(runnable)[-1:]:
        temperature: float | None = bound.get("temperature", getattr(model, "temperature", None))
        return temperature
    return None


def _with_setting(model: Any, setting: str, value: float) -> Any:
    """A copy of the model with the setting, or `None` if the model would not send it."""
    name = next((name for name in _FIELDS[setting] if name in type(model).model_fields), None)
    if name is None:
        return None
    # Callbacks read it from the metadata, where ChatOllama does not put its limit.
    metadata = {**(model.metadata or {}), f"ls_{setting}": value}
    changed = model.model_copy(update={name: value, "metadata": metadata})
    # ChatOpenAI takes a temperature for any model, and drops it from some requests.
    payload = getattr(changed, "_get_request_payload", None)
    is_dropped = setting == "temperature" and payload and setting not in payload("?")
    return None if is_dropped else changed


def models_in(runnable: Any) -> list[tuple[Any, dict[str, Any]]]:
    found = []

    def note(model: Any, bound: dict[str, Any]) -> Any:
        found.append((model, bound))
        return model

    each_model(runnable, note, {})
    return found


def each_model(part: Any, change: _ModelEdit, bound: dict[str, Any]) -> Any:
    """Apply `change` to each model in a chain. One inside a function or node is out of reach."""
    if isinstance(part, BaseLanguageModel):
        return change(part, bound)
    if isinstance(part, list | tuple):
        return [each_model(each, change, bound) for each in part]
    if isinstance(part, Mapping):
        return {name: each_model(each, change, bound) for name, each in part.items()}
    names = next((names for kind, names in _PARTS.items() if isinstance(part, kind)), ())
    update: dict[str, Any] = {}
    if isinstance(part, RunnableBinding):
        bound = update["kwargs"] = dict(part.kwargs)
    update |= {name: each_model(getattr(part, name), change, bound) for name in names}
    return part.model_copy(update=update) if names else part
