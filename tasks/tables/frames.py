"""The layouts in which pandas writes a whole table as one JSON object."""

from typing import Any

from tasks.tables.rows import Dialect


def frame_records(table: Any, dialect: Dialect) -> list[dict[str, Any]] | None:
    """The rows, if `table` is in the orient `split`, `index` or `columns`."""
    if not isinstance(table, dict) or not table:
        return None
    if {"columns", "data"} <= table.keys() <= {"columns", "data", "index"}:
        names, rows = table["columns"], table["data"]
        are_lists = isinstance(rows, list) and all(isinstance(x, list) for x in (names, *rows))
        return (
            [dict(zip(map(str, names), row, strict=False)) for row in rows] if are_lists else None
        )
    if not all(isinstance(inner, dict) for inner in table.values()):
        return None
    first = next(iter(table.values()))
    if not dialect.is_header(list(table)):
        return list(table.values()) if first and dialect.is_header(list(first)) else None
    if any(column.keys() != first.keys() for column in table.values()):
        return None
    return [{name: column[label] for name, column in table.items()} for label in first]
