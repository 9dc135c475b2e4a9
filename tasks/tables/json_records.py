"""JSON and JSON Lines: objects one after another, in a list, or in a list inside an object."""

from collections.abc import Iterator
from typing import Any

from tasks.errors import InputError
from tasks.tables.frames import frame_records
from tasks.tables.json_scanner import Scanner
from tasks.tables.limits import Budget
from tasks.tables.rows import Place, Row, Source, Table, column_name
from tasks.tables.sheets import choose_sheets
from tasks.tables.text import open_text

Entries = list[tuple[Place, Any]]


def read_json(source: Source) -> list[Table]:
    lists = _wrapped_lists(source) if source.path.suffix.lower() == ".json" else {}
    if not lists:
        return [Table(_rows(source))]
    has_header = {name: source.dialect.is_header(list(lists[name][0][1])) for name in lists}
    chosen = choose_sheets(source, has_header, "list")
    return [
        Table((_row(*entry) for entry in lists[name]), name if len(chosen) > 1 else None)
        for name in chosen
    ]


def _rows(source: Source) -> Iterator[Row]:
    with open_text(source) as file:
        scanner = Scanner(source, file)
        while scanner.peek() == "[":
            yield from (_row(*entry) for entry in _entries(scanner, source.name))
        while scanner.peek():
            place, value = source.line(scanner.line), scanner.value()
            is_whole_file = source.path.suffix.lower() == ".json" and not scanner.peek()
            if is_whole_file and (records := frame_records(value, source.dialect)):
                for number, record in enumerate(records, start=1):
                    yield _row(Place(source.name, "record", number), record)
            else:
                yield _row(place, value)


def _entries(scanner: Scanner, name: str) -> Iterator[tuple[Place, Any]]:
    for number, _ in enumerate(scanner.entries("[]"), start=1):
        yield Place(name, "record", number, scanner.line), scanner.value()


def _row(place: Place, record: Any) -> Row:
    if not isinstance(record, dict):
        raise InputError(f"{place}: expected an object, like {{...}}.")
    return Row(place, {column_name(name): value for name, value in record.items()})


def _wrapped_lists(source: Source) -> dict[str, Entries]:
    """The lists of objects in a file like {"version": 1, "data": [...]}, if it is one."""
    names: list[str] = []
    lists: dict[str, Entries] = {}
    budget = Budget()
    warned = len(source.warnings)
    with open_text(source) as file:
        scanner = Scanner(source, file)
        for _ in scanner.entries("{}") if scanner.peek() == "{" else ():
            budget.spend(source.name, rows=1)
            if scanner.peek() != '"':
                raise scanner.invalid("Expecting a name in double quotes")
            names.append(name := scanner.value())
            scanner.take(":")
            if scanner.peek() != "[":
                scanner.value()
                continue
            for place, value in _entries(scanner, f"{source.name}, list {name[:60]!r}"):
                budget.spend(place, rows=1)
                if name in lists or isinstance(value, dict):
                    lists.setdefault(name, []).append((place, value))
        if lists and not scanner.peek() and not source.dialect.is_header(names):
            return lists
    # The file will be opened again, with the same warnings.
    del source.warnings[warned:]
    return {}
