"""The sections about failures and cost."""

from collections.abc import Iterator, Sequence
from typing import Any

from arena.report.parts import Block, Section, Table
from arena.report.runs import NamedRun, entries
from arena.store.reading import RunReader, State
from graphs.records import FAILURES, GROUP

_STATES: dict[State, str] = {
    "pending": "did not run to their end",
    "error": "had a call that failed",
    "fault": "met a fault in the task's own code",
}


def incomplete(runs: Sequence[NamedRun]) -> Iterator[str]:
    for run in runs:
        board, name = run.board, run.name if len(runs) > 1 else "This run"
        if board.unfinished or not board.scores:
            counts = [f"{board.episodes[s]:,} {w}" for s, w in _STATES.items() if board.episodes[s]]
            how_far = f"{board.episodes['done']:,} of {board.episodes.total():,} episodes are done"
            scored = (
                "The scores cover the episodes that ended, and may change when it is resumed."
                if board.scores
                else "No episode has ended, so there are no scores yet."
            )
            yield f"{name} is incomplete: {'; '.join([how_far, *counts])}. {scored}"


def failure_section(runs: Sequence[NamedRun], tasks: Sequence[str]) -> Section:
    rows: list[list[Any]] = []
    replies = 0
    for task in tasks:
        for entry in entries(runs, task).values():
            # A group's replies are its members'.
            is_group = entry.label == GROUP and GROUP not in entry.run.board.manifest.agents
            counts = [entry.scores.get(f"{status}_replies") for status in FAILURES]
            if counts[0] and not is_group:
                failed = [round(count.value or 0) if count else 0 for count in counts]
                replies += counts[0].n
                rows += [[*entry.agent, task, counts[0].n, *failed]] if any(failed) else []
    total = sum(sum(row[-len(FAILURES) :]) for row in rows)
    blocks: list[Block] = [f"All {replies:,} replies in the episodes that ended were read."]
    if total:
        blocks = [
            f"{total:,} of {replies:,} replies were no answer. They count as missing and not as "
            "wrong, except where a task's notes say how it scores them. "
            "`arena trace` shows each.",
            Table("failures", ["agent", "simulated", "task", "replies", *FAILURES], rows),
        ]
    return Section("failures", "Failures", blocks)


def cost_section(runs: Sequence[NamedRun]) -> Section:
    rows: list[list[Any]] = []
    for run in runs:
        with RunReader.open(run.board.folder) as reader:
            accounts = reader.accounts()
        for label, account in accounts.items():
            if label in run.agents:
                at_most = None if account.at_risk is None else account.cost + account.at_risk
                tokens = (account.input_tokens, account.output_tokens, account.reasoning_tokens)
                dollars = [None if x is None else round(x, 6) for x in (account.cost, at_most)]
                counted = [round(each) if any(tokens) else None for each in tokens]
                counts = [account.calls, sum(account.retries.values()), *counted]
                known = dollars[0] if account.cost or at_most is not None else None
                rows.append([*run.agents[label], *counts, known, dollars[1]])
    header = ["agent", "simulated", "calls", "retries", "input_tokens", "output_tokens"]
    header += ["reasoning_tokens", "dollars_known", "dollars_at_most"]
    about = (
        "These cover every command that worked on the run, with failed attempts. The last column "
        "takes each call that brought no token counts at its worst. A dash means unknown."
    )
    return Section("cost", "Cost", [about, Table("cost", header, sorted(rows, key=lambda r: r[1]))])
