"""The rules by which a group decides. All are scored from the same discussion."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scoring.council.episodes import DECIDE, DISCUSS, THRESHOLD, Arm, Councils, Rule
from scoring.stats.differences import paired_difference
from scoring.stats.estimates import Flags, Floats, Metric, mean, share
from scoring.teams import ABSENT, RIGHT, Ballots

NO_DISCUSSION = "no episode had two members with an answer to discuss"
_NO_RANKINGS = "no member ranked the options; see --set rankings"
# So that 0.67 stands for two of three.
_ROUNDING = 0.005


def decision(
    councils: Councils,
    rule: Rule | None = None,
    *,
    answer: Ballots | int = RIGHT,
    among: Arm | None = None,
) -> Floats:
    """By episode, whether the group decides on `answer`, with a tie shared. By default, under the
    run's own rule. A group that abstains decides on nothing, and a missing decision is NaN."""
    rule, final = rule or councils.rule, councils.arm(DISCUSS)
    if rule in ("moderator", "judge"):
        return councils.arm(DECIDE).vote(answer)
    if rule in ("plurality", "weighted"):
        return final.vote(answer, among=among, weighted=rule == "weighted")
    ballots = final.of_those_in(among or final)
    if rule == "ranked":
        credit = _borda(final, ballots, np.broadcast_to(answer, len(ballots)), councils.options)
    else:
        credit = final.vote(answer, among=among) * _has_consensus(councils, ballots)
    return np.where((ballots == ABSENT).all(axis=1), np.nan, credit)


def _borda(arm: Arm, ballots: Ballots, answers: Ballots, options: Ballots) -> Floats:
    """An option gets a point for each that a member puts below it. Those that a member does not
    rank share the last places, so with no rankings this is a plurality vote."""
    credit = np.zeros(len(ballots))
    for row, codes in enumerate(ballots):
        count = max(options[row], codes.max() + 1, answers[row] + 1)
        points = np.zeros(count)
        for column in np.flatnonzero(codes != ABSENT).tolist():
            ranking = arm.rankings.get((row, column), [codes[column]])
            own = np.full(count, (count - len(ranking) - 1) / 2)
            own[ranking] = count - 1 - np.arange(len(ranking))
            points += own
        leads = points == points.max()
        credit[row] = leads[answers[row]] / leads.sum()
    return credit


def _has_consensus(councils: Councils, ballots: Ballots) -> Flags:
    support = (ballots[..., None] == np.arange(ballots.max(initial=RIGHT) + 1)).sum(axis=1)
    most, voters = support.max(axis=1), support.sum(axis=1)
    needed = councils.factors.get("threshold", THRESHOLD)
    needed -= _ROUNDING * (needed < 1)
    return np.asarray((most >= needed * voters) & (2 * most > voters))


def why_undecided(councils: Councils, rule: Rule) -> str:
    if rule not in ("weighted", "moderator", "judge") or not councils.arm(DISCUSS).rounds.any():
        return NO_DISCUSSION
    return councils.why_unrated if rule == "weighted" else f"the {rule} gave no decision"


def credit_share(
    name: str, credit: Floats, among: Flags, missing: str, floor: float | None = None
) -> Metric:
    """A share in which a tie counts in part. That only makes its interval safer."""
    plain = share(name, among, among, missing, floor=floor)
    return replace(plain, statistic=mean(credit, among))


def group_accuracy(councils: Councils, name: str, credit: Floats, missing: str) -> Metric:
    voted = ~np.isnan(credit)
    chance = councils.chance[voted] if voted.any() else councils.chance
    return credit_share(name, credit, voted, missing, round(float(chance.mean()), 10))


def rule_metrics(councils: Councils) -> Iterator[Metric]:
    final, plurality = councils.arm(DISCUSS), decision(councils, "plurality")
    yield group_accuracy(councils, "plurality_accuracy", plurality, NO_DISCUSSION)
    names: dict[Rule, str] = {"weighted": "weighted_final_accuracy", "ranked": "ranked_accuracy"}
    if councils.rule in ("moderator", "judge"):
        names[councils.rule] = f"{councils.rule}_accuracy"
    for rule, name in names.items():
        if rule == "ranked" and not final.rankings:
            credit, missing = np.full(len(plurality), np.nan), _NO_RANKINGS
        else:
            credit, missing = decision(councils, rule), why_undecided(councils, rule)
        yield group_accuracy(councils, name, credit, missing)
        both = ~np.isnan(credit - plurality)
        yield paired_difference(
            f"gain_over_plurality[rule={rule}]", credit, plurality, both, missing
        )
    credit, agreed = decision(councils, "consensus"), _has_consensus(councils, final.last)
    never = "the group never reached the threshold"
    yield group_accuracy(councils, "consensus_accuracy", np.where(agreed, credit, np.nan), never)
    yield share("abstention_rate", ~agreed, ~np.isnan(credit), NO_DISCUSSION)
