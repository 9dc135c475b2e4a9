"""Design a study: check its options before anything is written, and assign items to people."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from arena.agents import FREE, LoadedAgent
from arena.analysis.run_agents import content_of
from arena.options import AgentOptions, RunOptions, item_settings, task_settings
from arena.runner.experiment import Experiment, prepare, set_up
from arena.runner.progress import Progress
from arena.store.manifest import AgentRecord
from arena.study.human_agent import HumanAgent
from graphs.records import PARTICIPANT, Plan
from graphs.seeding import seeded
from tasks.catalog import all_tasks
from tasks.errors import InputError, unknown
from tasks.parts.people import Kin, People
from tasks.paths import users_path
from tasks.task import Task

LABEL = "people"

_LONGEST_CONSENT = 100_000
_LONGEST_CODE = 100
# Model-written, and no substitute for what an ethics board approves.
_GENERIC_CONSENT = """\
This is a research study of how people judge their own answers.

Your answers, the time that you take over them and your participant ID will be recorded. They \
may be analysed and published.

Taking part is voluntary. You can stop at any time by closing the page. What you have answered \
by then stays on record. If you have questions, contact the person who invited you.

Your browser will keep a cookie, so that you can come back to where you were."""


@dataclass(frozen=True)
class StudyDesign:
    experiment: Experiment
    task: Task
    people: People
    assigner: "Assigner"
    folder: Path
    consent: str
    code: str | None
    """The one completion code, where participants do not each get their own."""


def design_study(
    options: RunOptions, per_participant: int | None, consent: Path | None, code: str | None
) -> StudyDesign:
    people = _people_part(options.tasks[0])
    options = options.model_copy(update={"settings": {**people.settings, **options.settings}})
    _check_settings(options, people)
    if code is not None and not (
        code.strip() and code.isprintable() and len(code) <= _LONGEST_CODE
    ):
        raise InputError(f"--code takes one line of 1 to {_LONGEST_CODE} characters, not {code!r}.")
    text = _read_consent(users_path(consent)) if consent else _GENERIC_CONSENT

    agent, progress = AgentOptions(spec=LABEL), Progress()
    loaded = LoadedAgent(HumanAgent(), agent, AgentRecord(spec=LABEL, people=True), FREE)
    experiment = prepare(
        options.model_copy(update={"agents": {LABEL: agent}}), progress, only=loaded
    )
    (task,) = experiment.tasks
    assigner = Assigner(experiment, task, people, per_participant or people.items_each)
    if per_participant and assigner.each < per_participant:
        progress.warn(
            f"--per-participant is {per_participant}, but the items allow {assigner.each}."
        )
    if not (task.items.own or all(item.options for item in experiment.sources.of(task.name).items)):
        progress.warn(
            "Open answers are graded by matching alone, so a misspelt one stays ungraded."
        )
    if not consent:
        progress.warn("The consent page has a generic text. Give your own with --consent FILE.")
    assert options.out is not None
    return StudyDesign(experiment, task, people, assigner, users_path(options.out), text, code)


def _people_part(name: str) -> People:
    known = all_tasks()
    if name not in known:
        raise unknown("task", name, known)
    task = known[name]
    if isinstance(task.people, str):
        others = sorted(each.name for each in known.values() if isinstance(each.people, People))
        raise InputError(
            f"People cannot take {name}: {task.people}. They can take: {', '.join(others)}."
        )
    return task.people


def _check_settings(options: RunOptions, people: People) -> None:
    (name,) = options.tasks
    settings = task_settings([all_tasks()[name]], item_settings(options.settings)[1])[name]
    if obstacle := people.obstacle(settings):
        raise InputError(f"People cannot take {name} with these settings: {obstacle}.")


def _read_consent(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LONGEST_CONSENT + 1)
    except OSError as error:
        raise InputError(f"Cannot read --consent {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"--consent {path} is not plain text. Save it as UTF-8.") from error
    if not text.strip() or len(text) > _LONGEST_CONSENT:
        raise InputError(f"--consent {path} must hold 1 to {_LONGEST_CONSENT:,} characters.")
    return text.strip()


class Assigner:
    """Gives each participant items and one condition of each, as in a Latin square.

    Participants take consecutive items from the pool, which wraps around. On each lap through
    the pool, every item moves on to its next condition.
    """

    def __init__(self, experiment: Experiment, task: Task, people: People, wanted: int) -> None:
        self._task, self._people = task, people
        self._setup = set_up(task, experiment, None)
        self._kin = people.kin(self._setup)
        self._lap = lru_cache(maxsize=8)(self._plans_of_lap)
        conditions = dict.fromkeys(plan.condition for plan in self._plans(0))
        self._groups: list[str | None] = [*conditions] if people.one_condition_each else [None]
        first = self._lap(0, self._groups[0])
        self.pool = len(first)
        """How many items there are, with twins as one."""
        self.each = min(wanted, len({self._kin_of(plan).family for plan in first}))

    def assign(self, participant: str, number: int, elsewhere: Collection[Plan]) -> list[Plan]:
        """`elsewhere` is what this person was given in other tasks, and must not meet again."""
        turn, group = divmod(number, len(self._groups))
        met = {mark for plan in elsewhere for mark in self._identifiers(plan)}
        assigned: list[Plan] = []
        for slot in range(turn * self.each, turn * self.each + self.pool):
            lap, place = divmod(slot, self.pool)
            plan = self._lap(lap, self._groups[group])[place]
            if met.isdisjoint(marks := self._identifiers(plan)):
                met |= marks
                factors = {**plan.factors, PARTICIPANT: participant}
                assigned.append(replace(plan, repeat=number, factors=factors))
            if len(assigned) == self.each:
                break
        seeded(self._setup.seed, self._task.name, PARTICIPANT, number).shuffle(assigned)
        return assigned

    def _plans(self, lap: int) -> Iterator[Plan]:
        plans = self._task.plan(replace(self._setup, rotation=lap))
        return (plan for plan in plans if plan.condition not in self._people.without_conditions)

    def _plans_of_lap(self, lap: int, condition: str | None) -> list[Plan]:
        """One version of each item. Neighbours get different ones, which balances each person."""
        versions: dict[str, list[Plan]] = defaultdict(list)
        for plan in self._plans(lap):
            if condition in (None, plan.condition):
                versions[self._kin_of(plan).twins].append(plan)
        assigned, before = [], Counter[int]()
        for each in versions.values():
            assigned.append(each[(before[len(each)] + lap) % len(each)])
            before[len(each)] += 1
        return assigned

    def _kin_of(self, plan: Plan) -> Kin:
        return self._kin.get(plan.item.id) or Kin(plan.item.id, content_of(plan.item))

    def _identifiers(self, plan: Plan) -> set[str]:
        return {plan.item.id, self._kin_of(plan).family, content_of(plan.item)}
