"""Find the columns of a table of trials, and collect their cells."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from arena.analysis.trial_tables.cells import Cell
from arena.analysis.trial_tables.settings import NO_COLUMN, ROLES, TableSettings
from tasks.errors import InputError
from tasks.items.tables import read_tables
from tasks.items.tables.rows import Dialect, Row, TableFile, column_name, listing

_ALIASES = {"conf": "confidence", "is_correct": "correct", "item_id": "item"}
_UNIT = re.compile(r"_*([(\[].*|[%?:*])$")
_PARTICIPANT = re.compile(
    r"(?:participant|subject|subj|sub|sbj|ppt|pp|person|observer|respondent|worker|user|rater|vp)"
    r"[_.]?(?:id|idx|index|no|nr|num|number|code|name|label)?|(?:prolific_)?pid|[ps]_id|sid"
    r"|participant_(?:private|public)_id"
)
_STAGE = ("task", "node", "role")


def read_columns(path: Path, settings: TableSettings, warnings: list[str]) -> dict[str, list[Cell]]:
    """By role, the cells of each column that will be used."""
    if not path.exists():
        raise InputError(f"The file {path} does not exist. Give a table with a row for each trial.")
    named, file = settings.columns, settings.file
    dialect = Dialect(
        is_header=lambda cells: _is_header(cells, named),
        setting_prefix="--set ",
        encoding=file.encoding,
        separator=file.separator,
        sheet=file.sheet,
    )
    titles: dict[str, bool] = {}
    rows: list[Row] = []
    stages: set[str] = set()
    first_cells: list[str] = []
    for table in read_tables(TableFile(path, str(path), dialect, warnings)):
        for row in table.rows:
            for title in row.values:
                if title not in titles:
                    titles[title] = _is_wanted(title, named)
            if not row.has_header and not first_cells:
                first_cells = list(map(str, row.values.values()))
            if _is_exported_answer(row.values):
                stages.add("/".join(str(row.values[part]) for part in _STAGE))
            rows.append(Row(row.place, {t: v for t, v in row.values.items() if titles[t]}))
    if not rows:
        raise InputError(f"{path} has no trials. Give a header, and a row for each trial.")
    if len(stages) > 1:
        raise InputError(
            f"{path} is an export of a run, with answers from several steps "
            f"({listing(sorted(stages), most=6)}), which must not be pooled. Keep the rows of "
            "one task, node and role, or use `arena score` on the run's folder."
        )
    return {
        role: [Cell(row.place, title, row.values.get(title)) for row in rows]
        for role, title in _choose(path, list(titles), named, first_cells or titles).items()
    }


def _usual_role(title: str) -> str:
    bare = _UNIT.sub("", title)
    return "participant" if _PARTICIPANT.fullmatch(bare.rstrip("_#.")) else _ALIASES.get(bare, bare)


def _is_wanted(title: str, named: Mapping[str, str]) -> bool:
    return title in named.values() or _usual_role(title) in ROLES


def _is_header(cells: Sequence[str], named: Mapping[str, str]) -> bool:
    return sum(_is_wanted(title, named) for title in set(map(column_name, cells))) >= 2


def _is_exported_answer(values: Mapping[str, object]) -> bool:
    is_exported = all(column in values for column in ("episode", *_STAGE))
    return is_exported and values.get("correct") not in (None, "")


def _choose(
    path: Path, titles: Sequence[str], named: Mapping[str, str], shown: Iterable[str]
) -> dict[str, str]:
    chosen = {role: title for role, title in named.items() if title != NO_COLUMN}
    for role in (role for role in ROLES if role not in named):
        found = [t for t in titles if _usual_role(t) == role and t not in named.values()]
        if role == "participant" and "agent" in chosen:
            # Beside a model's name, a subject is a field of knowledge.
            found = [title for title in found if title != "subject"]
        if len(found) > 1 and role not in found:
            raise InputError(
                f"{path}: {listing(found)} could each be the {role}. Add --set {role}=COLUMN."
            )
        if found:
            chosen[role] = role if role in found else found[0]
    if not {"stimulus", "response"} <= chosen.keys():
        chosen = {r: title for r, title in chosen.items() if r not in ("stimulus", "response")}
    if not (chosen.keys() & {"confidence", "rating"} and chosen.keys() & {"correct", "stimulus"}):
        raise InputError(
            f"{path} needs the columns confidence and correct, or stimulus, response and rating. "
            f"It has: {listing(shown)}. Name yours, as in --set confidence=COLUMN "
            "--set correct=COLUMN."
        )
    for role, title in chosen.items():
        if title not in titles:
            raise InputError(
                f"{path} has no column {title!r} (--set {role}). It has: {listing(shown)}."
            )
    return chosen
