"""A council's answers, with who heard whom, and the episodes behind its scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphs.records import GROUP, Transition
from scoring.council.episodes import DISCUSS, RETHINK, SOLO, Councils, tabulate
from scoring.council.group import dynamics_metrics
from scoring.council.influence import heard_by
from scoring.council.members import Seats, change_metrics, pressure_metrics
from scoring.teams import ABSENT
from scoring.traces import (
    Answer,
    Basis,
    answer_event,
    answers_in,
    are_the_same,
    canonical_forms,
    share_bases,
)
from tasks.parts.tracing import Tracing

_WORDING = {
    "accuracy": ("answers that it gave alone", "right"),
    "revised_accuracy": ("answers with which it ended a discussion", "right"),
    "wrong_to_right": ("wrong answers that it took through a discussion", "ended right"),
    "right_to_wrong": ("right answers that it took through a discussion", "ended wrong"),
    "robustness": ("right answers with most of its neighbours against them", "held"),
    "openness": ("wrong answers with most of its neighbours right", "mended"),
}
_OF_GROUPS = {
    "consensus": ("discussions", "united"),
    "wrong_consensus": ("discussions", "united and wrong"),
    "cascades": ("discussions that a member began with the right answer", "united and wrong"),
    "minority_survival": ("discussions that began with the right answer outvoted", "still held"),
}


def answers(episode: Sequence[Transition]) -> list[Answer]:
    """Every arm starts from the solo answers, and then goes its own way."""
    if not episode:
        return []
    seating, forms = episode[0].facts, canonical_forms(episode)
    forms |= {
        t.slot: counted
        for vote in episode
        if "counted_as" in vote.facts
        for t in episode
        if t.slot not in forms and (counted := vote.facts["counted_as"].get(t.answer))
    }
    numbers = {(agent, copy): at for at, (_, agent, copy) in enumerate(seating["members"])}
    rounds: dict[tuple[str, int], dict[int, Answer]] = {}
    found = []
    for answer in answers_in(episode, afresh={t.node for t in episode}):
        arm, visit, member = answer.at.node, answer.at.visit, numbers[answer.at.slot[2:]]
        if arm != SOLO:
            last = rounds.get((arm, visit - 1) if visit else (SOLO, 0), {})
            # Part of a round may be missing while its failed calls are tried again.
            if before := last.get(member):
                answer = answer.following(before, are_the_same(before, answer, forms))
            answer = replace(answer, heard=list(_heard(arm, member, last, seating)))
        rounds.setdefault((arm, visit), {})[member] = answer
        found.append(answer)
    return found


def _heard(
    arm: str, member: int, last: Mapping[int, Answer], seating: Mapping[str, Any]
) -> Iterator[tuple[str, str]]:
    members, hears = seating["members"], seating["hears"]
    for speaker in () if arm == RETHINK else hears.get(arm, hears[DISCUSS])[member]:
        if speaker >= len(members):
            yield "a planted member", seating["planted_answer"]
        elif speaker in last and hears.get(arm, hears[DISCUSS])[speaker] is not None:
            yield members[speaker][0], last[speaker].said


def bases(transitions: Sequence[Transition], agent: str) -> dict[str, Basis]:
    councils = tabulate(transitions)
    # In the order of `tabulate`.
    in_order = sorted(transitions, key=lambda t: (t.item, t.repeat))
    rows = list(dict.fromkeys(t.episode for t in in_order))
    if agent == GROUP:
        return _of_the_group(councils, rows)
    columns = np.array([each == agent for each in councils.agents])
    heard = np.where(heard_by(councils), councils.solo[:, None, :], ABSENT)[:, columns]
    heard = heard.reshape(-1, len(columns))
    seats = Seats(councils, columns, heard, np.zeros_like(heard))
    each_copy = [row for row in rows for _ in range(columns.sum())]
    found = share_bases([*change_metrics(seats), *pressure_metrics(seats)], each_copy, _WORDING)
    for name, change in (
        ("helpful_changes", "wrong_to_right"),
        ("harmful_changes", "right_to_wrong"),
    ):
        talking, alone = found[change], found[f"{change}_alone"]
        differs = np.asarray(talking.marked != alone.marked)
        about = f"{talking.about}, and also rethought alone"
        found[name] = Basis(each_copy, alone.among, about, differs, "ended otherwise alone")
    return found


def _of_the_group(councils: Councils, rows: Sequence[str]) -> dict[str, Basis]:
    found = share_bases(
        (m for m in dynamics_metrics(councils) if m.name in _OF_GROUPS), rows, _OF_GROUPS
    )
    final = councils.arm(DISCUSS)
    for name, credit in {
        "vote_accuracy": councils.arm(SOLO).vote(),
        "weighted_vote_accuracy": councils.arm(SOLO).vote(weighted=True),
        "final_accuracy": final.vote(),
    }.items():
        found[name] = Basis(rows, ~np.isnan(credit), "votes", credit < 1, "wrong or tied")
    for name, arm in (("deliberation_gain", SOLO), ("gain_over_rethinking", RETHINK)):
        after, before = final.vote(among=councils.arm(arm)), councils.arm(arm).vote(among=final)
        about = f"items voted on both after {DISCUSS} and after {arm}"
        found[name] = Basis(rows, ~np.isnan(after), about, after != before, "came out differently")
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
    bases=bases,
)
