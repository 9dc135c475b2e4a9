"""Say what a run will cost before its first paid call, and ask where that is much."""

import sys

from arena.agents import FREE
from arena.runner.budget import require_prices
from arena.runner.cost_estimate import Line, forecast
from arena.runner.cost_table import describe_estimate
from arena.runner.experiment import Experiment
from tasks.errors import InputError

_MANY_CALLS, _MANY_DOLLARS = 10_000, 20
_REHEARSALS_A_LANE = 3


class DeclinedError(InputError):
    """The user said no to the estimate."""


async def estimate(experiment: Experiment, *, resume_unfinished: bool) -> list[Line]:
    """What is left to ask of the agents that are not free."""
    require_prices(experiment)
    paid = {label for label, each in experiment.entrants.items() if each.price != FREE}
    if not paid:
        return []
    expected = await forecast(
        experiment, resume_unfinished=resume_unfinished, rehearsals=_REHEARSALS_A_LANE
    )
    return [line for line in expected.lines if line.calls and line.agent in paid]


def confirm(experiment: Experiment, lines: list[Line]) -> None:
    """Outside the event loop, so that Ctrl-C ends the wait for an answer."""
    if not lines:
        return
    options, said = experiment.options, describe_estimate(lines)
    is_much = sum(line.calls for line in lines) > _MANY_CALLS
    is_much |= sum(line.cost_high or 0 for line in lines) > _MANY_DOLLARS
    is_settled = options.yes or options.max_cost is not None or options.max_calls is not None
    if is_settled or not is_much:
        experiment.progress.note(said)
        return
    experiment.progress.warn(said)
    if all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        print("No cap is set. Go on? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise DeclinedError(
                "No call was made. Lower --limit, set --max-cost or --max-calls, or add --yes."
            )
