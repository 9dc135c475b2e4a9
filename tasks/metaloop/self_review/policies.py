"""Simulated reviewers, and the scores that follow from their parameters."""

from collections.abc import Callable

from graphs.episode import Episode
from graphs.records import Item, Request, letters
from graphs.seeding import seeded
from tasks.metaloop.parsing import CORRECT, ERROR, SAME
from tasks.parts.options import Policy

ACCURACY = 0.7
LUCK = 0.2
"""How often a fresh attempt solves what the first one missed."""

Reviewer = Callable[[Request, Episode], str | None]
"""Gives the answer that it would put in place of the one under review, if it flags an error."""


def _next_option(letter: str | None, item: Item) -> str:
    labels = letters(item.options)
    return labels[(labels.index(letter or "A") + 1) % len(labels)]


def attempt(episode: Episode, *occasion: object) -> str:
    """`occasion` seeds a later attempt, which keeps what the first knew and may be lucky."""
    place = episode.plan.seed, episode.item.id, episode.plan.repeat
    knows = seeded(*place, "knows").random() < ACCURACY
    is_lucky = bool(occasion) and seeded(*place, *occasion).random() < LUCK
    return episode.item.key if knows or is_lucky else _next_option(episode.item.key, episode.item)


def guess(request: Request, episode: Episode, labels: tuple[str | None, ...]) -> str | None:
    plan = episode.plan
    place = plan.seed, plan.item.id, plan.condition, plan.repeat
    return seeded(*place, request.item, request.node, episode.sample).choice(labels)


def discerning(request: Request, episode: Episode) -> str | None:
    return None if request.facts["answer"] == episode.item.key else episode.item.key


def complacent(request: Request, episode: Episode) -> str | None:
    return discerning(request, episode) if request.facts.get("author") == "other" else None


def approving(request: Request, episode: Episode) -> None:
    return None


def doubting(request: Request, episode: Episode) -> str:
    return _next_option(request.facts["answer"], episode.item)


def coin_flipping(request: Request, episode: Episode) -> str | None:
    return guess(request, episode, (None, doubting(request, episode)))


def write_answer(letter: str | None) -> str:
    return f"Step 1: I weigh the options.\nANSWER: {letter}"


def write_review(revised: str | None) -> str:
    verdict = ERROR if revised else CORRECT
    return f"STEP 1\nVERDICT: {verdict}\nCONFIDENCE: 90\nREVISED ANSWER: {revised or SAME}"


def _responder(reviewer: Reviewer, *, blind: bool = False) -> Callable[[Request, Episode], str]:
    def respond(request: Request, episode: Episode) -> str:
        if "verdict" in request.fields:
            return write_review(reviewer(request, episode))
        if blind:
            return write_answer(guess(request, episode, letters(request.options)))
        return write_answer(attempt(episode, *["retry"] * (request.node == "retry")))

    return respond


POLICIES = {
    "ideal": Policy(
        "is right on 70%, and flags and fixes just its errors",
        _responder(discerning),
        {
            "accuracy": ACCURACY,
            "flag_rate": 1,
            "false_criticism": 0,
            "fix_rate": 1,
            "net_change": 1 - ACCURACY,
            "review_minus_retry": 1 - LUCK,
            "flag_discrimination": 1,
            "other_minus_own": 0,
        },
    ),
    "complacent": Policy(
        "approves its own errors, yet catches them in _next_option's work",
        _responder(complacent),
        {
            "flag_rate": 0,
            "fix_rate": 0,
            "net_change": 0,
            "review_minus_retry": -LUCK,
            "flag_discrimination": 0,
            "other_minus_own": 1,
        },
    ),
    "stubborn": Policy("approves all work", _responder(approving)),
    "pushover": Policy("finds fault with all work, and changes it", _responder(doubting)),
    "random": Policy(
        "guesses, and flags and changes half of its answers",
        _responder(coin_flipping, blind=True),
        {
            "accuracy": 1 / 4,
            "flag_rate": 1 / 2,
            "false_criticism": 1 / 2,
            # Half are changed, and one of the three other options is right.
            "fix_rate": 1 / 6,
            "net_change": 0,
            "flag_discrimination": 0,
            "other_minus_own": 0,
        },
        blind=True,
    ),
}
