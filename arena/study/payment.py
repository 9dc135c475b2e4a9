"""What gets a participant paid: the completion code, the return link and the bonus."""

import re
from decimal import ROUND_HALF_UP, Decimal
from urllib.parse import parse_qs, quote, urlsplit

from arena.study.roster import Design
from tasks.errors import InputError

_LONGEST_CODE = 100
_AMOUNT = re.compile(r"([^\d.,+-]{0,10})(\d{1,9}(?:\.\d{1,9})?)([^\d.,+-]{0,10})")
_PLACEHOLDER = re.compile(r"\{(code|participant)\}")


def check_code(code: str) -> None:
    if not (code.strip() and code.isprintable() and len(code) <= _LONGEST_CODE):
        raise InputError(f"--code takes one line of 1 to {_LONGEST_CODE} characters, not {code!r}.")


def check_payment(design: Design, *, has_points: bool) -> None:
    if url := design.return_url:
        if not re.fullmatch(r"https?://[^\s/?#{}]+[^\s{}]*", _PLACEHOLDER.sub("x", url)):
            raise InputError(
                f"--return-url {url!r} must be an address that starts with https:// or http://. "
                "It may hold {code} and {participant}, and no other braces."
            )
        if (code := code_in(url)) and code != design.code:
            raise InputError(
                f"--return-url gives the code {code}, but the study's is {design.code}. "
                "Give the same in both, or write cc={code}."
            )
    if rate := design.bonus_per_point:
        if not (found := _AMOUNT.fullmatch(rate)) or not (found[1] + found[3]).strip():
            raise InputError(
                f"--bonus-per-point takes an amount and its currency, such as £0.01 or '0.01 USD', "
                f"not {rate!r}."
            )
        if not has_points:
            raise InputError(f"--bonus-per-point needs points, and {design.name} has none.")


def code_in(url: str) -> str | None:
    """Prolific's return address holds its completion code."""
    try:
        codes = parse_qs(urlsplit(url).query).get("cc", [])
    except ValueError:
        return None
    return next((code for code in codes if not _PLACEHOLDER.search(code)), None)


def return_link(design: Design, participant: str, code: str) -> str:
    values = {"participant": participant, "code": code}
    return _PLACEHOLDER.sub(lambda found: quote(values[found[1]], safe=""), design.return_url or "")


def bonus(design: Design, points: float | None) -> float | None:
    """It is never below 0."""
    if points is None or not (found := _AMOUNT.fullmatch(design.bonus_per_point)):
        return None
    exact = Decimal(found[2]) * Decimal(max(points, 0))
    return float(exact.quantize(Decimal("0.01"), ROUND_HALF_UP))


def money(design: Design, amount: float) -> str:
    """In the currency of the bonus."""
    return _AMOUNT.sub(lambda found: f"{found[1]}{amount:.2f}{found[3]}", design.bonus_per_point)
