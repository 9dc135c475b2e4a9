"""The reward: each answer is paid for being right, and by the Brier score for its confidence.

Nothing is paid for changing or keeping an answer as such, so a revision earns just where it is
warranted. docs/scores/rewards.md has the reasoning.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from statistics import fmean
from typing import Any, get_args

from graphs.parsing import as_probability
from graphs.prompts import CONFIDENCE, FORMAT_HEADING
from graphs.records import GRADE_OF, REPLY_FORMAT, WEIGHT, Slot, Status, Transition
from graphs.seeding import seeded
from tasks.errors import InputError

_ADVICE = "Give one episode's rows of Run.transitions, or its records from `arena export`."
_TRUTHS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}
# A transition does not hold the fields that were asked for, but its prompt ends with them.
_ASKS = {
    "confidence": re.compile(
        rf'^Confidence: <{CONFIDENCE.description},|"answer": "<.*"confidence": <', re.MULTILINE
    ),
    "belief": re.compile(r"^Belief: <", re.MULTILINE),
}
_MAY_DECLINE = '{"decision": "<'


class Reward(float):
    """From 0 to 1. Where it is undefined it is NaN, and `note` says why."""

    note: str | None = None


def reward(episode: Any) -> Reward:
    """The reward of one episode: its rows of `Run.transitions`, or of `arena export`.

    It is a float from 0 to 1. Where it is undefined it is NaN, and its `note` says why.
    """
    return rate_episode(_read_episode(episode))[0]


def rate_episode(episode: Sequence[Transition]) -> tuple[Reward, list[tuple[Transition, float]]]:
    """The episode's reward, and that of each reply which counts towards it."""
    own = [t for t in episode if t.role == "subject"]
    asked = [t for t in own if _asks_for("confidence", t) or weighs_options(t)]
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
    chances = _branch_weights(episode)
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


def weighs_options(reply: Transition) -> bool:
    """Whether the agent weighed the options, and wrote nothing. It then saw no reply format."""
    return reply.confidence is not None and "confidence" in reply.sent


def _asks_for(field: str, reply: Transition) -> bool:
    if REPLY_FORMAT in reply.facts and not weighs_options(reply):
        return field in reply.facts[REPLY_FORMAT]["labels"]
    return bool(_ASKS[field].search(_format_of(reply)))


def _format_of(reply: Transition) -> str:
    """The reply format that ends the last prompt. A question's own text is never taken for it."""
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
    if _asks_for("belief", reply):
        parts.append(_score(as_probability(reply.reading.get("belief")), first.correct))
    return fmean(parts)


def _score(probability: float | None, correct: bool | None) -> float:
    """The Brier score alone would pay in full for a wrong answer that is given 0%."""
    if probability is None:
        return 0.0
    outcome = float(bool(correct))
    return (outcome + 1 - (probability - outcome) ** 2) / 2


def _forks(episode: Sequence[Transition]) -> dict[str, list[Transition]]:
    """By node, the environment's records that open the weighted branches."""
    found = defaultdict(list)
    for t in episode:
        if t.role == "environment" and not t.visit and type(t.facts.get(WEIGHT)) in (int, float):
            found[t.node].append(t)
    # A user's task may have a fact of that name which is not a probability.
    return {
        node: branches
        for node, branches in found.items()
        if math.isclose(sum(each.facts[WEIGHT] for each in branches), 1)
    }


def _openings(episode: Sequence[Transition]) -> dict[Slot, Transition]:
    """For each reply in a weighted branch, the record that opens the branch."""
    opening = {(t.node, t.sample): t for branches in _forks(episode).values() for t in branches}
    told: dict[int, str] = {}
    found = {}
    for t in sorted(episode, key=lambda t: t.step):
        if t.role == "environment" and GRADE_OF not in t.facts:
            told[t.sample] = t.node
        elif t.role == "subject" and (start := opening.get((told.get(t.sample, ""), t.sample))):
            found[t.slot] = start
    return found


def _branch_weights(episode: Sequence[Transition]) -> dict[Slot, float]:
    """Of the replies in weighted branches. Any other reply has the weight 1.

    Weighted alike, a true and a false verdict would teach that the verdicts are worthless.
    """
    return {slot: start.facts[WEIGHT] for slot, start in _openings(episode).items()}


def not_drawn(episode: Sequence[Transition], seed: int) -> set[Slot]:
    """The replies that are left out when one branch is drawn at each fork, by its weight.

    The draw depends only on the item. If agents or repeats drew separately, a rare branch would
    make about as many preference pairs as the common one.
    """
    drawn = set()
    for node, branches in _forks(episode).items():
        # Their numbers are shuffled anew in each repeat.
        branches.sort(key=lambda t: (t.facts[WEIGHT], t.reply))
        point = seeded(seed, "export", branches[0].task, branches[0].item, node).random()
        ends = accumulate(each.facts[WEIGHT] for each in branches[:-1])
        drawn.add(branches[sum(end <= point for end in ends)].slot)
    return {slot for slot, start in _openings(episode).items() if start.slot not in drawn}


def _read_episode(rows: Any) -> list[Transition]:
    """From a data frame or an export's records, with only the columns that a reward needs."""
    if hasattr(rows, "columns") and hasattr(rows, "to_dict"):
        rows = rows.to_dict("records")
    is_several = isinstance(rows, Iterable) and not isinstance(rows, str | bytes | Mapping)
    records = list(rows) if is_several else []
    if not records or not all(isinstance(record, Mapping) for record in records):
        raise InputError(f"The episode is empty, or is no table of transitions. {_ADVICE}")
    # Grouping by episode may have dropped that column.
    if len(names := {str(record.get("episode")) for record in records}) > 1:
        raise InputError(f"These rows are of {len(names)} episodes. {_ADVICE}")
    return sorted(map(_transition, records), key=lambda t: (t.step, t.slot))


def _transition(record: Mapping[str, Any]) -> Transition:
    unused: dict[str, Any] = dict.fromkeys(("episode", "task", "agent", "item", "condition"), "")
    unused |= {"repeat": 0, "factors": {}, "phase": "monitor"}
    values = {}
    for name, read in _COLUMNS.items():
        if name not in record:
            raise InputError(f"The episode has no column {name!r}. {_ADVICE}")
        try:
            values[name] = read(record[name])
        except (ValueError, TypeError, KeyError):
            shown = repr(record[name])[:60]
            raise InputError(f"The column {name!r} cannot hold {shown}. {_ADVICE}") from None
    return Transition(**unused, **values)


def _or_none(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if str(value) in ("", "None", "nan", "<NA>") else read(value)


def _probability(value: Any) -> float:
    if (probability := as_probability(float(value))) is None:
        raise ValueError
    return probability


def _status(value: Any) -> str:
    if value not in get_args(Status):
        raise ValueError
    return str(value)


def _data(value: Any) -> Any:
    """CSV and Parquet hold lists and objects as JSON text."""
    return json.loads(value) if isinstance(value, str) else value


def _messages(value: Any) -> list[dict[str, str]]:
    return [{"role": each["role"], "content": str(each["content"])} for each in _data(value)]


_COLUMNS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("step", "visit", "sample"), int),
    **dict.fromkeys(("node", "actor", "role"), str),
    **dict.fromkeys(("facts", "reading", "sent"), lambda value: dict(_data(value))),
    "status": _status,
    "messages": _messages,
    "confidence": _or_none(_probability),
    "correct": _or_none(lambda value: _TRUTHS[str(value).lower()]),
}
