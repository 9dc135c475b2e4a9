"""What changes the reading of a scorecard, the most serious first."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from arena.analysis.compare import AgentScores
from arena.analysis.scorecard import Scorecard, is_guessable
from arena.formatting import listed
from arena.results import summary as wording
from graphs.records import FAILURES
from scoring.measures.confidence import BIASED_UPWARD
from scoring.profile import PROFILE
from scoring.stats.estimates import NOT_IN_THE_PAPER
from scoring.stats.missing import COVERS_MISSING

_MOST_NAMES = 3
# The interval already allows for these, or they hold for every run.
_ROUTINE_NOTES = (NOT_IN_THE_PAPER, COVERS_MISSING, BIASED_UPWARD)


def warnings_of(card: Scorecard) -> list[str]:
    """Simulated agents that stand beside real ones get none."""
    return [*serious_warnings(card), *other_warnings(card)]


def serious_warnings(card: Scorecard) -> list[str]:
    checks = (_missing_replies, _ungraded, _guessing)
    return [line for check in checks for line in _by_agent(card, check)]


def other_warnings(card: Scorecard) -> list[str]:
    found = [
        *_unlike_profiles(card),
        *_by_agent(card, _notes_on_scores),
        *_by_agent(card, _caveats),
    ]
    for name, task in card.tasks.items():
        found += [] if task.validated else [f"{name} is {wording.UNVALIDATED}."]
    return found + [f"{n}: {t.report.context}" for n, t in card.tasks.items() if t.report.context]


def _by_agent(
    card: Scorecard, check: Callable[[Scorecard, AgentScores], Iterable[str]]
) -> Iterator[str]:
    """Agents with the same warning share its line."""
    names_by_text = defaultdict(list)
    for agent in card.ranked:
        for text in dict.fromkeys(check(card, agent)):
            names_by_text[text].append(agent.name)
    for text, names in names_by_text.items():
        yield f"{listed(names, _MOST_NAMES)}: {text.removesuffix('.')}."


def _missing_replies(card: Scorecard, agent: AgentScores) -> Iterator[str]:
    failed: Counter[str] = Counter()
    replies, wholly, fates = 0, [], set()
    for task, scores in agent.scores.items():
        counts = {status: s for status in FAILURES if (s := scores.get(f"{status}_replies"))}
        own = +Counter({status: round(score.value or 0) for status, score in counts.items()})
        total = max((score.n for score in counts.values()), default=0)
        failed, replies = failed + own, replies + total
        wholly += [task] * (0 < total == own.total())
        fates |= {wording.fate(agent.tasks[task], status) for status in own}
    if failed:
        kinds = ", ".join(f"{n:,} {status}{wording.remedy(status)}" for status, n in failed.items())
        text = f"{failed.total():,} of {replies:,} replies were no answer: {kinds}."
        if wholly and len(agent.scores) > 1:
            text += f" It gave no answer at all in {listed(wholly)}."
        yield f"{text} They are {fates.pop()}." if len(fates) == 1 else text


def _ungraded(card: Scorecard, agent: AgentScores) -> Iterator[str]:
    for task, scores in agent.scores.items():
        yield from (_in(card, task) + text for text in wording.grading_remarks(scores))


def _guessing(card: Scorecard, agent: AgentScores) -> Iterator[str]:
    for task, scores in agent.scores.items():
        rows = (row for row in card.rows if row.task == task and agent.name in row.losses)
        if metrics := [row.metric for row in rows if is_guessable(agent, task, row.metric)]:
            reason = agent.tasks[task].report.why_no_knowledge(task, scores)
            yield f"{reason}, and a guesser can score well on {listed(metrics)}"


def _notes_on_scores(card: Scorecard, agent: AgentScores) -> Iterator[str]:
    rows_by_note = defaultdict(list)
    for row in (*card.undefined, *card.rows):
        score = row.scores.get(agent.name)
        if not score or row.task == PROFILE or wording.has_no_answer(agent.scores[row.task]):
            continue
        parts = (score.note or "").split("; ")
        if note := "; ".join(p for p in parts if p not in _ROUTINE_NOTES):
            rows_by_note[row.task, score.value is None, note].append(row.metric)
    for (task, is_undefined, note), metrics in rows_by_note.items():
        about = f"no score for {listed(metrics)}" if is_undefined else listed(metrics)
        yield f"{_in(card, task)}{about}: {note}"


def _caveats(card: Scorecard, agent: AgentScores) -> Iterator[str]:
    for task, caveats in agent.caveats.items():
        yield from (_in(card, task) + caveat for caveat in caveats)


def _unlike_profiles(card: Scorecard) -> Iterator[str]:
    pairs = list(pairwise(agent.profile for agent in card.ranked if agent.profile.tasks))
    axes = [row.metric for row in card.rows if row.task == PROFILE]
    if unlike := [axis for axis in axes if not all(a.is_comparable(b, axis) for a, b in pairs)]:
        yield f"{listed(unlike)}: not comparable, as the agents have scores on different tasks."


def _in(card: Scorecard, task: str) -> str:
    return "" if list(card.tasks) == [task] else f"in {task}, "
