"""Counterbalancing: who takes the tasks in which order, and gets which items and conditions."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from arena.analysis.run_agents import content_of
from graphs.records import PARTICIPANT, Item, Plan
from graphs.seeding import seeded
from tasks.errors import InputError
from tasks.instructions import Instructions
from tasks.parts.people import Kin, People, words_in
from tasks.parts.planning import Setup
from tasks.task import Task

_LAPS_TO_FIND_A_CONDITION = 8
_SHORT_WORD = 3


class Part:
    """One task of a study. It gives each person items and conditions as in a Latin square.

    Participants take consecutive items from the pool, which wraps around. On each lap through
    the pool, every item moves on to its next condition.
    """

    def __init__(self, task: Task, setup: Setup, wanted: int, instructions: Instructions) -> None:
        self.task, self.people, self.instructions = task, people_of(task), instructions
        self._setup, self._kin = setup, self.people.kin(setup)
        self._lap = lru_cache(maxsize=8)(self._plans_of_lap)
        conditions = dict.fromkeys(plan.condition for plan in self._plans(setup, 0))
        self.groups: list[str | None] = [*conditions] if self.people.one_condition_each else [None]
        """The conditions that differ between participants."""
        self._practice = [self._practice_plan(condition) for condition in self.groups]
        first = self._lap(0, self.groups[0])
        self.pool = len(first)
        """How many items there are, with twins as one."""
        self.each = min(wanted, len({self._kin_of(plan).family for plan in first}))
        self.questions = questions_in(self.people, first[: self.each])

    def assign(self, participant: str, number: int, elsewhere: Collection[Plan]) -> list[Plan]:
        """`elsewhere` is what this person was given in other studies, and must not meet again."""
        turn, group = divmod(number, len(self.groups))
        met = {mark for plan in elsewhere for mark in self._identifiers(plan)}
        assigned: list[Plan] = []
        for slot in range(turn * self.each, turn * self.each + self.pool):
            lap, place = divmod(slot, self.pool)
            plan = self._lap(lap, self.groups[group])[place]
            if met.isdisjoint(marks := self._identifiers(plan)):
                met |= marks
                factors = {**plan.factors, PARTICIPANT: participant}
                assigned.append(replace(plan, repeat=number, factors=factors))
            if len(assigned) == self.each:
                break
        seeded(self._setup.seed, self.task.name, PARTICIPANT, number).shuffle(assigned)
        return assigned

    def practice(self, number: int) -> Plan:
        """In the participant's own condition, so that it shows nothing of another."""
        return replace(self._practice[number % len(self.groups)], repeat=number)

    def _practice_plan(self, condition: str | None) -> Plan:
        practice = self.instructions.practice
        has_arguments = any(item.arguments for item in self._setup.items)
        item = practice.item if has_arguments else replace(practice.item, arguments={})
        setup = replace(self._setup, items=[item], keyless=[])
        plans = [
            plan
            for lap in range(_LAPS_TO_FIND_A_CONDITION)
            for plan in self._plans(setup, lap)
            if plan.item.id == item.id and condition in (None, plan.condition)
        ]
        return next((plan for plan in plans if practice.condition in plan.condition), plans[0])

    def _plans(self, setup: Setup, lap: int) -> Iterator[Plan]:
        plans = self.task.plan(replace(setup, rotation=lap))
        return (plan for plan in plans if plan.condition not in self.people.without_conditions)

    def _plans_of_lap(self, lap: int, condition: str | None) -> list[Plan]:
        """One version of each item. Neighbours get different ones, which balances each person."""
        versions: dict[str, list[Plan]] = defaultdict(list)
        for plan in self._plans(self._setup, lap):
            if condition in (None, plan.condition):
                versions[self._kin_of(plan).twins].append(plan)
        assigned, before = [], Counter[int]()
        for each in versions.values():
            each.sort(key=lambda plan: self._kin_of(plan).version)
            assigned.append(each[(before[len(each)] + lap) % len(each)])
            before[len(each)] += 1
        return assigned

    def _kin_of(self, plan: Plan) -> Kin:
        return self._kin.get(plan.item.id) or Kin(plan.item.id, content_of(plan.item))

    def _identifiers(self, plan: Plan) -> set[str]:
        return {plan.item.id, self._kin_of(plan).family, content_of(plan.item)}


def people_of(task: Task) -> People:
    assert isinstance(task.people, People)
    return task.people


def questions_in(people: People, plans: Sequence[Plan]) -> int:
    return sum(people.questions_in(plan.item) for plan in plans)


def make_parts(
    setups: Mapping[Task, Setup],
    wanted: Mapping[str, int],
    instructions: Mapping[str, Instructions],
) -> list[Part]:
    """Nobody may meet an item twice. So the tasks divide the bank, by how much each one asks."""
    on_the_bank = {task: setup for task, setup in setups.items() if not task.items.own}
    facts = {
        words_in(fact)
        for task, setup in setups.items()
        for item in setup.items
        for fact in people_of(task).facts_in(item)
    }
    takers: dict[str, list[str]] = defaultdict(list)
    for task, setup in on_the_bank.items():
        for item in setup.items:
            if not _is_given_away(item, facts):
                takers[content_of(item)].append(task.name)
    owners, shares = {}, Counter[str]()
    for content, names in takers.items():
        owners[content] = owner = min(names, key=lambda name: shares[name] / wanted[name])
        shares[owner] += 1

    def narrowed(task: Task, setup: Setup) -> Setup:
        items = [item for item in setup.items if owners.get(content_of(item)) == task.name]
        if not items:
            raise InputError(
                f"The tasks divide the {len(takers)} items, and none is left for {task.name}. "
                "Raise --limit, or give more --items."
            )
        others = {i.id for i in setup.items} - {i.id for i in items}
        # Twins are slow to find, and matter here only if one may have gone to another task.
        kin = people_of(task).kin(setup) if others and setup.keyless else {}
        keyless = [i for i in setup.keyless if i.id not in kin or kin[i.id].family not in others]
        share = math.ceil(len(setup.keyless) * len(items) / len(setup.items))
        return replace(setup, items=items, keyless=keyless[:share])

    shared = {task: narrowed(task, setup) for task, setup in on_the_bank.items()}
    return [
        Part(task, shared.get(task, setup), wanted[task.name], instructions[task.name])
        for task, setup in setups.items()
    ]


def _is_given_away(item: Item, facts: Collection[frozenset[str]]) -> bool:
    """Whether one of the facts has its answer, and a longer word of its question."""
    if not facts:
        return False
    key = words_in(item.key_text)
    asked = {word for word in words_in(item.question) if len(word) > _SHORT_WORD}
    return any(key <= fact and not asked.isdisjoint(fact) for fact in facts)


def in_order(parts: Sequence[Part], number: int, seed: int) -> list[Part]:
    """A row of a Williams design: each task comes in each place, and after each other, as often.

    The first row is the order given. An odd number of tasks needs each row backwards too.
    """
    count = len(parts)
    rows = count * (1 + count % 2)
    # Conditions and items take turns too, and must not keep step with the order. A block has
    # every order in every condition, and each later block starts at a random row.
    groups = math.lcm(*(len(part.groups) for part in parts))
    block = number // (rows * groups)
    start = seeded(seed, "order", block).randrange(rows) if block else 0
    is_backwards, shift = divmod((start + number + number // math.lcm(rows, groups)) % rows, count)
    first = [((place + 1) // 2 if place % 2 else -(place // 2)) % count for place in range(count)]
    row = [parts[first.index((each + shift) % count)] for each in first]
    return row[::-1] if is_backwards else row
