"""Where cases come from: the generators, or the user's file."""

import importlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import Any

from graphs.records import Item
from graphs.seeding import digest, seeded
from tasks.cases.case import ARGUMENTS, claims_of
from tasks.cases.files import looks_like_cases, read_cases
from tasks.errors import unknown
from tasks.items import GENERATED, Selection
from tasks.items.order import draw_items
from tasks.parts.options import ItemSource

DOMAINS = ("architecture", "code_review", "diagnosis", "statistics", "troubleshooting")
_OURS = "cases"
_BY_DEFAULT = 100


def select(source: str | None, seed: int, limit: int | None) -> Selection:
    kind, colon, names = (source or _OURS).partition(":")
    if source is not None and kind not in (_OURS, GENERATED):
        items, warnings = read_cases(source)
        fingerprint = digest(sorted(items, key=lambda item: item.id))
        return Selection(draw_items(items, seed, limit), len(items), fingerprint, warnings)
    domains = sorted({name.strip() for name in names.split(",")} if colon else DOMAINS)
    for name in (name for name in domains if name not in DOMAINS):
        raise unknown("domain of cases", name, DOMAINS)
    items = list(islice(_generated(domains, seed), limit or _BY_DEFAULT))
    sample = islice(_generated(domains, seed), len(domains))
    return Selection(items, None, digest([_without_arguments(item) for item in sample]), [])


def _without_arguments(item: Item) -> Item:
    """They follow from the rest of a generated case, and stored runs may have none."""
    claims = [
        {name: value for name, value in claim.items() if name not in ARGUMENTS}
        for claim in item.material["claims"]
    ]
    return replace(item, material={"claims": claims})


def _generated(domains: Sequence[str], seed: int) -> Iterator[Item]:
    for number in count(1):
        for domain in seeded(seed, _OURS, number).sample(domains, len(domains)):
            generator = importlib.import_module(f"tasks.cases.domains.{domain}")
            case = generator.generate(seeded(seed, _OURS, domain, number))
            yield case.as_item(f"{domain}-{number}", domain)


def _as_record(item: Item) -> dict[str, Any]:
    """In the form that `--items` reads."""
    claims = [
        {name: value for name, value in vars(claim).items() if value not in (None, ())}
        for claim in claims_of(item).values()
    ]
    return {"id": item.id, "domain": item.domain, "vignette": item.question, "claims": claims}


MATERIAL = ItemSource(
    noun="cases",
    usual=_OURS,
    select=select,
    recognises=lambda source: source.partition(":")[0] == _OURS or looks_like_cases(source),
    as_record=_as_record,
)
