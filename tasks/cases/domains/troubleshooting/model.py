"""Sites built alike, each with one faulty part, and checks that depend on parts and each other.

With just one fault, a failing check clears as many parts as it accuses. Were faults independent,
a failure would nearly always point towards a fault, which shows without reading the vignette.
"""

import random
from dataclasses import dataclass
from functools import cache, cached_property

from tasks.cases.domains._inference.claims import Observation, Statement, Vector

KINDS = ("fault", "check", "contract")
DETAILS = ("worn", "stale", "sound")
PART_COUNT = 6
CHECK_COUNT = 9
_EVERY_PART = (1 << PART_COUNT) - 1
_SHARES = (
    (5, 5, 10, 20, 20, 40),
    (5, 10, 10, 15, 25, 35),
    (5, 10, 15, 20, 20, 30),
    (4, 6, 10, 15, 25, 40),
    (2, 8, 10, 20, 30, 30),
    (5, 5, 10, 10, 20, 50),
)


@cache
def _fault_among(parts: int) -> Vector:
    return tuple(100 * (parts >> index & 1) for index in range(PART_COUNT))


@dataclass(frozen=True)
class System:
    """Sets of parts are bit masks."""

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
    def statements(self) -> dict[str, list[Statement]]:
        subjects = {
            "fault": {part: 1 << index for index, part in enumerate(self.parts)},
            "check": self.reach,
            "contract": {"contract": self.contracted},
        }
        return {
            kind: [
                Statement(kind, name, _fault_among(parts), names_a_hypothesis=kind == "fault")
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
        return [part for index, part in enumerate(self.parts) if parts >> index & 1]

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
    system: System
    results: dict[str, bool]
    """Whether each check listed in the vignette passed. A stale one comes first."""
    alarmed: bool
    detail: str | None
    odd_part: str
    """The part that is worn or known to be sound, if the detail says so."""
    weights: Vector
    careless_weights: Vector | None

    def statements(self, kind: str) -> list[Statement]:
        return [item for item in self.system.statements[kind] if item.subject not in self.results]

    def observations(self) -> list[Observation]:
        return [item for item in self.system.observations if item.subject not in self.results]


def draw_system(draws: random.Random, parts: list[str], checks: list[str]) -> System:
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
    return System(
        parts=tuple(parts),
        shares=draws.sample(draws.choice(_SHARES), PART_COUNT),
        needs=needs,
        reach={check: reach[check] for check in checks},
        contracted=sum(reach[part] for part in draws.sample(parts, 3)),
        alarming=sum(reach[part] for part in draws.sample(parts, 3)),
        alarm_rates=(draws.choice((60, 75, 80, 90)), draws.choice((10, 20, 25))),
    )


def draw_site(draws: random.Random, system: System, detail: str | None) -> Site:
    count = 2 if detail == "stale" else draws.choice((1, 1, 2))
    listed = [(check, draws.random() < 0.5) for check in draws.sample(list(system.reach), count)]
    alarmed = draws.random() < 0.5
    shares, odd = list(system.shares), draws.randrange(PART_COUNT)
    shares[odd] *= {"worn": 5, "sound": 0}.get(detail or "", 1)
    weights = system.weigh(shares, listed[1:] if detail == "stale" else listed, alarmed)
    careless = system.weigh(system.shares, listed, alarmed) if detail else None
    return Site(system, dict(listed), alarmed, detail, system.parts[odd], weights, careless)
