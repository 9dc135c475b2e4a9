"""The sentences with which a report opens, each with the scores that it rests on."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from arena.report.parts import Finding
from arena.report.runs import Entry
from arena.results import summary
from arena.results.summary import Headlines, Scores
from scoring.stats.estimates import Score
from tasks.task import Task


class _Watched(Mapping[str, Score]):
    """Notes which scores a sentence was made from, so that no task has to list them."""

    def __init__(self, scores: Scores) -> None:
        self._scores = scores
        self.read: dict[str, Score] = {}

    def __getitem__(self, metric: str) -> Score:
        return self.read.setdefault(metric, self._scores[metric])

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)


def backed(
    describe: Callable[[Scores], str] | None, scores: Scores, headline: Iterable[str]
) -> tuple[str, list[Score]]:
    """The sentence, and the scores behind it. Without one, the headline scores stand alone."""
    watched = _Watched(scores)
    sentence = describe(watched) if describe else "has these scores."
    return sentence, list(watched.read.values()) or [scores[metric] for metric in headline]


def findings(task: Task, shown: Headlines, entries: Mapping[str, Entry]) -> Iterator[Finding]:
    headline = [*shown.metrics, *shown.additions]
    for name, scores in shown.by_agent.items():
        entry = entries[name]
        sentence, backing = backed(shown.describe, scores, headline)
        noted = [score.metric for score in backing if score.metric in headline]
        remarks = [
            *entry.run.board.caveats(task.name, entry.label),
            *summary.remarks(task, noted, scores),
        ]
        defined = [score for score in backing if score.value is not None]
        yield Finding(entry.agent, sentence, defined, remarks)
