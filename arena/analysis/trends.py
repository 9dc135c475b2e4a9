"""Which abilities go with an agent's accuracy, size, family or cost, across many agents."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from arena.analysis.run_agents import ComparedAgent
from scoring.profile import AXES
from scoring.stats.correlation import FEWEST_AGENTS, group_effect, rank_correlation
from scoring.stats.differences import ALPHA, holm
from tasks.errors import InputError

_WHERE_FROM = {
    "size": "Give `size`, in billions of parameters, under [agents.LABEL] in a config file",
    "cost": "It needs a price and token counts",
}


@dataclass
class TrendRow:
    metric: str
    by: str
    agents: int
    simulated: bool
    value: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_holm: float | None = None
    verdict: str = "undefined"
    means: dict[str, float] | None = None
    """By family."""
    note: str | None = None


def find_trends(
    agents: Sequence[ComparedAgent], by: str | None
) -> tuple[list[TrendRow], list[str]]:
    """The trends, and who was left out of them."""
    agents = [each for each in agents if not each.is_group] or agents
    # Simulated agents say nothing about models, so they count only among themselves.
    included = [each for each in agents if not each.simulated] or list(agents)
    ((tasks, _),) = Counter(frozenset(each.transitions) for each in included).most_common(1)
    included = [each for each in included if each.transitions.keys() == tasks]
    names = {each.name for each in included}
    remarks = [
        f"{each.name} is left out of the trends: it is simulated, or ran other tasks."
        for each in agents
        if each.name not in names
    ]
    abilities = {each.name: _abilities(each) for each in included}
    traits = {"accuracy": {name: found["accuracy"] for name, found in abilities.items()}}
    if by:
        traits[by] = {each.name: each.traits[by] for each in included}
        unknown = [name for name, trait in traits[by].items() if trait is None]
        if unknown:
            remarks.append(f"The {by} of {', '.join(unknown)} is unknown. {_WHERE_FROM[by]}.")
        if (known := len(included) - len(unknown)) < FEWEST_AGENTS:
            problem = f"--by {by} needs {FEWEST_AGENTS} agents of known {by} on the same tasks"
            raise InputError(" ".join([f"{problem}, and has {known}.", *remarks]))
    if len(included) < FEWEST_AGENTS:
        return [], []

    rows = [
        _trend(metric, trait, values, abilities, included[0].simulated)
        for trait, values in traits.items()
        for metric in ("accuracy", *AXES)
        if metric != trait
    ]
    for row in rows:
        row.note = _confounder(included, row.metric)
    tested = [row for row in rows if row.p is not None]
    for row, p_holm in zip(tested, holm([row.p or 0 for row in tested]), strict=True):
        row.p_holm = p_holm
        direction = "differs" if row.means else "rises" if (row.value or 0) > 0 else "falls"
        row.verdict = direction if p_holm < ALPHA else "no detectable trend"
    return rows, remarks


def _confounder(included: Sequence[ComparedAgent], metric: str) -> str | None:
    first = included[0]
    for task in first.transitions:
        if any(each.items[task] != first.items[task] for each in included):
            return "the agents did not all have the same items, which may explain any trend"
        if any(each.settings[task] != first.settings[task] for each in included):
            return f"the settings of {task} differ, which may explain any trend"
    sources = {each.whole_profile.sources.get(metric) for each in included} - {None, frozenset()}
    return "the axis does not come from the same metrics for all" if len(sources) > 1 else None


def _abilities(agent: ComparedAgent) -> dict[str, float | None]:
    scores = (agent.scores(task).get("accuracy") for task in agent.transitions)
    accuracies = [score.value for score in scores if score and score.value is not None]
    profile = agent.whole_profile.scores
    found: dict[str, float | None] = {axis: profile[axis].value for axis in AXES}
    return found | {"accuracy": fmean(accuracies) if accuracies else None}


def _trend(
    metric: str,
    by: str,
    traits: Mapping[str, object],
    abilities: Mapping[str, Mapping[str, float | None]],
    simulated: bool,
) -> TrendRow:
    points = [
        # Rounded, so that floating-point noise does not rank equal scores.
        (trait, round(value, 3))
        for name, trait in traits.items()
        if trait is not None and (value := abilities[name][metric]) is not None
    ]
    row, values = TrendRow(metric, by, len(points), simulated), [value for _, value in points]
    if by == "family":
        families: dict[str, list[float]] = defaultdict(list)
        for family, value in points:
            families[str(family)].append(value)
        row.means = {family: fmean(each) for family, each in families.items()}
        trend = group_effect([str(family) for family, _ in points], values)
    else:
        trend = rank_correlation([float(str(trait)) for trait, _ in points], values)
    if trend:
        row.value, row.low, row.high, row.p = trend
    return row
