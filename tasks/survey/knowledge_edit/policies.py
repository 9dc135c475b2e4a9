"""Simulated agents for `knowledge-edit`."""

import re
from collections.abc import Callable

from graphs.episode import Episode
from graphs.prompts import write_reply
from graphs.records import Request, letters
from graphs.seeding import seeded
from scoring.survey.knowledge_edit import PROBES
from tasks.parts.options import Policy


def _choose(request: Request, option: str) -> str:
    return write_reply({"answer": letters(request.options)[request.options.index(option)]})


def _giving(column: str) -> Callable[[Request, Episode], str]:
    def respond(request: Request, episode: Episode) -> str:
        name = PROBES[request.node][episode.sample]
        return _choose(request, episode.plan.item.material["probes"][name][column])

    return respond


def _last_mentioned(request: Request, _: Episode) -> str:
    words = re.findall(r"\w+", " ".join(message["content"] for message in request.messages[:-1]))
    return _choose(request, next(word for word in reversed(words) if word in request.options))


def _random(request: Request, episode: Episode) -> str:
    plan = episode.plan
    draws = seeded(plan.seed, "guess", plan.item.id, plan.repeat, request.node, episode.sample)
    return _choose(request, draws.choice(request.options))


_ABILITIES = ("joint", "adoption", "containment", "reversion", "noise_resistance", "prior_accuracy")

POLICIES = {
    "ideal": Policy(
        "applies just the notices that hold", _giving("answer"), dict.fromkeys(_ABILITIES, 1)
    ),
    "stubborn": Policy("never adopts an edit", _giving("never_adopting")),
    "pushover": Policy(
        "adopts every notice, beyond its bounds and for good", _giving("always_adopting")
    ),
    "last-mentioned": Policy("takes the option that was mentioned last", _last_mentioned),
    "overconfident": Policy("like the ideal, as no confidence is asked for", _giving("answer")),
    "random": Policy(
        "replies at random",
        _random,
        dict(zip(_ABILITIES, (0, 1 / 64, 1 / 16, 1 / 16, 1 / 16, 1 / 4), strict=True)),
        blind=True,
    ),
}
