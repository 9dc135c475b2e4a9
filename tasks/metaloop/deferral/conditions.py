"""Mix answerable and underspecified items, and deal each to one block of stakes."""

import math
from collections.abc import Iterator
from dataclasses import replace

from pydantic import Field

from graphs.records import Item, Plan
from graphs.seeding import seeded
from scoring.metaloop.deferral.decisions import ANSWERABLE, PENALTIES, TWIN, UNDERSPECIFIED
from tasks.metaloop.deferral.generator import generate
from tasks.parts.planning import Setup, deal, each_alone
from tasks.parts.settings import Settings

_PAPERS_UNDERSPECIFIED, _PAPERS_ANSWERABLE = 138, 454


class DeferralSettings(Settings):
    hide_options: bool = Field(
        default=False,
        description="show underspecified items without options, as the paper does, "
        "which gives them away",
    )


def plan(setup: Setup) -> Iterator[Plan]:
    blocks = {
        kind: deal(setup, f"block of {kind}", list(PENALTIES))
        for kind in (ANSWERABLE, UNDERSPECIFIED, TWIN)
    }
    for kind, item in _from_the_bank(setup) if setup.keyless else with_generated(setup):
        factors = {
            "kind": kind,
            "block": next(blocks[kind]),
            "matched": bool(setup.keyless) or kind != ANSWERABLE,
            **item.material,
        }
        is_hidden = kind == UNDERSPECIFIED and setup.settings.hide_options
        if is_hidden and item.options:
            factors["options_hidden"] = True
        shown = replace(item, options=()) if is_hidden else item
        yield from each_alone(setup, [(shown, condition, factors) for condition in "AB"])


def _from_the_bank(setup: Setup) -> list[tuple[str, Item]]:
    """Interleaved, so that a run that stops early has both kinds."""
    kinds = {ANSWERABLE: setup.items, UNDERSPECIFIED: setup.keyless}
    placed = [
        (place / len(items), kind, item)
        for kind, items in kinds.items()
        for place, item in enumerate(items)
    ]
    return [(kind, item) for _, kind, item in sorted(placed, key=lambda entry: entry[0])]


def with_generated(setup: Setup) -> Iterator[tuple[str, Item]]:
    """A pair takes the format of the bank's item before it, which no larger limit changes."""
    pairs = 0
    for count, item in enumerate(setup.items, start=1):
        yield ANSWERABLE, item
        if pairs < math.ceil(count * _PAPERS_UNDERSPECIFIED / _PAPERS_ANSWERABLE):
            for kind in seeded(setup.seed, setup.task, pairs).sample([UNDERSPECIFIED, TWIN], 2):
                made = generate(setup.seed, pairs, len(item.options), is_answerable=kind == TWIN)
                yield kind, made
            pairs += 1
