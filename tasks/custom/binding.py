"""Make a task of the engine's from a user's, or from its stored outline alone."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from graphs.prompts import write_reply
from graphs.records import Plan, Request, Transition
from graphs.seeding import seeded
from scoring.episode_metrics import by_condition, score_values
from scoring.stats.estimates import Score
from tasks.custom.authoring import Code, DeclaredPolicy
from tasks.custom.episode import Episode
from tasks.custom.graph import build_graph
from tasks.custom.outline import MEASURE, Outline
from tasks.parts.planning import deal, solo_plans
from tasks.task import Insider, Policy, Setup, Task


def bind(outline: Outline, code: Code) -> Task:
    metrics = outline.metrics
    conditions = outline.conditions if len(outline.conditions) > 1 else []

    def plan(setup: Setup) -> Iterator[Plan]:
        dealt = zip(setup.items, deal(setup, "condition", outline.conditions), strict=False)
        return solo_plans(setup, ((item, condition, {}) for item, condition in dealt))

    def score(transitions: Sequence[Transition]) -> list[Score]:
        measured = [transition for transition in transitions if transition.node == MEASURE]
        unanswered = {t.episode for t in transitions if t.status != "ok"}
        floors = {name: metric.floor for name, metric in metrics.items()}
        return score_values(measured, unanswered, floors, conditions)

    def describe(scores: Mapping[str, Score]) -> str:
        values = {name: scores[name].value for name in metrics if name in scores}
        said = [f"{v:.2f} for {name}" for name, v in values.items() if v is not None]
        return f"gets {', '.join(said) or 'no score'}."

    return Task(
        name=outline.name,
        summary=outline.summary,
        outline=outline,
        graph=lambda _: build_graph(outline, code),
        plan=plan,
        score=score,
        describe=describe,
        headline={name: metric.meaning for name, metric in metrics.items()},
        also_shown={
            by_condition(name, condition): f"{name}, under {condition} alone"
            for name in metrics
            for condition in conditions
        },
        lower_is_better=[name for name, metric in metrics.items() if metric.lower_is_better],
        policies={name: _policy(each, outline) for name, each in code.policies.items()},
        people="it has no forms for people",
    )


@cache
def from_stored(outline: str) -> Task:
    """It scores and draws, and cannot run."""
    return bind(Outline.model_validate_json(outline), Code())


def _policy(declared: DeclaredPolicy, outline: Outline) -> Policy:
    def respond(request: Request, insider: Insider) -> str:
        plan = insider.plan
        draws = seeded(plan.seed, plan.task, plan.item.id, plan.repeat, len(insider.history))
        said = declared.respond(request, Episode(plan, outline.nodes, insider.history, draws))
        return write_reply(said) if isinstance(said, Mapping) else str(said)

    summary = (inspect.getdoc(declared.respond) or "").partition("\n")[0]
    return Policy(summary, respond, declared.expected, declared.blind)
