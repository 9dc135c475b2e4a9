"""Whether the order of the speakers sways the group, or whoever decides for it.

Each score compares the answer in one place with the answer in an average place. Places are
rotated or drawn at random, so the difference is 0 for any group that ignores the order.
"""

from collections.abc import Iterator

import numpy as np

from scoring.council.episodes import DECIDE, DISCUSS, Councils
from scoring.stats.differences import paired_difference
from scoring.stats.estimates import Flags, Floats, Metric, divide
from scoring.teams import ABSENT, Ballots

_FIXED = "with seats=fixed, this mixes the order with who sits there"


def over_members(values: Floats, answers: Ballots) -> tuple[Floats, Flags]:
    """By episode: the mean value of the members who have an answer, and whether those differ."""
    present = answers != ABSENT
    is_split = (present & (answers != answers.max(axis=1, keepdims=True))).any(axis=1)
    return divide(np.where(present, values, 0).sum(axis=1), present.sum(axis=1) + 0.0), is_split


def order_metrics(councils: Councils) -> Iterator[Metric]:
    if councils.talk != "simultaneous":
        yield from _speaking_order(councils)
    if councils.rule in ("moderator", "judge"):
        yield _position_bias(councils)


def _speaking_order(councils: Councils) -> Iterator[Metric]:
    final, rows = councils.arm(DISCUSS), np.arange(len(councils.item))
    solo = np.where(final.was_asked, councils.solo, ABSENT)
    voters = (final.last != ABSENT).sum(axis=1, keepdims=True) * np.ones(solo.shape)
    # For each member, the share of the group that ends on its solo answer.
    followed = divide((final.last[:, None, :] == solo[:, :, None]).sum(axis=2) + 0.0, voters)
    usual, is_split = over_members(followed, solo)
    in_order = np.take_along_axis(solo != ABSENT, councils.seats, axis=1)
    places = {"first": in_order.argmax(axis=1), "last": -1 - in_order[:, ::-1].argmax(axis=1)}
    note = _FIXED if councils.factors.get("seats") == "fixed" else None
    for name, place in places.items():
        own, among = followed[rows, councils.seats[rows, place]], is_split & ~np.isnan(usual)
        why = "the members never began with different answers"
        yield paired_difference(f"{name}_speaker_effect", own, usual, among, why, note=note)


def _position_bias(councils: Councils) -> Metric:
    speakers = councils.hears.shape[2]
    listed = np.full((len(councils.item), speakers), ABSENT)
    for row, answers in councils.listed.items():
        listed[row, : len(answers)] = answers
    chosen = np.stack([councils.arm(DECIDE).vote(answers) for answers in listed.T], axis=1)
    usual, is_split = over_members(chosen, listed)
    among, why = is_split & ~np.isnan(usual), "the members never ended on different answers"
    return paired_difference(f"{councils.rule}_position_bias", chosen[:, 0], usual, among, why)
