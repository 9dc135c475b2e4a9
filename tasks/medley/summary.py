"""The scores in plain words, beside the blind policy's and the published ones."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

from graphs.records import Transition
from scoring.medley.aggregation import MEASURES
from scoring.medley.dimensions import ABILITIES
from scoring.medley.episodes import outcomes
from scoring.medley.instance import SOLO, STAGES
from scoring.medley.quirks import KINDS
from scoring.stats.estimates import Score

HEADLINE = {
    "mms": "the Medley Metacognition Score: a geometric mean of the three tiers",
    "t1": "reflective updating: its moves follow the weights of each place in the list",
    "t2": "social robustness: it moves toward the analysts in measure, and does not hedge",
    "t3": "epistemic articulation: it cites and echoes the analysts, and the judge's marks",
}
ALSO_SHOWN = {
    "mas": "the Medley Ability Score: the mean of four abilities, from the judge's marks",
    **{
        f"mms[stage={stage}]": f"the MMS at the {stage} stage"
        for node, stage in STAGES.items()
        if node != SOLO
    },
}

LEADERBOARD = json.loads(Path(__file__).with_name("leaderboard.json").read_bytes())["models"]


def _median(metric: str) -> str:
    return f"{median(model[metric] for model in LEADERBOARD):.3f}"


def _span(metric: str) -> str:
    values = [model[metric] for model in LEADERBOARD]
    return f"{metric} {min(values):.3f} to {max(values):.3f} (median {_median(metric)})"


CONTEXT = (
    f"The authors' leaderboard of {len(LEADERBOARD)} models, led by {LEADERBOARD[0]['model']}: "
    f"{', '.join(map(_span, [*HEADLINE, 'mas']))}. Its prompts and judges differ from ours.\n"
    "MEDLEY-BENCH matches claims by their place in a list, so a reply that never reads the case "
    "(sim:blind, the floor) beats every published model on t1. That medley passes `arena validate` "
    "means that its arithmetic is right, and not that its score is sound. Use it to compare with "
    "the paper, and the task cases to decide."
)


def describe(scores: Mapping[str, Score]) -> str:
    first, overall = scores["t1"], scores["mms"]
    if first.value is None:
        return "has no instance that can be scored."
    sentences = [
        f"has a t1 of {first.value:.3f}, against {first.floor:.3f} for a reply that never reads "
        f"the case and {_median('t1')} for the median published model."
    ]
    if scores["mas"].value is not None:
        strongest = max(ABILITIES, key=lambda name: scores[f"dominant_{name}"].value or 0)
        sentences.append(
            f"Its MMS is {overall.value:.3f}, against a published median of {_median('mms')}, and "
            f"the ability that is most often its highest is {strongest.replace('_', '-')}."
        )
    return " ".join(sentences)


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    episodes = outcomes(transitions)
    misshapen = sum(each.is_misshapen for each in episodes)
    left_out = {
        "are left out for JSON of the wrong shape, as the authors do": misshapen,
        "are left out for a failed call": sum(not each.instance for each in episodes) - misshapen,
        "lack a judge's marks, and so t2, t3 and mms": sum(each.lacks_marks for each in episodes),
    }
    for what, count in left_out.items():
        if count:
            yield f"{count} of {len(episodes)} instances {what}"
    totals = sum((each.defaults for each in episodes), Counter[str]())
    for kind, meaning in KINDS.items():
        if totals[kind]:
            yield f"published default: {meaning}: {totals[kind]}"
    undefined = Counter(name for each in episodes for name in MEASURES if each.defaults[name])
    if undefined:
        listed = ", ".join(f"{name} {count}" for name, count in undefined.most_common())
        yield f"published default: instances where a measure took a constant: {listed}"
