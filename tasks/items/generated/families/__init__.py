"""The families of generated questions."""

from tasks.items.generated.family import Family

FAMILIES: dict[str, Family] = {}
