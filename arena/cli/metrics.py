"""The command that scores a table of the user's own: `metrics`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from arena.analysis.trial_tables import MOST_RATINGS
from arena.cli.parameters import AsJson, parse_assignments
from arena.terminal import one_line, say
from tasks.paths import users_path

_TASK = "metrics"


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
    from arena.analysis.trial_tables.reading import read_trials
    from arena.analysis.trial_tables.scores import score_table
    from arena.analysis.trial_tables.settings import table_settings
    from arena.cli.output.scores import show_scores

    table = read_trials(users_path(file), table_settings(parse_assignments(assignments)), ratings)
    for remark in table.remarks:
        say(one_line(remark), stderr=True)
    by_agent = score_table(table, bins, ratings)
    if as_json:
        rows = [
            {"agent": agent, "task": _TASK, **score.as_row(), "simulated": False}
            for agent, scores in by_agent.items()
            for score in scores
        ]
        print(json.dumps(rows, indent=2))
    else:
        for agent, scores in by_agent.items():
            show_scores(f"{_TASK}: {agent}", scores)
