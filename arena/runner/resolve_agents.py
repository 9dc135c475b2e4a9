"""Decide who takes part in a run: its agents, and the judges of their open answers."""

import json
from collections.abc import Callable, Mapping, Sequence

from arena.agents import Entrant
from arena.agents.local.download import ModelUnavailableError
from arena.options import AgentOptions, RunOptions
from arena.redaction import Redactor
from arena.runner.progress import Progress
from graphs.records import Item
from tasks.errors import InputError, unknown
from tasks.grading import choose_panel
from tasks.parts.settings import Settings
from tasks.task import Task

Admit = Callable[[AgentOptions], Entrant]

DEFAULT_AGENTS = ("local", "sim:ideal", "sim:stubborn", "sim:pushover")
# One model can be both agent and judge, with an account for each job.
AS_JUDGE = " (judge)"
AS_FALLBACK = " (fallback)"
_AS_ADVERSARY = " (adversary)"
_SURELY_NO_PLACEHOLDER = 16


def config_table(label: str) -> str:
    """Where a config file holds the settings of an agent or a judge."""
    if label.endswith(AS_FALLBACK):
        return "fallback"
    if label.endswith(_AS_ADVERSARY):
        return "adversary"
    table = "judges" if label.endswith(AS_JUDGE) else "agents"
    return f"{table}.{json.dumps(label.removesuffix(AS_JUDGE), ensure_ascii=False)}"


def refuse_keys_in_the_open(options: RunOptions, redactor: Redactor) -> None:
    """An agent's name and settings are stored and shown as they are."""
    shown = " ".join(
        text
        for label, agent in options.everyone
        for text in (label, agent.spec, agent.system, agent.base_url)
        if isinstance(text, str)
    )
    for variable, key in redactor.api_keys().items():
        if len(key) >= _SURELY_NO_PLACEHOLDER and key in shown:
            raise InputError(
                f"The key from {variable} stands in an agent's name, URL or system prompt, "
                "which are stored with the run. Take it out."
            )


def enter_agents(
    options: RunOptions,
    tasks: list[Task],
    progress: Progress,
    admit: Admit,
    *,
    open_items: bool,
) -> dict[str, Entrant]:
    wanted = options.agents or {spec: AgentOptions(spec=spec) for spec in DEFAULT_AGENTS}
    if open_items and not options.agents:
        progress.warn("Leaving out local, which can only choose among options. Give an --agent.")
        del wanted["local"]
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


def enter_judges(options: RunOptions, admit: Admit) -> dict[str, Entrant]:
    for label, judge in options.judges.items():
        if _cannot_write(judge):
            raise InputError(
                f"{judge.spec} cannot judge answers. Give --judge a model or a function."
            )
        if judge.temperature is not None:
            raise InputError(f"Judges run at temperature 0, so take it out for {label}.")
        if label + AS_JUDGE in options.agents:
            raise InputError(f"An agent and a judge are both called {label + AS_JUDGE!r}.")
    return {label + AS_JUDGE: admit(judge) for label, judge in options.judges.items()}


def enter_adversary(options: RunOptions, tasks: Sequence[Task], admit: Admit) -> dict[str, Entrant]:
    if options.adversary is None:
        return {}
    if not any(task.needs.adversary for task in tasks):
        raise InputError("None of these tasks has a part for an --adversary. Leave it out.")
    if options.match_accuracy:
        raise InputError(
            "--adversary writes once an item, and --match-accuracy gives each agent its own "
            "items. Give only one."
        )
    entrant = None if _cannot_write(options.adversary) else admit(options.adversary)
    if entrant is None or "free_text" not in entrant.capabilities:
        raise InputError(
            f"{options.adversary.spec} cannot write arguments. Give --adversary a model or a "
            "function."
        )
    return {entrant.record.spec + _AS_ADVERSARY: entrant}


def _cannot_write(agent: AgentOptions) -> bool:
    return isinstance(agent.spec, str) and (agent.spec == "local" or agent.spec.startswith("sim:"))


def seat_panels(
    agents: Mapping[str, Entrant],
    judges: Mapping[str, Entrant],
    progress: Progress,
    *,
    open_items: bool,
) -> dict[str, list[str]]:
    families = {label: judge.family for label, judge in judges.items()}
    panels = {}
    for label, agent in agents.items() if judges else ():
        panels[label] = panel = choose_panel(agent.family, families)
        if families[panel[0]] == agent.family:
            progress.warn(f"{label} is graded by its own family. Add a --judge of another.")
        elif len(panel) < len(judges):
            progress.note(f"{label} is graded by {', '.join(panel)}, and not by its own family.")
        if open_items and len(panel) % 2 == 0:
            progress.warn(f"{label} has {len(panel)} judges, and a tie leaves an answer ungraded.")
    return panels


def able_agents(
    task: Task,
    settings: Settings,
    agents: Mapping[str, Entrant],
    options: RunOptions,
    progress: Progress,
    items: Sequence[Item],
) -> list[str]:
    needs_judge = task.needs_judge(items, settings)
    open_items = needs_judge or not (task.items.own or all(item.options for item in items))
    if open_items and not task.items.open:
        progress.warn(f"Skipping {task.name}: it needs options, and these items have none.")
        return []
    reasons = {label: a.cannot_take(task, open_items=open_items) for label, a in agents.items()}
    for label, reason in reasons.items():
        if reason:
            progress.warn(f"Skipping {task.name} for {label}: {reason}.")
    able = [label for label, reason in reasons.items() if not reason]
    obstacle = task.needs.agents(able, settings)
    if needs_judge and not options.judges:
        obstacle = "only a judge can grade its open answers. Give a --judge, or ask with options"
    if task.needs.joint_because and options.match_accuracy and not task.items.own:
        obstacle = (
            f"--match-accuracy gives each agent its own questions, and {task.needs.joint_because}"
        )
    if obstacle and options.asks_by_name(task.name):
        raise InputError(f"Cannot run {task.name}: {obstacle}.")
    if obstacle:
        progress.warn(f"Skipping {task.name}: {obstacle}.")
    return [] if obstacle else able
