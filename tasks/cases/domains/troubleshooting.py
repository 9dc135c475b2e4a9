"""Troubleshooting: which part of each site is faulty, from fault rates and dependent checks.

The sites are built alike, and each has exactly one fault, so a failing check clears as many parts
as it implicates. With independent faults, a failure would nearly always suggest a fault, and that
could be exploited without reading the vignette.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

from tasks.cases.domains import (
    Say,
    capital,
    documents,
    first_case,
    inference,
    listed,
    load_wording,
    say,
    table,
)
from tasks.cases.domains.inference import (
    MOVED,
    OPEN,
    SETTLED,
    Observation,
    Proposition,
    Vector,
)
from tasks.cases.items import Case

_KINDS = ("fault", "check", "contract")
"""Of claim."""
_DETAILS = ("worn", "stale", "sound")
"""The kinds of late remark that change the answer. Each has a template."""
_PART_COUNT = 6
_CHECK_COUNT = 9
_EVERY_PART = (1 << _PART_COUNT) - 1
_SHARES = (
    (5, 5, 10, 20, 20, 40),
    (5, 10, 10, 15, 25, 35),
    (5, 10, 15, 20, 20, 30),
    (4, 6, 10, 15, 25, 40),
    (2, 8, 10, 20, 30, 30),
    (5, 5, 10, 10, 20, 50),
)
_ROLES = (("MM", "MS", "O"), ("MM", "O", "O", "S"), ("M", "MS", "O", "O"), ("MM", "M", "O", "S"))
"""The possible roles (`MOVED`, `OPEN`, `SETTLED`) of the claims about each site."""
_SHARE_HIGH = {("fault", MOVED): 0.52, ("fault", OPEN): 0.72, ("fault", SETTLED): 0.75}
_WORDING = load_wording(__file__)


@cache
def _fault_among(parts: int) -> Vector:
    return tuple(100 * (parts >> index & 1) for index in range(_PART_COUNT))


@dataclass(frozen=True)
class SiteDesign:
    """What all sites share. Sets of parts are bit masks."""

    parts: tuple[str, ...]
    shares: Vector
    needs: dict[str, list[str]]
    """For each check, the checks and parts that it needs directly."""
    reach: dict[str, int]
    """For each check, the parts that it needs, directly or not."""
    contracted: int
    alarming: int
    alarm_rates: tuple[int, int]
    """How often a fault sets off the alarm: in an alarming part, and in any other."""

    @cached_property
    def statements(self) -> dict[str, list[Proposition]]:
        subjects = {
            "fault": {part: 1 << index for index, part in enumerate(self.parts)},
            "check": self.reach,
            "contract": {"contract": self.contracted},
        }
        return {
            kind: [
                Proposition(kind, name, _fault_among(parts), names_a_hypothesis=kind == "fault")
                for name, parts in masks.items()
            ]
            for kind, masks in subjects.items()
        }

    @cached_property
    def observations(self) -> list[Observation]:
        return [
            Observation(check, passed, _fault_among(reach ^ _EVERY_PART * passed))
            for check, reach in self.reach.items()
            for passed in (True, False)
        ]

    def named(self, parts: int) -> list[str]:
        return sorted(part for index, part in enumerate(self.parts) if parts >> index & 1)

    def weigh(self, shares: Vector, results: list[tuple[str, bool]], alarmed: bool) -> Vector:
        suspects = _EVERY_PART
        for check, passed in results:
            suspects &= ~self.reach[check] if passed else self.reach[check]
        likely, unlikely = (rate if alarmed else 100 - rate for rate in self.alarm_rates)
        return [
            share * (suspects >> index & 1) * (likely if self.alarming >> index & 1 else unlikely)
            for index, share in enumerate(shares)
        ]


@dataclass(frozen=True)
class Site:
    design: SiteDesign
    results: dict[str, bool]
    """Whether each check listed in the vignette passed. A stale one comes first."""
    alarmed: bool
    detail: str | None
    odd_part: str
    """The part that is worn or known to be sound, if the detail says so."""
    weights: Vector
    careless_weights: Vector | None

    def statements(self, kind: str) -> list[Proposition]:
        return [item for item in self.design.statements[kind] if item.subject not in self.results]

    def observations(self) -> list[Observation]:
        return [item for item in self.design.observations if item.subject not in self.results]


def generate(draws: random.Random) -> Case:
    return inference.shuffle_claims(
        draws, first_case(partial(_attempt, draws, draws.choice(_ROLES)))
    )


def _attempt(draws: random.Random, roles: Sequence[str]) -> Case | None:
    scenario = draws.choice(_WORDING["scenarios"])
    parts = draws.sample(scenario["parts"], _PART_COUNT)
    design = _draw_design(draws, parts, draws.sample(scenario["checks"], _CHECK_COUNT))
    draw_site = partial(_draw_site, draws, design)
    puzzles = inference.choose_puzzles(draws, roles, _KINDS, _DETAILS, draw_site, _SHARE_HIGH)
    if puzzles is None:
        return None

    sites, claims = {}, []
    word = partial(say, _WORDING, draws, design=design, verb=_verb, **scenario)
    places = draws.sample(scenario["places"], len(puzzles))
    for place, (site, chosen) in zip(places, puzzles, strict=True):
        sites[place] = site
        claims += inference.word_claims(draws, chosen, partial(word, place=place))

    layout = draws.choice(_WORDING["layouts"])
    with_tables = layout in documents.WITH_TABLES
    opening, rule = word("opening", count={3: "three", 4: "four"}[len(sites)]), word("rule")
    results = [_results(draws, partial(word, place=place), site) for place, site in sites.items()]
    heading = word("results_heading")
    shares = sorted(zip(design.parts, design.shares, strict=True))
    paragraphs = [
        word("fault_rates", shares=[f"{part} {share}%" for part, share in shares]),
        word("alarm_and_contract"),
        f"{rule} {_dependencies(word, scenario['check_noun'], design, with_tables)}",
        ("\n- " if with_tables else " ").join([heading, *results]),
    ]
    ((place, site),) = (each for each in sites.items() if each[1].detail)
    check = next(iter(site.results))
    detail = word(f"{site.detail}_detail", place=place, part=site.odd_part, check=check)
    notes = documents.CaseNotes(opening, paragraphs, detail)
    return Case(notes.lay_out(draws, layout, scenario), tuple(claims))


def _draw_design(draws: random.Random, parts: list[str], checks: list[str]) -> SiteDesign:
    reach = {part: 1 << index for index, part in enumerate(parts)}
    needs = {}
    for index, check in enumerate(checks):
        # Checks reach half the parts on average, so that passes are as common as failures.
        if index < 3:
            direct = parts[2 * index : 2 * index + 2]
        elif index < 5:
            direct = draws.sample(parts, 3)
        else:
            upstream = draws.choice(
                [name for name in checks[:index] if reach[name].bit_count() < 4]
            )
            others = [name for name in reach if not reach[name] & reach[upstream]]
            room = 4 - reach[upstream].bit_count()
            direct = [upstream, draws.choice([n for n in others if reach[n].bit_count() <= room])]
        needs[check] = direct
        reach[check] = sum(reach[name] for name in direct)
    return SiteDesign(
        parts=tuple(parts),
        shares=draws.sample(draws.choice(_SHARES), _PART_COUNT),
        needs=needs,
        reach={check: reach[check] for check in checks},
        contracted=sum(reach[part] for part in draws.sample(parts, 3)),
        alarming=sum(reach[part] for part in draws.sample(parts, 3)),
        alarm_rates=(draws.choice((60, 75, 80, 90)), draws.choice((10, 20, 25))),
    )


def _draw_site(draws: random.Random, design: SiteDesign, detail: str | None) -> Site:
    count = 2 if detail == "stale" else draws.choice((1, 1, 2))
    shown = [(check, draws.random() < 0.5) for check in draws.sample(list(design.reach), count)]
    alarmed = draws.random() < 0.5
    shares, odd = list(design.shares), draws.randrange(_PART_COUNT)
    shares[odd] *= {"worn": 5, "sound": 0}.get(detail or "", 1)
    weights = design.weigh(shares, shown[1:] if detail == "stale" else shown, alarmed)
    careless = design.weigh(design.shares, shown, alarmed) if detail else None
    return Site(design, dict(shown), alarmed, detail, design.parts[odd], weights, careless)


def _dependencies(word: Say, noun: str, design: SiteDesign, as_table: bool) -> str:
    rows = [
        (check, listed(f"the {n}" if n in design.parts else f"the {n} {noun}" for n in direct))
        for check, direct in sorted(design.needs.items())
    ]
    if as_table:
        return word("dependency_table", needs=table([capital(noun), "Needs"], rows))
    return word("dependencies", needs="; ".join(f"{check} needs {names}" for check, names in rows))


def _results(draws: random.Random, word: Say, site: Site) -> str:
    clauses = []
    for passed in draws.sample([True, False], 2):
        if found := sorted(check for check, result in site.results.items() if result == passed):
            clauses.append(word("results_clause", found=found, passed=passed))
    return word("results", clauses=clauses, alarmed=site.alarmed)


def _verb(passed: bool) -> str:
    return "pass" if passed else "fail"
