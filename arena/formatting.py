"""Money, durations and scores as text."""

import math
from collections.abc import Sequence


def dollars(amount: float) -> str:
    """In cents, or with three significant digits where cents would say too little."""
    if amount >= 1 or amount < 1e-9:
        return f"${abs(amount):,.2f}"
    whole, _, digits = f"{amount:.{2 - math.floor(math.log10(amount))}f}".partition(".")
    return f"${whole}.{digits.rstrip('0'):0<2}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(math.ceil(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def figure(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 2) + 0.0:.2f}"


def signed(value: float | None) -> str:
    return "-" if value is None else f"{value:+z.2f}"


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{figure(low)} to {figure(high)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(words: Sequence[str], most: int | None = None) -> str:
    """As "a, b and c", or beyond `most` as "a, b and 5 others"."""
    if most is not None and len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} others"]
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last
