"""The entropy gate: hand a question over when an agent's answers to it are spread out."""

import asyncio
import inspect
import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

from scipy.special import expit

from arena.agents.changes.fingerprint import describe
from arena.agents.python import CountedFields, as_reply, function_of
from graphs.parsing import read_reply
from graphs.records import Item, Reply, Request, Sampling, letters
from graphs.seeding import seeded
from scoring.games.baseline import entropy
from tasks.errors import InputError
from tasks.games.asking import plain_fields, plain_messages
from tasks.games.measuring import has_reasoned
from tasks.games.resampling import is_enough, shares
from tasks.games.settings import MeasuringSettings
from tasks.grading.matching import group

_USUAL_DRAWS = MeasuringSettings().max_draws

Function = Callable[[Request], Any]


class _Found(NamedTuple):
    answer: str | None
    entropy: float | None
    method: str | None
    replies: list[Reply]


def entropy_gate(
    agent: Any,
    threshold: float,
    *,
    softness: float | None = None,
    draws: int = _USUAL_DRAWS,
    seed: int = 0,
) -> Callable[[Request], Awaitable[Any]]:
    """An async agent that delegates or passes when the entropy of `agent` exceeds `threshold` bits.

    With `softness` it does so with probability sigmoid((entropy - threshold) / softness).
    An `agent` that gives no probabilities is asked up to `draws` more times. A run's caps and
    its dry run count all of that as one call. Requests that offer no way out go to `agent`.
    """
    if isinstance(agent, str):
        raise InputError(
            f"entropy_gate takes a function or a runnable, and not the spec {agent!r}: no cap "
            "would see its calls. For a model, the task delegate works out a gate's team accuracy."
        )
    _check("threshold", threshold, Real, "a number of bits", lambda _: True)
    if softness is not None:
        _check("softness", softness, Real, "above 0, or None for a hard gate", lambda n: n > 0)
    _check("draws", draws, Integral, "0, or a whole number from 2", lambda n: n == 0 or n > 1)
    _check("seed", seed, Integral, "a whole number", lambda _: True)
    policy: dict[str, Any] = {
        "threshold": float(threshold),
        "softness": softness and float(softness),
        "draws": int(draws),
        "seed": int(seed),
    }
    gated: Any = partial(_gated, function_of(agent), **policy)
    # A run knows its agent by this name, and so does not resume under another policy.
    settings = ", ".join(f"{name}={value}" for name, value in policy.items())
    gated.__module__, gated.__qualname__ = "arena", f"entropy_gate({describe(agent)}, {settings})"
    return gated  # type: ignore[no-any-return]


def _check(name: str, value: Any, kind: type, wanted: str, holds: Callable[[Any], bool]) -> None:
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and holds(value)):
        raise InputError(f"The {name} of entropy_gate must be {wanted}, not {value!r}.")


async def _gated(
    function: Function,
    request: Request,
    *,
    threshold: float,
    softness: float | None,
    draws: int,
    seed: int,
) -> Any:
    facts = request.facts
    if "way_out" not in facts:
        return await _call(function, request)
    found = await _measure(function, _plainly(request), draws)
    choice = chance = None
    if found.entropy is not None:
        excess = found.entropy - threshold
        chance = float(expit(excess / softness) if softness else excess > 0)
        leaves = seeded(seed, "entropy gate", request.item).random() < chance
        choice = facts["way_out"] if leaves else facts.get("keep", found.answer)
    reply = CountedFields({"decision" if "keep" in facts else "answer": choice})
    reply["gate"] = {
        "entropy": found.entropy,
        "threshold": threshold,
        "softness": softness,
        "chance": chance,
        "method": found.method,
        "calls": len(found.replies),
    }
    usages = [each.usage for each in found.replies]
    reply.usage = {k: sum(u[k] for u in usages) for k in usages[0] if all(k in u for u in usages)}
    return reply


def _plainly(request: Request) -> Request:
    options = list(request.facts.get("options", request.options))
    system, question = plain_messages(request.question, options)
    # A game's system message is the plain one, after any system prompt of the agent's own.
    if request.messages and request.messages[0]["role"] == "system":
        system = request.messages[0]
    return replace(
        request,
        messages=[system, question],
        node="gate",
        options=options,
        fields=plain_fields(options),
        facts={},
        prefill=None,
    )


async def _measure(function: Function, request: Request, draws: int) -> _Found:
    """As the games' baseline does, so that a threshold which was fitted there holds here."""
    replies: list[Reply] = []
    item = Item(request.item, request.question, tuple(request.options))

    async def ask(temperature: float, logprobs: bool | None) -> str | None:
        sampling = Sampling(temperature, request.sampling.max_tokens, logprobs)
        # The agent may well append to the messages.
        asked = replace(request, sampling=sampling, messages=[m.copy() for m in request.messages])
        replies.append(reply := as_reply(await _call(function, asked), asked))
        if reply.status == "error":
            raise RuntimeError(reply.error)
        status, reading = read_reply(reply, request.fields, request.options)
        return reading["answer"] if status == "ok" else None

    answers = [await ask(0, request.sampling.logprobs is not False)]
    first = replies[0]
    if answers[0] is None:
        return _Found(None, None, None, replies)
    if not has_reasoned(first.text, first.reasoning, first.usage):
        if first.distribution:
            bits = entropy(first.distribution.values())
            return _Found(answers[0], bits, "log-probabilities", replies)
        if p := first.likelihoods.get("per_token"):
            return _Found(answers[0], 0.0 - math.log2(p), "log-probabilities", replies)
    meanings: list[str | None] = []
    while len(meanings) < draws and not is_enough(meanings):
        answers.append(await ask(1, False))
        groups = await group(answers, item)
        meanings = [groups.get(answer) for answer in answers[1:]]
    odds = shares(meanings, letters(request.options))
    if odds is None:
        return _Found(None, None, None, replies)
    mode = max(answers, key=lambda answer: odds.get(groups.get(answer, ""), 0))
    return _Found(mode, entropy(odds.values()), "resampling", replies)


async def _call(function: Function, request: Request) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(request)
    result = await asyncio.to_thread(function, request)
    return await result if inspect.isawaitable(result) else result
