"""Give a user's parameters, and a reply's schema, to the LangChain chat models in a chain."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.retry import RunnableRetry

from arena.agents.model_params import ModelParams, merged
from arena.agents.python.model_settings import each_model, models_in
from arena.agents.remote.ollama import ollama_body
from graphs.records import Sampling
from tasks.errors import InputError

_OPENAI, _OLLAMA = "BaseChatOpenAI", "ChatOllama"


class ModelArguments:
    """Refuses at once what would not be sent."""

    def __init__(self, runnable: Any, params: ModelParams) -> None:
        self._params = params
        self._name = params.model
        self._ollama_clients: dict[int, Any] = {}
        """By the id of a model's own client, a model whose clients also send the headers."""
        if not (models := models_in(runnable)):
            raise InputError(
                f"Arena cannot give parameters or structured output to {self._name}, as it cannot "
                "reach a model inside a graph's node or a function. Set them where you build the "
                "model. To give them to other agents only, write --param LABEL.KEY=VALUE."
            )
        if params.is_structured and _calls_in_series(runnable) > 1:
            raise InputError(
                f"{self._name} calls several models, so Arena cannot tell which should give "
                "structured output. Use with_structured_output on that one."
            )
        for model, bound in models:
            if params.is_structured:
                self._check_schema(model, bound)
            if _is_a(model, _OPENAI):
                self._check_payload(model)
            self._change(Sampling(), model, bound)

    def add_to(self, runnable: Any, sampling: Sampling) -> Any:
        """A copy for one request."""
        return each_model(runnable, partial(self._change, sampling), {})

    def _check_schema(self, model: Any, bound: Mapping[str, Any]) -> None:
        if not (_is_a(model, _OPENAI) or _is_a(model, _OLLAMA)):
            raise InputError(
                f"Arena cannot ask a {type(model).__name__} for structured output. Use its "
                f"with_structured_output in {self._name}, or give the model as PROVIDER/MODEL."
            )
        own = {**vars(model), **getattr(model, "model_kwargs", {}), **bound}
        if any(own.get(name) for name in ("response_format", "format", "tools")):
            raise InputError(
                f"{self._name} has tools or a format of its own. Turn structured output off for it."
            )

    def _check_payload(self, model: Any) -> None:
        """It drops some fields for some models and APIs, and never sends those of its client."""

        def payload(name: str, value: Any) -> Any:
            update = {name: value, "model_kwargs": {}}
            return model.model_copy(update=update)._get_request_payload("?")

        for name, value in self._params.body(Sampling()).items():
            if name in type(model).model_fields and payload(name, value) == payload(name, None):
                raise self._not_sent(name, model)

    def _change(self, sampling: Sampling, model: Any, bound: dict[str, Any]) -> Any:
        if _is_a(model, _OPENAI):
            arguments = self._for_openai(sampling, model, bound)
        elif _is_a(model, _OLLAMA):
            model, arguments = self._with_headers(model), self._for_ollama(sampling, model, bound)
        else:
            fields = self._for_another(sampling, model)
            bound.update({name: value for name, value in fields.items() if name in bound})
            return model.model_copy(update=fields)
        # The arguments of an outer binding would override these.
        bound.update({name: value for name, value in arguments.items() if name in bound})
        return model.bind(**arguments)

    def _for_openai(
        self, sampling: Sampling, model: Any, bound: Mapping[str, Any]
    ) -> dict[str, Any]:
        """What is no field of the model goes in `extra_body`, as its client would refuse it."""
        body, version = self._params.body(sampling), self._params.api_version
        extra, known = body.pop("extra_body", {}), (*type(model).model_fields, "response_format")
        arguments = {name: body.pop(name) for name in known if name in body}
        tables = {
            "extra_body": body | extra,
            "extra_headers": self._params.headers,
            "extra_query": {"api-version": version} if version else {},
        }
        own = {"extra_body": model.extra_body, **model.model_kwargs, **bound}
        return arguments | {n: merged(own.get(n) or {}, new) for n, new in tables.items() if new}

    def _for_ollama(
        self, sampling: Sampling, model: Any, bound: Mapping[str, Any]
    ) -> dict[str, Any]:
        body = ollama_body(self._params, sampling)
        if unknown := body.keys() - {"options", "think", "keep_alive", "format"}:
            raise self._not_sent(min(unknown), model)
        # This argument replaces all the options that the model has as fields.
        own = bound.get("options") or model._chat_params([], bound.get("stop"))["options"]
        body["options"] = {**own, **body["options"]}
        return {"reasoning" if name == "think" else name: value for name, value in body.items()}

    def _with_headers(self, model: Any) -> Any:
        """Ollama's client takes headers only when it is built."""
        if not self._params.headers:
            return model
        if id(model._client) not in self._ollama_clients:
            update: dict[str, Any] = {"validate_model_on_init": False}
            for name in ("sync_client_kwargs", "async_client_kwargs"):
                own = (model.client_kwargs or {}) | (getattr(model, name) or {})
                update[name] = merged(own, {"headers": self._params.headers})
            self._ollama_clients[id(model._client)] = model.model_copy(update=update)._set_clients()
        clients, model = self._ollama_clients[id(model._client)], model.model_copy()
        model._client, model._async_client = clients._client, clients._async_client
        return model

    def _for_another(self, sampling: Sampling, model: Any) -> dict[str, Any]:
        """The fields that it declares. Its client is built by now, and so takes nothing new."""
        out_of_reach = (*BaseChatModel.model_fields, "extra_headers", "api_version")
        for name in self._params.given:
            if name not in type(model).model_fields or name in out_of_reach:
                raise self._not_sent(name, model)
        return self._params.body(sampling)

    def _not_sent(self, name: str, model: Any) -> InputError:
        return InputError(
            f"The {type(model).__name__} of {self._name} would not send the parameter {name}. "
            "Take it out, or set it where you build the model."
        )


def _is_a(model: Any, class_name: str) -> bool:
    """By name, as the integrations are not among Arena's dependencies."""
    return any(kind.__name__ == class_name for kind in type(model).__mro__)


def _calls_in_series(part: Any) -> int:
    """A model's fallbacks only stand in for it."""
    if isinstance(part, RunnableWithFallbacks):
        return max(map(_calls_in_series, part.runnables))
    if isinstance(part, RunnableSequence):
        return sum(map(_calls_in_series, part.steps))
    if isinstance(part, RunnableBinding | RunnableRetry):
        return _calls_in_series(part.bound)
    return len(models_in(part))
