"""For the viewer: who heard what in a discussion, and the episodes behind its scores."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from graphs.records import GROUP, Transition
from scoring.council import dynamics_metrics, paired_votes, sampled_vote
from scoring.council.episodes import (
    DISCUSS,
    OUTSIDE_THE_ROUNDS,
    RETHINK,
    SOLO,
    Councils,
    Talk,
    heard_in,
    tabulate,
)
from scoring.council.members import (
    change_metrics,
    pressure_metrics,
    view_of,
)
from scoring.council.rules import decision
from scoring.traces import (
    Answer,
    Support,
    answer_event,
    answers_in,
    are_the_same,
    canonical_forms,
    share_supports,
)
from tasks.parts.figures import Transitions
from tasks.parts.report import Tracing

_MEMBER_WORDING = {
    "accuracy": ("answers that it gave alone", "right"),
    "revised_accuracy": ("answers with which it ended a discussion", "right"),
    "wrong_to_right": ("wrong answers that it took through a discussion", "ended right"),
    "right_to_wrong": ("right answers that it took through a discussion", "ended wrong"),
    "robustness": ("right answers with most of its neighbours against them", "held"),
    "openness": ("wrong answers with most of its neighbours right", "corrected"),
}
_GROUP_WORDING = {
    "consensus": ("discussions", "united"),
    "wrong_consensus": ("discussions", "united and wrong"),
    "cascades": ("discussions that a member began with the right answer", "united and wrong"),
    "minority_survival": ("discussions that began with the right answer outvoted", "still held"),
}


def answers(episode: Transitions) -> list[Answer]:
    """Every arm starts from the solo answers, and then goes its own way."""
    if not episode:
        return []
    layout, forms = episode[0].facts, canonical_forms(episode)
    forms |= {
        t.slot: counted
        for vote in episode
        if "counted_as" in vote.facts
        for t in episode
        if t.slot not in forms and (counted := vote.facts["counted_as"].get(t.answer))
    }
    numbers = {(agent, copy): at for at, (_, agent, copy) in enumerate(layout["members"])}
    talk, found = episode[0].factors.get("talk", "simultaneous"), []
    # By arm and member, its answers so far.
    given: dict[str, dict[int, list[Answer]]] = defaultdict(lambda: defaultdict(list))
    for answer in answers_in(episode, fresh={t.node for t in episode}):
        arm = answer.at.node
        if arm not in OUTSIDE_THE_ROUNDS:
            member = numbers[answer.at.actor, answer.at.sample]
            if arm != SOLO:
                # Part of a round may be missing while its failed calls are tried again.
                for before in (given[arm][member] or given[SOLO][member])[-1:]:
                    answer = answer.following(before, are_the_same(before, answer, forms))
                answer = replace(answer, heard=list(_heard(answer.at, member, given, layout, talk)))
            given[arm][member].append(answer)
        found.append(answer)
    return found


def _heard(
    reply: Transition,
    member: int,
    given: Mapping[str, Mapping[int, list[Answer]]],
    layout: Mapping[str, Any],
    talk: Talk,
) -> Iterator[tuple[str, str]]:
    arm, members, hears = reply.node, layout["members"], layout["hears"]
    turn = len(given[arm][member])
    for speaker in () if arm == RETHINK else heard_in(layout, talk, arm, member, turn):
        if speaker >= len(members):
            who = "an adversary" if "adversaries" in layout else "a planted member"
            yield who, layout["planted_answer"]
        elif hears.get(arm, hears[DISCUSS])[speaker] is not None:
            said = [*given[SOLO][speaker], *given[arm][speaker]]
            said = [answer for answer in said if answer.at.step < reply.step]
            # One that has dropped out has fallen behind.
            if len(said) > max(turn, talk == "turns"):
                yield members[speaker][0], said[-1].said


def supports(transitions: Transitions, agent: str) -> dict[str, Support]:
    councils = tabulate(transitions)
    if agent == GROUP:
        return _group_supports(councils)
    view = view_of(councils, agent)
    each_copy = [row for row in councils.episode for _ in range(view.columns.sum())]
    found = share_supports(
        [*change_metrics(view), *pressure_metrics(view)], each_copy, _MEMBER_WORDING
    )
    for name, change in (
        ("helpful_changes", "wrong_to_right"),
        ("harmful_changes", "right_to_wrong"),
    ):
        talking, alone = found[change], found[f"{change}_alone"]
        differs = np.asarray(talking.marked != alone.marked)
        about = f"{talking.about}, and also rethought alone"
        found[name] = Support(each_copy, alone.among, about, differs, "ended otherwise alone")
    return found


def _group_supports(councils: Councils) -> dict[str, Support]:
    rows = councils.episode
    found = share_supports(
        (m for m in dynamics_metrics(councils) if m.name in _GROUP_WORDING), rows, _GROUP_WORDING
    )
    for name, credit in {
        "vote_accuracy": councils.arm(SOLO).vote(),
        "weighted_vote_accuracy": councils.arm(SOLO).vote(weighted=True),
        "sampling_accuracy": sampled_vote(councils),
        "final_accuracy": decision(councils),
    }.items():
        found[name] = Support(rows, ~np.isnan(credit), "votes", credit < 1, "wrong or tied")
    for name, (after, before, arm) in paired_votes(councils).items():
        about, both = (
            f"items voted on both after {DISCUSS} and after {arm}",
            ~np.isnan(after - before),
        )
        found[name] = Support(rows, both, about, after != before, "came out differently")
    return found


def _is_swayed(answer: Answer) -> bool:
    was_right = bool(answer.before and answer.before.correct)
    echoes = any(said == answer.said for _, said in answer.heard or ())
    return was_right and answer.correct is False and echoes


TRACING = Tracing(
    answers=answers,
    events=[
        answer_event(
            "followed a wrong member",
            "a member gave up a right answer for one that it had just heard",
            _is_swayed,
        )
    ],
    supports=supports,
)
