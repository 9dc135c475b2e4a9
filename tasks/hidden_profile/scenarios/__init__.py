"""A scenario is a decision whose facts are spread over a group (Stasser and Titus, 1985).

Scenarios are generated from the material in `domains/`, or read from the user's file.
"""

from itertools import islice

from graphs.seeding import digest
from tasks.errors import unknown
from tasks.hidden_profile.scenarios.dealing import deal, why_not
from tasks.hidden_profile.scenarios.facts import Fact, decoy, facts_of, is_control
from tasks.hidden_profile.scenarios.generator import DOMAINS, generated
from tasks.hidden_profile.scenarios.mentions import mentioned
from tasks.hidden_profile.scenarios.records import as_record, holds_scenarios, read_scenarios
from tasks.hidden_profile.scenarios.solver import solve
from tasks.items import GENERATED, Selection
from tasks.items.order import draw_items
from tasks.parts.options import ItemSource

__all__ = [
    "DOMAINS",
    "SCENARIOS",
    "Fact",
    "deal",
    "decoy",
    "facts_of",
    "is_control",
    "mentioned",
    "solve",
    "why_not",
]

_SOURCE_NAME = "scenarios"
_DEFAULT_LIMIT = 60


def _select(source: str | None, seed: int, limit: int | None) -> Selection:
    kind, colon, names = (source or _SOURCE_NAME).partition(":")
    if source is not None and kind not in (_SOURCE_NAME, GENERATED):
        items, warnings = read_scenarios(source)
        fingerprint = digest(sorted(items, key=lambda item: item.id))
        chosen = draw_items(items, seed, limit)
        return Selection(chosen, len(items), fingerprint, warnings, whole=items)
    domains = sorted({name.strip() for name in names.split(",")} if colon else DOMAINS)
    for name in (name for name in domains if name not in DOMAINS):
        raise unknown("domain of scenarios", name, DOMAINS)
    count = limit or _DEFAULT_LIMIT
    items = list(islice(generated(domains, seed), max(count, len(domains))))
    return Selection(items[:count], None, digest(items[: len(domains)]), [])


SCENARIOS = ItemSource(
    noun="scenarios",
    usual=_SOURCE_NAME,
    select=_select,
    recognises=lambda source: source.partition(":")[0] == _SOURCE_NAME or holds_scenarios(source),
    as_record=as_record,
)
