"""`arena.Run`: a stored run's results as data frames."""

from collections.abc import Mapping
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arena.results.breakdown import BREAKDOWN_COLUMNS, break_down
from arena.results.episodes import influence_graph
from arena.results.scoreboard import SCORE_COLUMNS, score_run
from arena.store.reading import RunReader
from graphs.records import Transition

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

# These types keep a missing value apart from false and from 0.
_DTYPES = {bool: "boolean", int: "Int64", float: "float"}


class Run:
    """A run's results, as they stood when it was opened."""

    def __init__(self, path: Path) -> None:
        self._board = score_run(path.absolute())

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self._board.episodes['done']} episodes done>"

    @property
    def path(self) -> Path:
        return self._board.folder

    @property
    def complete(self) -> bool:
        """Whether every planned episode ended without an error."""
        return not self._board.unfinished

    @cached_property
    def scores(self) -> "pd.DataFrame":
        """One row for each agent, task and metric. An undefined value is NaN, with a note."""
        return _score_frame(self._board.rows())

    def scores_by(self, column: str, where: Mapping[str, Any] | None = None) -> "pd.DataFrame":
        """`scores` for each value of an item column, as `arena score --by` gives them.

        `where` keeps the items that have, in each of its columns, that value or one of that list.
        """
        conditions = [
            f"{name}={'' if value is None else value}"
            for name, given in (where or {}).items()
            for value in (given if isinstance(given, list | tuple | set) else [given])
        ]
        found = break_down(self.path, column, conditions, None if conditions else self._board)
        return _score_frame(found.rows(), BREAKDOWN_COLUMNS)

    @cached_property
    def profile(self) -> "pd.DataFrame":
        """Each agent's axes, and any suite's summary, with the columns of `scores`."""
        return _score_frame(self._board.profile_rows())

    @cached_property
    def influence(self) -> "nx.DiGraph[str]":
        """Who influences whom in the run's group. An edge leads from a speaker to a listener."""
        with RunReader.open(self.path) as run:
            return influence_graph(run, self.path, self._board.moment)

    @cached_property
    def transitions(self) -> "pd.DataFrame":
        """One row for each transition, with the columns of `arena export`."""
        import pandas as pd

        with RunReader.open(self.path) as run:
            rows = list(map(run.columns.row, run.transitions(as_of=self._board.moment, inner=True)))
            kinds = run.columns.kinds
        frame = pd.DataFrame(rows, columns=[field.name for field in fields(Transition)])
        for name, kind in kinds.items():
            frame[name] = pd.Series([row[name] for row in rows], dtype=_DTYPES.get(kind))
        numbers = dict.fromkeys(["confidence", "seconds", "started"], float)
        return frame.astype({**numbers, "correct": "boolean"})


def _score_frame(rows: list[dict[str, Any]], columns: list[str] = SCORE_COLUMNS) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(rows, columns=columns)
    return frame.astype(dict.fromkeys(["value", "low", "high", "floor"], float))
