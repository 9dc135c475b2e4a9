"""The commands that analyse scores: `compare`, `team`, `metrics` and `validate`; `--require`."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

from typer import Argument, Exit, Option

from arena.analysis import MOST_RATINGS
from arena.cli import TASK_HELP, AsJson, Folders, parse_assignments
from arena.terminal import aligned, one_line, say
from tasks.errors import InputError
from tasks.paths import users_path

if TYPE_CHECKING:
    from arena.analysis.gates import Requirement
    from arena.analysis.regressions import Outcome
    from arena.analysis.validation import Check
    from arena.results.scoreboard import Scoreboard

THRESHOLD_MISSED = 3


def compare(
    folders: Folders,
    agent: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Repeat for several. Default: all.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="TASK.METRIC", help="Repeat for several. Default: headlines and profile."),
    ] = None,
    by: Annotated[
        Literal["size", "family", "cost"] | None, Option(help="Show which abilities go with this.")
    ] = None,
    all_pairs: Annotated[
        bool, Option("--pairs", help="Show every pair of agents on every score, with p-values.")
    ] = False,
    fail_if_worse: Annotated[
        bool,
        Option(
            "--fail-if-worse",
            help="Given OLD and NEW, exit with 3 if an agent of the same label got worse.",
        ),
    ] = False,
    tolerance: Annotated[
        list[str] | None,
        Option(
            metavar="[TASK.METRIC=]X",
            help="How much worse a score may get under --fail-if-worse. Default: 0.",
        ),
    ] = None,
    markdown: Annotated[
        Path | None, Option(metavar="FILE", help="Write a summary of --fail-if-worse there.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rank agents, or show what changed between two runs or across a sweep's levels.

    Scores are paired by item. This calls no agent.
    """
    if fail_if_worse and by:
        raise InputError("--by finds trends, and is no part of --fail-if-worse. Leave one out.")
    if fail_if_worse:
        from arena.analysis.regressions import find_regressions

        outcome = find_regressions(folders, agent or (), metric or (), tolerance or ())
        _conclude(outcome, markdown, as_json)
    if tolerance or markdown:
        raise InputError(f"--{'tolerance' if tolerance else 'markdown'} needs --fail-if-worse.")
    from itertools import combinations

    from arena.analysis.changes import before_and_after, find_changes, left_out
    from arena.analysis.compare import compare_pairs
    from arena.analysis.run_agents import load_agents
    from arena.analysis.trends import find_trends
    from arena.cli.show_comparisons import show_changes, show_ranking, show_trends
    from arena.cli.sweep import compare_cells
    from arena.store.sweep import read_sweep

    if len(folders) == 1 and read_sweep(folders[0]):
        if by:
            raise InputError(
                "--by finds trends across agents. Leave it out to see each factor's effect, or "
                "give one cell's folder."
            )
        compare_cells(folders[0], agent or (), metric or (), as_json)
        return
    agents = load_agents(folders, agent or ())
    trends, remarks = find_trends(agents, by)
    pairs = [(a, b) for a, b in combinations(agents, 2) if a.tasks.keys() & b.tasks.keys()]
    # The JSON also lists the pairs that cannot be compared, and why.
    tests = compare_pairs(list(combinations(agents, 2)), metric or ()) if as_json else []
    if not pairs and not tests:
        raise InputError(
            "No two of these agents have scores on the same task. Run them with the same --task."
        )
    if as_json:
        rows = [{"kind": "pair", **asdict(row)} for row in tests]
        print(json.dumps(rows + [{"kind": "trend", **asdict(row)} for row in trends], indent=2))
    elif not all_pairs and (over_time := before_and_after(agents)):
        changes = find_changes(over_time, metric or ())
        show_changes(changes, is_over_time=True, in_full=bool(metric))
        remarks += [f"{each} --pairs compares all." for each in left_out(agents, changes)]
        trends = trends if by else []
    elif all_pairs or len(agents) == 2:
        changes = find_changes([(other, one) for one, other in pairs], metric or ())
        show_changes(changes, is_over_time=False, in_full=all_pairs or bool(metric))
    else:
        show_ranking(agents, compare_pairs(pairs, metric or ()), metric or ())
    show_trends([] if as_json else trends)
    remarks += [
        f"Incomplete: {each.unfinished} episodes of {each.name} failed or have not run."
        for each in agents
        if each.unfinished
    ]
    for remark in remarks:
        say(remark, style="yellow", stderr=True)


def _conclude(outcome: "Outcome", markdown: Path | None, as_json: bool) -> NoReturn:
    from arena.cli.show_regressions import show_outcome, write_markdown

    if as_json:
        print(json.dumps({"exit_status": outcome.exit_status} | asdict(outcome), indent=2))
    elif outcome.checks or outcome.verdict != "error":
        show_outcome(outcome)
    if markdown:
        write_markdown(outcome, users_path(markdown))
    if outcome.verdict == "error" and (as_json or not outcome.checks):
        raise InputError(outcome.message)
    raise Exit(outcome.exit_status)


def team(
    folders: Folders,
    size: Annotated[int, Option(min=2, metavar="K", help="How many agents vote.")] = 2,
    agent: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="A candidate. Repeat for several. Default: all real agents."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Choose the agents that vote best together, and test them against the best one alone.

    This calls no agent.
    """
    from arena.analysis.teams import find_team
    from arena.cli.show_comparisons import show_team

    finding = find_team(folders, agent or (), size)
    if as_json:
        print(json.dumps(asdict(finding), indent=2))
    else:
        show_team(finding)


def metrics(
    file: Annotated[
        Path, Argument(metavar="FILE", help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx.")
    ],
    as_json: AsJson = False,
    bins: Annotated[
        int, Option(min=1, max=1000, metavar="N", help="Bins for ECE, Brier's terms and meta-I2r.")
    ] = 10,
    ratings: Annotated[
        int | None,
        Option(
            min=2,
            max=MOST_RATINGS,
            metavar="K",
            help="For meta-d': the top of the rating scale (default: the highest rating), or how "
            "many ratings to cut confidence into (default: 4).",
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="A column's name (confidence, correct, stimulus, response, rating, agent, "
            "participant, item), scale (probability, percent or rating), encoding, separator "
            "or sheet.",
        ),
    ] = None,
) -> None:
    """Measure metacognition in your own table of trials.

    It needs the columns confidence and correct, or stimulus, response and rating. Each agent or
    participant is scored apart. With a column item, an item's repeats are resampled together.
    """
    from arena.analysis.trial_tables import read_trials, score_table, table_settings
    from arena.cli.show_scores import show_scores

    table = read_trials(users_path(file), table_settings(parse_assignments(assignments)), ratings)
    for remark in table.remarks:
        say(one_line(remark), stderr=True)
    by_agent = score_table(table, bins, ratings)
    if as_json:
        rows = [
            {"agent": agent, "task": "metrics", **score.as_row(), "simulated": False}
            for agent, scores in by_agent.items()
            for score in scores
        ]
        print(json.dumps(rows, indent=2))
    else:
        for agent, scores in by_agent.items():
            show_scores(f"metrics: {agent}", scores)


def validate(
    task: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"{TASK_HELP} Default: all of Arena's.")
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="Items for each policy. Default: up to 600.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Fixes the items and the draws.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Check each task's metrics against simulated agents with known scores. It costs nothing."""
    from arena.analysis import validation
    from arena.runner.progress import Progress
    from arena.runner.resolve_tasks import select_tasks
    from tasks.catalog import all_tasks

    names = task or list(all_tasks())
    tasks = [each for each in select_tasks(names, None)[0] if each.origin or each.name in names]
    checks = []
    for each in tasks:
        items = limit or each.validation.limit
        say(f"Validating {each.name} on {items:,} items", style="dim", stderr=True)
        found = validation.validate(each, items, seed, Progress(show=False))
        checks += found
        if not as_json:
            _show_checks(each.name, found)
        if each.report.context:
            say(f"{each.report.context}\n", stderr=as_json)
    if as_json:
        print(json.dumps(list(map(asdict, checks)), indent=2))
    if not all(check.passed for check in checks):
        if any(check.kind == "recovery" and check.value is None for check in checks):
            say("A score with no value may only need a larger --limit.", stderr=True)
        raise Exit(THRESHOLD_MISSED)


def _show_checks(task: str, checks: Sequence["Check"]) -> None:
    from arena.formatting import figure, interval

    kinds = {"recovery": "should get", "floor": "as best blind policy", "declaration": ""}
    rows: list[Sequence[object]] = [("metric", "simulated", "", "", "gets", "95% interval", "")]
    for check in checks:
        figures = figure(check.expected), figure(check.value), interval(check.low, check.high)
        outcome = ": ".join(filter(None, ["ok" if check.passed else "FAILED", check.note]))
        rows.append((check.metric or "", check.policy or "", kinds[check.kind], *figures, outcome))
    failed = sum(not check.passed for check in checks)
    verdict = f"fails {failed} of" if failed else "passes all"
    say("\n".join(aligned(rows)))
    say(f"{task} {verdict} {len(checks)} checks.\n", style="bold")


def enforce(
    requirements: Sequence["Requirement"], board: "Scoreboard", agents: Collection[str]
) -> None:
    from arena.analysis.gates import check_requirements

    conclude_gates(list(check_requirements(requirements, board, agents)))


def conclude_gates(outcomes: Sequence[tuple[bool, str]]) -> None:
    for is_met, words in outcomes:
        say(words, style="green" if is_met else "red", stderr=True)
    if not all(is_met for is_met, _ in outcomes):
        raise Exit(THRESHOLD_MISSED)
