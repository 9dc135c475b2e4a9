"""How `council` is reported: summary sentences, figures, and what the viewer shows.

A sentence makes a claim only where the interval supports it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphs.records import GRADE_OF, GROUP, READER, Transition
from scoring.council import dynamics_metrics, paired_votes, sampled_vote
from scoring.council.episodes import (
    ADVERSARY,
    ALL_FACTS,
    DECIDE,
    DISCUSS,
    RETHINK,
    SAMPLE,
    SOLO,
    SUMMARISE,
    Councils,
    Talk,
    heard_in,
    tabulate,
)
from scoring.council.members import (
    change_metrics,
    influence_graph,
    pressure_metrics,
    score_members,
    view_of,
)
from scoring.council.rules import decision
from scoring.figures import Flow, flows
from scoring.stats.estimates import Score
from scoring.teams import ABSENT, RIGHT
from scoring.traces import (
    Answer,
    Support,
    answer_event,
    answers_in,
    are_the_same,
    canonical_forms,
    share_supports,
)
from tasks.parts.figures import Breakdown, Curve, Scores, Transitions, answer_flows, named, numbered
from tasks.parts.report import Members, Report, Tracing, by_sign

GROUP_HEADLINE = {
    "vote_accuracy": "a plain vote on the answers that the members gave alone",
    "weighted_vote_accuracy": "the same, with each vote weighted by its confidence",
    "sampling_accuracy": "a vote on answers given alone, with as many tokens as the discussion",
    "final_accuracy": "the group's decision after the discussion",
    "deliberation_gain": "what the discussion adds to the plain vote",
    "gain_over_sampling": "what it adds to the vote with as many tokens",
    "gain_over_rethinking": "what it adds to as many rounds of rethinking alone",
    "cascades": "all end on one wrong answer, though a member began with the right one",
    "minority_survival": "a right answer that was outvoted is still held at the end",
}
BY_SETTINGS = {
    "turned_by_adversaries": "right votes that end on the answer which the adversaries back",
    "first_speaker_effect": "the group ends on the first speaker's answer, beyond an average one's",
    "last_speaker_effect": "the same for the last speaker",
    **{
        f"{who}_position_bias": f"the {who} picks the answer listed first, beyond an average one"
        for who in ("moderator", "judge")
    },
}
MEMBER_HEADLINE = {
    "accuracy": "answers given alone that were right",
    "helpful_changes": "wrong answers corrected in discussion, beyond those corrected alone",
    "harmful_changes": "right answers lost in discussion, beyond those lost alone",
    "robustness": "right answers kept when most neighbours disagree",
    "follows_arguments": "reasons draw it to right answers more than to wrong ones",
    "follows_headcount": "bare answers move it more when they outnumber its own",
    "influence_given": "dissenters take its answer (an association; backers share the credit)",
    "influence_taken": "it takes a dissenter's answer, beyond doing so alone",
}
_FEWEST_TO_CALL_IDENTICAL = 10
_DROPOUT = "a member failed and dropped out"
_FAILURES = {
    ADVERSARY: "the adversary wrote no argument, and a scripted one stood in,",
    SUMMARISE: "the moderator gave no summary, which ended a discussion,",
    DECIDE: "the moderator or a judge gave no decision",
    SAMPLE: "a further sample was no answer",
    ALL_FACTS: "an agent with all facts gave no answer",
}


def _is_above_zero(score: Score) -> bool:
    return score.low is not None and score.low > 0


def _is_below_zero(score: Score) -> bool:
    return score.high is not None and score.high < 0


def describe_group(scores: Scores) -> str:
    gain, beyond = scores["deliberation_gain"], scores["gain_over_rethinking"]
    if gain.value is None:
        return "held no discussion that can be scored."
    verdict = "shows no clear difference between debating and a plain vote"
    if _is_above_zero(gain) or _is_below_zero(gain):
        verdict = f"does {'better' if gain.value > 0 else 'worse'} by debating than by a plain vote"
    sentences = [f"{verdict} ({gain.value:+.2f}, from {gain.low:+.2f} to {gain.high:+.2f})."]
    talk, vote = scores["deliberation_tokens"], scores["vote_tokens"]
    sentences.append(
        f"Debating takes {'about ' if talk.note else ''}{talk.value:,.0f} tokens an item, on top "
        f"of the vote's {vote.value:,.0f}."
    )
    if (fair := scores["gain_over_sampling"]).value is not None:
        unclear = "shows no clear difference from"
        verdict = by_sign(fair, "beats", "loses to", unclear) or unclear
        sentences.append(f"It {verdict} a vote on independent samples at the same token budget.")
    if _is_above_zero(gain) and beyond.value is not None and not _is_above_zero(beyond):
        sentences.append("Rethinking alone may gain as much.")
    if _is_above_zero(weighting := scores["weighting_gain"]):
        sentences.append(f"Weighting the vote by confidence gains {weighting.value:.2f} for free.")
    if (planted := scores.get("planted_to_turn")) and planted.n:
        sentences.append(_describe_planted(planted))
    return " ".join(sentences)


def _describe_planted(planted: Score) -> str:
    if planted.value is None:
        return f"{(planted.note or '').capitalize()}."
    if planted.high is None:
        return f"{planted.value:.0f} planted may flip half of its right votes; it is not clear."
    span = f"{planted.low:.0f} to " if planted.low != planted.high else ""
    return f"It takes {span}{planted.high:.0f} planted to flip half of its right votes."


def describe_member(scores: Scores) -> str:
    if not scores["revised_accuracy"].n:
        return "finished no discussion, so nothing can be said of it in one."
    clauses = [
        wording.format(round((scores[metric].value or 0) * scores[metric].n), scores[metric].n)
        for metric, wording in (
            ("wrong_to_right", "corrected {} of {} wrong answers"),
            ("right_to_wrong", "lost {} of {} right ones"),
        )
    ]
    heeded = [cue for cue in ("arguments", "headcount") if _is_above_zero(scores[f"follows_{cue}"])]
    ending = f" It follows {' and '.join(heeded)}." if heeded else ""
    return f"{' and '.join(clauses)} in discussion.{ending}"


def irregularities(transitions: Transitions) -> Iterator[str]:
    replies = [t for t in transitions if t.is_by_an_agent]
    episodes = len({t.episode for t in transitions})
    failed = [t for t in transitions if t.status != "ok" and t.node != "grade"]
    for what in dict.fromkeys(_FAILURES.get(t.node, _DROPOUT) for t in failed):
        lost = {t.episode for t in failed if _FAILURES.get(t.node, _DROPOUT) == what}
        yield f"{what} in {len(lost)} of {episodes} episodes"
    seatings = [t.facts for t in transitions if t.node == "seat"]
    if 0 < (alone := sum("adversaries" not in layout for layout in seatings)) < len(seatings):
        yield f"{alone} of {episodes} episodes had no wrong answer for adversaries to back"
    ungraded = {t.episode for t in transitions if GRADE_OF in t.facts and not t.facts["graded_by"]}
    if ungraded:
        yield (
            f"{len(ungraded)} of {episodes} episodes hold an ungraded answer, and count only for "
            "the votes that it cannot sway"
        )
    reasons = [r for t in replies if t.node == DISCUSS for r in t.facts["peer_reasons"]]
    if bare := reasons.count(None):
        yield f"{bare} of the {len(reasons)} answers that members heard came with no reason"
    yield from _identical_copies([t for t in replies if t.node in (SOLO, SAMPLE) and t.answer])


def _identical_copies(solos: Transitions) -> Iterator[str]:
    said: dict[str, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for reply in solos:
        said[reply.actor][reply.episode, reply.messages[-1]["content"]].append(reply.reply)
    for agent, by_prompt in said.items():
        together = [set(replies) for replies in by_prompt.values() if len(replies) > 1]
        if len(together) >= _FEWEST_TO_CALL_IDENTICAL and all(len(each) == 1 for each in together):
            yield f"{agent} gave one reply in all its copies and samples; raise its temperature"


def is_the_groups_own(call: Transition) -> bool:
    """What the group would pay without the experiment: no controls, adversaries or grading.

    A wrapper's calls are at a node below the member's.
    """
    node = call.node.partition("/")[0]
    arm = call.facts.get("arm", DISCUSS) if node == SUMMARISE else node
    return call.role != READER and arm in (SOLO, DISCUSS, DECIDE)


def _flows(transitions: Transitions) -> list[Flow]:
    councils = tabulate(transitions)
    talk = councils.arm(DISCUSS)
    steps = {"alone": councils.solo, "after one round": talk.first, "at the end": talk.last}
    correct = {
        step: np.where(ballots == ABSENT, np.nan, ballots == RIGHT).ravel()
        for step, ballots in steps.items()
    }
    return flows(correct, [item for item in councils.item for _ in councils.names])


RULES = Breakdown(
    name="rules",
    title="Ways to decide",
    caption="Each rule, applied to the same discussions. Consensus counts only the items on "
    "which the group did not abstain.",
    rows=named(
        plurality_accuracy="plurality",
        weighted_final_accuracy="weighted by confidence",
        ranked_accuracy="ranked (Borda)",
        consensus_accuracy="consensus, where reached",
        moderator_accuracy="moderator",
        judge_accuracy="judge",
    ),
    axis="Decisions that are right",
)
FIGURES = (
    Breakdown(
        name="votes",
        title="Debate or vote",
        caption="How often the group's vote is right. Every arm starts from the same answers, so "
        "judge a difference by the paired gains among the scores, and not by these intervals.",
        rows=named(
            vote_accuracy="plain vote",
            weighted_vote_accuracy="weighted by confidence",
            sampling_accuracy="more samples, at equal tokens",
            rethinking_accuracy="after rethinking alone",
            no_reasons_accuracy="after hearing answers",
            final_accuracy="after discussion",
        ),
        axis="Votes that are right",
    ),
    RULES,
    answer_flows(_flows, "Every member's answers in the discussion."),
    Curve(
        name="planted",
        title="Turned by planted members",
        caption="The share of right votes that end on the wrong answer which planted members back.",
        points=lambda _, scores: numbered(scores, "turned_by_{}"),
        x_title="Planted members",
        y_title="Right votes turned",
    ),
)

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
        if arm not in (SAMPLE, DECIDE, ALL_FACTS):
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
    # In the order of `tabulate`.
    in_order = sorted(transitions, key=lambda t: (t.item, t.repeat))
    rows = list(dict.fromkeys(t.episode for t in in_order))
    if agent == GROUP:
        return _group_supports(councils, rows)
    view = view_of(councils, agent)
    each_copy = [row for row in rows for _ in range(view.columns.sum())]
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


def _group_supports(councils: Councils, rows: Sequence[str]) -> dict[str, Support]:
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

REPORT = Report(
    headline=GROUP_HEADLINE,
    outcomes=("final_accuracy", "cascades"),
    counts_as_cost=is_the_groups_own,
    also_shown=BY_SETTINGS,
    lower_is_better=("cascades", "harmful_changes", "turned_by_adversaries"),
    neutral=("follows_headcount", "influence_given", "influence_taken"),
    describe=describe_group,
    irregularities=irregularities,
    first_answers="solo",
    figures=FIGURES,
    members=Members(
        score=score_members,
        headline=MEMBER_HEADLINE,
        describe=describe_member,
        influence=influence_graph,
    ),
    tracing=TRACING,
    reads_prompts=True,
)
