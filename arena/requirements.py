"""`--require`: thresholds that the scores must meet."""

import operator
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from arena.results import Scoreboard
from tasks.errors import InputError, unknown

_FORM = re.compile(
    r"(?P<task>[\w-]+)\.(?P<metric>[\w.]+?(?:\[.+\])?)(?:\.(?P<end>low|high))?"
    r"\s*(?P<sign>[<>]=?)\s*(?P<threshold>-?(?:\d+\.?\d*|\.\d+))"
)
_SIGNS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Requirement:
    text: str
    task: str
    metric: str
    end: str
    """`value`, or the end of the interval that is tested."""
    sign: str
    threshold: float

    def check_names(self, metrics: dict[str, Collection[str]]) -> None:
        """`metrics` holds each task's."""
        if self.task not in metrics:
            raise unknown("task in --require", self.task, metrics)
        if self.metric not in metrics[self.task]:
            raise unknown(f"metric of {self.task} in --require", self.metric, metrics[self.task])


def parse_requirements(texts: Sequence[str] | None) -> list[Requirement]:
    requirements = []
    for text in texts or ():
        if not (form := _FORM.fullmatch(text.strip())):
            raise InputError(
                f"Cannot read --require {text!r}. Write it in quotes, like "
                "'revision.robustness>=0.8', with one of >=, >, <= and <."
            )
        parts = form["task"], form["metric"], form["end"] or "value", form["sign"]
        requirements.append(Requirement(text.strip(), *parts, float(form["threshold"])))
    return requirements


def judge(
    requirements: Sequence[Requirement], board: Scoreboard, agents: Collection[str]
) -> Iterator[tuple[bool, str]]:
    """Whether each agent meets each, in words too. A score that is missing meets none.

    Simulated agents beside real ones only mark the scale, and are not held to it.
    """
    tables = board.tables()
    known: dict[str, Collection[str]] = {
        task: {metric for scores in by_agent.values() for metric in scores}
        for task, by_agent in tables.items()
    }
    real = [agent for agent in agents if not board.is_simulated(agent)]
    for requirement in requirements:
        if requirement.task in known or requirement.task not in board.manifest.tasks:
            requirement.check_names(known)
        for agent in real or agents:
            score = tables.get(requirement.task, {}).get(agent, {}).get(requirement.metric)
            found = getattr(score, requirement.end, None)
            is_met = found is not None and _SIGNS[requirement.sign](found, requirement.threshold)
            shown = f"no value ({score.note if score else 'it was not scored'})"
            shown = shown if found is None else f"{found:.4g}"
            yield is_met, f"{'Met' if is_met else 'Missed'} {requirement.text}: {agent} has {shown}"
