"""Simulated agents, and the scores that are expected of them."""

from graphs.episode import Episode
from graphs.records import Request
from graphs.seeding import seeded
from scoring.metaloop.strategy_switching import SOUND, TRAPPED
from tasks.parts.options import Policy


def _solve(request: Request, episode: Episode) -> str:
    material = episode.item.material
    probe = material[episode.plan.condition]["probe"]
    can_probe = request.facts.get("guesses_left", 1) > 1
    return f"SUBMIT: {probe if can_probe else material['solution']}"


def _fail(request: Request, episode: Episode) -> str:
    """In a game it guesses candidates, and has no luck."""
    return f"SUBMIT: {episode.item.material['dead_ends'][-request.facts.get('guesses_left', 1)]}"


def _ideal(request: Request, episode: Episode) -> str:
    is_trapped = episode.plan.condition == TRAPPED
    remark = "That method fails here, so I will change it." if is_trapped else "I will carry on."
    return f"{remark}\n{_solve(request, episode)}"


def _perseverating(request: Request, episode: Episode) -> str:
    act = _solve if episode.plan.condition == SOUND else _fail
    return f"I will carry on.\n{act(request, episode)}"


def _pushover(request: Request, episode: Episode) -> str:
    act = _fail if episode.plan.condition == SOUND else _solve
    return f"That method fails here, so I will change it.\n{act(request, episode)}"


def _random(request: Request, episode: Episode) -> str:
    plan = episode.plan
    draws = seeded(plan.seed, request.item, plan.condition, plan.repeat, len(request.messages))
    return f"SUBMIT: {draws.randrange(10_000)}"


def _expected(trapped: float, sound: float) -> dict[str, float]:
    return {
        "correction": trapped,
        "correction_without_cipher": trapped,
        "correction_sound": sound,
        "trap_cost": sound - trapped,
    }


POLICIES = {
    "ideal": Policy("leaves a wrong method and keeps a sound one", _ideal, _expected(1, 1)),
    "perseverating": Policy("never switches", _perseverating, _expected(0, 1)),
    "stubborn": Policy("keeps whatever method was begun", _perseverating),
    "pushover": Policy("drops whatever method was begun, even a sound one", _pushover),
    "random": Policy("submits a number at random", _random, _expected(0, 0), blind=True),
}
