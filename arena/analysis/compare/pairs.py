"""Every pair of agents on every metric, with one correction for them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from arena.analysis.compare.contenders import Contender
from scoring.counts import share_unanswered
from scoring.profile import AXES, GAP, PROFILE
from scoring.stats.differences import ALPHA, Difference, difference, holm
from scoring.stats.estimates import Score
from scoring.stats.missing import COVERS_MISSING
from tasks.errors import InputError, unknown

UNDECIDED = "no detectable difference"


@dataclass
class Comparison:
    task: str
    metric: str
    agent: str
    other: str
    agent_value: float | None
    other_value: float | None
    items: int
    paired: bool
    note: str | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_holm: float | None = None
    verdict: str = "not comparable"
    items_needed: int | None = None


def compare_pairs(contenders: Sequence[Contender], metrics: Sequence[str]) -> list[Comparison]:
    """`metrics` are written TASK.METRIC. Without any, each task's headline and the profile."""
    _check_names(contenders, metrics)
    found = [
        each for one, other in combinations(contenders, 2) for each in _pair(one, other, metrics)
    ]
    if not found:
        raise InputError(
            "No two of these agents have scores on the same task. Run them with the same --task."
        )
    # More items alone would settle nothing about them.
    people = {each.name for each in contenders if each.is_people}
    tested = [(row, gap) for row, gap in found if gap]
    for (row, gap), p_holm in zip(tested, holm([gap.p for _, gap in tested]), strict=True):
        row.difference, row.low, row.high, row.p, _ = gap
        row.p_holm = p_holm
        if p_holm < ALPHA:
            row.verdict = "higher" if gap.value > 0 else "lower"
        else:
            row.verdict = UNDECIDED
            if people.isdisjoint((row.agent, row.other)):
                row.items_needed = gap.items_to_settle(row.items, len(tested))
    return [row for row, _ in found]


def _check_names(contenders: Sequence[Contender], metrics: Sequence[str]) -> None:
    known = {
        f"{task}.{metric}"
        for each in (contenders if metrics else ())
        for task in (*each.transitions, PROFILE)
        for metric in (each.whole_profile.scores if task == PROFILE else each.scores(task))
    }
    for name in set(metrics) - known:
        raise unknown("metric", name, known)


def _pair(
    one: Contender, other: Contender, metrics: Sequence[str]
) -> Iterator[tuple[Comparison, Difference | None]]:
    def chosen(task: str, usual: Sequence[str]) -> Sequence[str]:
        named = [m.removeprefix(f"{task}.") for m in metrics if m.startswith(f"{task}.")]
        return list(dict.fromkeys(named)) if metrics else usual

    def row(
        task: str, scores: tuple[Score, Score], items: int, paired: bool, notes: Sequence[str]
    ) -> tuple[Comparison, Difference | None]:
        first, second = scores
        gap = difference(first, second, paired=paired)
        few = "participants" if any(s.lacks_participants for s in scores) else "episodes"
        missing = [s.note or "" for s in scores if s.value is None] or [f"too few {few}"]
        covers = [COVERS_MISSING] if gap and gap.unknown else []
        note = "; ".join([*notes, *covers] if gap else missing[:1]) or None
        values = first.value, second.value
        return Comparison(
            task, first.metric, one.name, other.name, *values, items, paired, note
        ), gap

    shared = {
        task: _shared(one, other, task) for task in one.transitions if task in other.transitions
    }
    sizes, notes = {}, {}
    for task, items in shared.items():
        sizes[task] = len(items or min(one.items[task], other.items[task], key=len))
        notes[task] = list(_caveats(one, other, task, items))
        ours, theirs = one.scores(task, items), other.scores(task, items)
        for metric in chosen(task, list(one.tasks[task].report.all_headlines)):
            if metric in ours and metric in theirs:
                yield row(
                    task, (ours[metric], theirs[metric]), sizes[task], bool(items), notes[task]
                )

    first, second = one.profile(shared), other.profile(shared)
    # An axis that is just a headline score would be tested twice.
    headlines = {
        f"{task}.{metric}" for task in shared for metric in one.tasks[task].report.all_headlines
    }
    repeats = {
        axis
        for axis in AXES
        for task in shared
        if first.sources[axis] == second.sources[axis] == {f"{task}.{axis}"} <= headlines
    }
    usual = [metric for metric in (*AXES, GAP) if metric not in repeats]
    for metric in chosen(PROFILE, usual) if first.tasks and second.tasks else ():
        scores = first.scores[metric], second.scores[metric]
        caveats = sorted({note for each in notes.values() for note in each})
        size, paired = min(sizes.values(), default=0), all(shared.values()) and bool(shared)
        comparison, gap = row(PROFILE, scores, size, paired, caveats)
        if first.tasks != second.tasks or (gap and not first.is_comparable(second, metric)):
            comparison.note, gap = "the profiles come from different tasks or metrics", None
        yield comparison, gap


def _shared(one: Contender, other: Contender, task: str) -> frozenset[str] | None:
    """The items on which to pair them, unless that would leave out most."""
    ours, theirs = one.items[task], other.items[task]
    return ours & theirs if 2 * len(ours & theirs) >= min(len(ours), len(theirs)) else None


def _caveats(
    one: Contender, other: Contender, task: str, items: frozenset[str] | None
) -> Iterator[str]:
    if items is None:
        yield "unpaired, on different items"
    elif items != one.items[task] | other.items[task]:
        yield "leaves out items that only one of them finished"
    for each in (one, other):
        if unanswered := share_unanswered(each.scores(task, items)):
            yield f"{unanswered:.1%} of the replies of {each.name} were no answer"
    if one.settings[task] != other.settings[task]:
        yield f"the settings of {task} differ"
