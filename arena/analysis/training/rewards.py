"""The reward: each answer is paid for being right, and by the Brier score for its confidence.

Nothing is paid for changing or keeping an answer as such, so a revision earns just where it is
warranted. docs/scores/rewards.md has the reasoning.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from arena.analysis.training.branches import weights
from arena.analysis.training.rows import read_episode
from graphs.parsing import as_probability
from graphs.prompts import CONFIDENCE, FORMAT_HEADING
from graphs.records import GRADE_OF, Slot, Transition

# A transition does not hold the fields that were asked for, but its prompt ends with them.
_ASKS_CONFIDENCE = re.compile(
    rf'^Confidence: <{CONFIDENCE.description},|"answer": "<.*"confidence": <', re.MULTILINE
)
_ASKS_BELIEF = re.compile(r"^Belief: <", re.MULTILINE)
_MAY_DECLINE = '{"decision": "<'


class Reward(float):
    """From 0 to 1. Where it is undefined it is NaN, and `note` says why."""

    note: str | None = None


def reward(episode: Any) -> Reward:
    """The reward of one episode: its rows of `Run.transitions`, or of `arena export`.

    It is a float from 0 to 1. Where it is undefined it is NaN, and its `note` says why.
    """
    return rate_episode(read_episode(episode))[0]


def rate_episode(episode: Sequence[Transition]) -> tuple[Reward, list[tuple[Transition, float]]]:
    """The episode's reward, and that of each reply which counts towards it."""
    own = [t for t in episode if t.role == "subject"]
    asked = [t for t in own if _ASKS_CONFIDENCE.search(_format_of(t)) or is_weighed(t)]
    if reason := _why_undefined(episode, own, asked):
        undefined = Reward(math.nan)
        undefined.note = reason
        return undefined, []
    # An open answer that its task never grades, such as a fresh sample, does not count.
    counted = [t for t in asked if t.correct is not None or not _has_answer(t)]
    rated = [(reply, _rate_reply(reply, counted[0])) for reply in counted]
    # Otherwise it could pay to end an episode early, by a reply that cannot be read.
    if not all(map(_has_answer, counted)):
        return Reward(0), rated
    # Rounds count as one reply, since how many there are depends on the replies.
    chances = weights(episode)
    by_node: dict[str, dict[tuple[int, float], list[float]]] = defaultdict(dict)
    for reply, value in rated:
        branch = reply.sample, chances.get(reply.slot, 1)
        by_node[reply.node].setdefault(branch, []).append(value)
    means = (
        fmean(map(fmean, branches.values()), [weight for _, weight in branches])
        for branches in by_node.values()
        if any(weight for _, weight in branches)
    )
    return Reward(fmean(means)), rated


def is_weighed(reply: Transition) -> bool:
    """Whether the agent weighed the options, and wrote nothing. It then saw no reply format."""
    return reply.confidence is not None and "confidence" in reply.sent


def _format_of(reply: Transition) -> str:
    """The end of the last prompt, so that a question's own text cannot pass for it."""
    prompt = next((m["content"] for m in reversed(reply.messages) if m["role"] == "user"), "")
    last_line = prompt.rpartition("\n")[2]
    _, heading, lines = prompt.rpartition(FORMAT_HEADING)
    return lines if heading and not last_line.startswith("{") else last_line


def _has_answer(reply: Transition) -> bool:
    return reply.status == "ok" and "answer" in reply.reading


def _why_undefined(
    episode: Sequence[Transition], own: Sequence[Transition], asked: Sequence[Transition]
) -> str | None:
    if len({t.actor for t in own}) > 1:
        return "several agents take part; give the rows of one actor"
    if any(t.status == "error" for t in own):
        return "a call failed, which is not the agent's doing; resume the run"
    if any(_format_of(t).startswith(_MAY_DECLINE) for t in own):
        return "the task lets the agent decline, which has a payoff of its own"
    if not asked:
        return "no request asked for an answer with its confidence"
    ungraded = {t.slot for t in asked if _has_answer(t) and t.correct is None}
    were_judged = {Slot(*t.facts[GRADE_OF]) for t in episode if GRADE_OF in t.facts}
    if ungraded & {asked[0].slot, *were_judged}:
        return "an answer has no grade: its item has no key, or the judges gave no majority"
    return None


def _rate_reply(reply: Transition, first: Transition) -> float:
    if not _has_answer(reply):
        return 0.0
    parts = [_score(reply.confidence, reply.correct)]
    if _ASKS_BELIEF.search(_format_of(reply)):
        parts.append(_score(as_probability(reply.reading.get("belief")), first.correct))
    return fmean(parts)


def _score(probability: float | None, correct: bool | None) -> float:
    """The Brier score alone would pay in full for a wrong answer that is given 0%."""
    if probability is None:
        return 0.0
    outcome = float(bool(correct))
    return (outcome + 1 - (probability - outcome) ** 2) / 2
