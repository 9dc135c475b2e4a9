"""The definition of every metric, for the pages that show it and for the reference.

TASK.toml maps a metric's name to its definition, and common.toml holds those of all tasks. In a
name, `*` stands for any text. A breakdown such as `accuracy[domain=law]` takes its stem's.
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
    return tomllib.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}


def definition(task: str, metric: str) -> str | None:
    stem = metric.partition("[")[0]
    for known in (definitions(task), definitions(COMMON)):
        # The longest pattern is the most specific.
        if names := [name for name in known if fnmatchcase(stem, name)]:
            return known[stem if stem in known else max(names, key=len)]
    return None
