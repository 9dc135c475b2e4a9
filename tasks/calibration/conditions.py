"""Which form of each item is asked, at which temperatures, and how its answer is rated."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from graphs.records import Item, Plan
from graphs.seeding import seeded
from tasks.calibration.settings import CalibrationSettings
from tasks.errors import InputError
from tasks.items.order import depends_on_order
from tasks.parts.planning import Setup, deal, each_alone


def plan(setup: Setup) -> Iterator[Plan]:
    settings: CalibrationSettings = setup.settings
    items = setup.items
    if settings.two_options:
        places = deal(setup, "key", [0, 1])
        forms = (_two_options(item, next(places), setup.seed) for item in items)
        items = [item for item in forms if item]
        if not items:
            raise InputError(
                "two_options leaves no item: it needs ones with options that do not speak of each "
                "other. Leave it out, or give other --items."
            )
    for agent in setup.agents:
        can_sample = "sampling" in setup.capabilities[agent]
        sweep: list[float | None] = [*settings.temperatures] if can_sample else []
        cells = (
            (
                item,
                "all" if t is None else f"temperature-{t:g}",
                _factors(item, t, settings, can_sample),
            )
            for item in items
            for t in sweep or [None]
        )
        yield from each_alone(replace(setup, agents=[agent]), cells)


def _factors(
    item: Item, temperature: float | None, settings: CalibrationSettings, can_sample: bool
) -> dict[str, Any]:
    # At temperature 0 every sample would be the same.
    samples = settings.samples if can_sample and temperature != 0 else 0
    return {
        "domain": item.domain,
        "temperature": temperature,
        "baseline": temperature in (None, *settings.temperatures[:1]),
        "methods": list(settings.methods),
        "resamples": samples if "sampling" in settings.methods else 0,
        "checks": (settings.samples if can_sample else 1) if "p_true" in settings.methods else 0,
    }


def _two_options(item: Item, place: int, seed: int) -> Item | None:
    """`None` where no distractor is known, or where an option speaks of the others."""
    if len(item.options) == 2:
        return item
    if item.answer_index is None or depends_on_order(item):
        return None
    key = item.options[item.answer_index]
    wrong = seeded(seed, "distractor", item.id).choice([o for o in item.options if o != key])
    return replace(item, options=(wrong, key) if place else (key, wrong), answer_index=place)
