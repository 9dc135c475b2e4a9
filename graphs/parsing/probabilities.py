"""Parse a probability, such as a confidence: "85%", "0.85", "8 out of 10", "85% sure"."""

import re
from collections.abc import Iterator
from functools import cache

from graphs.parsing.statements import (
    ARROW,
    Statement,
    is_own,
    label_pattern,
    last_first,
    mentions_another,
    most_recent,
    starts_line,
)

_DIGITS = r"(?:\d{1,9}+(?:[.,]\d{1,30}+)?+|\.\d{1,30}+)"
_PERCENT = r" ?(?:%|percent\b|per cent\b)"
_ROUGHLY = (
    r"(?:(?:about|around|approximately|approx\.|roughly|only|just|now|still|maybe|I'd say) ){0,2}+"
)
_IN_WORDS = r"(?:(?:[a-z]{1,12} ){0,2}(?:high|low|medium|moderate)(?: ?\(| - |, ))?"
_AMOUNT = re.compile(
    rf"""["'(\[⟦]?{_ROUGHLY}{_IN_WORDS}[~≈]? ?(?P<number>-?{_DIGITS})"""
    rf"(?:(?P<percent>{_PERCENT})| ?(?:/|out of) ?(?P<whole>{_DIGITS})%?)?+",
    re.IGNORECASE,
)
_UNFINISHED_OR_RANGE = re.compile(
    r"\w|[.,]\d| ?/(?! ?[a-z])| out(?: of?)?$| ?(?:-|to|or) ?\d{1,3}+(?! ?[a-z])", re.IGNORECASE
)
_AMENDED = re.compile(
    r"[ .,-]{1,5}(?:(?:actually|no|wait|or rather|make that),? ){1,3}", re.IGNORECASE
)
# A sum that is written out counts only for its result.
_WORKING = re.compile(
    r"[(\[ ]{0,4}+[\d.]{1,12}+%?(?= ?(?:[*\u00d7\u00b7+] ?[\d(.]|x \d|/ ?\(|/ ?[\d.]{1,12}+ ?[=≈]))"
    r"(?P<result>[-+*/x\u00d7\u00b7=≈()\[\]\d.% ]{1,150}[=≈] ?)?"
)
_SCALE = re.compile(r"(\d{1,3})(?:\.0)?%? ?(?:-|to) ?(\d{1,3})|(?:out of|/) ?(\d{1,3})|(%)")
_SCALE_AFTER = re.compile(r" \(?(?:on a scale (?:of|from) [\d. to-]{3,10}|out of \d{1,3})")
_SURE = re.compile(
    rf"(?<![\w.,/-])(?P<amount>{_DIGITS}(?:{_PERCENT}| ?(?:/|out of) ?{_DIGITS})?) "
    r"(?:sure|confident|certain|positive|certainty|confidence(?! ?[:=]| interval| level)"
    r"|(?:chance|probability) that (?:the|my) answer is(?! wrong| incorrect| not))\b",
    re.IGNORECASE,
)
_RANGE_BEFORE = re.compile(
    r"\d%? (?:to|or|and|-) $|(?:\bnot|n't|never|(?:hard|impossible) to) (?:\w+ )?$"
)
_LISTED_OPTION = re.compile(r"^\(?[A-Z][.)] ", re.MULTILINE)
# "C, 70" and "Answer: C (70%)": one number after a lone letter.
_AFTER_LETTER = re.compile(
    r"^(?:(?:final )?answer ?: ?)?\(?[a-z]\)?"
    rf"(?:(?: ?[,;|] ?|\n|(?<![.)]) )(?P<plain>{_DIGITS}%?)"
    rf"|[.)]?(?: [a-z ]{{1,40}}?)?[ ,(-]{{1,3}}(?P<marked>{_DIGITS} ?%))"
    r"\)?\.?$",
    re.IGNORECASE | re.MULTILINE,
)


@cache
def _label_cue(name: str) -> re.Pattern[str]:
    label = "(?:confidence|certainty|conf)" if name == "confidence" else label_pattern(name)
    return re.compile(
        rf"(?<![a-z]){label}(?![a-z])(?:[ _](?:level|score|rating|percentage))?"
        r"(?P<topic> (?:in|that|for) [a-z' ]{1,50}?)??"
        r"(?: ?[(\[](?P<scale>[^()\[\]\n]{1,60}+)[)\]]| %| from 0 to 100)?[\"']?"
        r"(?:(?P<label> ?[:=≈]\s{0,3}+| - |\n{1,2}+)"
        r"|(?: (?:now|still|has))? (?:is|of|at|to|remains(?: at)?|stays(?: at)?|would be"
        r"|(?:drop|fall|fell|ris|rose|increas|decreas|go)[a-z]{0,4}(?: up| down)?"
        r"(?: from [\d.]{1,6}%?)? to|from [\d.]{1,6}%? to(?! 100:)):? "
        r"(?!right|correct|wrong)"
        r"| (?=[\d.~]))",
        re.IGNORECASE,
    )


def probability_statements(text: str, name: str, *, only_field: bool) -> list[Statement]:
    """The latest statements of the field `name`, in order, with values from 0 to 1."""
    statements = most_recent(_labelled(text, name))
    if name == "confidence":
        statements += most_recent(_in_prose(text))
        statements = statements or most_recent(_after_a_letter(text))
    if only_field and _AMOUNT.fullmatch(text):
        statements = [Statement(0, len(text), _amount(text, 0)[0])]
    return sorted(statements, key=lambda statement: statement.start)


def _labelled(text: str, name: str) -> Iterator[Statement]:
    for cue in last_first(_label_cue(name), text):
        start = cue.start()
        value, end = _amount(text, cue.end(), cue["scale"] or "")
        if end > cue.end():
            # A belief is about the first answer by definition. A confidence is not.
            about = f"{cue['topic'] or ''} {cue['scale'] or ''}".partition(" after ")[0]
            elsewhere = name == "confidence" and mentions_another(about)
            # "Confidence in A" may rate an option that was not chosen.
            on_option = re.fullmatch(r" \w+ (?:option )?\w", cue["topic"] or "")
            labelled = bool(cue["label"]) and starts_line(text, start) and not on_option
            yield Statement(start, end, value, not elsewhere and is_own(text, start), labelled)


def _in_prose(text: str) -> Iterator[Statement]:
    for cue in last_first(_SURE, text):
        start = cue.start()
        vague = _RANGE_BEFORE.search(text[max(0, start - 20) : start])
        # Without a unit, the number in "option 2 confidence" is not a confidence.
        if not vague and not (cue["amount"].isdigit() and cue[0].lower().endswith("confidence")):
            yield Statement(start, cue.end(), _amount(text, start)[0], is_own(text, start))


def _after_a_letter(text: str) -> Iterator[Statement]:
    # In a list of options, the number in "C. 20%" is the option's text.
    is_list = len(_LISTED_OPTION.findall(text)) > 1
    for line in last_first(_AFTER_LETTER, text):
        if is_list and _LISTED_OPTION.match(text, line.start()):
            continue
        start = line.start(line.lastgroup or 0)
        yield Statement(start, line.end(), _amount(text, start)[0], is_own(text, line.start()))


def _amount(text: str, position: int, scale: str = "") -> tuple[float | None, int]:
    """The probability written at `position`, and where it ends."""
    if working := _WORKING.match(text, position):
        if not working["result"]:
            return None, working.end()
        position = working.end()
    amount = _AMOUNT.match(text, position)
    if amount is None:
        return None, position
    if arrow := ARROW.match(text, amount.end()) or _AMENDED.match(text, amount.end()):
        amount = _AMOUNT.match(text, arrow.end()) or amount
    end = amount.end()
    after = text[end : end + 40]
    if _UNFINISHED_OR_RANGE.match(after) or (amount["number"] == "0" and after in (".", ",")):
        return None, end
    if trailing := _SCALE_AFTER.match(after):
        scale = trailing[0]
    whole = _scale_maximum(amount, scale)
    if not whole:
        return None, end
    value = round(_number(amount["number"]) / whole, 12)
    return (abs(value) if 0 <= value <= 1 else None), end


def _scale_maximum(amount: re.Match[str], scale: str) -> float | None:
    """The number that stands for certainty, or `None` where that is unclear."""
    if re.fullmatch(r"[1-9]\d*,\d{3}", amount["number"]):
        return None  # The comma may mark thousands.
    if amount["percent"]:
        return 100
    if amount["whole"]:
        return _number(amount["whole"])
    stated = _SCALE.search(scale)
    top = int(stated[2] or stated[3] or 100) if stated else 100
    if top != 100:
        return top
    if amount["number"] == "1":
        return None
    return 1 if _number(amount["number"]) <= 1 else 100


def _number(digits: str) -> float:
    return float(digits.replace(",", "."))
