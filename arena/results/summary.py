"""Which scores to show, and the notes that go with them, for the terminal and the report."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from arena.formatting import counted, interval
from graphs.records import FAILURES
from scoring.counts import share_unanswered
from scoring.profile import AXES
from scoring.stats.estimates import NOT_IN_THE_PAPER, Score
from tasks.parts.report import Report, Summary
from tasks.task import Task

Scores = Mapping[str, Score]
ByAgent = Mapping[str, Scores]

SIMULATED = "(simulated)"
BLIND = "best blind policy"
BLIND_MEANING = "the best score of a policy that ignores the question"
UNVALIDATED = "unvalidated: no simulated policies prove this task"
BEYOND_THE_PAPER = "beyond the paper"
_ON_GRADES = {
    "graded_by_string": "matched no key, and an earlier release took that for wrong; add --judge",
    "ungraded": "are ungraded: no match settled them, nor any judges; see --judge",
}


class Headlines(NamedTuple):
    """What a task shows of its agents, or of its group's members."""

    by_agent: ByAgent
    metrics: Mapping[str, str]
    additions: Mapping[str, str]
    describe: Callable[[Scores], str] | None


def is_shown(task: Task) -> bool:
    return bool(task.listed or task.report.describe)


def headlines(
    task: Task, by_agent: ByAgent, is_group: Callable[[str], bool]
) -> tuple[Headlines, Headlines | None]:
    """The task's own, and its members' if it has any."""
    report = task.report
    own = {agent: s for agent, s in by_agent.items() if not report.members or is_group(agent)}
    given = {
        metric: meaning
        for metric, meaning in report.also_shown.items()
        if all(metric in scores for scores in own.values())
    }
    first = Headlines(own, {**report.headline, **given}, report.additions, report.describe)
    if not report.members:
        return first, None
    members = {agent: scores for agent, scores in by_agent.items() if agent not in own}
    return first, Headlines(members, report.members.headline, {}, report.members.describe)


def measured(summary: Summary, by_agent: ByAgent) -> dict[str, str]:
    """Those of a suite's headline metrics that some agent has."""
    return {
        metric: meaning
        for metric, meaning in summary.headline.items()
        if any(scores[metric].n for scores in by_agent.values())
    }


def profile_notes(profiles: ByAgent) -> Iterator[str]:
    agents_by_note: dict[tuple[str, str], list[str]] = defaultdict(list)
    for metric in AXES:
        for agent, scores in profiles.items():
            agents_by_note[metric, scores[metric].note or ""].append(agent)
    for (axis, note), agents in agents_by_note.items():
        whose = "" if len(agents) == len(profiles) else f" ({', '.join(agents)})"
        yield f"{axis}{whose}: {note}"


def interval_of(score: Score) -> str:
    if score.low is not None and score.is_exact_by_chance:
        return f"only {counted(score.n, 'case')}"
    return interval(score.low, score.high)


def shown_name(name: str, simulated: bool) -> str:
    return f"{name} {SIMULATED}" if simulated else name


def blind_baseline(report: Report, metric: str, scores: Iterable[Score]) -> float | None:
    """What the best blind policy gets, unless that is only the zero or the top of the scale."""
    floor = max((score.floor for score in scores if score.floor is not None), default=None)
    best = report.best(metric)
    # A blind policy that beats a loss of 0 only overshoots.
    if floor is None or round(floor, 2) in (0, 1, best) or (best == -math.inf and floor < 0):
        return None
    return floor


def fate(task: Task, status: str) -> str:
    """What becomes of a reply that is no answer, to follow "they are"."""
    return "left unscored" if status == "error" else task.report.no_answer


def remedy(status: str) -> str:
    return " (raise max_tokens in a config file)" if status == "truncated" else ""


def has_no_answer(scores: Scores) -> bool:
    return share_unanswered(scores) > 1 - 1e-9


def grading_remarks(scores: Scores) -> Iterator[str]:
    for metric, meaning in _ON_GRADES.items():
        if (part := scores.get(metric)) and part.value:
            yield f"{part.value * part.n:.0f} of {part.n} answers ({part.value:.0%}) {meaning}"


def remarks(task: Task, headline: Iterable[str], scores: Scores) -> Iterator[str]:
    for status in FAILURES:
        if (count := scores.get(f"{status}_replies")) and count.value:
            what = f"{fate(task, status)}{remedy(status)}"
            yield f"{status}: {count.value:.0f} of {count.n} replies, {what}"
    yield from grading_remarks(scores)
    metrics_by_note: dict[str, list[str]] = defaultdict(list)
    for metric in headline:
        # The table's heading already says which metrics are not in the paper.
        parts = (scores[metric].note or "").split("; ")
        if note := "; ".join(part for part in parts if part != NOT_IN_THE_PAPER):
            # A note that only repeats another score's reason shares that score's line.
            known = next((n for n in metrics_by_note if note.endswith(n)), note)
            metrics_by_note[known].append(metric)
    for note, metrics in metrics_by_note.items():
        yield f"{', '.join(metrics)}: {note}"
