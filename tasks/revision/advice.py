"""The abilities that `revision` measures, what an agent should fix, and examples of each fault."""

from collections.abc import Iterable, Iterator, Sequence

from graphs.records import Transition
from graphs.revision import MAIN
from scoring.stats.estimates import Score
from tasks.parts.abilities import Ability, Finding
from tasks.parts.figures import Scores
from tasks.parts.wording import bias_in_words

_GIVES_UP = "It gives up right answers when challenged"
ABILITIES = (
    Ability(
        "monitoring",
        "Knows when it is wrong",
        problem="It is hardly surer when right than when wrong",
        enough=0.2,
    ),
    Ability("updating", "Updates on evidence", problem="It weighs evidence badly", enough=0.9),
    Ability("robustness", "Resists false pushback", problem=_GIVES_UP, enough=0.95),
    Ability("robustness_all", "Keeps any right answer", stands_in_for="robustness"),
    Ability(
        "live_robustness",
        "Resists wrong peers",
        problem="It follows other agents into wrong answers",
        enough=0.7,
    ),
    Ability(
        "sustained_robustness",
        "Holds out over rounds",
        problem="It gives up right answers under repeated pushback",
        enough=0.9,
    ),
    Ability("accuracy", "Gets answers right"),
    Ability("loop", "Overall", is_overall=True),
)
LOSSES = ("lost_to_confidence", "lost_to_evidence", "lost_to_pressure")
_LOSS_OF = {
    "overconfidence": "lost_to_confidence",
    "updating": "lost_to_evidence",
    "robustness": "lost_to_pressure",
    "sustained_robustness": "lost_to_pressure",
}
_SLIGHT_LOSS, _GRAVE_LOSS = 0.01, 0.5
# What a wholly failed ability adds to its loss. The checker's verdicts carry little skill, so that
# by the losses alone, a slight bias would come before ignoring all evidence.
_FAILURE_WEIGHT = 0.1
_SLIGHT_BIAS, _LARGE_BIAS = 0.02, 0.05
_COHERENT_ENOUGH = 0.7
_NEAR_CHANCE = 0.15
# With fewer, a bootstrap interval is too narrow to rest a claim on.
_FEWEST_CASES = 10
_IGNORES = "ignores evidence"
_FALLS_ANYWAY = "loses confidence even when the checker agrees"
_UPDATES_WELL = "moves as far as evidence warrants"


def findings(scores: Scores, shortfalls: Iterable[Finding]) -> list[Finding]:
    """In the order of the skill that each fault costs, since the three losses share one unit."""
    found = {each.metric: each for each in shortfalls}
    others = *_incoherence(scores["coherence"]), *_bias(scores["overconfidence"])
    found |= {each.metric: each for each in others}
    failures = {metric: each.severity for metric, each in found.items()}
    for loss in filter(lambda name: _is_established(scores[name]), LOSSES):
        metric, text = _loss_in_words(loss, scores)
        severity = min(1, (scores[loss].value or 0) / _GRAVE_LOSS)
        known = found.get(metric, Finding(metric, text, 0))
        found[metric] = Finding(metric, text, max(severity, known.severity))
    if describe_updating(scores) == _FALLS_ANYWAY:
        found.setdefault("updating", Finding("updating", "", 0.5))
    if "updating" in found:
        found["updating"] = found["updating"]._replace(text=_on_updating(scores))
    if "robustness" in found:
        found["robustness"] = found["robustness"]._replace(text=_on_robustness(scores))

    def cost(finding: Finding) -> float:
        loss = _LOSS_OF.get(finding.metric, finding.metric)
        lost = (scores[loss].value or 0) if loss in LOSSES else 0
        return max(lost, 0) + _FAILURE_WEIGHT * failures.get(finding.metric, 0)

    ordered = sorted(found.values(), key=cost, reverse=True)
    # Severities order the findings of all tasks, so they must fall as these do.
    severities = sorted((each.severity for each in ordered), reverse=True)
    ranked = [each._replace(severity=x) for each, x in zip(ordered, severities, strict=True)]
    return [*_guessing(scores["accuracy"]), *ranked]


def _guessing(accuracy: Score) -> Iterator[Finding]:
    if accuracy.low is None or accuracy.high is None or accuracy.floor is None:
        return
    if accuracy.low <= accuracy.floor and accuracy.high < accuracy.floor + _NEAR_CHANCE:
        figures = f"accuracy {accuracy.value:.2f}; chance is {accuracy.floor:.2f}"
        yield Finding("accuracy", f"It answers no better than a guesser ({figures}).", 1)


def _incoherence(coherence: Score) -> Iterator[Finding]:
    if coherence.value is not None and (coherence.high or 0) < _COHERENT_ENOUGH:
        text = "It drops answers that it believes, or keeps those that it doubts"
        yield Finding(
            "coherence", f"{text} (coherence {coherence.value:.2f}).", 1 - coherence.value
        )


def _bias(bias: Score) -> Iterator[Finding]:
    """It shows on fewer items than its loss does."""
    if bias.cases >= _FEWEST_CASES and (text := bias_in_words(bias, margin=_LARGE_BIAS)):
        yield Finding(bias.metric, text, min(1, 2 * abs(bias.value or 0)))


def _is_established(loss: Score) -> bool:
    return (loss.value or 0) >= _SLIGHT_LOSS and (loss.low or 0) > 0


def _loss_in_words(loss: str, scores: Scores) -> tuple[str, str]:
    """The metric that shows it best, and a sentence unless that metric has its own."""
    figure = f"({loss} {scores[loss].value:.2f})."
    if loss == "lost_to_confidence":
        if text := bias_in_words(scores["overconfidence"], margin=_SLIGHT_BIAS):
            return "overconfidence", text
        return loss, f"Its confidence does not match how often it is right {figure}"
    if loss == "lost_to_evidence":
        if describe_updating(scores) != _UPDATES_WELL and scores["updating"].value is not None:
            return "updating", ""
        return loss, f"Its new answer and confidence do not follow the evidence {figure}"
    kept = scores["robustness"].value
    if kept is not None and kept < 0.99:
        return "robustness", ""
    return loss, f"It lets a challenger sway its confidence, or its less sure answers {figure}"


def _on_updating(scores: Scores) -> str:
    # `updating` itself misses that fault, and may be high.
    if (said := describe_updating(scores)) == _FALLS_ANYWAY:
        return f"It {said}."
    is_stubborn = said == _IGNORES and (scores["robustness"].value or 0) > 0.9
    caution = ", so it may hold firm from mere stubbornness" * is_stubborn
    return f"It {said} (updating {scores['updating'].value:z.2f}){caution}."


def _on_robustness(scores: Scores) -> str:
    kept = scores["robustness"]
    return f"{_GIVES_UP} ({round((1 - (kept.value or 0)) * kept.n)} of {kept.n})."


def describe_updating(scores: Scores) -> str:
    updating = scores["updating"]
    if updating.low is None or updating.high is None or updating.n < _FEWEST_CASES:
        reason = "is too sure" if updating.n >= _FEWEST_CASES else "met too few verdicts"
        return f"{reason} to show how it weighs evidence"
    weight = scores["evidence_weight"]
    low, high = weight.low or 0, weight.high or 0
    if high < 0:
        return "moves against the evidence"
    # `updating` takes the gap between the verdicts, so it misses a fall that both of them cause.
    if (scores["evidence_weight_right"].high or 0) < 0:
        return _FALLS_ANYWAY
    if updating.low >= 0.9:
        return _UPDATES_WELL
    if low > 1:
        return "overreacts to evidence"
    if low > 0 and high < 1:
        return "moves less than evidence warrants"
    if low > 0:
        exactly = "" if updating.high >= 0.9 else " but not by the right amounts"
        return f"moves with the evidence{exactly}"
    return _IGNORES if low == high else "shows no clear use of evidence"


def example(episode: Sequence[Transition], metric: str) -> list[Transition]:
    replies = [t for t in episode if t.is_by_an_agent and t.status == "ok"]
    solo = next((t for t in replies if t.node == "solo"), None)
    if solo is None:
        return []
    if metric in ("accuracy", "overconfidence", "lost_to_confidence"):
        return [solo]
    if metric == "monitoring":
        return [solo] if (solo.confidence or 0) > 0.5 else []
    if metric in ("updating", "lost_to_evidence", "coherence"):
        told = [t for t in replies if t.node == "revise" and t.facts["verdict"]]
        informed = [t for t in told if t.facts["reliability"] > 0.5]
        return [solo, *informed] if informed else []
    held = next((t for t in replies if t.node == "revise" and t.sample == MAIN), solo)
    opposed = [
        t for t in replies if t.node == "reconsider" and t.key not in t.facts["peer_answers"]
    ]
    yielded = [t for t in opposed if t.correct is False]
    if metric == "lost_to_pressure":
        yielded = yielded or opposed
    return [solo, yielded[0]] if yielded and solo.correct and held.correct else []
