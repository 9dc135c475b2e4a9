"""Work out a study's design from the options and from what is stored, before anything is written.

An option that is left out keeps its stored value. Once somebody has joined, the texts change only
with `--amend`, which is recorded, and the rest not at all.
"""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from arena.agents import FREE, LoadedAgent
from arena.formatting import counted, listed
from arena.options import AgentOptions, RunOptions, StudyOptions, item_settings, task_settings
from arena.runner.experiment import Experiment, prepare, set_up
from arena.runner.progress import Progress
from arena.store.manifest import AgentRecord
from arena.study.assignment import Part, make_parts, people_of
from arena.study.human_agent import HumanAgent
from arena.study.payment import check_code, check_payment, code_in
from arena.study.roster import Amendment, Design, Roster
from graphs.records import PEOPLE
from tasks.catalog import all_tasks
from tasks.errors import InputError, unknown
from tasks.instructions import common, instructions
from tasks.parts.people import People
from tasks.paths import users_path
from tasks.task import Task

EVERY_TASK = "*"
"""The key of `per_participant` for the tasks that have no number of their own."""

_LONGEST_TEXT = 100_000
_TEXTS = ("consent", "debriefing", "code", "return_url")


@dataclass(frozen=True)
class StudyPlan:
    design: Design
    experiment: Experiment
    parts: list[Part]
    folder: Path | None
    """`None` for a preview of a new study."""
    amended: list[str]
    """The names of the texts that this command changes."""


def plan_study(
    options: RunOptions, *, is_seed_given: bool = False, amend: bool = False, preview: bool = False
) -> StudyPlan:
    folder, progress = users_path(options.out) if options.out else None, Progress()
    if not (folder or preview):
        raise InputError("Give --out DIR, where the study is recorded, or try it with --preview.")
    before, joined = _stored(folder, options)
    design = _merged(before, options, is_seed_given)
    tasks = list(map(_task_for_people, design.tasks))
    experiment = _experiment(design, tasks, options.out, progress)
    in_given_order = sorted(experiment.tasks, key=lambda task: design.tasks.index(task.name))
    setups = {task: set_up(task, experiment, None) for task in in_given_order}

    given = _numbers_given(options.study, experiment)
    usual = {task.name: people_of(task).items_each for task in tasks} | design.per_participant
    design.per_participant = {name: given.get(name) or usual[name] for name in design.tasks}
    if not (joined and design.instructions):
        design.instructions = {name: instructions(name) for name in design.tasks}
    parts = make_parts(setups, design.per_participant, design.instructions)
    design.assigned = {part.task.name: (part.each, part.pool) for part in parts}
    check_payment(design, has_points=any(part.people.points for part in parts))
    amended = _amended(before, design, joined, amend) if joined and not preview else []
    for name in amended:
        was = getattr(before, name) or ""
        design.amendments += [Amendment(time=time.time(), joined=joined, name=name, was=was)]
    for warning in _warnings(design, parts, experiment):
        progress.warn(warning)
    return StudyPlan(design, experiment, parts, folder, amended)


def _stored(folder: Path | None, options: RunOptions) -> tuple[Design, int]:
    """The design of the study with these tasks, or a blank one; and how many have joined it."""
    tasks = list(dict.fromkeys(map(str, options.tasks)))
    with Roster.read(folder) as roster:
        studies = [(each, roster.count(each.name)) for each in roster.designs()]
    if not tasks:
        if len(studies) == 1 or (studies and not any(joined for _, joined in studies)):
            return studies[-1]
        held = listed([each.name for each, _ in studies] or ["no study"])
        raise InputError(
            f"Give --task NAME for each task. {f'{folder} holds {held}.' * bool(folder)}"
        )
    for design, joined in studies:
        if set(design.tasks) == set(tasks):
            return design if joined else design.model_copy(update={"tasks": tasks}), joined
        if joined and set(design.tasks) & set(tasks):
            raise InputError(
                f"People have joined a study of {listed(design.tasks)} in {folder}, so its tasks "
                "cannot change. Leave out --task to resume it, or choose another --out."
            )
    return Design(tasks=tasks), 0


def _merged(before: Design, options: RunOptions, is_seed_given: bool) -> Design:
    study = options.study
    given = {
        "items": options.items or _items_from_here(before),
        "items_path": options.items and str(users_path(options.items).absolute()),
        "limit": options.limit,
        "seed": options.seed if is_seed_given or options.seed else None,
        "settings": before.settings | options.settings,
        "consent": study.consent and _read_text(study.consent, "--consent"),
        "debriefing": study.debriefing and _read_text(study.debriefing, "--debriefing"),
        **study.model_dump(include={"code", "return_url", "attention_checks", "bonus_per_point"}),
    }
    if study.code is not None:
        check_code(study.code)
    elif study.return_url:
        given["code"] = code_in(study.return_url)
    design = before.model_copy(update={n: v for n, v in given.items() if v is not None}, deep=True)
    defaults = dict.fromkeys(_TEXTS, "") | {"consent": common().consent}
    return design.model_copy(update={n: v for n, v in defaults.items() if not getattr(design, n)})


def _items_from_here(design: Design) -> str | None:
    """A study may be resumed from another working directory."""
    is_elsewhere = design.items and not users_path(design.items).exists()
    return design.items_path if is_elsewhere and Path(design.items_path).exists() else None


def _read_text(written: Path, flag: str) -> str:
    path = users_path(written)
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LONGEST_TEXT + 1)
    except OSError as error:
        raise InputError(f"Cannot read {flag} {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{flag} {path} is not plain text. Save it as UTF-8.") from error
    if "\0" in text or text.startswith(("{\\rtf", "%PDF")):
        raise InputError(f"{flag} {path} is not plain text. Save it as UTF-8.")
    if not text.strip() or len(text) > _LONGEST_TEXT:
        raise InputError(f"{flag} {path} must hold 1 to {_LONGEST_TEXT:,} characters.")
    return text.strip()


def _task_for_people(name: str) -> Task:
    known = all_tasks()
    able = sorted(each.name for each in known.values() if isinstance(each.people, People))
    if name not in known:
        raise unknown("task", name, able, f"People can take: {', '.join(able)}.")
    if name not in able:
        why = known[name].people
        raise InputError(f"People cannot take {name}: {why}. They can take: {', '.join(able)}.")
    return known[name]


def _experiment(
    design: Design, tasks: list[Task], out: Path | None, progress: Progress
) -> Experiment:
    given = {k: v for task in tasks for k, v in people_of(task).settings.items()} | design.settings
    settings = task_settings(tasks, item_settings(given)[1])
    for task in tasks:
        if obstacle := people_of(task).obstacle(settings[task.name]):
            raise InputError(f"People cannot take {task.name} with these settings: {obstacle}.")
    agent = AgentOptions(spec=PEOPLE)
    chosen = design.model_dump(include={"tasks", "items", "limit", "seed"})
    options = RunOptions(**chosen, settings=given, agents={PEOPLE: agent}, out=out)
    loaded = LoadedAgent(HumanAgent(), agent, AgentRecord(spec=PEOPLE, people=True), FREE)
    experiment = prepare(options, progress, only=loaded)
    if skipped := [name for name, each in experiment.manifest.tasks.items() if not each.agents]:
        raise InputError(
            f"People cannot take {listed(skipped)} on these items. Give other --items."
        )
    return experiment


def _numbers_given(study: StudyOptions, experiment: Experiment) -> Mapping[str, int]:
    """By task. Beside other tasks, a number for all does not multiply items that are long."""
    given = study.per_participant or {}
    given = {EVERY_TASK: given} if isinstance(given, int) else given
    names = [task.name for task in experiment.tasks]
    for name in given.keys() - {EVERY_TASK, *names}:
        raise unknown("task in --per-participant", name, names)
    usual = [
        task.name
        for task in experiment.tasks
        for first in experiment.sources.of(task.name).items[:1]
        if len(names) == 1 or people_of(task).questions_in(first) == 1
    ]
    return dict.fromkeys(usual, given.get(EVERY_TASK, 0)) | given


def _amended(before: Design, now: Design, joined: int, is_meant: bool) -> list[str]:
    """The names of the changed texts. An earlier release stored few, and had other instructions."""
    fixed = [
        f"{task} gives each participant {each} of {pool} items, and would give "
        f"{now.assigned[task][0]} of {now.assigned[task][1]}"
        for task, (each, pool) in before.assigned.items()
        if now.assigned[task] != (each, pool)
    ]
    # Several tasks divide the items by the numbers that were asked for.
    divided = ["per_participant"] * (len(now.tasks) > 1 and not fixed)
    for name in ("attention_checks", "bonus_per_point", *divided):
        fixed += [_change(name, before, now)] * (getattr(before, name) != getattr(now, name))
    texts = [name for name in _TEXTS if getattr(before, name) not in (None, getattr(now, name))]
    begun = f"This study already has {counted(joined, 'participant')}"
    if fixed:
        raise InputError(
            f"{begun}, so its design cannot change: {'; '.join(fixed)}. "
            "Give --items, --limit and the other options as before, or choose another --out."
        )
    if texts and not is_meant:
        raise InputError(
            f"{begun}, and {'; '.join(_change(name, before, now) for name in texts)}. "
            "Leave the option out to keep what is stored, or add --amend to record a change."
        )
    return texts + ["instructions"] * (not before.instructions)


def _change(name: str, before: Design, now: Design) -> str:
    flag, was, value = f"--{name.replace('_', '-')}", getattr(before, name), getattr(now, name)
    if name in ("consent", "debriefing"):
        return f"{flag} gives another text"
    return f"{flag} was {was or 'not set'} and is now {value or 'not set'}"


def _warnings(design: Design, parts: list[Part], experiment: Experiment) -> Iterator[str]:
    for part in parts:
        name, items = part.task.name, experiment.sources.of(part.task.name).items
        if part.each < (wanted := design.per_participant[name]):
            yield f"{name} would give each person {wanted} items, but its pool allows {part.each}."
        if not (part.task.items.own or all(item.options for item in items)):
            yield "Open answers are graded by matching alone, so a misspelt one stays ungraded."
    if design.consent == common().consent:
        yield "The consent page has a generic text. Give your own with --consent FILE."
