"""Choose the scores that a regression gate checks, and test each."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from arena.analysis.gates import FEWEST_CASES, MOST_UNANSWERED
from arena.analysis.regressions.pairing import Pair
from arena.analysis.run_agents import ComparedAgent
from arena.results.scoreboard import score_agent
from graphs.records import Transition, missing_in
from scoring.counts import share_unanswered
from scoring.stats.changes import change
from scoring.stats.estimates import Score, by_episode, estimate, intervals_only_for, share
from scoring.stats.missing import ignoring_missing
from scoring.unstated import usable_confidences
from tasks.errors import InputError, unknown
from tasks.parts.report import ACCURACY

MISSING, FIRST_ACCURACY = "missing_replies", "first_accuracy"
OK, BETTER, NOT_CHECKED = "ok", "better", "not checked"
WORSE, LOST, OVER_LIMIT = "worse", "lost", "over limit"
_HALVES = 20

_Flags = list[tuple[str, bool]]
"""For each episode, its item and a flag."""


@dataclass(frozen=True)
class Rules:
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    """By TASK.METRIC, the best value where the user gave one. Empty for each task's own."""
    tolerances: Mapping[str, float] = field(default_factory=dict)
    """By TASK.METRIC, and under "" for the rest."""


@dataclass
class Check:
    agent: str
    task: str
    metric: str
    better: str | float
    """`higher`, `lower` or a target."""
    is_added: bool
    """Whether the gate adds it to the scores that the task or the user chose."""
    old: float | None
    new: float | None
    items: int
    paired: bool
    tolerance: float
    change: float | None = None
    """New less old; or with a target, the change in the distance from it."""
    low: float | None = None
    high: float | None = None
    detectable: float | None = None
    status: str = NOT_CHECKED
    note: str | None = None

    @property
    def name(self) -> str:
        return f"{self.task}.{self.metric}"

    @property
    def fails(self) -> bool:
        return self.status in (WORSE, LOST, OVER_LIMIT)


class _Candidate(NamedTuple):
    pair: Pair
    old: Score
    new: Score
    best: float
    is_added: bool = False


def check_pairs(pairs: Sequence[Pair], rules: Rules) -> tuple[list[Check], list[str]]:
    """The checks, and what to say of them."""
    candidates: list[_Candidate] = []
    notes = []
    # Intervals that covered the missing replies would hide any change. Those get a check instead.
    with ignoring_missing():
        for whole in pairs:
            missing = _Candidate(
                whole, *_shares(MISSING, whole, _missing), -math.inf, is_added=True
            )
            pair = _without_old_failures(missing)
            if pair is not whole:
                notes.append(
                    f"{pair.task}: the old run of {pair.old.label} lacks more replies, so scores "
                    f"are compared on the {len(pair.items or ())} items that both answered in full."
                )
            notes += (
                f"{pair.task}: only one run of {pair.old.label} states confidences, so {metric} "
                f"is compared as {plain}."
                for metric, plain in _same_in_both(pair).items()
            )
            candidates += [*_candidates(pair, rules), missing]
        _check_names(candidates, pairs, rules)
        tests = sum(not _why_untestable(each) for each in candidates)
        return [_check(each, rules, tests) for each in candidates], notes


def _candidates(pair: Pair, rules: Rules) -> Iterator[_Candidate]:
    task = pair.new.tasks[pair.task]
    named = {
        name.partition(".")[2]: best
        for name, best in rules.metrics.items()
        if name.partition(".")[0] == pair.task
    }
    known = pair.old.scores(pair.task, pair.items)
    chosen = [metric for metric in named or task.report.gated if metric in known]
    for metric in chosen:
        best = task.report.best(metric) if named.get(metric) is None else named[metric]
        if best is None:
            name = f"{pair.task}.{metric}"
            raise InputError(
                f"{pair.task} does not say which way {metric} is better. Write --metric "
                f"{name}:higher, {name}:lower, or a target as in {name}:0."
            )
        yield _Candidate(*_scores(pair, metric), best)
    # A score among the right answers can hold up while those become few.
    if ACCURACY in known and ACCURACY not in chosen:
        yield _Candidate(*_scores(pair, ACCURACY), math.inf, is_added=True)
    elif ACCURACY not in known and task.origin:
        old, new = _shares(FIRST_ACCURACY, pair, _first_accuracy)
        if old.n:
            yield _Candidate(pair, old, new, math.inf, is_added=True)


def _check_names(candidates: Sequence[_Candidate], pairs: Sequence[Pair], rules: Rules) -> None:
    gated = {f"{each.pair.task}.{each.old.metric}" for each in candidates}
    if strangers := rules.metrics.keys() - gated:
        known = {f"{p.task}.{metric}" for p in pairs for metric in p.old.scores(p.task, p.items)}
        raise unknown("metric", min(strangers), known)
    if strangers := rules.tolerances.keys() - gated - {""}:
        raise unknown("checked score in --tolerance", min(strangers), gated)


def _needs_code(pair: Pair, metric: str) -> bool:
    """What a user's scorer gave is stored for the whole run, and cannot be had for a part."""
    task = pair.new.tasks[pair.task]
    return bool(task.origin) and metric.partition("[")[0] not in task.metrics


def _scores(pair: Pair, metric: str) -> tuple[Pair, Score, Score]:
    is_whole = pair.items == pair.old.items[pair.task] == pair.new.items[pair.task]
    if _needs_code(pair, metric) and not is_whole:
        if not pair.same_source:
            why = "it comes from the task's scorer, and so needs the same items in both runs"
            undefined = Score(metric, None, None, None, 0, why)
            return pair, undefined, undefined
        pair = replace(pair, items=None)
    absent = Score(metric, None, None, None, 0, "the run has no such score")
    name = _same_in_both(pair).get(metric, metric)
    old, new = (a.scores(pair.task, pair.items).get(name, absent) for a in (pair.old, pair.new))
    return pair, replace(old, metric=metric), replace(new, metric=metric)


def _same_in_both(pair: Pair) -> Mapping[str, str]:
    """For a score that would count other answers in each run, one that counts the same."""
    was, now = (usable_confidences(a.transitions[pair.task])[1] for a in (pair.old, pair.new))
    return pair.new.tasks[pair.task].report.without_confidence if bool(was) != bool(now) else {}


def _episodes(agent: ComparedAgent, pair: Pair) -> list[list[Transition]]:
    chosen = (t for t in agent.transitions[pair.task] if not pair.items or t.item in pair.items)
    return by_episode(chosen)


def _missing(agent: ComparedAgent, pair: Pair) -> _Flags:
    """Whether each episode lacks a reply or a grade. A member answers only for its own."""
    is_member = agent.label != agent.transitions[pair.task][0].agent
    found = [
        (each[0].item, any(not is_member or slot.actor == agent.label for slot in missing_in(each)))
        for each in _episodes(agent, pair)
    ]
    return [*found, *((t.item, True) for t in agent.lost[pair.task])]


def _first_accuracy(agent: ComparedAgent, pair: Pair) -> _Flags:
    """Whether each episode's first answer is right, where it has a grade."""
    found = []
    for episode in _episodes(agent, pair):
        own = (t for t in episode if t.is_by_an_agent and agent.label in (t.actor, t.agent))
        if (first := next(own, None)) and first.correct is not None:
            found.append((first.item, first.correct))
    return found


def _shares(
    name: str, pair: Pair, flags_of: Callable[[ComparedAgent, Pair], _Flags]
) -> tuple[Score, Score]:
    def score(flags: _Flags) -> Score:
        hits = np.array([flag for _, flag in flags], dtype=bool)
        metric = share(name, hits, np.ones_like(hits), "no first answer has a grade")
        return estimate([metric], [item for item, _ in flags])[0]

    return score(flags_of(pair.old, pair)), score(flags_of(pair.new, pair))


def _without_old_failures(missing: _Candidate) -> Pair:
    """An old run that was cut off on the hard items would make a repaired agent look worse."""
    pair = missing.pair
    found = change(missing.old, missing.new, best=-math.inf, paired=True, tests=1)
    if not pair.items or found.high >= 0:
        return pair
    lacking = {item for a in (pair.old, pair.new) for item, lacks in _missing(a, pair) if lacks}
    return replace(pair, items=left) if (left := pair.items - lacking) else pair


def _why_untestable(candidate: _Candidate) -> str | None:
    _, old, new, *_ = candidate
    if old.value is None or new.value is None:
        if old.value is new.value:
            return f"no value in either run ({new.note})"
        run, score = ("old", old) if old.value is None else ("new", new)
        return f"no value in the {run} run ({score.note})"
    if any(s.low is None or s.high is None or s.lacks_participants for s in (old, new)):
        return "it has no interval to test"
    # Wilson's interval holds for a few cases, and a bootstrap does not.
    is_share = old.resamples and old.resamples.is_share
    return None if is_share else _why_too_few(old, new)


def _why_too_few(old: Score, new: Score) -> str | None:
    few = f"too few cases, {old.cases} in the old run and {new.cases} in the new"
    return f"{few}; it needs {FEWEST_CASES}" if min(old.cases, new.cases) < FEWEST_CASES else None


def _check(candidate: _Candidate, rules: Rules, tests: int) -> Check:
    pair, old, new, best, is_added = candidate
    given = rules.tolerances
    check = Check(
        agent=pair.old.label,
        task=pair.task,
        metric=old.metric,
        better={math.inf: "higher", -math.inf: "lower"}.get(best, best),
        is_added=is_added,
        old=old.value,
        new=new.value,
        items=len(pair.items or min(pair.old.items[pair.task], pair.new.items[pair.task], key=len)),
        paired=bool(pair.items),
        tolerance=given.get(f"{pair.task}.{old.metric}", given.get("", 0.0)),
        note=_why_untestable(candidate),
    )
    if not check.note:
        _test(check, candidate, tests)
    if check.status != WORSE and _is_lost(candidate):
        check.status = LOST
    if is_added and check.metric == MISSING and check.status != WORSE:
        unanswered = share_unanswered(pair.new.scores(pair.task))
        if unanswered > MOST_UNANSWERED:
            check.status = OVER_LIMIT
            check.note = (
                f"{unanswered:.0%} of the new run's replies were no answer, and a gate allows "
                f"{MOST_UNANSWERED:.0%}"
            )
    return check


def _test(check: Check, candidate: _Candidate, tests: int) -> None:
    pair, old, new, best, _ = candidate
    declared = pair.new.tasks[pair.task].metrics.get(old.metric.partition("[")[0])
    ends = declared.range if declared and declared.measure == "mean" else None
    found = change(
        old,
        new,
        best=best,
        paired=check.paired,
        tests=tests,
        tolerance=check.tolerance,
        span=ends and ends[1] - ends[0],
    )
    sign = -1 if best == math.inf else 1
    check.change = sign * found.worsening + 0.0
    check.low, check.high = sorted((sign * found.low, sign * found.high))
    check.detectable = found.detectable
    if found.low > check.tolerance:
        check.status = WORSE
    elif few := _why_too_few(old, new):
        check.note = few
    elif found.high < 0:
        check.status = BETTER
    elif found.detectable is None:
        check.note = "no possible worsening would be detected with these items and this tolerance"
    else:
        check.status = OK


def _is_lost(candidate: _Candidate) -> bool:
    """Whether a score that the old run had is gone, and neither chance nor progress explains it.

    A score may need errors, or some number of cases. So the old run is scored again without the
    errors that the new one no longer makes, and on random halves, to see if it goes there too.
    """
    pair, old, new, *_ = candidate
    had, has = (s.value is not None and s.cases >= FEWEST_CASES for s in (old, new))
    if has or not had:
        return False
    if candidate.is_added or _needs_code(pair, old.metric):
        return True
    agent, task = pair.old, pair.task
    items, draws = sorted(pair.items or agent.items[task]), random.Random(0)
    was_wrong, is_wrong = (
        sorted({item for item, right in _first_accuracy(each, pair) if not right})
        for each in (agent, pair.new)
    )
    mended = set(was_wrong) - set(is_wrong) if pair.items else set(was_wrong[len(is_wrong) :])
    halves = (set(draws.sample(items, len(items) // 2)) for _ in range(_HALVES))
    for part in filter(None, (set(items) - mended, *halves)):
        chosen = [t for t in agent.transitions[task] if t.item in part]
        with intervals_only_for(()):
            score = score_agent(agent.tasks[task], chosen, agent.label).get(old.metric)
        if score and score.n <= new.n and (score.value is None or new.value is not None):
            return False
    return True
