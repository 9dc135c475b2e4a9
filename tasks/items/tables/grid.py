"""Find the header among rows of cells, and name the cells below it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from tasks.errors import InputError
from tasks.items.tables.rows import Dialect, Place, Row, Source, column_name

HEADER_WITHIN = 20

Cells = tuple[Place, list[str]]


def untitled(number: int) -> str:
    """The name of a column that has no title, counted from 1."""
    return f"column_{number}"


def find_header(rows: Iterable[Sequence[str]], dialect: Dialect) -> int | None:
    top = enumerate(islice(rows, HEADER_WITHIN))
    return next((index for index, cells in top if dialect.is_header(cells)), None)


def named_rows(source: Source, grid: Iterator[Cells]) -> Iterator[Row]:
    """`grid` has no empty rows."""
    top = list(islice(grid, HEADER_WITHIN))
    header = find_header((cells for _, cells in top), source.dialect)
    if header is None:
        # pandas numbers the columns of a table that had no header.
        is_numbered = bool(top) and _are_column_numbers(top[0][1])
        for place, cells in chain(top[is_numbered:], grid):
            yield Row(place, {untitled(n): cell for n, cell in enumerate(cells, 1)}, False)
        return
    header_place, titles = top[header]
    if full := [place for place, cells in top[:header] if _filled(cells) >= _filled(titles)]:
        source.warnings.append(
            f"{full[0]}: skipped, as it is above the header ({header_place.within_file})."
        )
    yield from _under_header(source, top[header], chain(top[header + 1 :], grid))


def _are_column_numbers(cells: Sequence[str]) -> bool:
    titles = cells[1:] if not cells[0] else cells
    return len(titles) > 2 and all(title == str(number) for number, title in enumerate(titles))


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _under_header(source: Source, header: Cells, grid: Iterable[Cells]) -> Iterator[Row]:
    header_place, titles = header
    names = [column_name(title) or untitled(n) for n, title in enumerate(titles, 1)]
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{header_place}: two columns are called {name[:60]!r}. Rename one.")
    # Untitled columns before the first title are a margin or an index.
    first = next(index for index, title in enumerate(titles) if title)
    blanks = [index for index, title in enumerate(titles) if not title and index > first]
    stray: Place | None = None
    longer: Place | None = None
    any_fits = False
    for place, cells in grid:
        if any(cells[len(names) :]):
            fix = "Give every column a title"
            if place.unit == "line":
                fix = "Put quotes around text that holds the separator"
            raise InputError(f"{place}: {len(cells)} cells under {len(names)} columns. {fix}.")
        if cells == titles:
            continue
        if len(cells) > len(names):
            longer = longer or place
        else:
            any_fits = True
        if not stray and any(cells[index] for index in blanks if index < len(cells)):
            stray = place
        yield Row(place, dict(zip_longest(names, cells[: len(names)], fillvalue="")))
    if stray:
        source.warnings.append(f"{stray}: has text in a column with no title. Check the row.")
    if longer and any_fits:
        source.warnings.append(
            f"{longer}: has more separators than the header. If one is part of a text, "
            "put quotes around that text."
        )
