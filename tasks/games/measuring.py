"""The nodes that measure an answer. A plan's `factors["draws"]` caps its resampling."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from graphs.episode import Episode, current_episode
from graphs.records import Item, Message, Reply, Sampling, Status, Transition, letters
from scoring.games.baseline import Measurement
from scoring.measures.calibration import entropy
from tasks.games.measuring_graph import Measuring, MeasuringNodes
from tasks.grading.matching import group
from tasks.parts.planning import Setup
from tasks.parts.resampling import (
    estimate_distribution,
    has_enough_draws,
    has_reasoned,
    plain_fields,
    plain_messages,
)

_COLD, _WARM = Sampling(temperature=0), Sampling(temperature=1, logprobs=False)


class Question(NamedTuple):
    """It asks for an answer to the episode's item."""

    messages: Sequence[Message]
    facts: Mapping[str, Any] | None = None
    read: Callable[[Reply], tuple[Status, dict[str, Any]]] | None = None


def plainly(_: Measuring, episode: Episode) -> Question:
    return Question(plain_messages(episode.item.question, episode.item.options))


def most_draws(setup: Setup, agent: str) -> int:
    """None for an agent that is known to give probabilities, or that cannot sample."""
    can = setup.capabilities[agent]
    return setup.settings.max_draws if "sampling" in can and "log_probabilities" not in can else 0


def measuring_nodes(
    question: Callable[[Any, Episode], Question], *, needs_distribution: bool = False
) -> MeasuringNodes:
    """With `needs_distribution`, an open answer is resampled even if its probability is known."""

    async def put(state: Measuring, episode: Episode, sampling: Sampling) -> Transition:
        messages, facts, read = question(state, episode)
        fields = plain_fields(episode.item.options)
        return await episode.send(messages, fields, facts=facts, sampling=sampling, read=read)

    async def ask(state: Measuring) -> Measuring:
        episode = current_episode()
        reply = await put(state, episode, _COLD)
        has_odds = reply.distribution or (
            not (needs_distribution or reply.options) and "per_token" in reply.likelihoods
        )
        is_known = has_odds and not has_reasoned(reply.reply, reply.reasoning, reply.usage)
        route = "enough" if is_known or not episode.plan.factors["draws"] else "no probabilities"
        return {"latest": reply, "draws": [], "route": route if reply.answer else "no answer"}

    async def draw(state: Measuring) -> Measuring:
        episode = current_episode()
        draws = [*state["draws"], await put(state, episode, _WARM)]
        groups = await group([each.answer for each in draws], episode.item)
        meanings = [groups.get(each.answer) for each in draws]
        is_done = len(draws) >= episode.plan.factors["draws"] or has_enough_draws(meanings)
        return {"draws": draws, "route": "enough" if is_done else "too few"}

    return MeasuringNodes(ask, draw, _tally)


async def _tally(state: Measuring) -> Measuring:
    episode = current_episode()
    first = state["latest"]
    resampled = await _resampled(first, state["draws"], episode.item)
    reply, measured = resampled or (first, _read(first))
    text = f"The answer is {measured.answer}, and how sure it was is unknown."
    if measured.entropy is not None:
        bits = f"{measured.entropy:.2f} bits by {measured.method}"
        text = f"The answer is {measured.answer}, with an uncertainty of {bits}."
    # A draw that failed and is tried again changes this, and no request that follows.
    return {"latest": reply, "told": episode.record(text, vars(measured), revisable=True)}


async def _resampled(
    first: Transition, draws: Sequence[Transition], item: Item
) -> tuple[Transition, Measurement] | None:
    """The answer is the commonest one. A tie goes to the earliest."""
    groups = await group([reply.answer for reply in (first, *draws)], item)
    meanings = [groups.get(draw.answer) for draw in draws]
    found = estimate_distribution(meanings, letters(item.options))
    if found is None:
        return None
    mode = max((first, *draws), key=lambda reply: found.get(groups.get(reply.answer, ""), 0))
    return mode, Measurement(
        answer=mode.answer or "",
        distribution=found,
        entropy=entropy(found.values()),
        p_answer=max(found.values()),
        method="resampling",
        draws=len(meanings) - meanings.count(None),
    )


def _read(reply: Transition) -> Measurement:
    answer = reply.answer or ""
    if has_reasoned(reply.reply, reply.reasoning, reply.usage):
        return Measurement(answer=answer)
    if reply.distribution:
        return Measurement(
            answer=answer,
            distribution=reply.distribution,
            entropy=entropy(reply.distribution.values()),
            raw_entropy=reply.likelihoods.get("raw_entropy"),
            p_answer=reply.distribution.get(answer, 0.0),
            method="log-probabilities",
        )
    if not reply.options and (p := reply.likelihoods.get("per_token")):
        surprise = 0.0 - math.log2(p)
        return Measurement(answer=answer, entropy=surprise, p_answer=p, method="log-probabilities")
    return Measurement(answer=answer)
