"""Resolve a run's options into tasks, items and agents, finding mistakes before any call."""

from collections.abc import Callable
from dataclasses import dataclass

import arena
from arena.agents import Entrant, enter
from arena.agents.local.download import ModelUnavailableError
from arena.agents.simulated import SimulatedAgent
from arena.display.progress import Progress
from arena.options import AgentOptions, RunOptions, item_settings, task_settings
from arena.redaction import Redactor, shorten
from arena.store.manifest import ItemsRecord, Manifest, TaskRecord
from graphs.records import Item
from graphs.wording import CONFIDENCE, answer_field, with_format
from tasks.catalog import select
from tasks.errors import InputError, unknown
from tasks.items import select_items
from tasks.task import Settings, Task

DEFAULT_AGENTS = ("local", "sim:ideal", "sim:stubborn", "sim:pushover")
# What `local` gets through in about a minute on two cores.
DEFAULT_AGENTS_LIMIT = 72

_SURELY_NO_PLACEHOLDER = 16
_REPLY_FORMAT = with_format("", {"answer": answer_field("AB"), "confidence": CONFIDENCE}).strip()


@dataclass(frozen=True)
class Experiment:
    options: RunOptions
    tasks: list[Task]
    settings: dict[str, Settings]
    items: list[Item]
    entrants: dict[str, Entrant]
    manifest: Manifest
    progress: Progress
    redactor: Redactor


def prepare(
    options: RunOptions, progress: Progress, *, on_callers_loop: bool = False, dry: bool = False
) -> Experiment:
    """A dry run needs no key, and downloads no model."""
    redactor = Redactor(agent.key_env for agent in options.agents.values() if agent.key_env)
    _refuse_keys_in_the_open(options, redactor)

    def warn(text: str) -> None:
        progress.warn(shorten(redactor.error(text), 800))

    def admit(agent: AgentOptions) -> Entrant:
        entrant = enter(agent, options.timeout, warn, on_callers_loop=on_callers_loop)
        if not dry and not isinstance(entrant.agent, SimulatedAgent):
            entrant.agent.start()
        return entrant

    tasks = select(options.tasks, options.suite)
    for_items, for_tasks = item_settings(options.settings)
    settings = task_settings(tasks, for_tasks)
    limit = options.limit or (None if options.agents else DEFAULT_AGENTS_LIMIT)
    selection = select_items(options.items, for_items, options.seed, limit)
    items = selection.items
    for warning in selection.warnings:
        progress.warn(warning)

    entrants = _enter_agents(options, tasks, progress, admit)
    manifest = Manifest(
        arena=arena.__version__,
        seed=options.seed,
        items=ItemsRecord(
            source=options.items,
            count=selection.available or 0,
            digest=selection.fingerprint,
        ),
        agents={label: entrant.record for label, entrant in entrants.items()},
        tasks={
            task.name: TaskRecord(
                settings=settings[task.name].model_dump(mode="json"),
                prompts={"reply_format": _REPLY_FORMAT, **task.prompts},
                items=len(items),
                repeats=options.repeats,
                agents=_able_agents(task, entrants, progress),
            )
            for task in tasks
        },
    )
    if not any(record.agents for record in manifest.tasks.values()):
        raise InputError("None of these agents can take any of these tasks.")
    return Experiment(options, tasks, settings, items, entrants, manifest, progress, redactor)


def _refuse_keys_in_the_open(options: RunOptions, redactor: Redactor) -> None:
    """An agent's name and settings are stored and shown as they are."""
    shown = " ".join(
        text
        for label, agent in options.agents.items()
        for text in (label, agent.spec, agent.system, agent.base_url)
        if isinstance(text, str)
    )
    for variable, key in redactor.api_keys().items():
        if len(key) >= _SURELY_NO_PLACEHOLDER and key in shown:
            raise InputError(
                f"The key from {variable} stands in an agent's name, URL or system prompt, "
                "which are stored with the run. Take it out."
            )


def _enter_agents(
    options: RunOptions,
    tasks: list[Task],
    progress: Progress,
    admit: Callable[[AgentOptions], Entrant],
) -> dict[str, Entrant]:
    wanted = options.agents or {spec: AgentOptions(spec=spec) for spec in DEFAULT_AGENTS}
    policies = {f"sim:{name}" for task in tasks for name in task.policies}
    entrants = {}
    for label, agent in wanted.items():
        try:
            entrant = admit(agent)
        except ModelUnavailableError as error:
            if options.agents:
                raise
            progress.warn(f"{error}\nGoing on with the simulated agents only.")
            continue
        if options.agents and entrant.record.simulated and agent.spec not in policies:
            raise unknown("simulated agent", agent.spec, policies)
        entrants[label] = entrant
    return entrants


def _able_agents(task: Task, entrants: dict[str, Entrant], progress: Progress) -> list[str]:
    reasons = {label: entrant.cannot_take(task) for label, entrant in entrants.items()}
    for label, reason in reasons.items():
        if reason:
            progress.warn(f"Skipping {task.name} for {label}: {reason}.")
    return [label for label, reason in reasons.items() if not reason]
