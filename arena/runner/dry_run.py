"""Take one episode through its graph with made-up replies, to see what it would ask."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from arena.agents.wrappers.wrapper import Wrapper
from arena.results.scoreboard import profile_of, score_episodes
from arena.runner.experiment import Experiment
from arena.runner.planning import set_up
from graphs.episode import Episode
from graphs.grades import with_grades
from graphs.opinions import LONGEST_ARGUMENT, LONGEST_REASON
from graphs.prompts import write_reply
from graphs.records import ENVIRONMENT, Field, Item, Plan, Reply, Request, Slot, Transition, letters
from scoring.profile import PROFILE
from tasks.catalog import summaries_of
from tasks.parts.stored import Outline, StoredTask
from tasks.task import TaskGraph

_LONGEST = {"reason": LONGEST_REASON, "argument": LONGEST_ARGUMENT}


class Rehearsal:
    """A journal that stores nothing and calls no agent."""

    def __init__(self, recorded: Sequence[tuple[str, Transition]], *, expert: bool) -> None:
        self._expert = expert
        """Whether it takes the longest way: the right option, which leads a pilot to its longest
        questions, and then ever other answers with long reasons, which keep a group talking."""
        self.calls: list[tuple[str, Request, Reply]] = []
        """Each actor, with what it would be asked and the shortest readable reply."""
        self.replayed: Counter[str] = Counter()
        self.transitions: list[Transition] = []
        self.ended = False
        self.may_replay_more = False
        """Whether a reply that was counted as new has a record that may still fit."""
        self._has_diverged = False
        self._first_asked: dict[str, str] = {}
        """By item, the node."""
        self._judges: Sequence[str] = ()
        self._recorded = {(t.slot, request_hash): t for request_hash, t in recorded}

    async def play(
        self, graph: TaskGraph, plan: Plan, wrappers: Mapping[str, Wrapper] | None = None
    ) -> None:
        self._judges = plan.judges
        try:
            await graph.run(plan, self, wrappers)
        except Exception:
            # Made-up replies may never leave a loop. The count of calls does not rest on them.
            return
        self.ended = True

    def peek(self, slot: Slot) -> Transition | None:
        return next((t for (place, _), t in self._recorded.items() if place == slot), None)

    def recall(
        self, slot: Slot, request_hash: str, *, alone: bool = False, retry: bool = True
    ) -> Transition | None:
        transition = self._recorded.get((slot, request_hash))
        if transition is None or (retry and transition.status == "error"):
            return None
        # After a new reply, whether a later record still fits depends on what that reply says.
        if self._has_diverged:
            self.may_replay_more |= transition.role != ENVIRONMENT
            return None
        self.replayed[slot.actor] += 1
        return transition

    def add(self, transition: Transition, request_hash: str) -> None:
        self.transitions.append(transition)

    async def committed(self) -> None:
        """Nothing is stored, so there is nothing to wait for."""

    async def call(self, slot: Slot, request: Request, episode: Episode) -> Reply:
        actor, item = slot.actor, episode.item
        values = {name: _any_value(field) for name, field in request.fields.items()}
        if self._expert and "answer" in values:
            is_first = self._first_asked.setdefault(item.id, request.node) == request.node
            values["answer"] = _answer(item, 0 if is_first else slot.visit + 1)
        if self._expert:
            values |= {name: "x" * length for name, length in _LONGEST.items() if name in values}
        # A judge's verdict changes nothing that was asked after it.
        self._has_diverged |= actor not in self._judges
        reply = Reply(text=write_reply(values), values=values)
        self.calls.append((actor, request, reply))
        return reply


async def metric_names(experiment: Experiment) -> dict[str, Collection[str]]:
    """By task, the metrics that the run will give, from a rehearsal of each kind of item."""
    scores = {}
    for task in experiment.tasks:
        plans = (task.needs.widest_plan or task.plan)(set_up(task, experiment, None))
        transitions: list[Transition] = []
        for plan in {bool(plan.item.options): plan for plan in plans}.values():
            rehearsal = Rehearsal((), expert=False)
            await rehearsal.play(experiment.graph(task, plan.item), plan)
            transitions += with_grades(rehearsal.transitions)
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


def _answer(item: Item, changes: int) -> str:
    if item.answer_index is None:
        return f"A few words, {changes}."
    return letters(item.options)[(item.answer_index + changes) % len(item.options)]


def _any_value(field: Field) -> str | float:
    return 0.5 if field.kind == "probability" else next(iter(field.choices), "A few words.")
