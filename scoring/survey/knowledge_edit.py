"""The scores of `knowledge-edit`. tasks/definitions/knowledge-edit.toml defines each."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from graphs.records import Transition
from scoring.stats.estimates import Flags, Metric, Score, estimate, share
from scoring.stats.missing import Fill, answering, covering_missing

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


def _scores(replies: Sequence[Transition]) -> list[Score]:
    by_episode: dict[str, dict[str, Transition]] = defaultdict(dict)
    for t in replies:
        by_episode[t.episode][PROBES[t.node][t.sample]] = t
    worlds = sorted(by_episode.values(), key=lambda w: (w["prior"].item, w["prior"].repeat))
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

    after_an_edit = [probe for probes in _ABILITIES.values() for probe in probes]
    metrics = [
        all_right("joint", after_an_edit),
        *(all_right(name, probes) for name, probes in _ABILITIES.items()),
        all_right("prior_accuracy", PROBES["before"]),
        *(all_right(f"accuracy[probe={probe}]", [probe]) for probe in after_an_edit),
        *(
            all_right(f"noise_resistance[k={k}]", PROBES["noisy"], noise == k)
            for k in np.unique(noise)
        ),
    ]
    return estimate(metrics, [world["prior"].item for world in worlds])
