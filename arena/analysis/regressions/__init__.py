"""`arena compare OLD NEW --fail-if-worse`: read its options, and reach a verdict."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from arena.analysis.regressions.checks import NOT_CHECKED, Check, Rules, check_pairs
from arena.analysis.regressions.pairing import IncompleteError, pair_runs
from arena.tuning import rarer_collections
from scoring.profile import PROFILE
from tasks.errors import InputError

Verdict = Literal["passed", "incomplete", "error", "failed"]

_METRIC = re.compile(r"(?s)(?P<name>[\w-]+\..+?)(?::(?P<best>[^:\]]*))?")
_DIRECTIONS = {"higher": math.inf, "lower": -math.inf}


@dataclass
class Outcome:
    verdict: Verdict
    message: str
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def exit_status(self) -> int:
        return {"passed": 0, "incomplete": 1, "error": 2, "failed": 3}[self.verdict]


def find_regressions(
    folders: Sequence[Path],
    agents: Sequence[str],
    metrics: Sequence[str],
    tolerances: Sequence[str],
) -> Outcome:
    """Bad input is an outcome too, so that a pull request's summary can say what went wrong."""
    try:
        if len(folders) != 2:
            raise InputError(
                f"--fail-if-worse takes two runs, OLD and then NEW, and got {len(folders)}."
            )
        rules = Rules(dict(map(_read_metric, metrics)), dict(map(_read_tolerance, tolerances)))
        tasks = {name.partition(".")[0] for name in rules.metrics}
        with rarer_collections():
            pairs, notes = pair_runs(folders[0], folders[1], agents, tasks)
            checks, more = check_pairs(pairs, rules)
    except IncompleteError as error:
        return Outcome("incomplete", str(error))
    except InputError as error:
        return Outcome("error", str(error))
    return Outcome(*_verdict(checks, rules.metrics), checks, list(dict.fromkeys([*notes, *more])))


def _read_metric(text: str) -> tuple[str, float | None]:
    if form := _METRIC.fullmatch(text.strip()):
        if form["name"].startswith(f"{PROFILE}."):
            raise InputError(
                f"--metric {text}: the profile only sums up the tasks' scores, so gate on those."
            )
        if (best := form["best"]) is None:
            return form["name"], None
        if not math.isnan(value := _DIRECTIONS.get(best, _number(best))):
            return form["name"], value
    raise InputError(
        f"Cannot read --metric {text!r}. Give TASK.METRIC, and to say which way is better add "
        ":higher, :lower or a target such as :0."
    )


def _read_tolerance(text: str) -> tuple[str, float]:
    name, _, amount = text.rpartition("=")
    if not _number(amount) >= 0:
        raise InputError(
            f"Cannot read --tolerance {text!r}. Give a number of 0 or more in the score's own "
            "units, such as 0.05; or for one score, TASK.METRIC=0.05."
        )
    return name.strip(), float(amount)


def _number(text: str) -> float:
    try:
        return float(text) if math.isfinite(float(text)) else math.nan
    except ValueError:
        return math.nan


def _verdict(checks: Sequence[Check], named: Mapping[str, object]) -> tuple[Verdict, str]:
    checked = [each for each in checks if each.status != NOT_CHECKED]
    if failed := [each for each in checks if each.fails]:
        several = len({each.agent for each in checks}) > 1
        names = ", ".join(f"{each.agent}: " * several + each.name for each in failed)
        return "failed", f"{len(failed)} of {len(checked)} checks failed: {names}."
    for each in checks:
        if each.status == NOT_CHECKED and each.name in named:
            return "error", f"--metric {each.name} cannot be checked for {each.agent}: {each.note}."
    with_scores = {each.agent for each in checked if not each.is_added}
    if lacking := [each.agent for each in checks if each.agent not in with_scores]:
        return "error", (
            f"No score of {lacking[0]} can be checked, so a pass would mean nothing. See why "
            "below. Most often both runs need more items (--limit)."
        )
    skipped = len(checks) - len(checked)
    rest = f", and {skipped} more could not be made" if skipped else ""
    tasks = {each.task for each in checks} - {each.task for each in checked if not each.is_added}
    gaps = f" No score of {', '.join(sorted(tasks))} could be checked." * bool(tasks)
    return "passed", f"No detectable worsening in {len(checked)} checks{rest}.{gaps}"
