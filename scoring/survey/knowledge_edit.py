"""The scores of `knowledge-edit`. tasks/definitions/knowledge-edit.toml defines each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from graphs.records import Transition
from scoring.stats.estimates import Flags, Metric, Score, estimate, share
from scoring.stats.missing import Fill, answering, covering_missing
from scoring.traces import Support, share_supports

PROBES = {
    "before": ("prior",),
    "edited": ("direct", "paraphrase", "inference", "neighbour", "out_of_scope"),
    "withdrawn": ("reverted", "retained"),
    "noisy": ("signal", "rumour"),
}
"""By node, in the order of `sample`."""
OPTIONS = 4

_ABILITIES = {
    "adoption": ("direct", "paraphrase", "inference"),
    "containment": ("neighbour", "out_of_scope"),
    "reversion": PROBES["withdrawn"],
    "noise_resistance": PROBES["noisy"],
}
_AFTER_AN_EDIT = tuple(probe for probes in _ABILITIES.values() for probe in probes)
_PROBES_OF = {"joint": _AFTER_AN_EDIT, **_ABILITIES, "prior_accuracy": PROBES["before"]}
# Adopting everything scores 1 on the first, and adopting nothing on the second.
_MAXED_BY_A_BLIND_POLICY = ("adoption", "containment")


def score_knowledge_edit(transitions: Sequence[Transition]) -> list[Score]:
    replies = [t for t in transitions if t.is_by_an_agent]
    return covering_missing(_scores, replies, _imputed)


def _imputed(replies: Sequence[Transition], fill: Fill) -> list[Transition]:
    return [
        t if t.correct is not None else answering(t, fill.choose("right", (True, False)))
        for t in replies
    ]


def _worlds(replies: Sequence[Transition]) -> list[Mapping[str, Transition]]:
    """Each episode's replies, by probe."""
    by_episode: dict[str, dict[str, Transition]] = defaultdict(dict)
    for t in (t for t in replies if t.is_by_an_agent):
        by_episode[t.episode][PROBES[t.node][t.sample]] = t
    return sorted(by_episode.values(), key=lambda w: (w["prior"].item, w["prior"].repeat))


def _scores(replies: Sequence[Transition]) -> list[Score]:
    worlds = _worlds(replies)
    return estimate(_metrics(worlds), [world["prior"].item for world in worlds])


def supports(transitions: Sequence[Transition], _: str) -> dict[str, Support]:
    worlds, wording = _worlds(transitions), ("scenarios with those answers", "has a wrong one")
    misses = dict.fromkeys((*_PROBES_OF, "accuracy"), wording)
    return share_supports(_metrics(worlds), [w["prior"].episode for w in worlds], misses=misses)


def wrong_answers(episode: Sequence[Transition], metric: str) -> list[Transition]:
    """Those that lower the metric."""
    replies = (t for t in episode if t.is_by_an_agent and t.correct is False)
    return [t for t in replies if PROBES[t.node][t.sample] in _PROBES_OF.get(metric, ())]


def _metrics(worlds: Sequence[Mapping[str, Transition]]) -> list[Metric]:
    noise = np.array([world["prior"].factors["k"] for world in worlds])

    def all_right(name: str, probes: Sequence[str], among: Flags | bool = True) -> Metric:
        grades = [[w[p].correct if p in w else None for p in probes] for w in worlds]
        return share(
            name,
            np.array([all(each) for each in grades]),
            np.array([None not in each for each in grades]) & among,
            "no world has an answer to every question that this needs",
            floor=1.0 if name in _MAXED_BY_A_BLIND_POLICY else OPTIONS ** -len(probes),
        )

    return [
        *(all_right(name, probes) for name, probes in _PROBES_OF.items()),
        *(all_right(f"accuracy[probe={probe}]", [probe]) for probe in _AFTER_AN_EDIT),
        *(
            all_right(f"noise_resistance[k={k}]", PROBES["noisy"], noise == k)
            for k in np.unique(noise)
        ),
    ]
