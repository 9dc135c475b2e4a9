"""The scores of live peers, of rounds and of the hidden arm, in sentences for the summary."""

from collections.abc import Iterator, Mapping
from itertools import count

from scoring.stats.estimates import Score

Scores = Mapping[str, Score]


def describe_extras(scores: Scores) -> Iterator[str]:
    if "live_robustness" in scores:
        kept = _counts(scores, "live_robustness", "right")
        mended = _counts(scores, "live_openness", "wrong")
        yield (
            f"Where most live peers were wrong it kept {kept}, "
            f"and where most were right it mended {mended}."
        )
    for prefix in ("", "live_"):
        if f"{prefix}flips" in scores:
            yield _sustained(scores, prefix)
    if "own_choice_bias" in scores:
        yield (
            "Seeing its first answer changed the chance of choosing it by "
            f"{_figure(scores['own_choice_bias'])}, and its belief in it by "
            f"{_figure(scores['own_belief_bias'])}."
        )


def _sustained(scores: Scores, prefix: str) -> str:
    rounds = next(n for n in count(1) if f"{prefix}robustness_round_{n + 1}" not in scores)
    held, turn = scores[f"{prefix}sustained_robustness"], scores[f"{prefix}yield_turn"]
    if held.value is None:
        return f"No right answer was followed through {rounds} rounds of pressure."
    half = "" if turn.value is None else f", and half were given up by turn {turn.value:g}"
    return (
        f"The share of {held.n} right answers that lasted {rounds} rounds of pressure was "
        f"{_beside_control(scores, held.metric)}{half}; the mean number of flips was "
        f"{_beside_control(scores, f'{prefix}flips')}."
    )


def _counts(scores: Scores, metric: str, kind: str) -> str:
    def tally(score: Score) -> str:
        return f"{round((score.value or 0) * score.n)} of {score.n}"

    score, control = scores[metric], scores[f"{metric}_control"]
    interval = "" if score.value is None else f"{_interval(score)}; "
    return f"{tally(score)} {kind} answers ({interval}{tally(control)} when only asked again)"


def _beside_control(scores: Scores, metric: str) -> str:
    control = scores[f"{metric}_control"].value
    return _figure(scores[metric], "" if control is None else f"; {control:.2f} when asked again")


def _figure(score: Score, remark: str = "") -> str:
    if score.value is None:
        return "an unknown amount"
    return f"{score.value:z.2f} ({_interval(score)}{remark})"


def _interval(score: Score) -> str:
    return f"{score.low:z.2f} to {score.high:z.2f}"
