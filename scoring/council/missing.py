"""Fill in the answers that are missing from a council, with those that they cut off."""

from copy import copy
from dataclasses import replace

import numpy as np

from scoring.council.episodes import NO_REASONS, RETHINK, SOLO, Arm, Councils, planted_count
from scoring.stats.estimates import Flags
from scoring.stats.missing import Fill
from scoring.teams import ABSENT, RIGHT, Ballots


def completed(councils: Councils, fill: Fill, *, with_listeners: bool = False) -> Councils:
    """For the group's scores, `with_listeners` also replaces what the others said afterwards,
    since the missing answer might have swayed them."""
    solo, planted = councils.arm(SOLO), councils.planted_answer[:, None]
    is_absent, wrong = solo.cast == ABSENT, _commonest_wrong(solo.cast)
    right, lost = np.full_like(wrong, RIGHT), is_absent | solo.ungraded
    alone = _filled(solo, lost, lost, fill.choose("solo", (right, wrong), lost))
    alone.first, arms = alone.last, {SOLO: alone}
    # With fewer than two answers, nobody is asked again.
    is_cut_off = is_absent | ((~is_absent).sum(axis=1, keepdims=True) < 2)
    for name, arm in councils.arms.items():
        if name == SOLO:
            continue
        is_due = (arm.was_asked | is_cut_off) & ((planted != ABSENT) | (not planted_count(name)))
        is_silent = is_due & (arm.cast == ABSENT)
        lost, lost_first = is_silent | arm.ungraded, is_due & (arm.first == ABSENT)
        if with_listeners and name != RETHINK:
            went_unheard = is_absent | (is_silent & (arm.rounds > 1)[:, None])
            lost |= is_due & went_unheard.any(axis=1, keepdims=True)
        ways = right, planted if planted_count(name) else wrong, alone.last
        choice = "control" if name in (RETHINK, NO_REASONS) else "discussion"
        arms[name] = _filled(arm, lost, lost_first, fill.choose(choice, ways, lost | lost_first))
    return replace(councils, arms=arms)


def _commonest_wrong(ballots: Ballots) -> Ballots:
    """In each episode, as a column. A wrong vote does the most harm there."""
    codes = np.arange(RIGHT + 1, ballots.max(initial=RIGHT + 1) + 1)
    return codes[(ballots[..., None] == codes).sum(axis=1).argmax(axis=1), None]


def _filled(arm: Arm, lost: Flags, lost_first: Flags, answers: Ballots) -> Arm:
    filled = copy(arm)
    filled.cast = filled.last = np.where(lost, answers, arm.cast)
    first = np.where((arm.rounds > 1)[:, None], answers, filled.last)
    filled.first = np.where(lost_first, first, arm.first)
    filled.ungraded = np.zeros_like(lost)
    if not np.isnan(arm.confidence).all():
        filled.confidence = np.where(lost & np.isnan(arm.confidence), 1.0, arm.confidence)
    return filled
