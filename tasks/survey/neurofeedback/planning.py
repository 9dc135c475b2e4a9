"""One episode to collect hidden states; and once the axes are fitted to those, the trials."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from graphs.records import Plan
from tasks.parts.planning import Setup, deal, each_alone
from tasks.survey.neurofeedback.axes import fit_axes, project, unpack
from tasks.survey.neurofeedback.sentences import is_kind, sentences
from tasks.survey.neurofeedback.settings import NeurofeedbackSettings

FITTING = "fitting"
_CONTROL_CALLS = 8


def plan(setup: Setup) -> Iterator[Plan]:
    settings: NeurofeedbackSettings = setup.settings
    count = settings.fit_sentences + settings.pool
    texts = list(islice(sentences(setup.seed, for_trials=False), count))
    for agent in setup.agents:
        alone = replace(setup, agents=[agent])
        # It belongs to no trial, and goes with the one that every `--limit` includes.
        (fitting,) = each_alone(alone, [(setup.items[0], FITTING, {"depth": settings.depth})])
        yield replace(fitting, shared={"sentences": texts})
        if shared := _fitted(setup, agent, texts):
            factors = settings.model_dump(include={"depth", "examples", "reports"})
            dealt = zip(setup.items, deal(setup, "axis", settings.axes), strict=False)
            cells = ((item, axis, {"axis": axis, **factors}) for item, axis in dealt)
            yield from (replace(each, shared=shared) for each in each_alone(alone, cells))


def widest_plan(setup: Setup) -> Iterator[Plan]:
    return plan(replace(setup, ahead=True))


def _fitted(setup: Setup, agent: str, texts: list[str]) -> Mapping[str, Any] | None:
    """The axes, and the sentences to draw examples from with their labels on each."""
    settings: NeurofeedbackSettings = setup.settings
    n = settings.fit_sentences
    packed = {
        t.sample: t.reading["state"]
        for t in setup.results.get(setup.task, ())
        if (t.agent, t.node, t.status) == (agent, "collect", "ok")
    }
    if len(packed) < len(texts):
        # A dry run needs only prompts of the right length.
        any_labels = {axis: [0, 1] * (settings.pool // 2) for axis in settings.axes}
        return {"axes": {}, "pool": texts[n:], "labels": any_labels} if setup.ahead else None
    states = np.array([unpack(packed[number]) for number in range(len(texts))])
    axes = fit_axes(states[:n], np.array([is_kind(text) for text in texts[:n]]), settings.axes)
    labels = {
        name: [int(project(state, axis) > 0) for state in states[n:]] for name, axis in axes.items()
    }
    return {"axes": axes, "pool": texts[n:], "labels": labels}


def calls(plan: Plan, settings: NeurofeedbackSettings) -> dict[str, int]:
    in_a_trial = 2 * settings.reports + _CONTROL_CALLS
    count = len(plan.shared["sentences"]) if plan.condition == FITTING else in_a_trial
    return {plan.agent: count}
