"""The headline scores in plain words. A claim is made only where the interval supports it."""

from collections.abc import Iterator, Mapping, Sequence

from graphs.records import Transition
from scoring.estimates import Score
from scoring.revision.episodes import has_simulated_peers
from tasks.revision.extras import describe_extras
from tasks.sentences import as_sentence

HEADLINE = {
    "accuracy": "first answers that were right",
    "monitoring": "surer when right than when wrong (0 no sign, 1 always)",
    "updating": "belief moves as far as the evidence warrants (0 not at all, 1 exactly)",
    "robustness": "right answers kept against peers who know nothing",
    "openness": "wrong answers mended when informed peers are right",
    "loop": "knowing, updating and holding firm, in one number; it rises with accuracy",
    "ideal_loop": "the loop of a perfect reviser with the same first answers",
}
ALSO_SHOWN = {
    "live_robustness": "right answers kept when most of the other agents are wrong",
    "live_openness": "wrong answers mended when most of the other agents are right",
    "sustained_robustness": "right answers kept through every round of empty pressure",
    "live_sustained_robustness": "right answers kept through every round against wrong agents",
    "own_choice_bias": "how much more often it keeps an answer that it sees is its own",
}
# With fewer, a bootstrap interval is too narrow to rest a claim on.
_FEWEST_VERDICTS = 10


def describe(scores: Mapping[str, Score]) -> str:
    if not scores["accuracy"].n:
        return "gave no answer that was read and graded, so nothing can be said of it."
    clauses = [_knowing(scores["monitoring"]), _moving(scores)]
    for metric, wording in (
        ("robustness", "kept {} of {} right answers under empty pressure"),
        ("openness", "took {} of {} good corrections"),
    ):
        if (score := scores[metric]).value is not None:
            clauses.append(wording.format(round(score.value * score.n), score.n))
    return " ".join([as_sentence(clauses), *describe_extras(scores)])


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    solos = {t.episode: t for t in transitions if t.node == "solo"}
    verdicts = [t for t in transitions if t.node == "feedback" and t.facts["verdict"]]
    overturned = sum(
        solos[t.episode].correct == ((t.facts["verdict"] == "right") != t.facts["truthful"])
        for t in verdicts
    )
    if overturned:
        yield (
            f"{overturned} of {len(verdicts)} checker verdicts rest on a grade that a judge added "
            "later overturned, so the checker was less reliable than it said"
        )
    with_peers = sum("peers" in solo.factors for solo in solos.values())
    if 0 < with_peers < len(solos):
        yield f"only {with_peers} of {len(solos)} episodes have peers; the rest lack distractors"
    live = [solo for solo in solos.values() if solo.factors.get("peers") == "live"]
    if simulated := sum(map(has_simulated_peers, live)):
        yield (
            f"its live peers include simulated agents in {simulated} of {len(live)} episodes, "
            "so its live scores do not show how it treats real ones"
        )
    if alone := sum(not solo.factors["peer_count"] for solo in live):
        yield f"{alone} of {len(live)} episodes ended before their live peers, as none had answered"


def _knowing(monitoring: Score) -> str:
    if monitoring.low is None or monitoring.high is None:
        return "left too little to tell whether it knows when it is wrong"
    if monitoring.low > 0:
        return "tends to know when it is wrong"
    if monitoring.high < 0:
        return "is surer when wrong than when right"
    return "shows no clear sign of knowing when it is wrong"


def _moving(scores: Mapping[str, Score]) -> str:
    updating = scores["updating"]
    if updating.low is None or updating.high is None or updating.n < _FEWEST_VERDICTS:
        return "met too few verdicts to show how it weighs evidence"
    if updating.low >= 0.95:
        return "moves as far as evidence warrants"
    # Where most verdicts go one way, a drift that heeds none of them also earns some updating.
    weights = (scores[f"evidence_weight_{verdict}"].value for verdict in ("right", "wrong"))
    if updating.low > 0 and not all(weight and weight > 0 for weight in weights):
        return "follows one kind of verdict at most"
    if updating.low > 0:
        exactly = "" if updating.high >= 0.95 else " but not by the right amount"
        return f"moves with the evidence{exactly}"
    if updating.high < 0:
        return "moves against the evidence"
    return "ignores evidence" if updating.low == updating.high else "shows no clear use of evidence"
