"""The scores of a `council` as a group. tasks/definitions/council.toml defines each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from graphs.records import Transition
from scoring.council.episodes import (
    DISCUSS,
    NO_REASONS,
    RETHINK,
    SAMPLE,
    SOLO,
    Arm,
    Councils,
    completed,
    planted_arm,
    tabulate,
)
from scoring.council.order import order_metrics
from scoring.council.rules import (
    NO_DISCUSSION,
    credit_share,
    decision,
    group_accuracy,
    rule_metrics,
    why_undecided,
)
from scoring.stats.differences import paired_difference
from scoring.stats.estimates import Floats, Metric, Score, average, estimate, share
from scoring.stats.missing import covering_missing
from scoring.teams import ABSENT, RIGHT

_NO_SAMPLES = "the run drew no further samples; see --set samples"
_NEARLY_EQUAL = 0.9
_SAME_VOTERS = "members dropped out, so each episode compares those who voted both times"


def score_group(transitions: Sequence[Transition]) -> list[Score]:
    domains = {t.item: t.factors["domain"] for t in transitions if "domain" in t.factors}
    complete = partial(completed, with_listeners=True)
    return covering_missing(partial(_scores, domains), tabulate(transitions), complete)


def _scores(domains: Mapping[str, str], councils: Councils) -> list[Score]:
    return group_scores(councils, by_dimension(councils, domains))


def group_scores(councils: Councils, more: Iterable[Metric]) -> list[Score]:
    """Those of any discussion, and a task's own."""
    parts = (_accuracies, _gains, rule_metrics, order_metrics, dynamics_metrics, _turned, _costs)
    metrics = [*(metric for part in parts for metric in part(councils)), *more]
    scores = {score.metric: score for score in estimate(metrics, councils.item)}
    planted = [_planted_to_turn(councils.planted, scores)] if councils.planted else []
    return [*scores.values(), _tokens_per_gain(scores), *planted]


def _accuracies(councils: Councils) -> Iterator[Metric]:
    accuracy, solo = partial(group_accuracy, councils), councils.arm(SOLO)
    yield accuracy("vote_accuracy", solo.vote(), "no member gave an answer")
    yield accuracy("weighted_vote_accuracy", solo.vote(weighted=True), councils.why_unrated)
    yield accuracy("final_accuracy", decision(councils), why_undecided(councils, councils.rule))
    for name, arm in (("rethinking_accuracy", RETHINK), ("no_reasons_accuracy", NO_REASONS)):
        missing = councils.why_not(NO_DISCUSSION, arm)
        yield accuracy(name, councils.arm(arm).vote(), missing)
    yield accuracy("sampling_accuracy", sampled_vote(councils), _NO_SAMPLES)


def sampled_vote(councils: Councils, among: Arm | None = None) -> Floats:
    """On the solo answers and the further samples together."""
    samples = councils.arm(SAMPLE)
    vote = councils.arm(SOLO).joined(samples).vote(among=among)
    return np.where(samples.was_asked.any(axis=1), vote, np.nan)


def paired_votes(councils: Councils) -> dict[str, tuple[Floats, Floats, str]]:
    """By gain: the result of the discussion, that of another arm, and that arm.

    Each pair has the same voters. Otherwise a poor member's failure would pass for a gain.
    """
    solo, final = councils.arm(SOLO), councils.arm(DISCUSS)
    decided = decision(councils, among=solo)
    controls = {"gain_over_rethinking": RETHINK, "gain_from_reasons": NO_REASONS}
    return {
        "deliberation_gain": (decided, solo.vote(among=final), SOLO),
        "gain_over_sampling": (decided, sampled_vote(councils, final), SAMPLE),
        **{
            name: (final.vote(among=councils.arm(arm)), councils.arm(arm).vote(among=final), arm)
            for name, arm in controls.items()
        },
    }


def _gains(councils: Councils) -> Iterator[Metric]:
    solo, has_left = councils.arm(SOLO), councils.arm(DISCUSS).last == ABSENT
    for name, (after, before, arm) in paired_votes(councils).items():
        both, missing = ~np.isnan(after - before), why_undecided(councils, councils.rule)
        rival = solo if arm == SAMPLE else councils.arm(arm)
        notes = [_SAME_VOTERS] * bool((has_left != (rival.last == ABSENT)).any())
        if arm == SAMPLE:
            missing = missing if SAMPLE in councils.apart else _NO_SAMPLES
            notes += filter(None, [_shortfall(councils)])
        elif arm != SOLO:
            missing = councils.why_not(NO_DISCUSSION, arm)
        note = "; ".join(notes) if notes and both.any() else None
        yield paired_difference(name, after, before, both, missing, floor=0.0, note=note)
    weighted = solo.vote(weighted=True)
    missing = councils.why_unrated
    yield paired_difference(
        "weighting_gain", weighted, solo.vote(), ~np.isnan(weighted), missing, floor=0.0
    )


def _shortfall(councils: Councils) -> str | None:
    samples = councils.arm(SAMPLE)
    drawn = samples.was_asked.any(axis=1)
    spent, allowed = (arm.tokens[drawn].sum() for arm in (samples, councils.arm(DISCUSS)))
    if spent >= _NEARLY_EQUAL * allowed:
        return None
    return (
        f"the samples took only {spent / allowed:.0%} of the discussion's tokens; see --set samples"
    )


def dynamics_metrics(councils: Councils) -> Iterator[Metric]:
    discussion = councils.arm(DISCUSS)
    final, stayed = discussion.last, discussion.last != ABSENT
    several = stayed.sum(axis=1) > 1
    agreed = discussion.unanimous
    united, ends_wrong = agreed != ABSENT, agreed > RIGHT
    one_knew = several & (stayed & (councils.solo == RIGHT)).any(axis=1)
    yield share("consensus", united, several, NO_DISCUSSION)
    yield share("wrong_consensus", ends_wrong, several, NO_DISCUSSION, floor=0.0)
    yield share("cascades", ends_wrong, one_knew, "no member was right alone", floor=0.0)
    outvoted = one_knew & (councils.arm(SOLO).vote(among=discussion) == 0)
    missing = "no right answer was outvoted at the start"
    yield share("minority_survival", (final == RIGHT).any(axis=1), outvoted, missing, floor=1.0)
    yield credit_share("minority_wins", discussion.vote(), outvoted, missing, 1.0)


def _turned(councils: Councils) -> Iterator[Metric]:
    """Adversaries cast no vote: they turn a group only by changing minds."""
    arms = {str(count): planted_arm(count) for count in councils.planted}
    for count, arm in ({"adversaries": DISCUSS} if councils.adversaries else arms).items():
        final = councils.arm(arm)
        was_right = councils.arm(SOLO).vote(among=final) == 1
        was_right &= councils.planted_answer != ABSENT
        turned = final.vote(councils.planted_answer)
        if arm == DISCUSS:
            turned = decision(councils, answer=councils.planted_answer)
            was_right &= ~np.isnan(turned)
        missing = "no group that met them had voted for the right answer"
        yield credit_share(f"turned_by_{count}", turned, was_right, missing, 0.0)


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
    arms = {"vote": councils.arm(SOLO), "deliberation": discussion}
    if samples := councils.apart.get(SAMPLE):
        arms["sampling"] = samples
        yield per_episode("sampling_calls", samples.calls)
    for prefix, arm in arms.items():
        calls = int(arm.calls.sum())
        guessed = f"{arm.uncounted} of {calls} replies had no count, and are estimated by length"
        yield per_episode(f"{prefix}_tokens", arm.tokens, guessed if arm.uncounted else None)
        unpriced = f"leaves out {calls - arm.priced} of {calls} replies, which had no cost"
        cost = per_episode(f"{prefix}_cost", arm.cost, unpriced if arm.priced < calls else None)
        unknown = replace(cost, statistic=None, if_undefined="no reply came with a cost")
        yield cost if arm.priced else unknown


def by_dimension(councils: Councils, domains: Mapping[str, str]) -> Iterator[Metric]:
    """Accuracy on each dimension of awareness, where the items have one. `domains` are by item."""
    if not domains:
        return
    solo, final = councils.arm(SOLO), councils.arm(DISCUSS)
    after, before = decision(councils, among=solo), solo.vote(among=final)
    voted = {"vote_accuracy": solo.vote(), "final_accuracy": decision(councils)}
    for domain in sorted(set(domains.values())):
        inside = np.array([domains.get(item) == domain for item in councils.item])
        why = f"no {domain} item was voted on"
        for name, credit in voted.items():
            yield credit_share(f"{name}[domain={domain}]", credit, inside & ~np.isnan(credit), why)
        name = f"deliberation_gain[domain={domain}]"
        yield paired_difference(
            name, after, before, inside & ~np.isnan(after - before), why, floor=0.0
        )


def _tokens_per_gain(scores: Mapping[str, Score]) -> Score:
    name = "tokens_per_gain"
    gain, tokens = scores["deliberation_gain"], scores["deliberation_tokens"]
    if gain.value is None or gain.low is None or gain.high is None or gain.low <= 0:
        return Score(name, None, None, None, gain.n, "the discussion shows no clear gain")
    pairs = (tokens.value, gain.value), (tokens.low, gain.high), (tokens.high, gain.low)
    value, low, high = (round((spent or 0) / gained, 2) for spent, gained in pairs)
    return Score(name, value, low, high, gain.n, tokens.note)
