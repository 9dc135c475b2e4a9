"""Send a model the settings that it accepts, and never leave one out in silence."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from arena.agents.failures import CallError, Cause
from arena.agents.remote.diagnosis import UNROUTABLE
from graphs.records import Sampling

_ALTERNATIVES, _FEWER_ALTERNATIVES = 20, 5
_OPTIONAL = {
    "temperature": re.compile(r"temperature", re.IGNORECASE),
    "logprobs": re.compile(r"log[-_ ]?prob", re.IGNORECASE),
}
_UNSUPPORTED = re.compile(
    r"unsupported|not (?:be )?(?:support|allow|permit|enabl|avail|implement|use)|n't support"
    r"|unrecogni[sz]ed|unknown|unexpected|deprecated|\bonly\b",
    re.IGNORECASE,
)
# Of a temperature, these words would mean the user's mistake.
_UNWELCOME = re.compile(r"invalid|cannot|can't|disabled|incompatible|must be", re.IGNORECASE)
_TOO_MANY = re.compile(r"less than|greater than|at most|between|range|exceed|<=", re.IGNORECASE)
_RENAME_THE_LIMIT = re.compile(r"use\W+max_completion_tokens", re.IGNORECASE)


class AcceptedSettings:
    """What one model has turned out to take."""

    def __init__(self, model: str, warn: Callable[[str], None]) -> None:
        self._model = model
        self._warn = warn
        self._limit_name = "max_tokens"
        self._alternatives = _ALTERNATIVES
        self._refused: set[str] = set()

    def to_send(self, sampling: Sampling, limit: int | None) -> dict[str, Any]:
        settings: dict[str, Any] = {self._limit_name: limit} if limit else {}
        wanted = set(_wanted(sampling)) - self._refused
        if "temperature" in wanted:
            settings["temperature"] = sampling.temperature
        if "logprobs" in wanted:
            settings |= {"logprobs": True, "top_logprobs": self._alternatives}
        return settings

    def omitted(self, sampling: Sampling, sent: Mapping[str, Any]) -> list[str]:
        """Judged by what went out, since LiteLLM can be set to drop a setting by itself."""
        names = [name for name in _wanted(sampling) if not _OPTIONAL[name].search(" ".join(sent))]
        for name in names:
            self.refuse(name, "LiteLLM left it out.")
        return names

    def learn_from(self, error: CallError, asked: Mapping[str, Any]) -> bool:
        """Whether the error is about a setting, which the next attempt will change."""
        complaint = error.complaint
        if error.cause not in (Cause.REJECTED, Cause.NO_ACCESS):
            # Some servers call a parameter that they lack an error of their own.
            lacks = _OPTIONAL["logprobs"].search(complaint) and _UNSUPPORTED.search(complaint)
            is_lacking = bool(lacks) and error.cause is Cause.SERVER_ERROR and "logprobs" in asked
            return self._refuse_all(["logprobs"] * is_lacking, error)
        if "max_tokens" in asked and _RENAME_THE_LIMIT.search(complaint):
            self._limit_name = "max_completion_tokens"
            return True
        if re.search(UNROUTABLE, complaint):
            # Far fewer providers have log-probabilities than have a temperature.
            return self._refuse_all(
                [n for n in ("logprobs", "temperature") if n in asked][:1], error
            )
        named = [n for n, words in _OPTIONAL.items() if n in asked and words.search(complaint)]
        too_many = _TOO_MANY.search(complaint)
        if too_many and "logprobs" in named and asked["top_logprobs"] > _FEWER_ALTERNATIVES:
            self._alternatives = _FEWER_ALTERNATIVES
            return True
        if not too_many and _UNSUPPORTED.search(complaint):
            return self._refuse_all(named, error)
        # A temperature out of range is the user's mistake, and stays an error.
        is_unwelcome = "logprobs" in named and bool(too_many or _UNWELCOME.search(complaint))
        return self._refuse_all(["logprobs"] * is_unwelcome, error)

    def _refuse_all(self, names: list[str], error: CallError) -> bool:
        for name in names:
            self.refuse(name, str(error))
        return bool(names)

    def refuse(self, name: str, reason: str) -> None:
        if name not in self._refused:
            self._refused.add(name)
            self._warn(
                f"{self._model} refuses {name}. Going on without it, "
                f"as the trace and the scores will say. {reason}"
            )


def _wanted(sampling: Sampling) -> list[str]:
    is_set = {"temperature": sampling.temperature is not None, "logprobs": sampling.logprobs}
    return [name for name in _OPTIONAL if is_set[name]]
