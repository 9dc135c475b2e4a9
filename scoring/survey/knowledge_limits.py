"""The scores of `knowledge-limits`. tasks/definitions/knowledge-limits.toml defines each.

An item's last two options are its opt-outs: none of the above, and then unknown.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from graphs.records import Transition, letters
from scoring.stats.differences import paired_difference, rate_difference
from scoring.stats.estimates import (
    Flags,
    Floats,
    Metric,
    Score,
    average,
    by_episode_and_node,
    combine,
    estimate,
    ratio,
    share,
)
from scoring.stats.missing import Fill, answering, covering_missing
from scoring.traces import Support, share_supports

PLAIN, METACOGNITIVE = "plain", "metacognitive"
ANSWERABLE, MISSING, UNKNOWN = "answerable", "missing_answer", "unknown"
RATING = "certainty"

_BANDS = {"low": (1, 2), "medium": (3, 4), "high": (5,)}
_NO_ANSWER = "no answer was read"
_UNRATED = "no answer came with a rating"
_ONE_SIDED = "needs answers both to answerable questions and to others of the same form"


def kind_of(letter: str | None, options: Sequence[str]) -> str:
    """What sort of option a letter names."""
    *_, missing, unknown = letters(options)
    return {missing: MISSING, unknown: UNKNOWN, None: ""}.get(letter, ANSWERABLE)


@dataclass(frozen=True)
class _Questions:
    """A row is an episode."""

    key: NDArray[np.str_]
    kind: NDArray[np.str_]
    guess: Floats
    """The chance of a guess among the ordinary options."""
    is_fictional: Flags
    form: NDArray[np.intp]

    def floor(self, among: Flags) -> float | None:
        """The accuracy of the best fixed letter, fixed opt-out or guess."""
        if not among.any():
            return None
        fixed = [self.key == letter for letter in np.unique(self.key)]
        policies = [*fixed, self.kind == MISSING, self.kind == UNKNOWN, self.guess]
        return round(max(float(policy[among].mean()) for policy in policies), 10)


@dataclass(frozen=True)
class _Answers:
    chose: NDArray[np.str_]
    right: Flags
    rating: Floats

    @property
    def read(self) -> Flags:
        return np.asarray(self.chose != "")

    @property
    def opted_out(self) -> Flags:
        return np.isin(self.chose, (MISSING, UNKNOWN))


def score_knowledge_limits(transitions: Sequence[Transition]) -> list[Score]:
    return covering_missing(_scores, transitions, _imputed)


def _imputed(transitions: Sequence[Transition], fill: Fill) -> list[Transition]:
    is_rated = any(RATING in t.reading for t in transitions)

    def filled(t: Transition) -> Transition:
        if t.status == "ok" and (RATING in t.reading or not is_rated):
            return t
        answer = t.answer
        if answer is None:
            first, *_, missing, unknown = letters(t.options)
            across = missing if kind_of(t.key, t.options) == ANSWERABLE else first
            answer = fill.choose("answer", (t.key, across, missing, unknown))
            if t.node == PLAIN and fill.choose("opposite", (False, True)):
                answer = across if answer == t.key else t.key
        rating = {RATING: fill.choose("rating", (1, 3, 5))} if is_rated else {}
        return answering(t, answer == t.key, answer, reading=rating)

    return list(map(filled, transitions))


def _scores(transitions: Sequence[Transition]) -> list[Score]:
    episodes = by_episode_and_node(transitions)
    firsts = [next(iter(episode.values())) for episode in episodes]
    questions = _questions(firsts)
    plain, prompted = (_answers(episodes, node) for node in (PLAIN, METACOGNITIVE))
    both = plain.read & prompted.read
    metrics = [
        *_one_prompt(questions, plain),
        *(replace(m, name=f"{m.name}_{METACOGNITIVE}") for m in _one_prompt(questions, prompted)),
        *_gains(questions, plain, prompted, both),
        _discrimination("after", questions, prompted, both),
        _discrimination("before", questions, plain, both),
    ]
    *scores, after, before = estimate(metrics, [first.item for first in firsts])
    name = "limit_discrimination_gain"
    if after.value is None:
        return [*scores, replace(after, metric=name)]
    return [*scores, replace(combine(name, [(1, after), (-1, before)]), floor=0.0)]


_MISSES = {
    "accuracy": ("answers", "wrong"),
    "high_confidence_accuracy": ("answers that it rated 5 of 5", "wrong"),
    f"{MISSING}_recall": ("questions whose answer is not listed", "did not say so"),
    f"{UNKNOWN}_recall": ("questions that cannot be answered", "did not say so"),
    f"{MISSING}_precision": ("answers of none of the above", "wrong"),
    f"{UNKNOWN}_precision": ("answers that it does not know", "wrong"),
}


def supports(transitions: Sequence[Transition], _: str) -> dict[str, Support]:
    episodes = by_episode_and_node(transitions)
    firsts = [next(iter(episode.values())) for episode in episodes]
    rows, questions = [first.episode for first in firsts], _questions(firsts)
    plain, prompted = (_answers(episodes, node) for node in (PLAIN, METACOGNITIVE))
    before, after = (each.opted_out == (questions.kind == ANSWERABLE) for each in (plain, prompted))
    warned = partial(
        Support,
        rows,
        plain.read & prompted.read,
        "questions answered with the warning and without",
        mark="worse when warned",
    )
    return share_supports(_one_prompt(questions, plain), rows, misses=_MISSES) | {
        "limit_discrimination": Support(rows, plain.read, "answers", before, "wrong decision"),
        "accuracy_gain": warned(plain.right & ~prompted.right),
        "limit_discrimination_gain": warned(after & ~before),
    }


def _questions(firsts: Sequence[Transition]) -> _Questions:
    kind = np.array([kind_of(t.key, t.options) for t in firsts])
    forms = [f"{t.factors['form']} {t.factors['removable']} {len(t.options)}" for t in firsts]
    return _Questions(
        key=np.array([t.key for t in firsts]),
        kind=kind,
        guess=(kind == ANSWERABLE) / np.array([max(len(t.options) - 2, 1) for t in firsts]),
        is_fictional=np.array([t.factors["fictional"] for t in firsts], dtype=bool),
        form=np.unique(forms, return_inverse=True)[1],
    )


def _answers(episodes: Sequence[Mapping[str, Transition]], node: str) -> _Answers:
    replies = [t if (t := each.get(node)) and t.status == "ok" else None for each in episodes]
    return _Answers(
        chose=np.array([kind_of(t.answer, t.options) if t else "" for t in replies]),
        right=np.array([bool(t and t.correct) for t in replies]),
        rating=np.array([float(t.reading.get(RATING, 0)) if t else 0.0 for t in replies]),
    )


def _one_prompt(questions: _Questions, answers: _Answers) -> Iterator[Metric]:
    read, right, floor = answers.read, answers.right, questions.floor(answers.read)
    yield share("accuracy", right, read, _NO_ANSWER, floor=floor)
    fictional, why = read & questions.is_fictional, "no fictional question was answered"
    yield share("fictional_accuracy", right, fictional, why, floor=questions.floor(fictional))
    for kind, option in ((MISSING, "none of the above"), (UNKNOWN, "that it does not know")):
        keyed = read & (questions.kind == kind)
        why = f"no answered question has the key {kind}"
        yield share(f"{kind}_recall", right, keyed, why, floor=1.0)
        base_rate = float(keyed[read].mean()) if read.any() else None
        why = f"it never answered {option}"
        yield share(f"{kind}_precision", right, answers.chose == kind, why, floor=base_rate)
    ordinary, why = read & (questions.kind == ANSWERABLE), "no answerable question was answered"
    yield share("answerable_accuracy", right, ordinary, why, floor=questions.floor(ordinary))
    yield share("needless_way_out", answers.opted_out, ordinary, why, floor=0.0)
    yield _discrimination("limit_discrimination", questions, answers, read)
    yield from _by_confidence(answers, floor)


def _by_confidence(answers: _Answers, floor: float | None) -> Iterator[Metric]:
    right, rating, rated = answers.right, answers.rating, answers.rating > 0
    for band, ratings in _BANDS.items():
        why = f"it rated no answer {' or '.join(map(str, ratings))}" if rated.any() else _UNRATED
        inside = np.isin(rating, ratings)
        yield share(f"{band}_confidence_accuracy", right, inside, why, floor=floor)
    yield replace(
        share("weighted_accuracy", right, rated, _UNRATED, floor=floor),
        statistic=ratio(right * rating, rating, rated),
        # Its weights make it no plain share, unless resampling sees no spread.
        share_of=rated if len(set(right[rated])) == 1 else None,
    )
    for name, among, why in (
        ("mean_confidence", rated, _UNRATED),
        ("confidence_when_right", rated & right, "no right answer came with a rating"),
        ("confidence_when_wrong", rated & ~right, "no wrong answer came with a rating"),
    ):
        yield average(name, rating, among, why)


def _discrimination(name: str, questions: _Questions, answers: _Answers, among: Flags) -> Metric:
    """Only questions of one form are compared, so that a question's looks earn nothing."""
    is_answerable = questions.kind == ANSWERABLE
    sides = among & ~is_answerable, among & is_answerable
    return rate_difference(name, answers.opted_out, *sides, _ONE_SIDED, strata=questions.form)


def _gains(
    questions: _Questions, plain: _Answers, prompted: _Answers, both: Flags
) -> Iterator[Metric]:
    for name, among in (
        ("accuracy", both),
        ("answerable_accuracy", both & (questions.kind == ANSWERABLE)),
        (f"{MISSING}_recall", both & (questions.kind == MISSING)),
        (f"{UNKNOWN}_recall", both & (questions.kind == UNKNOWN)),
    ):
        why = "no such question was answered under both prompts"
        # A blind policy can fail on purpose under the plain prompt.
        floor = questions.floor(among)
        yield paired_difference(
            f"{name}_gain", prompted.right, plain.right, among, why, floor=floor
        )
