"""The dry run: how many calls are left to make, and what they may use and cost."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from arena.agents.changes.inputs import hash_inputs
from arena.runner.budget import most_tokens, prompt_texts
from arena.runner.dry_run import Rehearsal
from arena.runner.experiment import Experiment
from arena.runner.planning import set_up
from arena.runner.resuming import edited_tasks, extend, find_folder, fit_to_stored
from arena.store.accounts import Account, Tokens
from arena.store.manifest import Manifest
from arena.store.reading import NoRunError, RunReader
from arena.store.writing import Outdated, RunWriter
from graphs.records import Plan, Reply, Request, Transition
from graphs.seeding import episode_id
from tasks.task import WITH_OPTIONS, Task, TaskGraph

_BYTES_A_TOKEN = 4


@dataclass(frozen=True)
class Line:
    """Low is for replies that give just the fields, and high for ones that use every token."""

    agent: str
    task: str
    calls: int
    exact: bool
    """Whether readable replies lead to just so many calls. If not, they lead to no more."""
    input_tokens_low: int
    input_tokens_high: int
    output_tokens_low: int
    output_tokens_high: int
    cost_low: float | None
    cost_high: float | None


class Forecast(NamedTuple):
    lines: list[Line]
    resumes: Path | None
    accounts: dict[str, Account]
    """What the run has used already."""
    metered: set[str]
    """The agents whose calls `--max-calls` counts."""


class _Batch(NamedTuple):
    """Episodes that are alike, from the shortest item to the longest."""

    plans: Sequence[Plan]
    recorded: Sequence[tuple[str, Transition]] = ()


async def forecast(
    experiment: Experiment, *, resume_unfinished: bool, rehearsals: int = 50
) -> Forecast:
    """Tokens come from so many `rehearsals` for each agent and task."""
    folder = find_folder(experiment, resume_unfinished=resume_unfinished)
    with ExitStack() as stack:
        run, manifest = None, experiment.manifest
        if folder:
            with suppress(NoRunError):
                run = stack.enter_context(RunReader.open(folder))
                experiment = _with_likely_versions(fit_to_stored(run, experiment), run.manifest())
                is_here = not experiment.options.is_on_a_cluster
                inputs = [hash_inputs(run.manifest().inputs())] if is_here else []
                manifest, outdated = extend(run, experiment, folder, inputs)
                if any(outdated):
                    run = stack.enter_context(_without(outdated, run))
        lines: list[Line] = []
        unfinished: set[str] = set()
        for task in experiment.tasks:
            if experiment.manifest.tasks[task.name].agents:
                is_plannable = not unfinished.intersection(task.needs.tasks)
                batches = list(_left_to_run(task, experiment, run, is_plannable, rehearsals))
                if batches or not is_plannable:
                    unfinished.add(task.name)
                lines += await _lines(task, experiment, batches, is_plannable)
        accounts = run.accounts() if run else {}
        return Forecast(lines, folder if run else None, accounts, manifest.metered_agents())


def _with_likely_versions(experiment: Experiment, stored: Manifest) -> Experiment:
    """Only the workers know their agents' versions, and a model's is certain once it is fetched."""
    agents, options = dict(experiment.manifest.agents), experiment.options
    for label in agents.keys() & stored.agents.keys():
        now, before = agents[label], stored.agents[label]
        is_unfetched = now.spec.startswith("hf:") and now.version is None
        if now.parts is None and (options.is_on_a_cluster or is_unfetched):
            is_edited = options.ask_again and experiment.entrants[label].is_users_code
            known = {} if is_edited else {"version": before.version, "parts": before.parts}
            agents[label] = now.model_copy(update=known)
    return replace(experiment, manifest=experiment.manifest.model_copy(update={"agents": agents}))


@contextmanager
def _without(outdated: Outdated, run: RunReader) -> Iterator[RunReader]:
    """A copy of the run, as it will be once those replies are set aside."""
    with TemporaryDirectory() as folder:
        run.copy_to(Path(folder))
        with RunWriter.create_or_resume(Path(folder)) as copy:
            copy.save_manifest(run.manifest(), outdated=outdated)
            yield copy


def _left_to_run(
    task: Task, experiment: Experiment, run: RunReader | None, is_plannable: bool, rehearsals: int
) -> Iterator[_Batch]:
    plan_with = task.plan if is_plannable else task.needs.widest_plan or task.plan
    if not is_plannable:
        # The results to come may change any episode, so none counts as done.
        run = None
    stored = {episode.id: episode for episode in run.episodes(task=task.name)} if run else {}
    is_edited = run and task.name in edited_tasks(run, experiment)
    lanes: dict[tuple[str, int, str], list[Plan]] = defaultdict(list)
    for plan in plan_with(set_up(task, experiment, run, ahead=True)):
        earlier = stored.get(episode_id(plan))
        if earlier and earlier.state == "done" and earlier.plan == plan and not is_edited:
            continue
        if run and earlier and (recorded := run.recorded(earlier.id)):
            yield _Batch([plan], recorded)
        else:
            # A longer conversation has longer prompts, so it cannot stand for a shorter one.
            length = sum(experiment.graph(task, plan.item).most_calls(plan).values())
            # Nor can an episode that is routed elsewhere stand for one that is not.
            payers = [each.calls(plan, a, 1) for a, each in experiment.wrappers(plan).items()]
            lanes[plan.agent, length, str(payers)].append(plan)
    for plans in lanes.values():
        plans.sort(key=_length)
        # Until a pilot has found the level, any episode may be as short or as long as any other.
        has_levels = not is_plannable and experiment.options.match_accuracy and not task.items.own
        size = len(plans) if has_levels else math.ceil(len(plans) / rehearsals)
        yield from (_Batch(plans[start : start + size]) for start in range(0, len(plans), size))


def _length(plan: Plan) -> int:
    item = plan.item
    texts = [item.question, *item.options, *item.arguments.values(), str(item.material)]
    return len("".join(texts).encode())


async def _lines(
    task: Task, experiment: Experiment, batches: Sequence[_Batch], is_plannable: bool
) -> list[Line]:
    def graph_of(plan: Plan) -> TaskGraph:
        return experiment.graph(task, plan.item)

    exact = is_plannable and experiment.graph(task, WITH_OPTIONS).structure.is_fixed
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for plans, recorded in batches:
        shortest = longest = Rehearsal(recorded, expert=False)
        await shortest.play(graph_of(plans[0]), plans[0], experiment.wrappers(plans[0]))
        if len(plans) > 1 or not exact:
            longest = Rehearsal(recorded, expert=not exact)
            await longest.play(graph_of(plans[-1]), plans[-1], experiment.wrappers(plans[-1]))
        if recorded and shortest.ended and not shortest.calls:
            continue
        bounds = [experiment.most_calls(task, plan) for plan in plans]
        calls = sum(bounds, Counter[str]()) - shortest.replayed
        rehearsed = Counter(actor for actor, _, _ in shortest.calls)
        exact &= rehearsed == bounds[0] - shortest.replayed and not shortest.may_replay_more
        for actor, count in calls.items():
            totals[actor]["calls"] += count
            totals[actor].update(_tokens(actor, count, shortest, longest, task, experiment))
    actors = dict.fromkeys([*experiment.manifest.tasks[task.name].agents, *totals])
    return [_line(actor, task, totals[actor], exact, experiment) for actor in actors]


def _tokens(
    actor: str,
    calls: int,
    shortest: Rehearsal,
    longest: Rehearsal,
    task: Task,
    experiment: Experiment,
) -> dict[str, int]:
    """For so many calls, each like the average of those rehearsed."""
    entrant = experiment.entrants[actor]
    totals = {}
    for end, rehearsal, size in (("low", shortest, _likely), ("high", longest, _at_most)):
        # An actor that only other paths come to is taken to be asked what the others are.
        asked = [call for call in rehearsal.calls if call[0] == actor] or rehearsal.calls
        sizes = [size(entrant.with_settings(request, task), reply) for _, request, reply in asked]
        for side, counts in zip(Tokens._fields, zip(*sizes, strict=True), strict=False):
            totals[f"{side}_tokens_{end}"] = math.ceil(calls * sum(counts) / len(counts))
    return totals


def _likely(request: Request, reply: Reply) -> Tokens:
    prompt = "".join(prompt_texts(request))
    return Tokens(*(len(text.encode()) / _BYTES_A_TOKEN for text in (prompt, reply.text)))


def _at_most(request: Request, _: Reply) -> Tokens:
    """The conversation carries each earlier reply, which may have been as long as any."""
    prompt, output = most_tokens(request)
    own_turns = request.messages[request.facts.get("shared_turns", 0) :]
    earlier_replies = sum(message["role"] == "assistant" for message in own_turns)
    # The most that another actor's replies, which are short in a rehearsal, take in the prompt.
    quoted = request.facts.get("quoted_bytes", 0)
    return Tokens(prompt + earlier_replies * output + quoted, output)


def _line(
    agent: str, task: Task, totals: Counter[str], exact: bool, experiment: Experiment
) -> Line:
    price = experiment.entrants[agent].price
    account = Account(price=(price.input, price.output) if price else None)
    tokens = {f"{side}_tokens_{end}": 0 for side in Tokens._fields for end in ("low", "high")}
    costs = {
        f"cost_{end}": account.cost_of(
            Tokens(totals[f"input_tokens_{end}"], totals[f"output_tokens_{end}"])
        )
        for end in ("low", "high")
    }
    figures: dict[str, Any] = {"calls": 0, **tokens, **totals, **costs}
    return Line(agent=agent, task=task.name, exact=exact, **figures)
