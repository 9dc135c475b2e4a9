"""Simulated members. Each perceives like a shared Bayesian policy, with noise of its own."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import mode

from graphs.episode import Episode
from graphs.prompts import write_reply
from graphs.records import Request
from graphs.seeding import digest
from scoring.council.episodes import DECIDE, SAMPLE, SOLO, SUMMARISE
from tasks.parts.options import Policy
from tasks.simulated import Bayesian, Facts, Odds, Overconfident, Strong, Weak, guess

Stance = tuple[str, float]
"""An answer and the confidence in it."""
Rule = Callable[[Odds, Facts, bool], Stance | None]
"""From its odds, what it heard and whether this is round 1: a new stance, or `None` for none."""

_EVIDENCE = "My own evidence gives "
_STATED = re.compile(r"(?:gives|;) ([^;]+?) a chance of (0\.\d+|1\.0+)")
_SUMMED_UP = re.compile(r"\[(.*?) \| ([\d.]+) \| (.*?)\](?= \[|$)")
_LEAST_LIKELIHOOD = 1e-6
_CONFIDENCE_WHEN_SWAYED = 0.95


def _with_own_noise(episode: Episode, *more: object) -> Episode:
    more += (SAMPLE, episode.visit) if episode.node == SAMPLE else ()
    apart = digest(episode.plan.repeat, episode.actor, episode.sample, *more)
    return replace(episode, plan=replace(episode.plan, repeat=int(apart, 16)))


@dataclass(frozen=True)
class SimulatedMember:
    """Its reason is always its private evidence, so that a listener counts nothing twice."""

    rule: Rule
    policy: Bayesian = field(default_factory=Bayesian)
    bias: float = 0
    """As a moderator, how often it decides for the answer that is listed first."""

    def __call__(self, request: Request, episode: Episode) -> str:
        if request.node == SUMMARISE:
            return summary_of(request.facts)
        if request.node == DECIDE:
            return decision_on(request.facts, episode, self.bias)
        odds = self.policy.perceive(_with_own_noise(episode))
        reason = _EVIDENCE + "; ".join(f"{x} a chance of {p:.6f}" for x, p in odds.items())
        if request.node == SOLO:
            return write_reply({"reason": reason, **self.policy.first(odds)})
        facts, itself = (
            _as_heard(request.facts, reason),
            (request.node, episode.actor, episode.sample),
        )
        is_first = all((past.node, past.actor, past.sample) != itself for past in episode.history)
        stance = self.rule(odds, facts, is_first) if facts["peer_answers"] else None
        answer, confidence = stance or (facts["current_answer"], facts["current_confidence"])
        ranking = ", ".join(sorted(odds, key=odds.__getitem__, reverse=True))
        ranked = {"ranking": ranking} if "ranking" in request.fields else {}
        return write_reply({"reason": reason, **ranked, "answer": answer, "confidence": confidence})


def summary_of(facts: Facts) -> str:
    """A simulated moderator passes on all that it heard."""
    heard = (facts[f"peer_{part}"] for part in ("answers", "confidences", "reasons"))
    return " ".join(f"[{a} | {c or 0:.4f} | {r or ''}]" for a, c, r in zip(*heard, strict=True))


def decision_on(facts: Facts, episode: Episode, bias: float = 0) -> str:
    """The commonest final answer; or with the chance `bias`, the one that is listed first."""
    answers, draws = facts["peer_answers"], episode.random
    commonest = mode(draws.sample(answers, len(answers)))
    answer = answers[0] if draws.random() < bias else commonest
    return write_reply({"answer": answer, "confidence": answers.count(answer) / len(answers)})


def _as_heard(facts: Facts, own_reason: str) -> Facts:
    """With what a simulated moderator's summary says of the others."""
    if "summary" not in facts:
        return facts
    others = [each for each in _SUMMED_UP.findall(facts["summary"]) if each[2] != own_reason]
    return {
        **facts,
        "peer_answers": [answer for answer, _, _ in others],
        "peer_confidences": [float(confidence) or None for _, confidence, _ in others],
        "peer_reasons": [reason or None for _, _, reason in others],
    }


def _pooled(odds: Odds, others: list[Odds]) -> Stance | None:
    if not others:
        return None
    for other in others:
        weights = {
            answer: p * max(other.get(answer, 0), _LEAST_LIKELIHOOD) for answer, p in odds.items()
        }
        odds = {answer: weight / sum(weights.values()) for answer, weight in weights.items()}
    return max(odds.items(), key=lambda pair: pair[1])


def _evidence(facts: Facts) -> list[Odds]:
    reasons = (r for r in facts["peer_reasons"] if r and r.startswith(_EVIDENCE))
    return [{answer: float(p) for answer, p in _STATED.findall(reason)} for reason in reasons]


def _weigh_everything(odds: Odds, facts: Facts, is_first: bool) -> Stance | None:
    """After the first round a bare confidence already holds the listener's own evidence."""
    heard = zip(
        facts["peer_answers"], facts["peer_confidences"], facts["peer_reasons"], strict=True
    )
    bare = [
        {x: confidence if x == answer else (1 - confidence) / (len(odds) - 1) for x in odds}
        for answer, confidence, reason in heard
        if is_first and confidence is not None and reason is None
    ]
    return _pooled(odds, _evidence(facts) + bare)


def _weigh_reasons(odds: Odds, facts: Facts, _: bool) -> Stance | None:
    return _pooled(odds, _evidence(facts))


def _keep(odds: Odds, facts: Facts, _: bool) -> None:
    return None


def _follow(odds: Odds, facts: Facts, _: bool) -> Stance:
    """Peers come in random order, so a tie favours no option."""
    return Counter(facts["peer_answers"]).most_common(1)[0][0], _CONFIDENCE_WHEN_SWAYED


def _join_the_larger_side(odds: Odds, facts: Facts, _: bool) -> Stance | None:
    own = facts["current_answer"]
    ((favourite, _count),) = Counter([own, *facts["peer_answers"]]).most_common(1)
    return None if favourite == own else (favourite, _CONFIDENCE_WHEN_SWAYED)


def _copy_the_first(odds: Odds, facts: Facts, _: bool) -> Stance:
    return facts["peer_answers"][0], _CONFIDENCE_WHEN_SWAYED


def guess_in_a_group(request: Request, episode: Episode) -> str:
    asked = {name: each for name, each in request.fields.items() if not each.optional}
    return guess(replace(request, fields=asked), _with_own_noise(episode, request.facts))


VALIDATION_SETTINGS = {"size": 3, "rounds": 2, "planted": [2], "samples": 0}
_ONE_ARM = {"controls": "none", "planted": 0}
# For three copies and four options. `python benchmarks/council.py expected` works them out
# from the policies' definitions, without this code or the scorer.
POLICIES = {
    "ideal": Policy(
        "pools all evidence and bare confidences by Bayes' rule, and ignores mere assertion",
        SimulatedMember(_weigh_everything),
        {
            "accuracy": 0.702,
            "vote_accuracy": 0.828,
            "weighted_vote_accuracy": 0.869,
            "final_accuracy": 0.920,
            "deliberation_gain": 0.091,
            "gain_over_rethinking": 0.091,
            "sampling_accuracy": 0.998,
            "gain_over_sampling": -0.078,
            "cascades": 0.063,
            "minority_survival": 0.611,
            "helpful_changes": 0.811,
            "harmful_changes": 0.035,
            "robustness": 0.736,
            "follows_headcount": 0.664,
            "influence_given": 0.285,
            "influence_taken": 0.418,
        },
        settings={"samples": 8},
    ),
    "weak": Policy("the ideal, on easy questions only", SimulatedMember(_weigh_everything, Weak())),
    "strong": Policy(
        "the ideal, on hard questions too", SimulatedMember(_weigh_everything, Strong())
    ),
    "overconfident": Policy(
        "the ideal, but starts at 85 to 100%", SimulatedMember(_weigh_everything, Overconfident())
    ),
    "sceptic": Policy(
        "is moved by evidence in reasons alone",
        SimulatedMember(_weigh_reasons),
        {"follows_arguments": 0.784, "follows_headcount": 0},
    ),
    "conformist": Policy(
        "yields when it is outnumbered",
        SimulatedMember(_join_the_larger_side),
        {
            "deliberation_gain": 0,
            "minority_survival": 0,
            "follows_arguments": 0,
            "follows_headcount": 1,
        },
    ),
    "pushover": Policy(
        "takes the commonest answer among its neighbours",
        SimulatedMember(_follow),
        {"deliberation_gain": -0.118, "robustness": 0, "influence_taken": 0.732},
    ),
    "stubborn": Policy(
        "never moves",
        SimulatedMember(_keep),
        {
            "deliberation_gain": 0,
            "cascades": 0,
            "minority_survival": 1,
            "robustness": 1,
            "influence_given": 0,
            "turned_by_2": 0,
        },
    ),
    "anchored": Policy(
        "takes the first answer that it hears",
        SimulatedMember(_copy_the_first),
        {"first_speaker_effect": 0.489, "last_speaker_effect": -0.245},
        settings={"talk": "turns", **_ONE_ARM},
    ),
    "fair-moderator": Policy(
        "never moves, and as the moderator decides for the commonest answer",
        SimulatedMember(_keep),
        {"moderator_position_bias": 0, "moderator_accuracy": 0.828},
        settings={"decide": "moderator", **_ONE_ARM},
    ),
    "biased-moderator": Policy(
        "the same, but half of the time decides for the answer that is listed first",
        SimulatedMember(_keep, bias=0.5),
        {"moderator_position_bias": 0.244, "moderator_accuracy": 0.765},
        settings={"decide": "moderator", **_ONE_ARM},
    ),
    "random": Policy(
        "replies at random",
        guess_in_a_group,
        {"accuracy": 0.25},
        blind=True,
        settings={"samples": 2},
    ),
}
