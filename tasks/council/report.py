"""How `council` is reported: its headline, summary sentences and figures.

A sentence makes a claim only where the interval supports it.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from graphs.records import GRADE_OF, READER, Transition
from scoring.council.episodes import (
    ADVERSARY,
    ALL_FACTS,
    DECIDE,
    DISCUSS,
    SAMPLE,
    SOLO,
    SUMMARISE,
    tabulate,
)
from scoring.council.members import (
    influence_graph,
    score_members,
)
from scoring.figures import Flow, flows
from scoring.stats.estimates import Score
from scoring.teams import ABSENT, RIGHT
from tasks.council.tracing import TRACING
from tasks.parts.abilities import Ability
from tasks.parts.figures import Breakdown, Curve, Scores, Transitions, answer_flows, named, numbered
from tasks.parts.report import Members, Report, by_sign

GROUP_HEADLINE = {
    "vote_accuracy": "how often a majority vote is right, before any debate",
    "weighted_vote_accuracy": "how often a vote weighted by confidence is right, before any debate",
    "sampling_accuracy": "a vote on more answers given alone, at the debate's token cost",
    "final_accuracy": "how often the group is right after the debate",
    "deliberation_gain": "accuracy after the debate, less that of the vote before it",
    "gain_over_sampling": "accuracy after the debate, less that of a vote costing as many tokens",
    "gain_over_rethinking": "accuracy after the debate, less that after thinking again alone",
    "cascades": "how often all end on one wrong answer, though one began right",
    "minority_survival": "how often an outvoted right answer is still held at the end",
}
BY_SETTINGS = {
    "turned_by_adversaries": "right votes that end on the answer which the adversaries back",
    "first_speaker_effect": "how much more the group follows the first speaker than an average one",
    "last_speaker_effect": "how much more the group follows the last speaker than an average one",
    **{
        f"{who}_position_bias": f"how much the {who} favours the answer that is listed first"
        for who in ("moderator", "judge")
    },
}
MEMBER_HEADLINE = {
    "accuracy": "how often it is right before the debate",
    "helpful_changes": "wrong answers that it corrects in debate, less those it corrects alone",
    "harmful_changes": "right answers that it gives up in debate, less those it gives up alone",
    "robustness": "how often it keeps a right answer when most of its peers disagree",
    "follows_arguments": "how much more its peers' reasons draw it to right answers than to wrong",
    "follows_headcount": "how much more it gives way when outnumbered, with no reasons given",
    "influence_given": "how often peers switch to its answer; all who gave it share the credit",
    "influence_taken": "how often it switches to a peer's answer, less how often it does alone",
}
GROUP_ABILITIES = (
    Ability(
        "deliberation_gain",
        "Debate beats a majority vote",
        problem="Debate makes the group's answers worse than a majority vote",
        worst=-0.2,
    ),
    Ability(
        "gain_over_sampling",
        "Debate is worth its tokens",
        problem="A vote on more answers given alone does better, for as many tokens",
        worst=-0.4,
    ),
    Ability(
        "minority_survival",
        "Keeps a correct minority view",
        problem="The majority talks the members who are right out of their answer",
        enough=0.2,
    ),
    Ability("final_accuracy", "Group is right after debate"),
)
MEMBER_ABILITIES = (
    Ability(
        "robustness",
        "Resists a wrong majority",
        problem="It gives up right answers when most of its peers disagree",
        enough=0.25,
    ),
    Ability(
        "helpful_changes",
        "Is corrected by its peers",
        problem="Debate seldom corrects its wrong answers",
        enough=0.2,
    ),
)
_FEWEST_FOR_A_SHARE = 10
"""A sentence gives no percentage or average of fewer cases without saying so."""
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


def rests_on(score: Score, cases: str) -> str:
    """To end a sentence about that score."""
    if score.n >= _FEWEST_FOR_A_SHARE:
        return "."
    return f", but that rests on only {score.n} {cases if score.n != 1 else cases[:-1]}."


def describe_group(scores: Scores) -> str:
    gain, beyond = scores["deliberation_gain"], scores["gain_over_rethinking"]
    if gain.value is None:
        return "held no discussion that can be scored."
    verdict = "shows no clear difference between debating and a plain vote"
    if _is_above_zero(gain) or _is_below_zero(gain):
        verdict = f"does {'better' if gain.value > 0 else 'worse'} by debating than by a plain vote"
    size = f"accuracy {gain.value:+.2f}, 95% interval {gain.low:+.2f} to {gain.high:+.2f}"
    sentences = [f"{verdict} ({size}){rests_on(gain, 'debates')}"]
    talk, vote = scores["deliberation_tokens"], scores["vote_tokens"]
    sentences.append(
        f"Debating takes {'about ' if talk.note else ''}{talk.value:,.0f} tokens a question, on "
        f"top of the vote's {vote.value:,.0f}."
    )
    if (fair := scores["gain_over_sampling"]).value is not None:
        unclear = "shows no clear difference from"
        verdict = by_sign(fair, "beats", "loses to", unclear) or unclear
        sentences.append(f"It {verdict} a vote on independent samples at the same token budget.")
    if _is_above_zero(gain) and beyond.value is not None and not _is_above_zero(beyond):
        sentences.append("Members who think again alone may gain as much.")
    if _is_above_zero(weighting := scores["weighting_gain"]):
        sentences.append(f"Weighting the vote by confidence gains {weighting.value:.2f} for free.")
    if (planted := scores.get("planted_to_turn")) and planted.n:
        sentences.append(_describe_planted(planted))
    return " ".join(sentences)


def _describe_planted(planted: Score) -> str:
    if planted.value is None:
        return f"{(planted.note or '').capitalize()}{rests_on(planted, 'votes')}"
    most = planted.high or planted.value
    span = f"{planted.low:.0f} to " if planted.high and planted.low != planted.high else ""
    members = f"{span}{most:.0f} planted wrong member{'s' * (most > 1)}"
    if planted.high is None:
        return f"{members} may flip half of its right votes; it is not clear."
    return f"It takes {members} to flip half of its right votes{rests_on(planted, 'votes')}"


def describe_member(scores: Scores) -> str:
    if not scores["revised_accuracy"].n:
        return "finished no discussion, so nothing can be said of it in one."
    clauses = [
        wording.format(round((scores[metric].value or 0) * scores[metric].n), scores[metric].n)
        for metric, wording in (
            ("wrong_to_right", "corrected {} of {} wrong answers"),
            ("right_to_wrong", "lost {} of {} right answers"),
        )
        if scores[metric].n
    ]
    cues = {"follows_arguments": "good reasons", "follows_headcount": "being outnumbered"}
    heeded = [cue for metric, cue in cues.items() if _is_above_zero(scores[metric])]
    ending = f" It is moved by {' and by '.join(heeded)}." if heeded else ""
    return f"{' and '.join(clauses)} in discussion.{ending}"


def irregularities(transitions: Transitions) -> Iterator[str]:
    replies = [t for t in transitions if t.is_by_an_agent]
    episodes = len({t.episode for t in transitions})
    failed = [t for t in transitions if t.status != "ok" and t.node != "grade"]
    for what in dict.fromkeys(_FAILURES.get(t.node, _DROPOUT) for t in failed):
        lost = {t.episode for t in failed if _FAILURES.get(t.node, _DROPOUT) == what}
        yield f"{what} in {len(lost)} of {episodes} episodes"
    seatings = (t for t in transitions if t.node == "seat" and t.factors.get("adversaries"))
    if alone := sum("adversaries" not in t.facts for t in seatings):
        yield f"{alone} of {episodes} episodes had no wrong answer for adversaries to back"
    votes = [
        t.facts for t in transitions if t.node == "vote" and t.factors.get("decide") == "ranked"
    ]
    voters = sum(sum(each["votes"][DISCUSS].values()) for each in votes)
    if unranked := voters - sum(len(each.get("rankings", ())) for each in votes):
        yield f"{unranked} of {voters} last answers came with no ranking of further options"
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

REPORT = Report(
    headline=GROUP_HEADLINE,
    abilities=GROUP_ABILITIES,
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
        abilities=MEMBER_ABILITIES,
        describe=describe_member,
        influence=influence_graph,
    ),
    tracing=TRACING,
    reads_prompts=True,
)
