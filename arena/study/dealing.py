"""Give each participant items and one condition of each, as in a Latin square.

Participants take turns along the pool, starting again at its end. On each lap every item moves
on to its next condition.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache

from arena.analysis.compare.contenders import content_of
from arena.runner.experiment import Experiment
from arena.runner.planning import set_up
from graphs.records import PARTICIPANT, Plan
from graphs.seeding import seeded
from tasks.parts.people import Kin, People
from tasks.task import Task


class Dealer:
    def __init__(self, experiment: Experiment, task: Task, people: People, wanted: int) -> None:
        self._task, self._people = task, people
        self._setup = set_up(task, experiment, None)
        self._kin = people.kin(self._setup)
        self._lap = lru_cache(maxsize=8)(self._deal_lap)
        conditions = dict.fromkeys(plan.condition for plan in self._plans(0))
        self._groups: list[str | None] = [*conditions] if people.one_condition_each else [None]
        first = self._lap(0, self._groups[0])
        self.pool = len(first)
        """How many items there are, with twins as one."""
        self.each = min(wanted, len({self._kin_of(plan).family for plan in first}))

    def deal(self, participant: str, number: int, elsewhere: Collection[Plan]) -> list[Plan]:
        """`elsewhere` is what this person was given in other tasks, and must not meet again."""
        turn, group = divmod(number, len(self._groups))
        met = {mark for plan in elsewhere for mark in self._marks(plan)}
        dealt: list[Plan] = []
        for slot in range(turn * self.each, turn * self.each + self.pool):
            lap, place = divmod(slot, self.pool)
            plan = self._lap(lap, self._groups[group])[place]
            if met.isdisjoint(marks := self._marks(plan)):
                met |= marks
                factors = {**plan.factors, PARTICIPANT: participant}
                dealt.append(replace(plan, repeat=number, factors=factors))
            if len(dealt) == self.each:
                break
        seeded(self._setup.seed, self._task.name, PARTICIPANT, number).shuffle(dealt)
        return dealt

    def _plans(self, lap: int) -> Iterator[Plan]:
        plans = self._task.plan(replace(self._setup, rotation=lap))
        return (plan for plan in plans if plan.condition not in self._people.without_conditions)

    def _deal_lap(self, lap: int, condition: str | None) -> list[Plan]:
        """One version of each item. Neighbours get different ones, which balances each person."""
        versions: dict[str, list[Plan]] = defaultdict(list)
        for plan in self._plans(lap):
            if condition in (None, plan.condition):
                versions[self._kin_of(plan).twins].append(plan)
        dealt, before = [], Counter[int]()
        for each in versions.values():
            dealt.append(each[(before[len(each)] + lap) % len(each)])
            before[len(each)] += 1
        return dealt

    def _kin_of(self, plan: Plan) -> Kin:
        return self._kin.get(plan.item.id) or Kin(plan.item.id, content_of(plan.item))

    def _marks(self, plan: Plan) -> set[str]:
        return {plan.item.id, self._kin_of(plan).family, content_of(plan.item)}
