"""Any model that LiteLLM can call."""

import os
import warnings
from typing import Any

from arena.agents.remote import CallError, RemoteAgent, check_url, configured_key
from arena.options import AgentOptions
from graphs.seeding import digest
from tasks.errors import InputError

# Left alone, the import downloads a price list and reads a `.env` file.
_QUIET_IMPORT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",
}


def _import_litellm() -> Any:
    for name, value in _QUIET_IMPORT.items():
        os.environ.setdefault(name, value)
    # Its type definitions set off a dozen of these, none of which a user can act on.
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier", UserWarning)
    import litellm

    litellm.suppress_debug_info = True
    return litellm


class ProviderAgent(RemoteAgent):
    def __init__(self, model: str, options: AgentOptions, timeout: float) -> None:
        super().__init__(model, options, timeout)
        self._litellm = _import_litellm()
        base_url = options.base_url and check_url(options.base_url)
        try:
            _, provider, _, _ = self._litellm.get_llm_provider(model)
        except self._litellm.BadRequestError:
            raise InputError(
                f"Unknown agent {model!r}. Give PROVIDER/MODEL as LiteLLM names it "
                "(openai/gpt-4.1), MODEL@URL, file.py:name, sim:NAME or local."
            ) from None
        prefix = provider.upper().removesuffix("_CHAT")
        moved = [os.environ.get(f"{prefix}_{name}") for name in ("API_BASE", "BASE_URL")]
        self.endpoint = f"endpoint {digest(moved)}" if any(moved) and not base_url else None
        """Marks an endpoint that the environment sets. The URL itself may hold a secret."""
        key = configured_key(options)
        if provider == "openai" and not key:
            key = self._openai_placeholder(model, bool(base_url or self.endpoint))
        self._arguments = {
            "api_key": key,
            "api_base": base_url,
            "timeout": timeout,
            # LiteLLM's retries would multiply ours, and a dropped setting changes the experiment.
            "num_retries": 0,
            "max_retries": 0,
            "drop_params": False,
        }

    def _openai_placeholder(self, model: str, is_elsewhere: bool) -> str | None:
        """The OpenAI client insists on some key, even for a local server that wants none."""
        if os.environ.get("OPENAI_API_KEY") or self._litellm.api_key or self._litellm.openai_key:
            return None
        if is_elsewhere:
            return "none"
        raise InputError(f"{model} needs a key. Set OPENAI_API_KEY.")

    async def send(self, payload: dict[str, Any]) -> Any:
        try:
            response = await self._litellm.acompletion(**payload, **self._arguments)
        except Exception as error:
            # LiteLLM's errors have no common base class.
            headers = getattr(error, "litellm_response_headers", None) or {}
            status = getattr(error, "status_code", None)
            raise CallError(f"{error!s:.2000}", status, headers.get("retry-after")) from error
        completion = response.model_dump(warnings=False)
        if completion.get("usage"):
            completion["usage"]["cost"] = response._hidden_params.get("response_cost")
        for choice in completion.get("choices", ()):
            extras = choice["message"].get("provider_specific_fields") or {}
            choice["message"].setdefault("refusal", extras.get("refusal"))
            # LiteLLM reports a provider's "error" as "stop".
            native = choice.get("provider_specific_fields") or {}
            if native.get("native_finish_reason") == "error":
                choice["finish_reason"] = "error"
        return completion

    async def close(self) -> None:
        from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER

        await GLOBAL_LOGGING_WORKER.flush()
        await GLOBAL_LOGGING_WORKER.stop()
