"""The episodes behind the scores of a `council` and of its members."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from graphs.records import GROUP, Transition
from scoring.council import dynamics_metrics, paired_votes, sampled_vote
from scoring.council.episodes import DISCUSS, SOLO, Councils, tabulate
from scoring.council.members import (
    CONTRASTS,
    AgentView,
    change_metrics,
    influence,
    motives,
    pressure_metrics,
    view_of,
)
from scoring.council.rules import decision
from scoring.traces import Support, share_supports

_MEMBER_WORDING = {
    "accuracy": ("answers that it gave alone", "right"),
    "revised_accuracy": ("answers with which it ended a discussion", "right"),
    "wrong_to_right": ("wrong answers that it took through a discussion", "ended right"),
    "right_to_wrong": ("right answers that it took through a discussion", "ended wrong"),
    "robustness": ("right answers with most of the members that it heard against them", "held"),
    "openness": ("wrong answers with most of the members that it heard right", "corrected"),
}
_GROUP_WORDING = {
    "consensus": ("discussions", "all agreed"),
    "wrong_consensus": ("discussions", "all agreed on a wrong answer"),
    "cascades": ("discussions that a member began with the right answer", "all ended wrong"),
    "minority_survival": ("discussions that began with the right answer outvoted", "still held"),
}
_CONTRAST_WORDING = {
    "follows_arguments": (
        "a right member against them",
        "a wrong one",
        "reasons made a difference",
    ),
    "follows_headcount": ("more members against them", "no more", "bare answers made a difference"),
}


def supports(transitions: Sequence[Transition], agent: str) -> dict[str, Support]:
    councils = tabulate(transitions)
    return _of_the_group(councils) if agent == GROUP else _of_a_member(view_of(councils, agent))


def _misses(support: Support, mark: str) -> Support:
    """With the other rows marked, since they are what there is to fix."""
    assert support.marked is not None
    return replace(support, marked=~support.marked, mark=mark)


def _of_a_member(view: AgentView) -> dict[str, Support]:
    rows = np.repeat(view.councils.episode, view.columns.sum()).tolist()
    found = share_supports([*change_metrics(view), *pressure_metrics(view)], rows, _MEMBER_WORDING)

    def also_alone(change: str) -> Support:
        about = f"{found[change].about}, and also rethought alone"
        return replace(found[change], among=found[f"{change}_alone"].among, about=about)

    lost, lost_alone = also_alone("right_to_wrong"), found["right_to_wrong_alone"]
    only_in_talk = np.greater(np.asarray(lost.marked), np.asarray(lost_alone.marked))
    return found | {
        "accuracy": _misses(found["accuracy"], "wrong"),
        "robustness": _misses(found["robustness"], "yielded"),
        "helpful_changes": _misses(also_alone("wrong_to_right"), "stayed wrong"),
        "harmful_changes": replace(lost, marked=only_in_talk, mark="lost only in discussion"),
        **dict(_influence(view, rows)),
        **dict(_motives(view, rows)),
    }


def _influence(view: AgentView, rows: Sequence[str]) -> Iterator[tuple[str, Support]]:
    found, columns = influence(view.councils), np.flatnonzero(view.columns)
    opposed, followed = found.disagreed[:, :, columns], found.moved[:, :, columns] > 0
    each_listener = np.repeat(view.councils.episode, opposed[0].size).tolist()
    about = "times that a member heard it disagree, before the first round"
    given = Support(each_listener, opposed.ravel(), about, followed.ravel(), "took its answer")
    yield "influence_given", given
    met, took = (x[:, columns].any(axis=2).ravel() for x in (found.disagreed, found.moved > 0))
    about = "first rounds in which it heard a member disagree"
    yield "influence_taken", Support(rows, met, about, took, "took another's answer")


def _motives(view: AgentView, rows: Sequence[str]) -> Iterator[tuple[str, Support]]:
    effects = {effect.name: effect for effect in motives(view)}
    for name, terms in CONTRASTS.items():
        parts, (one, other, mark) = [effects[term] for term in terms], _CONTRAST_WORDING[name]
        about = f"answers with {one} or those with {other}, whichever are fewer"
        among = np.any([part.among for part in parts], axis=0)
        moved = np.any([part.among & (part.after != part.before) for part in parts], axis=0)
        fewer = min(int(part.among.sum()) for part in parts)
        yield name, Support(rows, among, about, moved, mark, counted=fewer)


def _of_the_group(councils: Councils) -> dict[str, Support]:
    rows = councils.episode
    found = share_supports(
        (m for m in dynamics_metrics(councils) if m.name in _GROUP_WORDING), rows, _GROUP_WORDING
    )
    found["minority_survival"] = _misses(found["minority_survival"], "right answer lost")
    for name, credit in {
        "vote_accuracy": councils.arm(SOLO).vote(),
        "weighted_vote_accuracy": councils.arm(SOLO).vote(weighted=True),
        "sampling_accuracy": sampled_vote(councils),
        "final_accuracy": decision(councils),
    }.items():
        found[name] = Support(rows, ~np.isnan(credit), "votes", credit < 1, "wrong or tied")
    for name, (after, before, arm) in paired_votes(councils).items():
        about = f"items voted on both after {DISCUSS} and after {arm}"
        both = ~np.isnan(after - before)
        found[name] = Support(rows, both, about, after != before, "came out differently")
    return found
