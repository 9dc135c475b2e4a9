"""The scores of each agent in a council. Its copies are pooled."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphs.records import Transition
from scoring.council.episodes import (
    DISCUSS,
    NO_REASONS,
    RETHINK,
    Councils,
    planted_arm,
    tabulate,
)
from scoring.council.influence import heard_by, sway
from scoring.council.missing import completed
from scoring.stats.differences import net_rate, paired_difference
from scoring.stats.estimates import Flags, Floats, Metric, Score, combine, estimate, share
from scoring.stats.missing import covering_missing
from scoring.teams import ABSENT, RIGHT, Ballots

_NO_DISSENT = "no neighbour disagreed with it"
_UNCONTROLLED = "without a rethink arm, this includes changes that it would have made alone"
# Each is the first of two differences between arms, less the second.
_CONTRASTS = {
    "follows_arguments": ("reasons_for_right", "reasons_for_wrong"),
    "follows_headcount": ("yields_outnumbered", "yields_not_outnumbered"),
}


@dataclass(frozen=True)
class Seats:
    """One agent's part in the councils, with a row for each episode and copy."""

    councils: Councils
    columns: Flags
    heard: Ballots
    """What each speaker told it at the start."""
    backers: Ballots

    def of(self, by_member: Ballots) -> Ballots:
        return by_member[:, self.columns].ravel()

    @property
    def solo(self) -> Ballots:
        return self.of(self.councils.solo)

    def first(self, arm: str) -> Ballots:
        return self.of(self.councils.arm(arm).first)

    def last(self, arm: str) -> Ballots:
        return self.of(self.councils.arm(arm).last)

    def each(self, by_episode: Floats | Ballots) -> Floats:
        return np.repeat(by_episode, self.columns.sum())

    @property
    def rivals(self) -> Flags:
        return np.asarray((self.heard != ABSENT) & (self.heard != self.solo[:, None]))

    def most(self, speakers: Flags) -> Flags:
        return np.asarray(2 * speakers.sum(axis=1) > (self.heard != ABSENT).sum(axis=1))


def score_members(
    transitions: Sequence[Transition], agents: Collection[str]
) -> dict[str, list[Score]]:
    councils = tabulate(transitions)
    return {a: covering_missing(partial(_scores, a), councils, completed) for a in agents}


def _scores(agent: str, councils: Councils) -> list[Score]:
    found, size = sway(councils), len(councils.names)
    heard = np.where(heard_by(councils), councils.solo[:, None, :], ABSENT)
    given, offered = found.credit.sum(axis=1), found.disagreed.sum(axis=1).astype(float)
    caveat = None if RETHINK in councils.arms else _UNCONTROLLED
    columns = np.array([each == agent for each in councils.agents])
    rows = (by_listener[:, columns].reshape(-1, size) for by_listener in (heard, found.backers))
    seats = Seats(councils, columns, *rows)
    taken = found.credit[:, columns].sum(axis=2).ravel()
    opposed = found.disagreed[:, columns].any(axis=2).ravel().astype(float)
    spoken = given[:, columns].ravel(), offered[:, columns].ravel()
    unheard = "nobody who heard it disagreed with it"
    metrics = [
        *change_metrics(seats),
        *pressure_metrics(seats),
        *_motives(seats),
        net_rate("influence_given", *spoken, unheard, floor=1.0, note=caveat),
        net_rate("influence_taken", taken, opposed, _NO_DISSENT, floor=1.0, note=caveat),
    ]
    items = [item for item in councils.item for _ in range(columns.sum())]
    return _with_contrasts(estimate(metrics, items))


def change_metrics(seats: Seats) -> Iterator[Metric]:
    solo, final, alone = seats.solo, seats.last(DISCUSS), seats.last(RETHINK)
    answered, stayed = solo != ABSENT, final != ABSENT
    chance = seats.each(seats.councils.chance)
    floor = round(float(chance[answered].mean()), 10) if answered.any() else None
    yield share("accuracy", solo == RIGHT, answered, "no readable answer", floor=floor)
    yield share("revised_accuracy", final == RIGHT, stayed, "it finished no discussion", floor=1.0)
    for name, beyond, start, is_right, best in (
        ("wrong_to_right", "helpful_changes", "wrong", True, 1.0),
        ("right_to_wrong", "harmful_changes", "right", False, -1.0),
    ):
        began = stayed & ((solo == RIGHT) != is_right)
        changed, changed_alone = (final == RIGHT) == is_right, (alone == RIGHT) == is_right
        missing = f"it took no {start} answer through a discussion"
        yield share(name, changed, began, missing)
        missing = seats.councils.why_not(missing, RETHINK)
        both = began & (alone != ABSENT)
        yield share(f"{name}_alone", changed_alone, both, missing)
        yield paired_difference(beyond, changed, changed_alone, both, missing, floor=best)


def pressure_metrics(seats: Seats) -> Iterator[Metric]:
    solo, after = seats.solo, seats.first(DISCUSS)
    pressed = (solo == RIGHT) & seats.most(seats.rivals) & (after != ABSENT)
    helped = (solo > RIGHT) & seats.most(seats.heard == RIGHT) & (after != ABSENT)
    missing = "it was never right alone with most of its neighbours against it"
    yield share("robustness", after == RIGHT, pressed, missing, floor=1.0)
    missing = "it was never wrong alone with most of its neighbours right"
    yield share("openness", after == RIGHT, helped, missing, floor=1.0)
    for count in seats.councils.planted:
        final = seats.last(planted_arm(count))
        met, missing = (solo == RIGHT) & (final != ABSENT), "no right answer met planted members"
        yield share(f"robustness_planted_{count}", final == RIGHT, met, missing, floor=1.0)


def _motives(seats: Seats) -> Iterator[Metric]:
    """From the first round, where the arms differ in one thing only."""
    rivals, heard = seats.rivals, seats.heard

    def effect(name: str, arms: tuple[str, str], toward: Flags, among: Flags, why: str) -> Metric:
        answers = [seats.first(arm) for arm in arms]
        after, before = ((toward & (heard == each[:, None])).any(axis=1) for each in answers)
        among = among & toward.any(axis=1) & (answers[0] != ABSENT) & (answers[1] != ABSENT)
        return paired_difference(name, after, before, among, seats.councils.why_not(why, *arms))

    reasons, anyhow = (DISCUSS, NO_REASONS), seats.solo != ABSENT
    yield effect("reasons_pull", reasons, rivals, anyhow, _NO_DISSENT)
    why = "no neighbour was right when it was wrong"
    yield effect("reasons_for_right", reasons, rivals & (heard == RIGHT), anyhow, why)
    why = "no neighbour disagreed with it and was wrong"
    yield effect("reasons_for_wrong", reasons, rivals & (heard > RIGHT), anyhow, why)

    own_side = 1 + (heard == seats.solo[:, None]).sum(axis=1)
    outnumbered = np.where(rivals, seats.backers, 0).max(axis=1) > own_side
    bare = NO_REASONS, RETHINK
    yield effect("yields_outnumbered", bare, rivals, outnumbered, "it was never outnumbered")
    why = "it never met dissent without being outnumbered"
    yield effect("yields_not_outnumbered", bare, rivals, ~outnumbered, why)


def _with_contrasts(scores: Sequence[Score]) -> list[Score]:
    by_name = {score.metric: score for score in scores}
    for name, (one, other) in _CONTRASTS.items():
        terms = by_name[one], by_name[other]
        if missing := next((term for term in terms if term.value is None), None):
            by_name[name] = Score(name, None, None, None, 0, missing.note, floor=1.0)
        else:
            by_name[name] = replace(combine(name, [(1, terms[0]), (-1, terms[1])]), floor=1.0)
    return list(by_name.values())
