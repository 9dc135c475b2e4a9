"""Hand a user's parameters to LiteLLM, which translates them, and see that it drops none."""

import json
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

import httpx

from arena.agents.errors import CallError, Cause
from arena.agents.model_params import ModelParams, merged, plain_name
from graphs.records import Sampling
from tasks.errors import InputError

_LOCATION = ("aws_region_name", "vertex_project", "vertex_location")
"""Those of LiteLLM's own arguments that a user may set."""
_TURNED_OFF = ("none", "default", {"type": "disabled"})
"""For some providers these translate to nothing."""
_ANY_SCHEMA = {
    "type": "object",
    "properties": {"answer": {"type": "string"}},
    "required": ["answer"],
    "additionalProperties": False,
}


class TranslatedParams:
    def __init__(
        self, litellm: Any, params: ModelParams, name: str, provider: str, *, is_unlisted: bool
    ) -> None:
        """`is_unlisted`: LiteLLM's table says nothing of this model, or of its endpoint."""
        self._litellm = litellm
        self._params = params
        self._name = name
        self._provider = provider
        self._as_written: list[str] = []
        """Those that bypass LiteLLM's check, and are left to the server to accept."""
        self._expected: list[str] = []
        """Those that keep their names, and so can be found in the request."""
        if params.given or params.is_structured:
            self._check_api_version()
            self._check(is_unlisted)

    def _check_api_version(self) -> None:
        if self._params.api_version and not self._provider.startswith(
            ("azure", "openai", "anthropic")
        ):
            raise InputError(
                f"LiteLLM has no api_version for {self._params.model}. Take it out, or give a "
                "base_url that names the version."
            )

    def _check(self, is_unlisted: bool) -> None:
        from litellm.types.utils import all_litellm_params

        litellm, model = self._litellm, self._params.model
        schema = _ANY_SCHEMA if self._params.is_structured else None
        body = self._params.body(Sampling(json_schema=schema))
        self._expected += body.pop("extra_body", {})
        body = {name: value for name, value in body.items() if name not in _LOCATION}
        if own := [name for name in body if name in all_litellm_params]:
            raise InputError(
                f"{own[0]} is an option of LiteLLM itself, and would not be sent to {model}. "
                f"To send it, give it as extra_body.{own[0]}."
            )
        is_openai = self._provider in ("openai", "azure")
        if is_unlisted and (is_openai or self._provider in litellm.openai_compatible_providers):
            self._as_written = [n for n in body if isinstance(self._translated({n: body[n]}), str)]
        self._expected += [
            name
            for name in body
            if is_openai
            or name in self._as_written
            or name not in litellm.OPENAI_CHAT_COMPLETION_PARAMS
        ]
        body = {name: value for name, value in body.items() if name not in self._as_written}
        whole = self._translated(body)
        if isinstance(whole, str):
            raise InputError(
                f"{model} cannot take its parameters. {whole} Give the parameter to other agents "
                "only, or put it in extra_body to send it as it is."
            )
        for name, value in body.items():
            rest = {other: each for other, each in body.items() if other != name}
            if value not in _TURNED_OFF and self._translated(rest) == whole:
                raise InputError(self._dropped(name))

    def _translated(self, body: Mapping[str, Any]) -> dict[str, Any] | str:
        """The provider's own parameters, or else why there are none."""
        try:
            return dict(
                self._litellm.get_optional_params(
                    self._name,
                    custom_llm_provider=self._provider,
                    drop_params=False,
                    **deepcopy(body),
                )
            )
        except Exception as error:
            # Its advice, to set drop_params, is not for Arena's users.
            return str(error).partition("To drop ")[0].strip()

    def _dropped(self, name: str) -> str:
        if name == "response_format":
            return f"LiteLLM would not ask {self._params.model} for structured output. Turn it off."
        return (
            f"LiteLLM would not send {name} to {self._params.model}. Take it out, or give the "
            "provider's own name for it in extra_body."
        )

    def arguments(self, sampling: Sampling, extra_body: Mapping[str, Any]) -> dict[str, Any]:
        """For one call. They are a copy, since LiteLLM edits what it is given."""
        body = deepcopy(self._params.body(sampling))
        as_written = {name: body.pop(name) for name in self._as_written if name in body}
        if extra := merged(merged(extra_body, as_written), body.pop("extra_body", {})):
            body["extra_body"] = extra
        if self._params.headers:
            body["extra_headers"] = dict(self._params.headers)
        if self._params.api_version and self._provider.startswith("azure"):
            body["api_version"] = self._params.api_version
        return body

    def complete(self, request: httpx.Request) -> None:
        """Add what LiteLLM left out of a request that is about to leave, or else stop it."""
        if not self._params.given or not (names := _names_in_a_chat(request)):
            return
        for name in self._expected:
            # The Responses API has `reasoning.effort` for `reasoning_effort`.
            is_renamed = name == "reasoning_effort" and "effort" in names
            is_there = plain_name(name) in names or is_renamed
            if not is_there and name != "response_format":
                raise CallError(Cause.BAD_PARAMETER, self._dropped(name), sent=False)
        for name, value in self._params.headers.items():
            if name.lower() == "anthropic-beta":
                # LiteLLM adds those that the request needs, and removes any that it does not know.
                both = f"{request.headers.get(name, '')},{value}".replace(" ", "").split(",")
                value = ",".join(dict.fromkeys(filter(None, both)))
            request.headers[name] = value
        if (version := self._params.api_version) and self._provider.startswith("anthropic"):
            request.headers["anthropic-version"] = version
        elif version:
            request.url = request.url.copy_set_param("api-version", version)


def _names_in_a_chat(request: httpx.Request) -> set[str]:
    """Empty for another kind of request, such as one for a token."""
    try:
        body = json.loads(request.content)
    except (ValueError, httpx.RequestNotRead):
        return set()
    is_a_chat = isinstance(body, dict) and {"messages", "contents", "input", "prompt"} & set(body)
    return set(map(plain_name, _names(body))) if is_a_chat else set()


def _names(table: Mapping[str, Any]) -> Iterator[str]:
    for name, value in table.items():
        yield name
        if isinstance(value, Mapping):
            yield from _names(value)
