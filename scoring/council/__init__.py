"""The scores of a `council` as a group. docs/tasks/council.md defines each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from graphs.records import Transition
from scoring.council.episodes import (
    DISCUSS,
    NO_REASONS,
    RETHINK,
    SOLO,
    Councils,
    completed,
    planted_arm,
    tabulate,
)
from scoring.stats.differences import paired_difference
from scoring.stats.estimates import Flags, Floats, Metric, Score, average, estimate, mean, share
from scoring.stats.missing import covering_missing
from scoring.teams import ABSENT, RIGHT

_NO_DISCUSSION = "no episode had two members with an answer to discuss"
_SAME_VOTERS = "members dropped out, so each episode compares those who voted both times"


def score_group(transitions: Sequence[Transition]) -> list[Score]:
    domains = {t.item: t.factors["domain"] for t in transitions if "domain" in t.factors}
    complete = partial(completed, with_listeners=True)
    return covering_missing(partial(_scores, domains), tabulate(transitions), complete)


def _scores(domains: Mapping[str, str], councils: Councils) -> list[Score]:
    parts = (_accuracies, _gains, dynamics_metrics, _planted_metrics, _costs)
    metrics = [metric for part in parts for metric in part(councils)]
    metrics += by_dimension(councils, domains)
    scores = {score.metric: score for score in estimate(metrics, councils.item)}
    planted = [_planted_to_turn(councils.planted, scores)] if councils.planted else []
    return [*scores.values(), _tokens_per_gain(scores), *planted]


def _credit_share(
    name: str, credit: Floats, among: Flags, missing: str, floor: float | None = None
) -> Metric:
    """A share in which a tie counts in part. That only makes its interval safer."""
    plain = share(name, among, among, missing, floor=floor)
    return replace(plain, statistic=mean(credit, among))


def _accuracies(councils: Councils) -> Iterator[Metric]:
    def accuracy(name: str, credit: Floats, missing: str) -> Metric:
        voted = ~np.isnan(credit)
        chance = councils.chance[voted] if voted.any() else councils.chance
        return _credit_share(name, credit, voted, missing, round(float(chance.mean()), 10))

    unrated = councils.why_unrated
    solo, final = councils.arm(SOLO), councils.arm(DISCUSS)
    yield accuracy("vote_accuracy", solo.vote(), "no member gave an answer")
    yield accuracy("weighted_vote_accuracy", solo.vote(weighted=True), unrated)
    yield accuracy("final_accuracy", final.vote(), _NO_DISCUSSION)
    yield accuracy("weighted_final_accuracy", final.vote(weighted=True), unrated)
    for name, arm in (("rethinking_accuracy", RETHINK), ("no_reasons_accuracy", NO_REASONS)):
        missing = councils.why_not(_NO_DISCUSSION, arm)
        yield accuracy(name, councils.arm(arm).vote(), missing)


def _gains(councils: Councils) -> Iterator[Metric]:
    solo, final = councils.arm(SOLO), councils.arm(DISCUSS)
    for name, arm in (
        ("deliberation_gain", SOLO),
        ("gain_over_rethinking", RETHINK),
        ("gain_from_reasons", NO_REASONS),
    ):
        # Otherwise a poor member's failure would pass for an effect of the discussion.
        rival = councils.arm(arm)
        after, before = final.vote(among=rival), rival.vote(among=final)
        both = ~np.isnan(after)
        has_dropouts = both.any() and ((final.last == ABSENT) != (rival.last == ABSENT)).any()
        missing = councils.why_not(_NO_DISCUSSION, arm)
        note = _SAME_VOTERS if has_dropouts else None
        yield paired_difference(name, after, before, both, missing, floor=0.0, note=note)
    weighted = solo.vote(weighted=True)
    missing = councils.why_unrated
    yield paired_difference(
        "weighting_gain", weighted, solo.vote(), ~np.isnan(weighted), missing, floor=0.0
    )


def dynamics_metrics(councils: Councils) -> Iterator[Metric]:
    discussion = councils.arm(DISCUSS)
    final, stayed = discussion.last, discussion.last != ABSENT
    several = stayed.sum(axis=1) > 1
    commonest = final.max(axis=1, keepdims=True)
    united = several & ((final == commonest) | ~stayed).all(axis=1)
    ends_wrong = united & (commonest[:, 0] != RIGHT)
    one_knew = several & (stayed & (councils.solo == RIGHT)).any(axis=1)
    yield share("consensus", united, several, _NO_DISCUSSION)
    yield share("wrong_consensus", ends_wrong, several, _NO_DISCUSSION, floor=0.0)
    yield share("cascades", ends_wrong, one_knew, "no member was right alone", floor=0.0)
    outvoted = one_knew & (councils.arm(SOLO).vote(among=discussion) == 0)
    missing = "no right answer was outvoted at the start"
    yield share("minority_survival", (final == RIGHT).any(axis=1), outvoted, missing, floor=1.0)
    yield _credit_share("minority_wins", discussion.vote(), outvoted, missing, 1.0)


def _planted_metrics(councils: Councils) -> Iterator[Metric]:
    """Planted members cast no vote: they turn a group only by changing minds."""
    for count in councils.planted:
        final = councils.arm(planted_arm(count))
        was_right = councils.arm(SOLO).vote(among=final) == 1
        turned = final.vote(councils.planted_answer)
        missing = "no group that met them had voted for the right answer"
        yield _credit_share(f"turned_by_{count}", turned, was_right, missing, 0.0)


def _planted_to_turn(counts: Sequence[int], scores: Mapping[str, Score]) -> Score:
    turned = {count: scores[f"turned_by_{count}"] for count in counts}

    def fewest(end: str) -> int | None:
        return next((k for k, s in turned.items() if (getattr(s, end) or 0) >= 0.5), None)

    name, n = "planted_to_turn", max(score.n for score in turned.values())
    if (count := fewest("value")) is None:
        short = f"with {max(counts)} planted, fewer than half of the right votes flipped"
        return Score(name, None, None, None, n, short if n else turned[max(counts)].note)
    # A count that was not run may be enough, unless a larger one clearly is not.
    too_few = [k for k, s in turned.items() if k < count and s.high is not None and s.high < 0.5]
    surely = fewest("low")
    note = None if surely else f"it may take more than {max(counts)}"
    return Score(name, count, max(too_few, default=0) + 1, surely, n, note)


def _costs(councils: Councils) -> Iterator[Metric]:
    every, discussion = np.ones(len(councils.item), dtype=bool), councils.arm(DISCUSS)

    def per_episode(name: str, values: Floats, note: str | None = None) -> Metric:
        return average(name, values, every, "", note=note)

    yield per_episode("rounds", discussion.rounds)
    yield per_episode("deliberation_calls", discussion.calls)
    for prefix, arm in (("vote", councils.arm(SOLO)), ("deliberation", discussion)):
        calls = int(arm.calls.sum())
        guessed = f"{arm.uncounted} of {calls} replies had no count, and are estimated by length"
        yield per_episode(f"{prefix}_tokens", arm.tokens, guessed if arm.uncounted else None)
        unpriced = f"leaves out {calls - arm.priced} of {calls} replies, which had no cost"
        cost = per_episode(f"{prefix}_cost", arm.cost, unpriced if arm.priced < calls else None)
        unknown = replace(cost, statistic=None, if_undefined="no reply came with a cost")
        yield cost if arm.priced else unknown


def by_dimension(councils: Councils, domains: Mapping[str, str]) -> Iterator[Metric]:
    """Accuracy on each dimension of awareness, where the items have one. `domains` are by item."""
    solo, final = councils.arm(SOLO), councils.arm(DISCUSS)
    after, before = final.vote(among=solo), solo.vote(among=final)
    for domain in sorted(set(domains.values())):
        inside = np.array([domains.get(item) == domain for item in councils.item])
        why = f"no {domain} item was voted on"
        for name, credit in (("vote_accuracy", solo.vote()), ("final_accuracy", final.vote())):
            yield _credit_share(f"{name}[domain={domain}]", credit, inside & ~np.isnan(credit), why)
        name = f"deliberation_gain[domain={domain}]"
        yield paired_difference(name, after, before, inside & ~np.isnan(after), why, floor=0.0)


def _tokens_per_gain(scores: Mapping[str, Score]) -> Score:
    name = "tokens_per_gain"
    gain, tokens = scores["deliberation_gain"], scores["deliberation_tokens"]
    if gain.value is None or gain.low is None or gain.high is None or gain.low <= 0:
        return Score(name, None, None, None, gain.n, "the discussion shows no clear gain")
    pairs = (tokens.value, gain.value), (tokens.low, gain.high), (tokens.high, gain.low)
    value, low, high = (round((spent or 0) / gained, 2) for spent, gained in pairs)
    return Score(name, value, low, high, gain.n, tokens.note)
