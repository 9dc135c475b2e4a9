"""Decide the scale of a column of confidence, and stop where that would be a guess."""

from collections.abc import Sequence
from decimal import Decimal

from arena.analysis.trial_tables.cells import Amount, Cell
from tasks.items.tables.rows import Rounded

_LONGEST_RATING_SCALE = 20
_AS_PERCENT = "--set scale=percent if it runs from 0 to 100"
_AS_RATING = "--set scale=rating if only its order counts"


def read_confidence(
    cells: Sequence[Cell], scale: str | None, remarks: list[str]
) -> list[float | None]:
    """Probabilities, unless `scale` is "rating"."""
    amounts = [cell.amount() for cell in cells]
    stated = [(cell, amount) for cell, amount in zip(cells, amounts, strict=True) if amount]
    if rounded := next((cell for cell in cells if isinstance(cell.value, Rounded)), None):
        remarks.append(
            f"{rounded.place}: {rounded.column} is read as the sheet shows it, rounded, which "
            "can change the scores. Give the column the General format to use every digit."
        )
    if scale is None and _is_percent([(c, a.number) for c, a in stated if not a.is_percent]):
        scale = "percent"
        remarks.append(f"{cells[0].place.file}: read {cells[0].column} as percent, 0 to 100.")
    for cell, amount in stated if scale != "rating" else ():
        if not 0 <= _on_scale(amount, scale) <= 1:
            limit = "100%" if amount.is_percent or scale == "percent" else "1"
            raise cell.error(f"which is not between 0 and {limit}. Fix it, or add {_AS_RATING}.")
    return [None if amount is None else _on_scale(amount, scale) for amount in amounts]


def _on_scale(amount: Amount, scale: str | None) -> float:
    if amount.is_percent or scale == "percent":
        # In decimal, so that 33.3% and 0.333 are one value.
        return float(Decimal(repr(amount.number)) / 100)
    return amount.number


def _is_percent(bare: Sequence[tuple[Cell, float]]) -> bool:
    above_one = [(cell, number) for cell, number in bare if number > 1]
    if not above_one:
        return False
    cell, highest = max(above_one, key=lambda pair: pair[1])
    if fraction := next((other for other, number in bare if 0 < number < 1), None):
        raise cell.error(
            f"but {fraction.place.within_file} has {fraction.text()}. Put the column on one "
            f"scale, or add {_AS_PERCENT}, or {_AS_RATING}."
        )
    if highest <= _LONGEST_RATING_SCALE:
        raise cell.error(f"its highest value. Add {_AS_RATING}, or {_AS_PERCENT}.")
    return True
