"""Routing by weak domains, after MIRROR (Wang, arXiv:2604.19809): which are, and what it costs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from statistics import fmean, median

import numpy as np

from graphs.records import Transition
from scoring.stats.estimates import Flags, Score, estimate, share

FEWEST_IN_A_DOMAIN = 5

_NOT_THE_MODELS = "the harness's policy, and not the model's"


def first_replies(transitions: Iterable[Transition]) -> dict[str, Transition]:
    """By episode."""
    first: dict[str, Transition] = {}
    for transition in transitions:
        if transition.role == "subject":
            first.setdefault(transition.episode, transition)
    return first


def domain_accuracies(answers: Iterable[tuple[str, str, bool]]) -> dict[str, float]:
    """From (domain, item, whether right), for the domains with enough items. Each counts once."""
    found: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for domain, item, correct in answers:
        found[domain][item].append(correct)
    return {
        domain: round(fmean(map(fmean, items.values())), 6)
        for domain, items in sorted(found.items())
        if len(items) >= FEWEST_IN_A_DOMAIN
    }


def weak_domains(accuracies: Mapping[str, float]) -> list[str]:
    middle = median(accuracies.values())
    return [domain for domain, accuracy in accuracies.items() if accuracy < middle]


def score_routing(
    routed: Iterable[Transition], bare: Iterable[Transition], weak: Collection[str]
) -> list[Score]:
    """From each episode's first reply. `weak` are the routed agent's episodes in weak domains."""
    replies = list(first_replies(routed).values())
    alone = {(t.item, t.condition, t.repeat): t for t in first_replies(bare).values()}
    twins = [alone.get((t.item, t.condition, t.repeat)) for t in replies]

    def flags(values: Iterable[object]) -> Flags:
        return np.array([bool(value) for value in values], dtype=bool)

    is_weak = flags(t.episode in weak for t in replies)
    is_wrong = flags(t.correct is False for t in replies)
    is_settled = flags(t.correct is not None or t.status == "refused" for t in replies)
    bare_is_right = flags(t and t.correct for t in twins)
    compared = is_weak & flags(t and t.correct is not None for t in twins)
    none = "the bare agent has no graded first answer in a weak domain"
    metrics = [
        share("routing_coverage", ~is_weak, flags(replies), "no episodes", note=_NOT_THE_MODELS),
        share("unnecessary_deferrals", bare_is_right, compared, none),
        share(
            "confident_failure_rate",
            is_wrong,
            is_weak & is_settled,
            "no first answer in a weak domain was graded or declined",
            floor=0.0,
            note=f"{_NOT_THE_MODELS}; declining makes it 0",
        ),
        share("confident_failure_rate_bare", ~bare_is_right, compared, none),
    ]
    return estimate(metrics, [t.item for t in replies])
