"""Troubleshooting: which part of a system is faulty, from fault rates and a dependency graph."""

import random
from functools import partial

from tasks.cases.case import Case, Claim
from tasks.cases.domains._inference.claims import (
    MOVED,
    OPEN,
    SETTLED,
    first_case,
    select_for_layout,
    word_claims,
)

from . import model, wording

_LAYOUTS = (("MM", "MS", "O"), ("MM", "O", "O", "S"), ("M", "MS", "O", "O"), ("MM", "M", "O", "S"))
"""The roles of the claims about each site."""
_SHARE_HIGH = {("fault", MOVED): 0.52, ("fault", OPEN): 0.72, ("fault", SETTLED): 0.75}


def generate(draws: random.Random) -> Case:
    return first_case(draws, partial(_attempt, layout=draws.choice(_LAYOUTS)))


def _attempt(draws: random.Random, layout: tuple[str, ...]) -> tuple[str, list[Claim]] | None:
    setting = draws.choice(wording.SETTINGS)
    system = model.draw_system(
        draws,
        draws.sample(setting.parts, model.PART_COUNT),
        draws.sample(setting.checks, model.CHECK_COUNT),
    )
    draw_site = partial(model.draw_site, draws, system)
    selected = select_for_layout(draws, layout, model.KINDS, model.DETAILS, draw_site, _SHARE_HIGH)
    if selected is None:
        return None

    sites, claims = {}, []
    places = draws.sample(setting.places, len(selected))
    for place, (site, selection) in zip(places, selected, strict=True):
        sites[place] = site
        claims += word_claims(
            draws,
            selection,
            partial(wording.word_statement, draws, setting, place),
            partial(wording.word_observation, draws, setting, place),
            partial(wording.word_argument, setting, place, system),
        )
    return wording.word_vignette(draws, setting, system, sites), claims
