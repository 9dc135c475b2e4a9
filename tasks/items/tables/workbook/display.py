"""Write a cell's number, date or truth value as its format shows it."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from tasks.items.tables.rows import Number, Rounded

_FORMAT_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|y+|m+|d+|h+|s+(?:\.0+)?'
    r"|(?:[#0]+ )?[#?]+/(?:[#?]+|\d+)|\.?[#0?][#0?,]*(?:\.[#0?]*,*)?(?:e[+-]0+)?|.",
    re.IGNORECASE | re.DOTALL,
)
_DIGITS = re.compile(r"\.?[#0?]")
_LONGEST_FORMAT = 255
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)
# These follow the settings of the reader's computer, so the file does not say how they look.
_LOCAL_DATES = ("mm-dd-yy", "m/d/yy h:mm", "General")


def displayed(value: object, code: str) -> str:
    code = code if len(code) <= _LONGEST_FORMAT else "General"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, code)
    if isinstance(value, date | time | timedelta) and code not in _LOCAL_DATES:
        return _moment(value, _sections(code)[0])
    return str(value).removesuffix(" 00:00:00")


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    """The tokens for positive numbers, then any for negative ones and for zero."""
    sections: list[list[str]] = [[]]
    for token in _FORMAT_TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in '"\\':
        return token[1:].removesuffix('"')
    return "" if token[0] in "[_*" else token


def _number(value: float, code: str) -> str:
    # Spreadsheets keep 15 digits, which hides the noise in 0.1 + 0.2.
    exact = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    general = f"{exact:f}" if abs(exact.adjusted()) < 21 else f"{exact:E}"
    sections = _sections(code)
    has_own_sign = value < 0 and len(sections) > 1
    tokens = sections[1 if has_own_sign else 0]
    slots = [t for t in tokens if _DIGITS.match(t) or t.lower() == "general"]
    if code == "General" or not slots or re.search(r"\[[<>=]", code):
        return Number(general)
    size = _EXACT.scaleb(abs(exact), 2 * tokens.count("%"))
    if len(slots) == 1:
        texts = [general.lstrip("-") if slots[0].isalpha() else _digits(size, slots[0])]
    elif set("".join(slots)) <= set("0#") and size == int(size):
        texts = _spread(int(size), slots)
    else:
        return Number(general)
    digits = "".join(texts)
    shown = "".join(texts.pop(0) if t in slots else _literal(t) for t in tokens).strip()
    # A format may show the sign by colour alone, or by brackets.
    if value < 0 and "-" not in "".join(_literal(t) for t in tokens if t not in slots):
        shown = "-" + (shown.replace("(", "").replace(")", "") if has_own_sign else shown)
    is_plain = re.fullmatch(r"[\d,.]+", digits)
    return Rounded(shown) if is_plain and Decimal(digits.replace(",", "")) != size else shown


def _spread(number: int, slots: list[str]) -> list[str]:
    """Digits over several groups, as in 000-0000."""
    digits = str(number).zfill(sum(slot.count("0") for slot in slots))
    groups: list[str] = []
    for slot in reversed(slots[1:]):
        digits, group = digits[: -len(slot)], digits[-len(slot) :]
        groups.insert(0, group)
    return [digits, *groups]


def _digits(size: Decimal, pattern: str) -> str:
    if "/" in pattern:
        return _fraction(size, pattern)
    pattern, scientific, exponent = pattern.upper().partition("E")
    if scientific:
        power = size.adjusted() if size else 0
        return f"{_digits(size.scaleb(-power), pattern)}E{power:+0{len(exponent)}}"
    bare = pattern.rstrip(",")
    size = _EXACT.scaleb(size, -3 * (len(pattern) - len(bare)))
    before, _, after = bare.partition(".")
    whole, _, part = f"{_EXACT.quantize(size, Decimal(1).scaleb(-len(after))):f}".partition(".")
    whole = f"{int(whole):,}" if "," in before else whole.zfill(before.count("0"))
    part = part.rstrip("0").ljust(after.count("0"), "0")
    return f"{whole}.{part}" if part else whole


def _fraction(size: Decimal, pattern: str) -> str:
    below = pattern.partition("/")[2]
    if below.isdigit() and int(below):
        denominator = int(below)
    else:
        denominator = Fraction(size).limit_denominator(10 ** len(below) - 1).denominator
    numerator = round(size * denominator)
    whole, rest = divmod(numerator, denominator) if " " in pattern else (0, numerator)
    return " ".join([str(whole)] * bool(whole) + [f"{rest}/{denominator}"] * bool(rest)) or "0"


def _moment(value: date | time | timedelta, tokens: list[str]) -> str:
    start = datetime(1899, 12, 31)
    if isinstance(value, timedelta):
        moment = start + value
    elif isinstance(value, time):
        moment = datetime.combine(start, value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    codes = [token.lower() for token in tokens]
    hour = (moment.hour % 12 or 12) if "am/pm" in codes else moment.hour
    elapsed = int((moment - start).total_seconds())
    numbers = {"d": moment.day, "h": hour, "m": moment.month, "s": moment.second}
    totals = {"h": elapsed // 3600, "m": elapsed // 60, "s": elapsed}
    words = {"mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A", "am/pm": "%p"}
    units = [(index, c.lstrip("[")[:1]) for index, c in enumerate(codes) if _is_unit(c)]
    # "m" is the minute after an hour or before a second, and otherwise the month.
    minutes = {
        index
        for n, (index, unit) in enumerate(units)
        if unit == "m"
        and ((n and units[n - 1][1] == "h") or "s" in dict(units[n : n + 2]).values())
    }

    def show(index: int, code: str) -> str:
        if code in words:
            return moment.strftime(words[code])
        if not _is_unit(code):
            return _literal(tokens[index])
        if code[0] == "[":
            return f"{totals[code[1]]:0{len(code) - 2}}"
        if code[0] == "y":
            return str(moment.year)[-2 if len(code) <= 2 else 0 :]
        code, point, places = code.partition(".")
        number = moment.minute if index in minutes else numbers[code[0]]
        return f"{number:0{min(len(code), 2)}}{point}" + f"{moment.microsecond:06}"[: len(places)]

    return "".join(show(index, code) for index, code in enumerate(codes)).strip()


def _is_unit(code: str) -> bool:
    return bool(re.fullmatch(r"[ymdhs]+(?:\.0+)?|\[[hms]+\]", code))
