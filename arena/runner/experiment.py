"""Resolve a run's options into tasks, items and agents, finding mistakes before any call."""

from dataclasses import dataclass
from typing import Any

import arena
from arena.agents import Entrant, enter
from arena.agents.changes.watching import Watcher
from arena.agents.python.loading import file_of
from arena.agents.token_limit import DEFAULT_MAX_TOKENS
from arena.options import AgentOptions, RunOptions, item_settings, task_settings
from arena.redaction import Redactor, shorten
from arena.runner import resolve_wrappers as wrapping
from arena.runner.context import Cast
from arena.runner.held_out import find_held_out, stored_manifest, warn_of_changed_agents
from arena.runner.progress import Progress
from arena.runner.resolve_agents import (
    able_agents,
    enter_adversary,
    enter_agents,
    enter_judges,
    refuse_keys_in_the_open,
    seat_panels,
)
from arena.runner.resolve_items import Sources, find_sources
from arena.runner.resolve_tasks import select_tasks
from arena.store.manifest import Manifest, TaskRecord
from graphs.prompts import CONFIDENCE, answer_field, with_format
from graphs.records import Sampling
from tasks.catalog import adapted, is_built_in
from tasks.errors import InputError
from tasks.parts.settings import Settings
from tasks.parts.stored import Outline
from tasks.pilot import TASK as PILOT
from tasks.pilot import with_pilot
from tasks.task import Task

_REPLY_FORMATS = {
    name: with_format("", {"answer": answer_field(options), "confidence": CONFIDENCE}).strip()
    for name, options in (("reply_format", "AB"), ("open_reply_format", ""))
}


@dataclass(frozen=True, kw_only=True)
class Experiment(Cast):
    options: RunOptions
    users_tasks: dict[str, Any]
    """By name, what `--task` was given for each of the user's own."""
    sources: Sources
    manifest: Manifest
    progress: Progress


def prepare(
    options: RunOptions,
    progress: Progress,
    *,
    on_callers_loop: bool = False,
    dry: bool = False,
    only: Entrant | None = None,
) -> Experiment:
    """`only` is the one agent, ready made.

    Neither a dry run nor one on a cluster needs a key here, or downloads a model.
    """
    redactor = Redactor(agent.key_env for _, agent in options.everyone if agent.key_env)
    refuse_keys_in_the_open(options, redactor)

    def warn(text: str) -> None:
        progress.warn(shorten(redactor.error(text), 800))

    watcher = Watcher()

    def admit(agent: AgentOptions) -> Entrant:
        if options.is_on_a_cluster and isinstance(agent.spec, str):
            entrant = enter(agent, options.timeout, warn, load=_left_to_the_workers)
        else:
            entrant = only or watcher.enter(
                agent, options.timeout, warn, on_callers_loop=on_callers_loop
            )
        if not (dry or options.is_on_a_cluster):
            entrant.agent.start()
        entrant.record.token_limit = _token_limit(entrant)
        return entrant

    tasks, users_tasks = select_tasks(options.tasks, options.suite)
    options = options.model_copy(update={"tasks": [*options.tasks, *users_tasks]})
    for name in filter(is_built_in, users_tasks):
        progress.warn(f"Arena has a task {name} too. This run holds yours, and not that one.")
    for_items, for_tasks = item_settings(options.settings)
    pilot = [PILOT] if options.match_accuracy else []
    tasks = adapted(tasks, task_settings([*tasks, *pilot], for_tasks))
    wrapping.check_wrapping(options)
    stored = stored_manifest(options)
    held_out = find_held_out(options, stored)
    sources = find_sources(tasks, options, for_items, progress, held_out, for_people=bool(only))
    bank = sources.bank.selection
    if options.match_accuracy and bank.recipe:
        tasks = with_pilot(tasks, bank.recipe, options.match_accuracy)
    settings = task_settings(tasks, for_tasks)
    tasks = [task for task in tasks if task.name not in sources.unavailable]

    open_items = not all(item.options for item in bank.items)
    in_free_text = [
        not all(item.options for item in own) or task.needs_judge(own, settings[task.name])
        for task in tasks
        for own in [sources.of(task.name).items if task.items.own else bank.items]
    ]
    if options.judges and not any(in_free_text):
        progress.warn("Every item has options, so no judge is needed or called.")
    agents = enter_agents(options, tasks, progress, admit, open_items=all(in_free_text))
    judges = enter_judges(options, admit) if any(in_free_text) else {}
    fallbacks = wrapping.enter_fallback(options, admit)
    agents = wrapping.enter_wrapped(agents, fallbacks, options, held_out, stored)
    asked = {task.name: sources.of(task.name).items for task in tasks if task.listed}
    wrapping.warn_of_idle_wrappers(agents, asked, warn)
    takers = _takers(tasks, settings, agents, options, sources, progress)
    adversaries = enter_adversary(options, tasks, admit)
    adversary = next(iter(adversaries), None)
    for task in list(tasks):
        if adversary and task.needs.adversary:
            first, changed = task.needs.adversary(task, settings[task.name], adversary)
            tasks = [first, *(changed if each is task else each for each in tasks)]
            settings[first.name] = first.settings()
            takers[first.name] = [adversary] if takers[task.name] else []
            sources.taken[first.name] = sources.of(task.name)
    entrants = agents | judges | adversaries | fallbacks
    # Loading an agent may have set a key.
    refuse_keys_in_the_open(options, redactor)
    once = [t.name for t in tasks if t.listed and not t.items.repeatable and takers[t.name]]
    if once and options.repeats > 1:
        progress.warn(f"--repeats does not apply to {', '.join(once)}: each item is played once.")
    manifest = Manifest(
        arena=arena.__version__,
        seed=options.seed,
        items=sources.bank.record,
        agents={label: entrant.record for label, entrant in entrants.items()},
        panels=seat_panels(agents, judges, progress, open_items=open_items),
        held_out=held_out,
        keep_going=options.keep_going,
        tasks={
            task.name: TaskRecord(
                settings=settings[task.name].model_dump(mode="json"),
                prompts={**_REPLY_FORMATS, **task.prompts},
                items=len(sources.of(task.name).items),
                material=sources.own[task.name].record if task.items.own else None,
                repeats=options.repeats if task.items.repeatable else 1,
                agents=takers[task.name],
                adversary=adversary if task.needs.adversary else None,
                outline=Outline.of(task, settings[task.name]) if task.origin else None,
            )
            for task in tasks
        },
    )
    if not any(manifest.tasks[task.name].agents for task in tasks if task.listed):
        raise InputError("None of these agents can take any of these tasks.")
    if not options.is_on_a_cluster:
        warn_of_changed_agents(manifest, warn)
    return Experiment(
        options=options,
        tasks=tasks,
        users_tasks=users_tasks,
        settings=settings,
        sources=sources,
        entrants=entrants,
        manifest=manifest,
        progress=progress,
        redactor=redactor,
        watcher=watcher,
    )


def _token_limit(entrant: Entrant) -> int:
    usual = entrant.defaults(Sampling()).max_tokens if entrant.defaults else None
    is_unknown = entrant.is_users_code
    return entrant.options.max_tokens or usual or (0 if is_unknown else DEFAULT_MAX_TOKENS)


def _left_to_the_workers(module: str, name: str) -> tuple[Any, None]:
    """An agent's file may load a model or look for a key, and this machine may have neither."""
    file_of(module, "agent")
    return (lambda request: None), None


def _takers(
    tasks: list[Task],
    settings: dict[str, Settings],
    agents: dict[str, Entrant],
    options: RunOptions,
    sources: Sources,
    progress: Progress,
) -> dict[str, list[str]]:
    """By task, the agents that take it."""
    takers = {
        task.name: able_agents(
            task, settings[task.name], agents, options, progress, sources.of(task.name).items
        )
        for task in tasks
        if task.listed or task.name == PILOT.name
    }
    # A task that only serves others must not spend calls on an agent that they skip.
    for need in (task.name for task in tasks if task.name not in takers):
        served = {
            agent for task in tasks if need in task.needs.tasks for agent in takers[task.name]
        }
        takers[need] = [agent for agent in agents if agent in served]
        simulated = [agent for agent in takers[need] if agents[agent].record.simulated]
        if 0 < len(simulated) < len(served):
            progress.warn(f"Real agents will be shown simulated {need}: {', '.join(simulated)}.")
    return takers
