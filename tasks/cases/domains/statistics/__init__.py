"""Statistics: two unrelated studies, one with its mechanism in doubt and one with a figure."""

import random
from collections.abc import Callable
from functools import partial

from tasks.cases.case import Case, Claim
from tasks.cases.domains._inference import forms
from tasks.cases.domains._inference.claims import MOVED, OPEN, first_case, select, word_claims

from . import confounding, replication, strata, survey
from .settings import SETTINGS, Setting
from .study import COMPARISON, Study, StudyWithDetail

_DrawMechanism = Callable[[random.Random, Setting, list[str]], StudyWithDetail]
_DrawFigures = Callable[[random.Random, Setting, list[str]], Study | None]

_MECHANISMS: tuple[tuple[_DrawMechanism, tuple[str, ...]], ...] = (
    (replication.draw, replication.KINDS),
    (confounding.draw, confounding.KINDS),
)
_FIGURES: tuple[_DrawFigures, ...] = (strata.draw, survey.draw)
_LAYOUTS = (("MM", "OOS"), ("MM", "OSS"), ("MM", "MSS"), ("OO", "MMS"), ("M", "MMSS"))
"""The roles of the claims about the mechanism, and about the figures."""
_SHARE_HIGH = {
    ("better", MOVED): 0.43,
    ("better", OPEN): 0.68,
    ("rerun", MOVED): 0.66,
    ("rerun", OPEN): 0.95,
    ("cause", MOVED): 0.36,
    ("cause", OPEN): 0.82,
}
_FORMS = (forms.EMAIL, forms.CHAT, forms.MEMO, forms.REVIEW, forms.HANDOVER)
_OPENINGS = (
    "Two studies are still open, and neither has any bearing on the other.",
    "We have two independent studies to report on.",
    "The conclusions rest on two studies, which are independent of each other.",
)


def generate(draws: random.Random) -> Case:
    attempt = partial(
        _attempt,
        layout=draws.choice(_LAYOUTS),
        mechanism=draws.choice(_MECHANISMS),
        draw_figures=draws.choice(_FIGURES),
    )
    return first_case(draws, attempt)


def _attempt(
    draws: random.Random,
    layout: tuple[str, str],
    mechanism: tuple[_DrawMechanism, tuple[str, ...]],
    draw_figures: _DrawFigures,
) -> tuple[str, list[Claim]] | None:
    setting = draws.choice(SETTINGS)
    letters = draws.sample("BCDFGHJKLMNPRSTVW", 5)
    draw_mechanism, kinds = mechanism
    first = select(
        draws, layout[0], kinds, partial(draw_mechanism, draws, setting, letters[:2]), _SHARE_HIGH
    )
    if not first:
        return None
    draw_second = partial(draw_figures, draws, setting, letters[2:])
    second = select(draws, layout[1], [COMPARISON] * len(layout[1]), draw_second, {})
    if not second:
        return None

    form = draws.choice(_FORMS)
    paragraphs, claims = [], []
    for study, selection in (first, second) if draws.random() < 0.5 else (second, first):
        paragraphs += study.describe(draws, form.has_tables)
        claims += word_claims(
            draws, selection, study.word_statement, study.word_observation, study.word_argument
        )
    report = forms.Report(
        setting.title,
        setting.writer,
        setting.reader,
        draws.choice(_OPENINGS),
        paragraphs,
        first[0].word_detail(),
        draws.choice(setting.colours),
    )
    return form.lay_out(draws, report), claims
