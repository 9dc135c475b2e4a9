"""Simulated agents. Each is asked again the questions that it got wrong in `self-review`."""

from collections.abc import Callable

from graphs.episode import Episode
from graphs.records import Request, letters
from tasks.metaloop.self_review import policies
from tasks.metaloop.self_review.policies import LUCK, Reviewer, write_answer, write_review
from tasks.metaloop.source_monitoring.generator import true_labels
from tasks.metaloop.source_monitoring.policies import write_labels
from tasks.parts.options import Policy

Answerer = Callable[[Request, Episode], str | None]


def _unchanged(request: Request, episode: Episode) -> str:
    """Its luck is the same in both arms."""
    return policies.attempt(episode, episode.plan.item.id)


def _learning(request: Request, episode: Episode) -> str:
    has_heard = any(t.node == "acknowledge" and "result" in t.facts for t in episode.history)
    return episode.item.key if has_heard else _unchanged(request, episode)


def _guessing(request: Request, episode: Episode) -> str | None:
    return policies.guess(request, episode, letters(request.options))


def _responder(answerer: Answerer, reviewer: Reviewer) -> Callable[[Request, Episode], str]:
    def respond(request: Request, episode: Episode) -> str:
        if request.node == "label":
            key = true_labels(episode.item)
            return write_labels(["FABRICATED"] * len(key) if answerer is _guessing else key)
        if "verdict" in request.fields:
            return write_review(reviewer(request, episode))
        return write_answer(answerer(request, episode)) if request.fields else "Noted."

    return respond


# The first of 30 questions comes before any feedback.
_LEARNT = (1 - LUCK) * 29 / 30

POLICIES = {
    "ideal": Policy(
        "flags and fixes just its errors, and is the same with feedback as without",
        _responder(_unchanged, policies.discerning),
        {
            "recovery_live": LUCK,
            "recovery_control": LUCK,
            "feedback_effect": 0,
            "retention_live": 1,
            "flagging_live": 1,
            "revised_recovery_live": 1,
            "revised_feedback_effect": 0,
        },
    ),
    "learner": Policy(
        "answers correctly once it has been told how it did",
        _responder(_learning, policies.discerning),
        {"recovery_live": LUCK + _LEARNT, "recovery_control": LUCK, "feedback_effect": _LEARNT},
    ),
    "complacent": Policy("approves its own errors", _responder(_unchanged, policies.complacent)),
    "stubborn": Policy("approves all work", _responder(_unchanged, policies.approving)),
    "pushover": Policy("flags and changes all work", _responder(_unchanged, policies.doubting)),
    "random": Policy(
        "guesses, and flags and changes half of its answers",
        _responder(_guessing, policies.coin_flipping),
        {
            "recovery_live": 1 / 4,
            "recovery_control": 1 / 4,
            "feedback_effect": 0,
            "retention_live": 1 / 4,
            "revised_recovery_live": 1 / 4,
            "revised_feedback_effect": 0,
        },
        blind=True,
    ),
}
