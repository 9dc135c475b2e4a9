"""Read one episode back from the rows that a user has: a frame, or any export's records."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, get_args

from graphs.parsing import as_probability
from graphs.records import Status, Transition
from tasks.errors import InputError

_ADVICE = "Give one episode's rows of Run.transitions, or its records from `arena export`."
_TRUTHS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def read_episode(rows: Any) -> list[Transition]:
    """In the order of their steps, and with just what a reward rests on."""
    if hasattr(rows, "columns") and hasattr(rows, "to_dict"):
        rows = rows.to_dict("records")
    is_several = isinstance(rows, Iterable) and not isinstance(rows, str | bytes | Mapping)
    records = list(rows) if is_several else []
    if not records or not all(isinstance(record, Mapping) for record in records):
        raise InputError(f"The episode is empty, or is no table of transitions. {_ADVICE}")
    # Grouping by episode may have dropped that column.
    if len(names := {str(record.get("episode")) for record in records}) > 1:
        raise InputError(f"These rows are of {len(names)} episodes. {_ADVICE}")
    return sorted(map(_transition, records), key=lambda t: (t.step, t.slot))


def _transition(record: Mapping[str, Any]) -> Transition:
    unused: dict[str, Any] = dict.fromkeys(("episode", "task", "agent", "item", "condition"), "")
    unused |= {"repeat": 0, "factors": {}, "phase": "monitor"}
    values = {}
    for name, read in _COLUMNS.items():
        if name not in record:
            raise InputError(f"The episode has no column {name!r}. {_ADVICE}")
        try:
            values[name] = read(record[name])
        except (ValueError, TypeError, KeyError):
            shown = repr(record[name])[:60]
            raise InputError(f"The column {name!r} cannot hold {shown}. {_ADVICE}") from None
    return Transition(**unused, **values)


def _or_none(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if str(value) in ("", "None", "nan", "<NA>") else read(value)


def _probability(value: Any) -> float:
    if (probability := as_probability(float(value))) is None:
        raise ValueError
    return probability


def _status(value: Any) -> str:
    if value not in get_args(Status):
        raise ValueError
    return str(value)


def _data(value: Any) -> Any:
    """CSV and Parquet hold lists and objects as JSON text."""
    return json.loads(value) if isinstance(value, str) else value


def _messages(value: Any) -> list[dict[str, str]]:
    return [{"role": each["role"], "content": str(each["content"])} for each in _data(value)]


_COLUMNS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("step", "visit", "sample"), int),
    **dict.fromkeys(("node", "actor", "role"), str),
    **dict.fromkeys(("facts", "reading", "sent"), lambda value: dict(_data(value))),
    "status": _status,
    "messages": _messages,
    "confidence": _or_none(_probability),
    "correct": _or_none(lambda value: _TRUTHS[str(value).lower()]),
}
