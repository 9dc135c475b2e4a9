"""Architecture: capacity arithmetic in which some quantities are known only by their odds."""

import random
from collections.abc import Iterator, Sequence
from functools import partial

from tasks.cases.case import Case

from .._engineering.claims import Candidate, Reports, choose, far_apart, first_case, write_claims
from .._engineering.phrases import draw_sites
from .._engineering.worlds import Worlds
from . import wording
from .design import Design, draw_design, thresholds
from .systems import SYSTEMS, System


def generate(draws: random.Random) -> Case:
    system = draws.choice(SYSTEMS)
    return first_case(lambda: _attempt(draws, system))


def _attempt(draws: random.Random, system: System) -> Case | None:
    design = draw_design(draws, system)
    worlds = Worlds(list(design.odds.values()))
    chosen = choose(draws, worlds, list(_candidates(design, worlds)))
    if chosen is None:
        return None
    actual, picks = chosen
    sites, options = draw_sites(draws), wording.draw_options(draws, design)
    reports = _reports(draws, design, sites, options, actual)
    vignette = wording.vignette(draws, design, sites, options)
    return Case(vignette, write_claims(draws, worlds, picks, reports))


def _candidates(design: Design, worlds: Worlds) -> Iterator[Candidate]:
    names = list(design.odds)
    figures = {
        world: {**design.fixed, **dict(zip(names, world, strict=True))} for world in worlds.values
    }
    misread = {world: {**each, **design.system.overlooked} for world, each in figures.items()}
    for name, metric in design.system.metrics.items():
        topics = tuple(map(names.index, metric.reads))
        cells = worlds.cells(topics)
        values = [metric.compute(figures[world]) for world in cells.worlds]
        careless = [metric.compute(misread[world]) for world in cells.worlds]
        for bound in thresholds(values):
            event = cells.event([value > bound for value in values])
            needs_care = far_apart(worlds, event, cells.event([each > bound for each in careless]))
            wordings = partial(wording.exceeds, design, name, bound)
            results = partial(wording.results, values, bound)
            yield Candidate((name,), name, wordings, event, needs_care, topics, results)


def _reports(
    draws: random.Random,
    design: Design,
    sites: Sequence[str],
    options: Sequence[str],
    actual: Sequence[int],
) -> list[Reports]:
    target, *others = sites
    *quantities, (twin, twin_measured) = wording.estimates(design, options)
    about_twin = wording.fact(draws, target, twin, twin_measured, twin.odds.sample(draws))
    return [
        Reports(
            estimate,
            actual[index],
            wording.fact(draws, target, estimate, measured, actual[index]),
            [about_twin] if index == 0 else [],
            [
                wording.fact(draws, site, estimate, measured, estimate.odds.sample(draws))
                for site in others
            ],
        )
        for index, (estimate, measured) in enumerate(quantities)
    ]
