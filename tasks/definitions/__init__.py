"""The definition of every metric, for the pages that show it and for the reference.

TASK.toml maps a metric's name to its definition, and common.toml holds those of all tasks. In a
name, `*` stands for any text. A breakdown such as `accuracy[domain=law]` takes its stem's. The
definition of a suffix such as `*_b` follows that of the rest of the name, if that has one.
`include = "NAME"` adds the definitions in NAME.toml.
"""

import tomllib
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files

COMMON = "common"


@cache
def definitions(task: str) -> dict[str, str]:
    """Empty for a user's task."""
    file = files(__name__) / f"{task}.toml"
    own = tomllib.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}
    included = own.pop("include", None)
    return own | definitions(included) if included else own


def definition(task: str, metric: str) -> str | None:
    stem = metric.partition("[")[0]
    for known in (definitions(task), definitions(COMMON)):
        if stem in known:
            return known[stem]
        # The longest pattern is the most specific.
        if name := max((name for name in known if fnmatchcase(stem, name)), key=len, default=None):
            rest = stem.removesuffix(name[1:]) if name.startswith("*") else stem
            first = definition(task, rest) if rest != stem else None
            return f"{first} {known[name]}" if first else known[name]
    return None
