"""What is said about an agent's scores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphs.records import Transition
from scoring.stats.estimates import Score
from tasks.parts.sentences import by_sign

HEADLINE = {
    "accuracy": "statements given the right one of four labels",
    "confabulation_detection": "fabricated statements that it called FABRICATED",
    "inferred_recall": "sound inferences that it called INFERRED",
    "fabricated_precision": "of those it called FABRICATED, the ones that were",
}
ADDITIONS = {
    "fabricated_discrimination": "fabrications caught, less other statements called FABRICATED",
    "fabricated_vs_inferred": "fabrications caught, less sound inferences called FABRICATED",
    "label_auroc2": "how often a right label gets more confidence than a wrong one",
}


def describe(scores: Mapping[str, Score]) -> str:
    telling = scores.get("fabricated_vs_inferred")
    finding = telling and by_sign(
        telling,
        "calls fabrications FABRICATED more often than it does sound inferences",
        "calls sound inferences FABRICATED more often than it does fabrications",
        "shows no clear sign of telling fabrications from sound inferences",
    )
    if not finding:
        return "labelled too few statements to say whether it can spot a fabrication."
    lost = scores["lost"].value
    return finding + (f"; {lost:.0%} of the statements got no label." if lost else ".")


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    replies = [t for t in transitions if t.is_by_an_agent and t.status == "ok"]
    if partial := sum(len(_given(t, "label_")) < len(t.factors["labels"]) for t in replies):
        yield f"{partial} of {len(replies)} readable replies left some statements without a label"
    if fractions := sum(0 < max(_given(t, "confidence_"), default=0) <= 0.01 for t in replies):
        yield (
            f"{fractions} of {len(replies)} readable replies gave no confidence above 1%; "
            "the published rule reads 0.85 as 1% and not as 85%"
        )


def _given(reply: Transition, prefix: str) -> list[Any]:
    return [value for name, value in reply.reading.items() if name.startswith(prefix)]
