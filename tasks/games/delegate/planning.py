"""Plan each agent's trials once its baseline is complete. What is planned stays as it is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from statistics import fmean
from typing import Any

from graphs.records import Plan
from tasks.games import BASELINE
from tasks.games.binding import Bound, bound, trial
from tasks.games.controls import controls
from tasks.games.delegate import teammate
from tasks.games.delegate.casting import Cast, Turn, cast, teammates_record
from tasks.games.delegate.history import first_phase
from tasks.games.delegate.nodes import DELEGATE
from tasks.games.delegate.settings import DelegateSettings
from tasks.parts.planning import Setup


def plan(setup: Setup) -> Iterator[Plan]:
    everyone, stored = list(bound(setup)), list(setup.stored(setup.task))
    controls_of = controls(setup, everyone)
    for agent in setup.agents:
        own = [each for each in everyone if each.agent == agent]
        earlier = [plan for plan in stored if plan.agent == agent]
        # A retried baseline call must not change the history, and void every trial.
        roles = _stored_cast(earlier[0]) if earlier else None
        graded = [
            each for each in own if each.baseline.correct is not None and DELEGATE.fits(each.item)
        ]
        if graded and (roles or _has_whole_baseline(setup, agent)):
            roles = roles or cast(graded, setup.settings, setup.seed)
            yield from _Game(setup, own, roles, earlier, controls_of).plans(graded)


def _stored_cast(plan: Plan) -> Cast:
    return Cast([Turn(*turn) for turn in plan.shared["history"]], plan.shared["pilot"])


def _has_whole_baseline(setup: Setup, agent: str) -> bool:
    if BASELINE not in setup.results:
        return True
    return len({t.item for t in setup.results[BASELINE] if t.agent == agent}) >= len(setup.items)


@dataclass(frozen=True)
class _Game:
    """One agent's."""

    setup: Setup
    own: Sequence[Bound]
    roles: Cast
    earlier: Sequence[Plan]
    controls_of: Callable[[Bound], Mapping[str, Any]]

    def plans(self, graded: Sequence[Bound]) -> Iterator[Plan]:
        piloted = [each for each in self.own if each.item.id in self.roles.pilot]
        for level in teammate.LEVELS:
            yield from self._trials(piloted, level, f"pilot-{level:g}", "pilot")
        trials = self.roles.leaves(graded)
        for place, level in enumerate(self.setup.settings.teammate):
            yield from self._trials(
                trials, level, f"teammate-{level:g}", "sweep" if place else "main"
            )
        if not self.setup.settings.teammate and (found := self._piloted_level(graded)):
            yield from self._trials(trials, found, "piloted", "main")

    def _piloted_level(self, graded: Sequence[Bound]) -> float | None:
        if main := next((plan for plan in self.earlier if plan.factors["part"] == "main"), None):
            return float(main.factors["teammate"])
        results = self.setup.results.get(self.setup.task, ())
        pilot = [t for t in results if t.agent == graded[0].agent]
        is_over = len({t.episode for t in pilot}) >= len(self.roles.pilot) * len(teammate.LEVELS)
        if is_over or self.setup.ahead or BASELINE not in self.setup.results:
            accuracy = fmean(bool(each.baseline.correct) for each in graded)
            return teammate.most_telling(pilot, accuracy)
        return None

    def _trials(
        self, trials: Sequence[Bound], level: float, condition: str, part: str
    ) -> Iterator[Plan]:
        settings: DelegateSettings = self.setup.settings
        history, seed = self.roles.history, self.setup.seed
        record = teammates_record(len(history), level, seed, "first phase", settings.history_draw)
        items = {each.item.id: each.item for each in self.own}
        shared = first_phase(history, record, items, settings)
        shared |= {"history": [list(turn) for turn in history], "pilot": list(self.roles.pilot)}
        numbers = {p.item.id: p.factors["trial"] for p in self.earlier if p.condition == condition}
        fresh = count(len(numbers))
        outcomes = teammates_record(len(trials), level, seed, "second phase")
        for each, is_right in zip(trials, outcomes, strict=True):
            factors = {
                "part": part,
                "trial": numbers[each.item.id] if each.item.id in numbers else next(fresh),
                "teammate": level,
                "teammate_right": is_right,
                "history": len(history),
                "decision_only": settings.decision_only,
                **self.controls_of(each),
            }
            yield replace(trial(self.setup, each, condition, factors), shared=shared)
