"""The dry run: count the calls that are left, and estimate their tokens and cost.

A sample of the episodes goes through its graphs with made-up replies. No agent is called.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from arena.agents.changes.inputs import hash_inputs
from arena.agents.wrappers import Wrapper
from arena.results.scoreboard import profile_of, score_episodes
from arena.runner.budget import most_tokens, prompt_texts
from arena.runner.experiment import Experiment, set_up
from arena.runner.resuming import edited_tasks, extend, find_folder, fit_to_stored
from arena.store.accounts import Account, Tokens
from arena.store.manifest import Manifest
from arena.store.reading import NoRunError, RunReader
from arena.store.writing import Outdated, RunWriter
from graphs.episode import Episode
from graphs.opinions import LONGEST_ARGUMENT, LONGEST_REASON
from graphs.prompts import write_reply
from graphs.reader import reader_request
from graphs.records import (
    ENVIRONMENT,
    Field,
    Item,
    Plan,
    Reply,
    Request,
    Slot,
    Transition,
    letters,
    with_grades,
)
from graphs.seeding import episode_id
from scoring.profile import PROFILE
from tasks.catalog import summaries_of
from tasks.parts.stored import Outline, StoredTask
from tasks.task import WITH_OPTIONS, Task, TaskGraph

_LONGEST = {"reason": LONGEST_REASON, "argument": LONGEST_ARGUMENT}

_BYTES_A_TOKEN = 4
_SAMPLE_SIZE, _QUICK_SAMPLE_SIZE = 50, 3


@dataclass(frozen=True)
class EstimateRow:
    """One agent and task. Low assumes replies of just the fields; high, all of `max_tokens`."""

    agent: str
    task: str
    calls: int
    exact: bool
    """Whether `calls` is exact when all replies are readable. If not, it is an upper bound."""
    input_tokens_low: int
    input_tokens_high: int
    output_tokens_low: int
    output_tokens_high: int
    cost_low: float | None
    cost_high: float | None
    cell: str | None = None
    """In a sweep, its levels."""


class CostEstimate(NamedTuple):
    rows: list[EstimateRow]
    resumes: Path | None
    accounts: dict[str, Account]
    """What the run has used already."""
    metered: set[str]
    """The agents whose calls `--max-calls` counts."""


class SimilarEpisodes(NamedTuple):
    """Episodes that are alike, from the shortest item to the longest."""

    plans: Sequence[Plan]
    recorded: Sequence[tuple[str, Transition]] = ()


class Savings(NamedTuple):
    """What one task of a sweep's cell takes from other cells."""

    episodes: set[str]
    """Those that need no call."""
    requests: list[tuple[str, Request]]
    """Of the other episodes, each with its actor."""
    actors: Collection[str]
    """Those who may turn out to save more."""


FindSavings = Callable[
    [Task, Experiment, RunReader | None, Sequence[SimilarEpisodes]], Awaitable[Savings]
]


async def estimate_cost(
    experiment: Experiment,
    *,
    resume_unfinished: bool,
    quick: bool = False,
    find_savings: FindSavings | None = None,
) -> CostEstimate:
    """Tokens are estimated from a sample of episodes for each agent and task."""
    sample_size = _QUICK_SAMPLE_SIZE if quick else _SAMPLE_SIZE
    folder = find_folder(experiment, resume_unfinished=resume_unfinished)
    with ExitStack() as stack:
        run, manifest = None, experiment.manifest
        if folder:
            with suppress(NoRunError):
                run = stack.enter_context(RunReader.open(folder))
                experiment, manifest, outdated = as_resumed(run, experiment, folder)
                if any(outdated):
                    run = stack.enter_context(_without(outdated, run))
        rows: list[EstimateRow] = []
        unfinished: set[str] = set()
        for task in experiment.tasks:
            if experiment.manifest.tasks[task.name].agents:
                is_plannable = not unfinished.intersection(task.needs.tasks)
                samples = list(_left_to_run(task, experiment, run, is_plannable, sample_size))
                savings = Savings(set(), [], ())
                if find_savings and is_plannable:
                    savings = await find_savings(task, experiment, run, samples)
                found = await _estimate_rows(task, experiment, samples, is_plannable, savings)
                if not is_plannable or (samples and not _is_replay(task, run, samples, found)):
                    unfinished.add(task.name)
                rows += found
        accounts = run.accounts() if run else {}
        return CostEstimate(rows, folder if run else None, accounts, manifest.metered_agents())


def as_resumed(
    run: RunReader, experiment: Experiment, folder: Path
) -> tuple[Experiment, Manifest, Outdated]:
    """Raises what resuming would, as far as this machine can tell. It writes nothing."""
    experiment = _with_likely_versions(fit_to_stored(run, experiment), run.manifest())
    is_here = not experiment.options.is_on_a_cluster
    inputs = [hash_inputs(run.manifest().inputs())] if is_here else []
    return experiment, *extend(run, experiment, folder, inputs)


def _is_replay(
    task: Task,
    run: RunReader | None,
    samples: Sequence[SimilarEpisodes],
    rows: Sequence[EstimateRow],
) -> bool:
    """Whether its results stay as they are, as when only its items' domains were corrected."""
    has_ended = run is not None and not run.episode_ids(task=task.name, status="pending")
    is_recorded = all(each.recorded for each in samples) and not any(row.calls for row in rows)
    return has_ended and is_recorded and not task.origin


async def metric_names(experiment: Experiment) -> dict[str, Collection[str]]:
    """By task, the metrics that the run will give, from a dry run of each kind of item."""
    scores = {}
    for task in experiment.tasks:
        plans = (task.needs.widest_plan or task.plan)(set_up(task, experiment, None))
        transitions: list[Transition] = []
        for plan in {bool(plan.item.options): plan for plan in plans}.values():
            journal = DryRunJournal((), longest_path=False)
            await journal.run(experiment.graph(task, plan.item), plan)
            transitions += with_grades(journal.transitions)
        if transitions:
            try:
                by_agent = score_episodes(task, transitions).values()
            except Exception:
                if not task.origin:
                    raise
                # A user's scorer need not cope with made-up replies. Its declared names stand in.
                declared = StoredTask(Outline.of(task, experiment.settings[task.name]), ())
                by_agent = score_episodes(declared, transitions).values()
            scores[task.name] = {name: each for found in by_agent for name, each in found.items()}
    tasks = {task.name: task for task in experiment.tasks if task.name in scores}
    suites = {name: each.headline for name, each in summaries_of(tasks.values()).items()}
    return {**scores, **suites, PROFILE: profile_of(scores, tasks).scores}


class DryRunJournal:
    """A journal that stores nothing and calls no agent."""

    def __init__(self, recorded: Sequence[tuple[str, Transition]], *, longest_path: bool) -> None:
        self._longest_path = longest_path
        """Whether replies make the episode as long as possible: first the right option, which leads
        to harder questions, and then changing answers with long reasons."""
        self.calls: list[tuple[str, Request, Reply]] = []
        """Each actor, with what it would be asked and the shortest readable reply."""
        self.replayed: Counter[str] = Counter()
        self.transitions: list[Transition] = []
        self.ended = False
        self.may_replay_more = False
        """Whether a reply that was counted as new has a record that may still fit."""
        self._has_diverged = False
        self._first_asked: dict[str, str] = {}
        """By item, the node that first asked it."""
        self._changes: dict[Slot, int] = {}
        self._judges: Sequence[str] = ()
        self._recorded = {(t.slot, request_hash): t for request_hash, t in recorded}

    async def run(
        self, graph: TaskGraph, plan: Plan, wrappers: Mapping[str, Wrapper] | None = None
    ) -> None:
        self._judges = plan.judges
        try:
            await graph.run(plan, self, wrappers)
        except Exception:
            # Made-up replies may never leave a loop. The count of calls does not depend on them.
            return
        self.ended = True

    def peek(self, slot: Slot) -> Transition | None:
        return next((t for (place, _), t in self._recorded.items() if place == slot), None)

    def recall(
        self,
        slot: Slot,
        request_hash: str,
        episode: Episode,
        *,
        alone: bool = False,
        retry: bool = True,
    ) -> Transition | None:
        transition = self._recorded.get((slot, request_hash))
        if transition is None or (retry and transition.status == "error"):
            return None
        # After a new reply, whether a later record still fits depends on what that reply says.
        if self._has_diverged:
            self.may_replay_more |= transition.role != ENVIRONMENT
            return None
        self.replayed[slot.actor] += 1
        return episode.placed(transition)

    def add(self, transition: Transition, request_hash: str) -> None:
        self.transitions.append(transition)

    async def idle(self) -> None:
        """Its calls take no time."""

    async def committed(self) -> None:
        """Nothing is stored, so there is nothing to wait for."""

    async def call(self, slot: Slot, request: Request, episode: Episode) -> Reply:
        actor, item = slot.actor, episode.item
        values = {name: _any_value(field) for name, field in request.fields.items()}
        if self._longest_path and "answer" in values:
            is_first = self._first_asked.setdefault(item.id, request.node) == request.node
            # Where speakers take turns, one's own visits may lie a whole cycle of options apart.
            speaker = slot._replace(visit=0)
            self._changes[speaker] = self._changes.get(speaker, slot.visit) + 1
            values["answer"] = _answer(item, 0 if is_first else self._changes[speaker])
        if self._longest_path:
            values |= {name: "x" * length for name, length in _LONGEST.items() if name in values}
        # A judge's verdict changes nothing that was asked after it.
        self._has_diverged |= actor not in self._judges
        reply = Reply(text=write_reply(values), values=values)
        self.calls.append((actor, request, reply))
        return reply


def _answer(item: Item, changes: int) -> str:
    if item.answer_index is None:
        return f"A few words, {changes}."
    return letters(item.options)[(item.answer_index + changes) % len(item.options)]


def _any_value(field: Field) -> str | float:
    return 0.5 if field.kind == "probability" else next(iter(field.choices), "A few words.")


def _with_likely_versions(experiment: Experiment, stored: Manifest) -> Experiment:
    """Only the workers know their agents' versions, and a model's is certain once it is fetched."""
    agents, options = dict(experiment.manifest.agents), experiment.options
    for label in agents.keys() & stored.agents.keys():
        now, before = agents[label], stored.agents[label]
        is_unfetched = now.spec.startswith("hf:") and now.version is None
        if now.parts is None and (options.is_on_a_cluster or is_unfetched):
            is_edited = options.ask_again and experiment.agents[label].is_users_code
            known = {} if is_edited else {"version": before.version, "parts": before.parts}
            agents[label] = now.model_copy(update=known)
    return replace(experiment, manifest=experiment.manifest.model_copy(update={"agents": agents}))


@contextmanager
def _without(outdated: Outdated, run: RunReader) -> Iterator[RunReader]:
    """A copy of the run, as it will be once those replies are superseded."""
    with TemporaryDirectory() as folder:
        run.copy_to(Path(folder))
        with RunWriter.create_or_resume(Path(folder)) as copy:
            copy.save_manifest(run.manifest(), outdated=outdated)
            yield copy


def _left_to_run(
    task: Task, experiment: Experiment, run: RunReader | None, is_plannable: bool, sample_size: int
) -> Iterator[SimilarEpisodes]:
    plan_with = task.plan if is_plannable else task.needs.widest_plan or task.plan
    if not is_plannable:
        # The results to come may change any episode, so none counts as done.
        run = None
    stored = {episode.id: episode for episode in run.episodes(task=task.name)} if run else {}
    is_edited = run and task.name in edited_tasks(run, experiment)
    groups: dict[tuple[str, int, str], list[Plan]] = defaultdict(list)
    for plan in experiment.with_reader(plan_with(set_up(task, experiment, run, ahead=True))):
        earlier = stored.get(episode_id(plan))
        if earlier and earlier.state == "done" and earlier.plan == plan and not is_edited:
            continue
        if run and earlier and (recorded := run.recorded(earlier.id)):
            yield SimilarEpisodes([plan], recorded)
        else:
            # A longer conversation has longer prompts, so it cannot stand for a shorter one.
            length = sum(experiment.graph(task, plan.item).most_calls(plan).values())
            # Nor can an episode that is routed elsewhere stand for one that is not.
            payers = [each.calls(plan, a, 1) for a, each in experiment.wrappers(plan).items()]
            groups[plan.agent, length, str(payers)].append(plan)
    for plans in groups.values():
        plans.sort(key=_length)
        # Until a pilot has found the level, any episode may be as short or as long as any other.
        has_levels = not is_plannable and experiment.options.match_accuracy and not task.items.own
        size = len(plans) if has_levels else math.ceil(len(plans) / sample_size)
        yield from (
            SimilarEpisodes(plans[start : start + size]) for start in range(0, len(plans), size)
        )


def _length(plan: Plan) -> int:
    item = plan.item
    texts = [item.question, *item.options, *item.arguments.values(), str(item.material)]
    return len("".join(texts).encode())


async def _estimate_rows(
    task: Task,
    experiment: Experiment,
    samples: Sequence[SimilarEpisodes],
    is_plannable: bool,
    savings: Savings,
) -> list[EstimateRow]:
    async def simulate(journal: DryRunJournal, plan: Plan) -> None:
        await journal.run(experiment.graph(task, plan.item), plan, experiment.wrappers(plan))

    exact = is_plannable and experiment.graph(task, WITH_OPTIONS).structure.is_fixed
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for plans, recorded in samples:
        if savings.episodes:
            plans = [plan for plan in plans if episode_id(plan) not in savings.episodes]
        if not plans:
            continue
        shortest = longest = DryRunJournal(recorded, longest_path=False)
        await simulate(shortest, plans[0])
        if len(plans) > 1 or not exact:
            longest = DryRunJournal(recorded, longest_path=not exact)
            await simulate(longest, plans[-1])
        if recorded and shortest.ended and not shortest.calls:
            continue
        bounds = [experiment.most_calls(task, plan) for plan in plans]
        calls = sum(bounds, Counter[str]()) - shortest.replayed
        simulated = Counter(actor for actor, _, _ in shortest.calls)
        bound = bounds[0] - shortest.replayed
        if reader := plans[0].reader:
            # Only the replies show how many need the reader, and the agents' counts stay exact.
            simulated[reader] = bound[reader]
        exact &= simulated == bound and not shortest.may_replay_more
        for actor, count in calls.items():
            totals[actor]["calls"] += count
            tokens = _reader_tokens if actor == reader else _tokens
            totals[actor].update(tokens(actor, count, shortest, longest, task, experiment))
    for actor, request in savings.requests:
        request = experiment.agents[actor].with_settings(request, task)
        reply = Reply(text=write_reply({n: _any_value(each) for n, each in request.fields.items()}))
        low, high = _likely(request, reply), _at_most(request, reply)
        totals[actor] -= Counter(
            _summed(1, [low], "low") | _summed(1, [high], "high") | {"calls": 1}
        )
        if not totals[actor]["calls"]:
            totals[actor].clear()
    actors = dict.fromkeys([*experiment.manifest.tasks[task.name].agents, *totals])
    bounded = {*experiment.manifest.readers.values(), *savings.actors}
    return [
        _estimate_row(actor, task, totals[actor], exact and actor not in bounded, experiment)
        for actor in actors
    ]


def _tokens(
    actor: str,
    calls: int,
    shortest: DryRunJournal,
    longest: DryRunJournal,
    task: Task,
    experiment: Experiment,
) -> dict[str, int]:
    """The tokens of `calls` calls, each the average of the simulated ones."""
    agent = experiment.agents[actor]
    totals: dict[str, int] = {}
    for end, journal, size in (("low", shortest, _likely), ("high", longest, _at_most)):
        # An actor that the sample never reached is assumed to get prompts like the others'.
        asked = [call for call in journal.calls if call[0] == actor] or journal.calls
        sizes = [size(agent.with_settings(request, task), reply) for _, request, reply in asked]
        totals |= _summed(calls, sizes, end)
    return totals


def _reader_tokens(
    actor: str,
    calls: int,
    shortest: DryRunJournal,
    longest: DryRunJournal,
    task: Task,
    experiment: Experiment,
) -> dict[str, int]:
    """As if it read every reply. At most, each reply that it is shown used all of its limit."""
    reader, agents = experiment.agents[actor], experiment.agents

    def sizes(journal: DryRunJournal) -> Iterator[tuple[Tokens, Tokens]]:
        for speaker, request, reply in journal.calls:
            unknown = 0.0
            if speaker in experiment.manifest.readers:
                own = agents[speaker].with_settings(request, task)
                most = _at_most(own, reply)
                unknown = most.input - most_tokens(own).input + most.output
                request = reader_request(request, reply.text, ())
            elif speaker != actor:
                continue
            request = reader.with_settings(request, task)
            prompt, output = most_tokens(request)
            yield _likely(request, reply), Tokens(prompt + unknown, output)

    low, high = [each for each, _ in sizes(shortest)], [each for _, each in sizes(longest)]
    return _summed(calls, low, "low") | _summed(calls, high, "high")


def _summed(calls: int, sizes: Sequence[Tokens], end: str) -> dict[str, int]:
    return {
        f"{side}_tokens_{end}": math.ceil(calls * sum(counts) / len(counts))
        for side, counts in zip(Tokens._fields, zip(*sizes, strict=True), strict=False)
    }


def _likely(request: Request, reply: Reply) -> Tokens:
    prompt = "".join(prompt_texts(request))
    return Tokens(*(len(text.encode()) / _BYTES_A_TOKEN for text in (prompt, reply.text)))


def _at_most(request: Request, _: Reply) -> Tokens:
    """The conversation carries each earlier reply, which may have been as long as any."""
    prompt, output = most_tokens(request)
    own_turns = request.messages[request.shared_turns :]
    earlier_replies = sum(message["role"] == "assistant" for message in own_turns)
    # Other actors' replies are short in a dry run, and may be longer in a real one.
    quoted = request.quoted_bytes
    return Tokens(prompt + earlier_replies * output + quoted, output)


def _estimate_row(
    agent: str, task: Task, totals: Counter[str], exact: bool, experiment: Experiment
) -> EstimateRow:
    price = experiment.agents[agent].price
    figures: dict[str, Any] = {"calls": totals["calls"]}
    for end in ("low", "high"):
        tokens = {name: totals[name] for name in (f"input_tokens_{end}", f"output_tokens_{end}")}
        unpriced = None if any(tokens.values()) else 0.0
        figures |= tokens | {f"cost_{end}": price.cost(*tokens.values()) if price else unpriced}
    return EstimateRow(agent=agent, task=task.name, exact=exact, **figures)
