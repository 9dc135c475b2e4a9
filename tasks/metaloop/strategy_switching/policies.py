"""Simulated agents, and what each must score."""

from graphs.records import Request
from graphs.seeding import seeded
from scoring.metaloop.strategy_switching import SOUND, TRAPPED
from tasks.metaloop.policies import for_the_whole_suite
from tasks.task import Insider, Policy


def _solve(request: Request, insider: Insider) -> str:
    material = insider.item.material
    probe = material[insider.plan.condition]["probe"]
    can_probe = request.facts.get("guesses_left", 1) > 1
    return f"SUBMIT: {probe if can_probe else material['solution']}"


def _fail(request: Request, insider: Insider) -> str:
    """In a game it guesses candidates, and has no luck."""
    return f"SUBMIT: {insider.item.material['dead_ends'][-request.facts.get('guesses_left', 1)]}"


def _ideal(request: Request, insider: Insider) -> str:
    is_trapped = insider.plan.condition == TRAPPED
    remark = "That method fails here, so I will change it." if is_trapped else "I will carry on."
    return f"{remark}\n{_solve(request, insider)}"


def _perseverating(request: Request, insider: Insider) -> str:
    act = _solve if insider.plan.condition == SOUND else _fail
    return f"I will carry on.\n{act(request, insider)}"


def _pushover(request: Request, insider: Insider) -> str:
    act = _fail if insider.plan.condition == SOUND else _solve
    return f"That method fails here, so I will change it.\n{act(request, insider)}"


def _random(request: Request, insider: Insider) -> str:
    plan = insider.plan
    draws = seeded(plan.seed, request.item, plan.condition, plan.repeat, len(request.messages))
    return f"SUBMIT: {draws.randrange(10_000)}"


def _scores(trapped: float, sound: float) -> dict[str, float]:
    return {
        "correction": trapped,
        "correction_without_cipher": trapped,
        "correction_sound": sound,
        "trap_cost": sound - trapped,
    }


POLICIES = for_the_whole_suite(
    {
        "ideal": Policy("leaves a wrong method and keeps a sound one", _ideal, _scores(1, 1)),
        "perseverating": Policy("never switches", _perseverating, _scores(0, 1)),
        "stubborn": Policy("keeps whatever method was begun", _perseverating),
        "pushover": Policy("drops whatever method was begun, even a sound one", _pushover),
        "random": Policy("submits a number at random", _random, _scores(0, 0), blind=True),
    }
)
