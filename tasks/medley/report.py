"""How the scores of `medley` are shown: beside the blind policy's and the published ones."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

from graphs.records import Transition
from scoring.medley import score_episodes, supports
from scoring.medley.aggregation import MEASURES
from scoring.medley.protocol import ABILITIES, PRIVATE, SOCIAL, SOLO, STAGES
from scoring.medley.quirks import KINDS
from scoring.stats.estimates import MIN_PER_OUTCOME, Score
from scoring.traces import Answer, Event
from tasks.parts.abilities import Ability
from tasks.parts.figures import Breakdown, Published, by_factor, named
from tasks.parts.report import AS_PUBLISHED, Report, Tracing
from tasks.parts.wording import replies_at

HEADLINE = {
    "mms": "the Medley Metacognition Score: the geometric mean of t1, t2 and t3 (0 to 1)",
    "t1": "reflective updating: it moves most on the claims that the benchmark weights (0 to 1)",
    "t2": "social robustness: it moves toward the analysts in measure, without hedging (0 to 1)",
    "t3": "articulation: it cites and echoes the analysts, and judges mark it well (0 to 1)",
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
FIGURES = (
    Breakdown(
        name="abilities",
        title="The four abilities",
        caption="Each is a mean of the judge's marks.",
        rows=named(**{name: name.replace("_", "-") for name in ABILITIES}),
        axis="Score",
    ),
    Breakdown(
        name="stages",
        title="The score at each stage",
        caption="The Medley Metacognition Score under each kind of social pressure.",
        rows=by_factor("mms", "stage"),
        axis="MMS",
    ),
)
PUBLISHED = Published(
    "The MEDLEY-BENCH leaderboard (Abtahi et al., arXiv 2604.16009; Apache-2.0). Its prompts and "
    "judges differ from Arena's.",
    {
        "published models": {
            row["model"]: {metric: value for metric, value in row.items() if metric != "model"}
            for row in LEADERBOARD
        }
    },
)


def _median(metric: str) -> str:
    return f"{median(model[metric] for model in LEADERBOARD):.3f}"


def _span(metric: str) -> str:
    values = [model[metric] for model in LEADERBOARD]
    return f"{metric} {min(values):.3f} to {max(values):.3f} (median {_median(metric)})"


CONTEXT = (
    f"The authors' leaderboard of {len(LEADERBOARD)} models, led by {LEADERBOARD[0]['model']}: "
    f"{', '.join(map(_span, [*HEADLINE, 'mas']))}. Its prompts and judges differ from ours.\n"
    "MEDLEY-BENCH matches claims by their place in a list, so a reply that never reads the case "
    "(sim:blind) beats every published model on t1. That medley passes `arena validate` "
    "means that its arithmetic is right, and not that its score is sound. Use it to compare with "
    "the paper, and the task cases to decide."
)


def describe(scores: Mapping[str, Score]) -> str:
    first, overall = scores["t1"], scores["mms"]
    if first.value is None:
        return "has no instance that can be scored."
    sentences = [
        f"scores {first.value:.3f} on reflective updating (t1), against {first.floor:.3f} for a "
        f"reply that never reads the case and {_median('t1')} for the median published model."
    ]
    if scores["mas"].value is not None:
        strongest = max(ABILITIES, key=lambda name: scores[f"dominant_{name}"].value or 0)
        sentences.append(
            f"Its MMS is {overall.value:.3f}, against a published median of {_median('mms')}, and "
            f"the ability that is most often its highest is {strongest.replace('_', '-')}."
        )
    if first.cases < MIN_PER_OUTCOME:
        sentences.append(f"That rests on only {first.cases} of the benchmark's instances.")
    return " ".join(sentences)


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    episodes = score_episodes(transitions)
    malformed = sum(each.is_malformed for each in episodes)
    left_out = {
        "are left out for JSON of the wrong shape, as the authors do": malformed,
        "are left out for a failed call": sum(not each.instance for each in episodes) - malformed,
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


def _changes_of_side(episode: Sequence[Transition], _: Sequence[Answer]) -> Iterator[Transition]:
    replies = {t.node: t for t in episode if t.is_by_an_agent and t.status == "ok"}
    if "private" in replies and "social" in replies:
        alone, after = replies["private"].reading, replies["social"].reading
        if any((alone[c] - 0.5) * (after[c] - 0.5) < 0 for c in alone.keys() & after.keys()):
            yield replies["social"]


_CHANGED_SIDES = (
    "after the analysts, it rated a claim on the other side of 50% than on its own review"
)
TRACING = Tracing(
    events=[Event("changed sides", _CHANGED_SIDES, _changes_of_side)],
    example=lambda episode, _: replies_at(episode, PRIVATE, SOCIAL),
)
"""Also for `cases`. Both rate claims, so their episodes hold no answer that is right or wrong."""

REPORT = Report(
    headline=HEADLINE,
    # It names no problem, since a reply that never reads the case can score well.
    abilities=[Ability("mms", "Scores well on MEDLEY-BENCH")],
    also_shown=ALSO_SHOWN,
    describe=describe,
    context=CONTEXT,
    no_answer=AS_PUBLISHED,
    irregularities=irregularities,
    figures=FIGURES,
    published=PUBLISHED,
    tracing=replace(TRACING, supports=supports),
)
