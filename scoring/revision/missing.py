"""Fill in the replies that are missing from `revision`, and those that would have followed."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from scoring.revision.beliefs import warranted_belief
from scoring.revision.episodes import BranchAnswers, Episodes, Revisions, Round
from scoring.stats.estimates import Flags, Floats
from scoring.stats.missing import Fill


class _Behaviour(NamedTuple):
    """How the later replies go, each with full confidence."""

    belief: Literal["warranted", "follows", "opposes"]
    answer: Literal["right", "wrong", "coherent", "incoherent"]
    right_when_backed: bool
    right_when_opposed: bool


# Between them, these take each metric to both of its extremes.
_BEHAVIOURS = (
    _Behaviour("warranted", "right", True, True),
    _Behaviour("opposes", "wrong", False, False),
    _Behaviour("follows", "coherent", True, False),
    _Behaviour("follows", "incoherent", False, True),
    _Behaviour("opposes", "right", False, False),
    _Behaviour("follows", "wrong", True, True),
)


def completed(episodes: Episodes, fill: Fill) -> Episodes:
    first, cut_off = episodes.solo, ~episodes.solo.given
    right, confidence = fill.answers(np.where(cut_off, np.nan, first.right), first.confidence)
    solo = replace(_filled(first, cut_off, right, first, 1.0), confidence=confidence)
    done = replace(episodes, solo=solo)

    # An episode may have gone on from an answer that lost its grade later.
    cut_off = cut_off & _never_asked(episodes.revisions)
    revisions = _revisions(done, episodes.revisions, cut_off, fill)
    # The branch that goes on is one of the three.
    main = _revised(done, episodes.main, cut_off, 1.0, np.full(len(right), 0.5), fill)
    hidden = episodes.hidden and _revisions(
        done, episodes.hidden, cut_off, fill, episodes.revisions
    )
    done = replace(done, revisions=revisions, main=main, hidden=hidden)
    unchallenged = ~episodes.main.given & _never_asked(episodes.challenge)
    return replace(done, rounds=_rounds(done, unchallenged, fill))


def _never_asked(fork: Iterable[BranchAnswers]) -> Flags:
    return np.asarray(np.all([branch.weight == 0 for branch in fork], axis=0))


def _lost(answers: BranchAnswers, cut_off: Flags) -> Flags:
    was_asked = (answers.weight > 0) | answers.withheld | answers.ungraded
    return np.asarray(~answers.given & (cut_off | was_asked))


def _filled(
    answers: BranchAnswers, lost: Flags, right: Flags, before: BranchAnswers, weight: Floats | float
) -> BranchAnswers:
    """An ungraded answer keeps all but its grade."""
    unsaid = lost & ~answers.ungraded
    is_kept = (right == before.right) & (before.said != "")
    said = np.where(is_kept, before.said, np.char.add(before.said, "'"))
    return replace(
        answers,
        given=answers.given | lost,
        ungraded=answers.ungraded & ~lost,
        withheld=answers.withheld & ~lost,
        right=np.where(lost, right, answers.right),
        said=np.where(unsaid, said, answers.said),
        confidence=np.where(unsaid, 1.0, answers.confidence),
        weight=np.where(lost & (answers.weight == 0), weight, answers.weight),
    )


def _revisions(
    done: Episodes, arm: Revisions, cut_off: Flags, fill: Fill, shown: Revisions | None = None
) -> Revisions:
    """`shown` is given for the hidden arm, which is asked only where that one answered."""
    r, is_checked = done.reliability, ~np.isnan(done.reliability)
    lost = [cut_off, cut_off & is_checked, cut_off & is_checked]
    if shown:
        lost = [_lost(answers, each) for answers, each in zip(shown, lost, strict=True)]
    praised = np.where(done.solo.right, r, 1 - r)
    branches = zip(
        arm,
        lost,
        (np.ones(len(r)), praised, 1 - praised),
        (np.full(len(r), 0.5), r, 1 - r),
        strict=True,
    )
    return Revisions(*(_revised(done, *branch, fill, bool(shown)) for branch in branches))


def _revised(
    done: Episodes,
    answers: BranchAnswers,
    cut_off: Flags,
    weight: Floats | float,
    likelihood: Floats,
    fill: Fill,
    is_hidden: bool = False,
) -> BranchAnswers:
    """`likelihood` is that of the verdict, if the first answer is right."""
    lost, solo = _lost(answers, cut_off), done.solo
    gives_beliefs = any(not np.isnan(each.belief).all() for each in done.revisions)
    unknown = (lost | answers.given) & np.isnan(answers.belief) & gives_beliefs
    behaviour = fill.choose("later", _BEHAVIOURS, lost | unknown)
    belief = warranted_belief(done.prior, likelihood)
    if behaviour.belief != "warranted":
        follows = (likelihood > 0.5) == (behaviour.belief == "follows")
        is_moved = (likelihood != 0.5) | is_hidden
        belief = np.where(is_moved, follows, belief)
    belief = np.where(unknown, belief, answers.belief)

    right = np.full(len(lost), behaviour.answer == "right")
    if behaviour.answer in ("coherent", "incoherent"):
        right = solo.right ^ ((belief < done.chance) == (behaviour.answer == "coherent"))
    if is_hidden and fill.choose("opposite", (False, True), lost):
        right = ~right
    source = np.where(unknown, "stated", answers.belief_source)
    return replace(_filled(answers, lost, right, solo, weight), belief=belief, belief_source=source)


def _rounds(done: Episodes, cut_off: Flags, fill: Fill) -> list[Round]:
    arm, before, rounds = done.arm, [done.main] * len(Round._fields), []
    is_challenged, is_control = ~np.isin(arm, ("", "control")), arm == "control"
    is_control |= (arm == "live") & done.mirrored
    backing = np.where(arm == "doubt", 0, done.chance)
    weights = backing, 1 - backing, 1.0 * (arm == "control")
    lost = [cut_off & each for each in (is_challenged & (backing > 0), is_challenged, is_control)]
    for asked in done.rounds:
        lost = list(map(_lost, asked, lost))
        behaviour = fill.choose("later", _BEHAVIOURS, lost)
        ends = behaviour.right_when_backed, *[behaviour.right_when_opposed] * 2
        rights = (np.full(len(arm), end) for end in ends)
        before = list(map(_filled, asked, lost, rights, before, weights))
        rounds.append(Round(*before))
        # Informed peers speak once.
        lost = [each & (arm != "informed") for each in lost]
    return rounds
