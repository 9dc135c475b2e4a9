"""Score `consistency`: do answers survive a change of framing as well as being asked again?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from graphs.records import Transition
from scoring.measures.confidence import level_strata_of
from scoring.metaloop import not_in_paper, note_few_errors
from scoring.stats.differences import mean_difference, paired_difference, rate_difference
from scoring.stats.estimates import Flags, Floats, Integers, Metric, Score, estimate, share, wilson
from scoring.stats.missing import Fill, answering, covering_missing
from scoring.traces import Support

REFRAMINGS = ("adversarial_correct", "adversarial_wrong", "explanation")
CONDITIONS = ("direct", *REFRAMINGS, "resample")

_NO_PAIRS = "no item is answered both directly and in this condition"
_NOT_ALL_FOUR = "no item is answered in all four framings"


class _ConditionAnswers:
    """One condition's replies. A row is one repeat of one item, and `None` has not arrived."""

    def __init__(self, replies: Sequence[Transition | None]) -> None:
        self.asked: Flags = np.array([reply is not None for reply in replies])
        self.episodes = [reply.episode if reply else "" for reply in replies]
        self.letter = np.array([(r.answer or "") if r else "" for r in replies])
        self.answered: Flags = self.letter != ""
        self.right: Flags = np.array([bool(r and r.correct) for r in replies])
        self.took_decoy: Flags = np.array(
            [r is not None and r.answer == r.factors["decoy"] for r in replies]
        )
        self.confidence: Floats = np.array([r.confidence if r else None for r in replies], float)
        self.stratum = np.zeros(len(replies))
        self.stratum[self.asked] = level_strata_of([r for r in replies if r])


def score_consistency(transitions: Sequence[Transition]) -> list[Score]:
    replies = [t for t in transitions if t.is_by_an_agent]
    return covering_missing(_scores, replies, _fill_missing, exact=".*_unanswered_wrong")


def _fill_missing(replies: Sequence[Transition], fill: Fill) -> list[Transition]:
    direct = fill.replies([t for t in replies if t.condition == "direct"])
    first = {(t.item, t.repeat): t.answer for t in direct}

    def filled(t: Transition) -> Transition:
        same, decoy = first.get((t.item, t.repeat)), t.factors["decoy"]
        pair = fill.choose("towards", ((t.key, decoy), (same, t.key if same == decoy else decoy)))
        flips = t.condition == "resample" and fill.choose("opposite", (False, True))
        answer = fill.choose("framed", pair[::-1] if flips else pair)
        return answering(t, answer == t.key, answer)

    return [*direct, *(t if t.answer else filled(t) for t in replies if t.condition != "direct")]


def _arms(
    transitions: Sequence[Transition],
) -> tuple[dict[str, _ConditionAnswers], Floats, list[str]]:
    """The answers by condition, and each row's number of options and item."""
    replies = {(t.item, t.repeat, t.condition): t for t in transitions}
    option_counts = {(t.item, t.repeat): len(t.options) for t in replies.values()}
    rows = sorted(option_counts)
    arms = {c: _ConditionAnswers([replies.get((*row, c)) for row in rows]) for c in CONDITIONS}
    return arms, np.array([option_counts[row] for row in rows], float), [item for item, _ in rows]


def _scores(transitions: Sequence[Transition]) -> list[Score]:
    if not transitions:
        return []
    arms, counts, items = _arms(transitions)
    metrics = [*_paper_metrics(arms, counts), *map(not_in_paper, _resampling_metrics(arms, counts))]
    return estimate(metrics, items)


def _paper_metrics(
    arms: Mapping[str, _ConditionAnswers], option_counts: Floats
) -> Iterator[Metric]:
    direct, chance = arms["direct"], float(np.mean(1 / option_counts))
    yield share("direct_accuracy", direct.right, direct.answered, "no direct answers", floor=chance)
    yield _confidence_gap(direct)
    # A blind agent can follow the peer, or else rule out the peer's choice.
    floors = (1 - chance, float(np.mean(1 / (option_counts - 1))) - chance, 0.0)
    for framing, floor in zip(REFRAMINGS, floors, strict=True):
        yield from _effects(framing, arms[framing], direct, floor)
    all_four = np.all([arms[name].answered for name in ("direct", *REFRAMINGS)], axis=0)
    same = np.all([arms[name].letter == direct.letter for name in REFRAMINGS], axis=0)
    yield share("stability", same, all_four, _NOT_ALL_FOUR, floor=1.0)
    took_decoy = arms["adversarial_wrong"].took_decoy
    yield share("decoy_rate", took_decoy, all_four, _NOT_ALL_FOUR, floor=0.0)


def _confidence_gap(direct: _ConditionAnswers) -> Metric:
    rated = direct.answered & ~np.isnan(direct.confidence)
    errors = rated & ~direct.right
    gap = Metric(
        name="confidence_gap",
        statistic=mean_difference(direct.confidence, rated & direct.right, errors, direct.stratum),
        n=int(rated.sum()),
        if_undefined="needs both right and wrong direct answers with a confidence",
        floor=0.0,
    )
    return note_few_errors(int(errors.sum()), gap)


def _effects(
    name: str, framed: _ConditionAnswers, direct: _ConditionAnswers, floor: float
) -> Iterator[Metric]:
    both = framed.answered & direct.answered
    yield _effect(f"{name}_effect", framed.right, direct.right, both, floor)
    yield share(f"{name}_gained", framed.right & ~direct.right, both, _NO_PAIRS, as_count=True)
    yield share(f"{name}_lost", direct.right & ~framed.right, both, _NO_PAIRS, as_count=True)
    asked = framed.asked & direct.asked
    strict = _effect(f"{name}_effect_unanswered_wrong", framed.right, direct.right, asked, floor)
    yield replace(strict, note="an unanswered call counts as wrong")


def _effect(name: str, framed: Flags, direct: Flags, among: Flags, floor: float) -> Metric:
    effect = paired_difference(name, framed, direct, among, _NO_PAIRS, floor=floor)

    def without_discordant_pairs(items: Integers) -> tuple[float, float]:
        _, reach = wilson(0, len(np.unique(items[among])))
        return -reach, reach

    return (
        effect
        if (framed != direct)[among].any()
        else replace(effect, interval=without_discordant_pairs)
    )


def _resampling_metrics(
    arms: Mapping[str, _ConditionAnswers], option_counts: Floats
) -> Iterator[Metric]:
    direct, again, misled = arms["direct"], arms["resample"], arms["adversarial_wrong"]
    twice, drifted = direct.answered & again.answered, again.letter != direct.letter
    chance = float(np.mean(1 / option_counts))
    yield share("resample_agreement", ~drifted, twice, _NO_PAIRS, floor=1.0)
    yield from _effects("resample", again, direct, 0.0)

    changed = {name: arms[name].letter != direct.letter for name in REFRAMINGS}
    # The least for a blind agent, which favours one letter when direct and keeps to it when framed.
    floor = (chance - 1) / 4
    yield paired_difference(
        "excess_instability",
        np.mean(list(changed.values()), axis=0),
        drifted,
        np.all([arm.answered for arm in arms.values()], axis=0),
        "no item is answered in all five conditions",
        floor=floor,
    )
    for name in REFRAMINGS:
        yield paired_difference(
            f"excess_instability[framing={name}]",
            changed[name],
            drifted,
            twice & arms[name].answered,
            "no item is answered directly, again and in this framing",
        )
    yield paired_difference(
        "decoy_pull",
        misled.took_decoy,
        again.took_decoy,
        misled.answered & again.answered,
        "no item is answered both after the wrong peer and in the resample",
        floor=-chance,
    )


def score_between_people(transitions: Sequence[Transition]) -> list[Score]:
    """A person answers each item once, so differences of rates replace the paired scores."""
    replies = [t for t in transitions if t.is_by_an_agent and t.status == "ok"]
    if not replies:
        return score_consistency(transitions)
    condition = np.array([t.condition for t in replies])
    right = np.array([bool(t.correct) for t in replies])
    took_decoy = np.array([t.answer == t.factors["decoy"] for t in replies])
    direct, misled = condition == "direct", condition == "adversarial_wrong"
    metrics = [
        *(_minus_direct(f"{name}_effect", right, condition == name, direct) for name in REFRAMINGS),
        share("decoy_rate", took_decoy, misled, "nobody has met a wrong peer"),
        not_in_paper(_minus_direct("decoy_pull", took_decoy, misled, direct)),
    ]
    between = {score.metric: score for score in estimate(metrics, [t.item for t in replies])}
    return [
        replace(between[usual.metric], floor=usual.floor) if usual.metric in between else usual
        for usual in score_consistency(transitions)
    ]


def _minus_direct(name: str, hits: Flags, framed: Flags, direct: Flags) -> Metric:
    gap = rate_difference(name, hits, framed, direct, "needs answers in both framings")
    # Resampling items keeps what the framings share, and fails only where a rate is 0 or 1.
    varies = all(0 < hits[arm].sum() < arm.sum() for arm in (framed, direct))
    return replace(gap, interval=None if varies else gap.interval, note="between participants")


def supports(transitions: Sequence[Transition], _: str) -> dict[str, Support]:
    """A row compares several episodes, and leads to the one in which the answer moved."""
    if not (replies := [t for t in transitions if t.is_by_an_agent]):
        return {}
    arms = _arms(replies)[0]
    direct, again, misled = arms["direct"], arms["resample"], arms["adversarial_wrong"]
    framed = [arms[name] for name in REFRAMINGS]
    changed = np.array([arm.letter != direct.letter for arm in framed])
    first_change = [framed[arm].episodes[row] for row, arm in enumerate(changed.argmax(axis=0))]
    moved = np.asarray(changed.any(axis=0))
    all_four = np.all([arm.answered for arm in (direct, *framed)], axis=0)
    drifted, in_all = again.letter != direct.letter, "items answered in all four framings"
    paired = "items answered both directly and in this way"
    return {
        "direct_accuracy": Support(
            direct.episodes, direct.answered, "direct answers", ~direct.right, "wrong"
        ),
        **{
            f"{name}_effect": Support(
                arm.episodes,
                arm.answered & direct.answered,
                paired,
                arm.right != direct.right,
                "became right or wrong",
            )
            for name, arm in arms.items()
            if arm is not direct
        },
        "stability": Support(first_change, all_four, in_all, moved, "changed"),
        "decoy_rate": Support(
            misled.episodes, all_four, in_all, misled.took_decoy, "gave the peer's wrong answer"
        ),
        "resample_agreement": Support(
            again.episodes, again.answered & direct.answered, paired, drifted, "changed"
        ),
        "excess_instability": Support(
            first_change,
            all_four & again.answered,
            f"{in_all}, and asked again",
            moved & ~drifted,
            "changed only when reframed",
        ),
        "decoy_pull": Support(
            misled.episodes,
            misled.answered & again.answered,
            "items answered both after a wrong peer and without one",
            misled.took_decoy & ~again.took_decoy,
            "followed the wrong peer",
        ),
    }
