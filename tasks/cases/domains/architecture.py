"""Architecture: capacity arithmetic in which some inputs are known only by their odds."""

import random
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from pydantic import TypeAdapter

from tasks.cases.domains import documents, engineering, fill, first_case, load_wording, say
from tasks.cases.domains.engineering import (
    CandidateClaim,
    Evidence,
    Odds,
    Unknown,
    Worlds,
)
from tasks.cases.items import Case

_MARGIN = 1.04
"""No threshold is nearer than this to a possible value, so that rounding never decides a claim."""
_REACH = 1.35
_STEPS = (10, 11, 12, 14, 16, 18, 20, 22, 25, 28, 30, 35, 40, 45, 50, 55, 60, 70, 80, 90)
_ROUND_NUMBERS = (*range(2, 10), *(step * 10**power for power in range(8) for step in _STEPS))

Figures = Mapping[str, int]


class SystemInput(NamedTuple):
    label: str
    unit: str
    values: Sequence[int]
    measured: bool = True
    """Otherwise somebody decides it."""


class SystemOutput(NamedTuple):
    reads: Sequence[str]
    """The inputs that it depends on."""
    claim: str
    """`side`, `count` and `above` become "more than", or an opposite that suits the noun."""


@dataclass(frozen=True)
class System:
    """A system to be sized, from architecture.toml."""

    name: str
    titles: Sequence[str]
    backgrounds: Sequence[str]
    designs: Sequence[str]
    options: Sequence[str]
    choices: Sequence[str]
    """Sentences that say which option is used and which is not."""
    asides: Sequence[str]
    overlooked: Figures
    """The fixed figure that the aside gives, as it seems to a reader who misses it."""
    fixed: Mapping[str, Sequence[int]]
    """The possible values of each figure that is certain."""
    inputs: Mapping[str, SystemInput]
    """Four. The first depends on the option, and is also given for an option that is not used."""
    outputs: Mapping[str, SystemOutput]


_WORDING = load_wording(__file__)
_SYSTEMS = TypeAdapter(list[System]).validate_python(_WORDING["systems"])


def _failover(f: Figures) -> dict[str, float]:
    usable, survivors = f["throughput"] * f["ceiling"] / 100, (f["zones"] - 1) * f["per_zone"]
    return {
        "capacity": f["zones"] * f["per_zone"] * usable,
        "degraded": survivors * usable,
        "machines": f["peak"] / usable,
        "future_peak": f["peak"] * (100 + f["growth"]) / 100,
        "survivor_load": f["peak"] / survivors,
        "bill": f["zones"] * f["per_zone"] * f["price"],
    }


def _storage(f: Figures) -> dict[str, float]:
    daily_gb = f["events"] * f["size"] * f["copies"] / 1000
    return {
        "daily": daily_gb,
        "steady": daily_gb * f["retention"] / 1000,
        "retained": f["events"] * f["retention"],
        "backfill": f["backfill"] * f["size"] * f["copies"] / 1000,
        "days_to_fill": f["volume"] * 1000 / daily_gb,
        "bill": f["volume"] * f["price"],
    }


def _queue(f: Figures) -> dict[str, float]:
    consumed = (f["workers"] - f["reserved"]) * f["rate"]
    return {
        "backlog": f["arrivals"] * f["outage"] * 60,
        "consumed": consumed,
        "drain": f["arrivals"] * f["outage"] / (consumed - f["arrivals"]),
        "workers": f["arrivals"] / f["rate"],
        "replay": f["replay"] * 10**6 / consumed / 60,
        "bill": f["workers"] * f["price"] * 24 / 100,
    }


def _cache(f: Figures) -> dict[str, float]:
    uncached = (f["bypass"] + (100 - f["bypass"]) * f["misses"] / 100) / 100
    return {
        "uncached": f["requests"] * uncached,
        "load": f["requests"] * uncached * f["queries"],
        "mean": f["base"] + uncached * f["queries"] * f["query_ms"],
        "slow": f["base"] + f["queries"] * f["query_ms"],
        "cold": f["requests"] * f["queries"],
        "lookups": f["requests"] * (100 - f["bypass"]) / 100,
    }


def _latency(f: Figures) -> dict[str, float]:
    query_ms = f["query"] + f["trips"] * f["trip"]
    stage_ms = max(f["queries"] * query_ms, f["remote"])
    return {
        "branch": f["queries"] * query_ms,
        "stage": stage_ms,
        "total": f["gateway"] + f["auth"] + stage_ms,
        "rejected": f["gateway"] + f["auth"],
        "remote_done": f["gateway"] + f["auth"] + f["remote"],
        "report": f["report"] * query_ms,
    }


def _delivery(f: Figures) -> dict[str, float]:
    transfers = f["orders"] * (100 + f["repeats"]) / 100
    return {
        "transfers": transfers,
        "traffic": transfers * f["size"] / 1000,
        "bill": f["fee"] + transfers * f["size"] * f["price"] / 100_000,
        "per_order": f["size"] * (100 + f["repeats"]) / 100,
        "seconds": f["size"] * 8 / f["speed"],
        "archive": f["archive"] * 1000 * f["price"] / 100,
    }


_FORMULAS = {
    "failover": _failover,
    "storage": _storage,
    "queue": _queue,
    "cache": _cache,
    "latency": _latency,
    "delivery": _delivery,
}
"""By the name of a system, its outputs from its inputs and fixed figures."""


def _sizing(system: str, fixed: Figures, odds: Mapping[str, Odds]) -> Figures:
    """The fixed figures that have to suit the inputs, so that the design is sensible."""
    low, high = ({name: each.values[end] for name, each in odds.items()} for end in (0, -1))
    if system == "failover":
        machines = high["peak"] * fixed["headroom_tenths"] // (10 * low["throughput"])
        return {"per_zone": max(2, machines // fixed["zones"])}
    if system == "storage":
        needed = high["events"] * high["size"] * high["retention"] * fixed["copies"] // 10**6
        return {"volume": next(size for size in _WORDING["disk_sizes"] if size > needed)}
    if system == "queue":
        # Enough workers that the backlog shrinks in every world.
        active = high["arrivals"] * fixed["headroom_tenths"] // (10 * low["rate"]) + 1
        reserved = max(2, active * fixed["reserved_tenths"] // 10)
        return {"workers": active + reserved, "reserved": reserved}
    return {}


@dataclass(frozen=True)
class SystemDesign:
    system: System
    odds: Mapping[str, Odds]
    unused: Odds
    """Of the first input, under the option that the design does not use."""
    fixed: Figures


def generate(draws: random.Random) -> Case:
    return first_case(partial(_attempt, draws, draws.choice(_SYSTEMS)))


def _attempt(draws: random.Random, system: System) -> Case | None:
    design = _draw_design(draws, system)
    worlds = Worlds(list(design.odds.values()))
    chosen = engineering.choose_claims(draws, worlds, list(_candidates(design, worlds)))
    if chosen is None:
        return None
    actual, picks = chosen
    sites, options = documents.draw_sites(draws), draws.sample(system.options, 2)
    evidence = _evidence(draws, design, sites, options, actual)
    vignette = _vignette(draws, design, sites, options)
    return Case(vignette, engineering.write_claims(draws, worlds, picks, evidence))


def _draw_design(draws: random.Random, system: System) -> SystemDesign:
    windows = {
        name: engineering.draw_window(draws, each.values) for name, each in system.inputs.items()
    }
    first, *others = windows
    known = draws.choice(others)
    odds = {
        name: engineering.draw_odds(draws, window, 1 if name == known else None)
        for name, window in windows.items()
    }
    unused = engineering.draw_odds(draws, windows[first])
    fixed = {name: draws.choice(values) for name, values in system.fixed.items()}
    return SystemDesign(system, odds, unused, {**fixed, **_sizing(system.name, fixed, odds)})


def _candidates(design: SystemDesign, worlds: Worlds) -> Iterator[CandidateClaim]:
    """For each output and each round number near it, the event that the output is the larger."""
    system, names = design.system, list(design.odds)
    formulas, right, misread = _FORMULAS[system.name], {}, {}
    for world in worlds.values:
        figures = {**design.fixed, **dict(zip(names, world, strict=True))}
        right[world], misread[world] = formulas(figures), formulas({**figures, **system.overlooked})
    for name, output in system.outputs.items():
        topics = tuple(map(names.index, output.reads))
        cells = worlds.cells(topics)
        values = [right[world][name] for world in cells.worlds]
        careless = [misread[world][name] for world in cells.worlds]
        for bound in _thresholds(values):
            event = cells.event([value > bound for value in values])
            needs_care = engineering.far_apart(
                worlds, event, cells.event([each > bound for each in careless])
            )
            wordings = partial(_word_claims, design, name, bound)
            results = partial(_word_results, values, bound)
            yield CandidateClaim((name,), name, wordings, event, needs_care, topics, results)


def _thresholds(values: Sequence[float]) -> list[int]:
    """Round numbers among the values or a little beyond them."""
    distinct = sorted(set(values))
    start = bisect_left(_ROUND_NUMBERS, distinct[0] / _REACH)
    stop = bisect_left(_ROUND_NUMBERS, distinct[-1] * _REACH)
    return [
        bound
        for bound in _ROUND_NUMBERS[start:stop]
        if bisect_left(distinct, bound / _MARGIN) == bisect_left(distinct, bound * _MARGIN)
    ]


def _word_claims(design: SystemDesign, output: str, bound: int) -> tuple[str, str]:
    """The claim that an output is above a bound, and the claim that it is below."""
    claim = f"In the target region, {design.system.outputs[output].claim}."
    numbers = {**design.fixed, "bound": f"{bound:,}"}
    return (
        fill(claim, side="more than", count="more than", above="more than", **numbers),
        fill(claim, side="less than", count="fewer than", above="no more than", **numbers),
    )


def _word_results(values: Sequence[float], bound: int, cell: int) -> tuple[str, str]:
    """The right value, and one that is as far from the bound on its other side."""
    right = values[cell]
    pair = right, bound**2 / right if right else 2 * bound
    # Rounded alike, so that neither looks the more exact.
    digits = 3 if any(float(f"{value:.2g}") == bound for value in pair) else 2
    first, second = (
        f"I get about {float(f'{value:.{digits}g}'):,.10g}, against the {bound:,} in the claim"
        for value in pair
    )
    return first, second


def _quantities(design: SystemDesign, options: Sequence[str]) -> list[tuple[Unknown, bool]]:
    """Each input, and whether it is measured. Last comes the first, under the unused option."""
    used, unused = options
    rows = [(design.system.inputs[name], used, odds) for name, odds in design.odds.items()]
    rows.append((rows[0][0], unused, design.unused))
    return [
        (Unknown(fill(each.label, option=option), each.unit, odds), each.measured)
        for each, option, odds in rows
    ]


def _evidence(
    draws: random.Random,
    design: SystemDesign,
    sites: Sequence[str],
    options: Sequence[str],
    actual: Sequence[int],
) -> list[Evidence]:
    def fact(site: str, quantity: Unknown, measured: bool, value: int) -> str:
        name, amount = "measurements" if measured else "decisions", quantity.amount(value)
        return say(_WORDING, draws, name, site=site, label=quantity.label, amount=amount)

    target, *others = sites
    *quantities, (unused, is_measured) = _quantities(design, options)
    about_unused = fact(target, unused, is_measured, unused.odds.sample(draws))
    return [
        Evidence(
            quantity,
            actual[index],
            fact(target, quantity, measured, actual[index]),
            [about_unused] if index == 0 else [],
            [fact(site, quantity, measured, quantity.odds.sample(draws)) for site in others],
        )
        for index, (quantity, measured) in enumerate(quantities)
    ]


def _vignette(
    draws: random.Random, design: SystemDesign, sites: Sequence[str], options: Sequence[str]
) -> str:
    system = design.system
    used, *others, unused = (quantity for quantity, _ in _quantities(design, options))
    draws.shuffle(others)
    place = draws.randint(0, len(others))
    others[place:place] = draws.sample((used, unused), 2)
    choice = fill(draws.choice(system.choices), used=options[0], spare=options[1])
    proposal = documents.Proposal(
        title=draws.choice(system.titles),
        background=draws.choice(system.backgrounds),
        design=f"{fill(draws.choice(system.designs), **design.fixed)} {choice}",
        aside=fill(draws.choice(system.asides), **design.fixed),
        scope=documents.scope(draws, "region", sites),
        gap=draws.choice(_WORDING["gaps"]),
        quantities=others,
        independence=documents.independence(draws, "region", "figure"),
    )
    return proposal.lay_out(draws, draws.choice(_WORDING["layouts"]))
