"""Two runs of the same agents: what got better, and what got worse."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from arena.analysis.compare import Comparison, compare_pairs, scores_of
from arena.analysis.run_agents import ComparedAgent
from arena.analysis.scorecard import Row, is_guessable, row_for
from arena.formatting import figure, listed
from arena.results.summary import shown_name
from scoring.counts import share_unanswered
from scoring.profile import PROFILE
from scoring.stats.differences import SMALLEST_OF_INTEREST, UNDECIDED
from scoring.stats.missing import COVERS_MISSING

BETTER, WORSE = "better", "worse"


class ScoreChange(NamedTuple):
    row: Row
    test: Comparison
    """The later agent less the earlier one."""
    is_guessable: bool

    @property
    def is_ability(self) -> bool:
        return self.row.task != PROFILE and self.row.ability in self.row.report.all_abilities

    @property
    def outcome(self) -> str:
        """In a word or a few."""
        test = self.test
        if test.better == test.agent and self.is_guessable:
            return f"{test.verdict}, but it may be guessing"
        if test.better:
            return BETTER if test.better == test.agent else WORSE
        if test.verdict != UNDECIDED:
            return test.verdict
        is_small = max(-(test.low or 0), test.high or 0) < SMALLEST_OF_INTEREST
        return "about the same" if is_small else "no clear difference"

    @property
    def remedy(self) -> str:
        """What would settle a difference that is large enough to matter."""
        test = self.test
        if test.verdict != UNDECIDED or abs(test.difference or 0) < SMALLEST_OF_INTEREST:
            return ""
        if test.items_needed:
            return f"needs about {test.items_needed:,} items"
        return "replies are missing" if COVERS_MISSING in (test.note or "") else "needs more people"


@dataclass(frozen=True)
class Change:
    before: ComparedAgent
    after: ComparedAgent
    scores: list[ScoreChange]

    @property
    def main_scores(self) -> list[ScoreChange]:
        """The abilities that both runs measured, and any other score that got worse. A gain in
        another score mostly repeats an ability's, and so counts only where no ability gained."""
        tested = [each for each in self.scores if each.test.p is not None]
        metrics = {(each.row.task, each.row.metric) for each in tested}
        tested = [e for e in tested if (e.row.task, e.row.ability.stands_in_for) not in metrics]
        abilities = [each for each in tested if each.is_ability]
        news = {WORSE, BETTER} - ({each.outcome for each in abilities} & {BETTER})
        return abilities + [e for e in tested if not e.is_ability and e.outcome in news]

    @property
    def statement(self) -> str:
        name = shown_name(self.after.label, self.after.simulated)
        missing = self._more_replies_missing(name)
        clauses = [
            f"got {outcome} at {listed(parts)}"
            for outcome in (WORSE, BETTER)
            if (parts := [_named(each) for each in self.main_scores if each.outcome == outcome])
        ]
        if not (tested := [each.test for each in self.scores if each.test.p is not None]):
            return " ".join(filter(None, [missing, f"{name} has no score that can be compared."]))
        said = f"{name} {', and '.join(clauses) or 'did not get detectably better or worse'}"
        if missing:
            said = f"{missing} As far as the others show, {said}"
        return " ".join([f"{said}.", *self._cautions(tested)])

    def _more_replies_missing(self, name: str) -> str | None:
        """Missing replies widen every interval, and so would pass for no change."""
        before, after = (
            max(share_unanswered(each.scores(task)) for task in self._tasks)
            for each in (self.before, self.after)
        )
        if after > before + SMALLEST_OF_INTEREST:
            return f"{after:.0%} of the replies of {name} are now no answer, up from {before:.0%}."
        return None

    def _cautions(self, tested: Sequence[Comparison]) -> Iterator[str]:
        covered = {each.row.ability.stands_in_for for each in self.main_scores}
        lost = [
            f'"{each.row.ability.label}"'
            for each in self.scores
            if each.is_ability and each.row.metric not in covered
            if each.test.agent_value is None and each.test.other_value is not None
        ]
        if lost:
            yield f"It no longer has a score for {listed(lost, 3)}."
        if not all(test.paired for test in tested):
            yield "But the runs had different items, so this is not like for like."
        elif any(self.before.settings[task] != self.after.settings[task] for task in self._tasks):
            yield "But the runs had different settings, so this is not like for like."

    @property
    def _tasks(self) -> set[str]:
        return self.before.tasks.keys() & self.after.tasks.keys()


def _named(change: ScoreChange) -> str:
    if not change.is_ability:
        return change.row.metric
    before, after = figure(change.test.other_value), figure(change.test.agent_value)
    return f'"{change.row.ability.label}" (from {before} to {after})'


def before_and_after(agents: Sequence[ComparedAgent]) -> list[tuple[ComparedAgent, ComparedAgent]]:
    """Each agent in the first run and in the second, if one run has all the other's agents."""
    real = [each for each in agents if not each.simulated] or agents
    folders = dict.fromkeys(each.folder for each in real)
    runs = [{each.label: each for each in real if each.folder == folder} for folder in folders]
    if len(runs) != 2:
        return []
    pairs = [(before, runs[1][label]) for label, before in runs[0].items() if label in runs[1]]
    share_tasks = all(before.tasks.keys() & after.tasks.keys() for before, after in pairs)
    return pairs if share_tasks and len(pairs) == min(map(len, runs)) else []


def left_out(agents: Sequence[ComparedAgent], changes: Sequence[Change]) -> list[str]:
    """A remark on the real agents that only one of the runs has."""
    paired = {change.after.label for change in changes}
    names = [each.name for each in agents if not (each.simulated or each.label in paired)]
    return [f"In only one of the runs, and so left out: {listed(names)}."] if names else []


def find_changes(
    pairs: Sequence[tuple[ComparedAgent, ComparedAgent]], metrics: Sequence[str] = ()
) -> list[Change]:
    tests = compare_pairs([(after, before) for before, after in pairs], metrics)
    found = []
    for before, after in pairs:
        both = scores_of(before), scores_of(after)
        own = [
            ScoreChange(
                row_for(both, test.task, test.metric),
                test,
                is_guessable(both[1], test.task, test.metric),
            )
            for test in tests
            if (test.agent, test.other) == (after.name, before.name)
        ]
        found.append(Change(before, after, own))
    return found
