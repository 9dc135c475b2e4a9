"""The table of a dry run."""

from collections.abc import Iterator, Sequence

from arena.formatting import dollars
from arena.options import RunOptions
from arena.runner.cost_estimate import Forecast, Line
from arena.terminal import aligned, say
from tasks.task import Task

_HEADER = ("agent", "task", "calls", "input tokens", "output tokens", "cost")
_LEGEND = (
    "No model was called. Low is for replies that give just the answer, and high for ones that\n"
    "use all of max_tokens, as a reasoning model may. Retries come on top."
)


def show_forecast(forecast: Forecast, tasks: Sequence[Task], options: RunOptions) -> None:
    if forecast.resumes:
        say(f"Left to do in {forecast.resumes}:")
    rows = [(line.agent, line.task, *_figures([line])) for line in forecast.lines]
    total = [("total", "", *_figures(forecast.lines))] if len(rows) > 1 else []
    say("\n".join(aligned([_HEADER, *rows, *total])))
    say(f"\n{_LEGEND}", style="dim")
    bounded = {line.task for line in forecast.lines if not line.exact}
    advice = (
        task.limits.cost_advice
        for task in tasks
        if task.name in bounded and task.limits.cost_advice
    )
    for remark in (*advice, *_remarks_on_caps(forecast, options)):
        say(remark)


def describe_estimate(lines: Sequence[Line]) -> str:
    """In one line, before a run."""
    calls, _, _, cost = _figures(lines)
    unpriced = dict.fromkeys(line.agent for line in lines if line.cost_high is None)
    why = f" (no price for {', '.join(unpriced)})" if unpriced else ""
    noun = "call" if calls == "1" else "calls"
    return f"Estimate: {calls} {noun}, cost {cost}{why}. --dry-run has the details."


def _figures(lines: Sequence[Line]) -> tuple[str, str, str, str]:
    def total(name: str) -> float:
        return sum(getattr(line, name) or 0 for line in lines)

    def tokens(side: str) -> str:
        return f"{total(f'{side}_tokens_low'):,} to {total(f'{side}_tokens_high'):,}"

    calls = f"{'' if all(line.exact for line in lines) else 'at most '}{total('calls'):,}"
    low, high = dollars(total("cost_low")), dollars(total("cost_high"))
    cost = f"{low} to {high}" if total("cost_high") else "free"
    if any(line.cost_high is None for line in lines):
        cost = f"{cost}, plus unknown" if total("cost_high") else "unknown"
    return calls, tokens("input"), tokens("output"), cost


def _remarks_on_caps(forecast: Forecast, options: RunOptions) -> Iterator[str]:
    lines, accounts = forecast.lines, forecast.accounts.values()
    made = sum(each.calls for name, each in forecast.accounts.items() if name in forecast.metered)
    planned = sum(line.calls for line in lines if line.agent in forecast.metered)
    if options.max_calls is not None and made + planned > options.max_calls:
        left = max(0, options.max_calls - made)
        yield f"--max-calls stops the run after {left:,} of {planned:,} calls."
    if options.max_cost is not None:
        spent = sum(account.cost + (account.at_risk or 0) for account in accounts)
        room = max(0, options.max_cost - spent)
        if sum(line.cost_high or 0 for line in lines) > room:
            verb = "will" if sum(line.cost_low or 0 for line in lines) > room else "may"
            yield f"--max-cost leaves {dollars(room)}, and {verb} stop the run early."
