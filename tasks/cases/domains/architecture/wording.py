"""How a design, the claims about it and the analysts' observations are put into words."""

import random
from collections.abc import Sequence

from .._engineering import forms
from .._engineering.phrases import Estimate, independence, scope
from .design import Design
from .stories import STORIES

_FORMS = (forms.design_memo, forms.decision_record, forms.ticket, forms.email, forms.chat)
_GAPS = (
    "Several inputs are still open, and these are the only possibilities.",
    "We do not have all the numbers yet, but have narrowed them down.",
    "The planning group has agreed odds for the figures that are still missing.",
    "Until the last figures come in, we are working from these estimates.",
)
_MEASUREMENTS = (
    "In {site}, {label} came out at {amount}.",
    "The final measurement for {site} puts {label} at {amount}.",
    "This week's trial in {site} established {label} as {amount}.",
)
_DECISIONS = (
    "For {site}, {label} has been fixed at {amount}.",
    "The signed plan for {site} sets {label} at {amount}.",
    "Yesterday's meeting on {site} settled {label} at {amount}.",
)


def draw_options(draws: random.Random, design: Design) -> list[str]:
    """The option that the design uses, and one that it does not."""
    return draws.sample(STORIES[design.system.name].options, 2)


def estimates(design: Design, options: Sequence[str]) -> list[tuple[Estimate, bool]]:
    """Each quantity, with the twin last, and whether it is measured rather than decided."""
    quantities = STORIES[design.system.name].quantities
    used, spare = options
    rows = [(quantities[name], used, odds) for name, odds in design.odds.items()]
    rows.append((rows[0][0], spare, design.twin))
    return [
        (Estimate(quantity.label.format(option=option), quantity.unit, odds), quantity.measured)
        for quantity, option, odds in rows
    ]


def vignette(
    draws: random.Random, design: Design, sites: Sequence[str], options: Sequence[str]
) -> str:
    story = STORIES[design.system.name]
    used, *others, twin = (estimate for estimate, _ in estimates(design, options))
    draws.shuffle(others)
    place = draws.randint(0, len(others))
    others[place:place] = draws.sample((used, twin), 2)
    choice = draws.choice(story.choices).format(used=options[0], spare=options[1])
    material = forms.Material(
        title=draws.choice(story.titles),
        background=draws.choice(story.backgrounds),
        design=f"{draws.choice(story.designs).format(**design.fixed)} {choice}",
        aside=draws.choice(story.asides).format(**design.fixed),
        scope=scope(draws, "region", sites),
        gap=draws.choice(_GAPS),
        estimates=others,
        independence=independence(draws, "region", "figure"),
    )
    return draws.choice(_FORMS)(draws, material)


def exceeds(design: Design, metric: str, bound: int) -> tuple[str, str]:
    """The claim that a metric is above a bound, and the claim that it is below."""
    claim = f"In the target region, {STORIES[design.system.name].claims[metric]}."
    numbers = {**design.fixed, "bound": f"{bound:,}"}
    return (
        claim.format(side="more than", count="more than", above="more than", **numbers),
        claim.format(side="less than", count="fewer than", above="no more than", **numbers),
    )


def results(values: Sequence[float], bound: int, cell: int) -> tuple[str, str]:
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


def fact(draws: random.Random, site: str, estimate: Estimate, measured: bool, value: int) -> str:
    template = draws.choice(_MEASUREMENTS if measured else _DECISIONS)
    return template.format(site=site, label=estimate.label, amount=estimate.amount(value))
