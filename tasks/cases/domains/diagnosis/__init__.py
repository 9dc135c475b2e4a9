"""Diagnosis: which invented condition each of a few subjects has, from base rates and tests."""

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

_LAYOUTS = (("MM", "OO", "S"), ("MM", "M", "O", "S"), ("M", "M", "OO", "S"))
"""The roles of the claims about each subject."""
_SHARE_HIGH = {("condition", MOVED): 0.51, ("condition", OPEN): 0.6, ("condition", SETTLED): 0.65}


def generate(draws: random.Random) -> Case:
    return first_case(draws, partial(_attempt, layout=draws.choice(_LAYOUTS)))


def _attempt(draws: random.Random, layout: tuple[str, ...]) -> tuple[str, list[Claim]] | None:
    setting = draws.choice(wording.SETTINGS)
    conditions = [
        f"{name} {draws.choice(setting.ailments)}"
        for name in draws.sample(wording.CONDITION_NAMES, model.CONDITION_COUNT)
    ]
    panel = model.draw_panel(draws, conditions, draws.sample(wording.TEST_NAMES, model.TEST_COUNT))
    draw_subject = partial(model.draw_subject, draws, panel)
    selected = select_for_layout(
        draws, layout, model.KINDS, model.DETAILS, draw_subject, _SHARE_HIGH
    )
    if selected is None:
        return None

    subjects, claims = {}, []
    names = draws.sample(setting.names, len(selected))
    for name, (subject, selection) in zip(names, selected, strict=True):
        subjects[name] = subject
        claims += word_claims(
            draws,
            selection,
            partial(wording.word_statement, draws, setting, name),
            partial(wording.word_observation, draws, name),
            partial(wording.word_argument, setting, name, conditions),
        )
    return wording.word_vignette(draws, setting, panel, subjects), claims
