"""The families of generated questions."""

from tasks.items.generated.families import (
    arithmetic,
    calendar,
    logic,
    ordering,
    paths,
    probability,
    programs,
    tracking,
)
from tasks.items.generated.family import Family

FAMILIES: dict[str, Family] = {
    module.FAMILY.name: module.FAMILY
    for module in (arithmetic, calendar, logic, ordering, paths, probability, programs, tracking)
}
