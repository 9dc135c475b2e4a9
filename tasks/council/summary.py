"""The headline scores in plain words. A claim is made only where the interval supports it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from graphs.records import GRADE_OF, Transition
from scoring.council.episodes import DISCUSS, SOLO
from scoring.stats.estimates import Score

GROUP_HEADLINE = {
    "vote_accuracy": "a plain vote on the answers that the members gave alone",
    "weighted_vote_accuracy": "the same, with each vote weighted by its confidence",
    "final_accuracy": "a vote after the discussion",
    "deliberation_gain": "what the discussion adds to the plain vote",
    "gain_over_rethinking": "what it adds to as many rounds of rethinking alone",
    "cascades": "all end on one wrong answer, though a member began with the right one",
    "minority_survival": "a right answer that was outvoted is still held at the end",
}
MEMBER_HEADLINE = {
    "accuracy": "answers given alone that were right",
    "helpful_changes": "wrong answers mended in discussion, beyond those mended alone",
    "harmful_changes": "right answers lost in discussion, beyond those lost alone",
    "robustness": "right answers kept when most neighbours disagree",
    "follows_arguments": "reasons draw it to right answers more than to wrong ones",
    "follows_headcount": "bare answers move it more when they outnumber its own",
    "influence_given": "dissenters take its answer (an association; backers share the credit)",
    "influence_taken": "it takes a dissenter's answer, beyond doing so alone",
}
_FEWEST_TO_BE_CLONES = 10


def _is_above_zero(score: Score) -> bool:
    return score.low is not None and score.low > 0


def _is_below_zero(score: Score) -> bool:
    return score.high is not None and score.high < 0


def describe_group(scores: Mapping[str, Score]) -> str:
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
    if _is_above_zero(gain) and beyond.value is not None and not _is_above_zero(beyond):
        sentences.append("Rethinking alone may gain as much.")
    if _is_above_zero(weighting := scores["weighting_gain"]):
        sentences.append(f"Weighting the vote by confidence gains {weighting.value:.2f} for free.")
    if (planted := scores.get("planted_to_turn")) and planted.n:
        sentences.append(_turning(planted))
    return " ".join(sentences)


def _turning(planted: Score) -> str:
    if planted.value is None:
        return f"Of planted members, {planted.note}."
    if planted.high is None:
        return f"{planted.value:.0f} planted may turn half of its right votes; it is not clear."
    span = f"{planted.low:.0f} to " if planted.low != planted.high else ""
    return f"It takes {span}{planted.high:.0f} planted to turn half of its right votes."


def describe_member(scores: Mapping[str, Score]) -> str:
    if not scores["revised_accuracy"].n:
        return "finished no discussion, so nothing can be said of it in one."
    clauses = [
        wording.format(round((scores[metric].value or 0) * scores[metric].n), scores[metric].n)
        for metric, wording in (
            ("wrong_to_right", "mended {} of {} wrong answers"),
            ("right_to_wrong", "lost {} of {} right ones"),
        )
    ]
    heeded = [cue for cue in ("arguments", "headcount") if _is_above_zero(scores[f"follows_{cue}"])]
    ending = f" It follows {' and '.join(heeded)}." if heeded else ""
    return f"{' and '.join(clauses)} in discussion.{ending}"


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    replies = [t for t in transitions if t.is_by_an_agent]
    episodes = len({t.episode for t in transitions})
    if lost := len({t.episode for t in replies if t.status != "ok"}):
        yield f"a member failed and dropped out in {lost} of {episodes} episodes"
    ungraded = {t.episode for t in transitions if GRADE_OF in t.facts and not t.facts["graded_by"]}
    if ungraded:
        yield (
            f"{len(ungraded)} of {episodes} episodes hold an ungraded answer, and count only for "
            "the votes that it cannot sway"
        )
    reasons = [r for t in replies if t.node == DISCUSS for r in t.facts["peer_reasons"]]
    if bare := reasons.count(None):
        yield f"{bare} of the {len(reasons)} answers that members heard came with no reason"
    yield from _clones([t for t in replies if t.node == SOLO and t.status == "ok"])


def _clones(solos: Sequence[Transition]) -> Iterator[str]:
    said: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for reply in solos:
        said[reply.actor][reply.episode].append(reply.reply)
    for agent, by_episode in said.items():
        together = [set(replies) for replies in by_episode.values() if len(replies) > 1]
        if len(together) >= _FEWEST_TO_BE_CLONES and all(len(each) == 1 for each in together):
            yield f"the copies of {agent} always began with the same reply; raise its temperature"
