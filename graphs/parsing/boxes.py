r"""Find what stands in \boxed{}, in a reply or in a worked solution."""

import re

_BRACE = re.compile(r"(?P<box>\\(?:boxed|fbox|framebox)\s{0,9})?\{|\}|\\[{}\\]")
_NAME = r"(?<![\w\\^+/-])[a-zA-Z](?:_\w|_\{\w\})? ?= ?"
_SIGN = r"(?:(?<![^\s=(])(?<![\d)}] )-|(?<==) ?- ?|(?:\\pm|±) ?)"
_FACTOR = (
    r"(?: ?(?:\\pi(?![a-z])|π|%|(?<! )i\b|\\sqrt\{\w{1,9}\}|√\d{1,9}|\u00d7 ?10\^\{?-?\d{1,3}\}?)"
    r"| {1,2}(?:thousand|[mb]illion)\b|/\d{1,9}|\^\d|\^\{\d{1,9}\}){0,3}+"
)
_PART = re.compile(rf"(?P<name>{_NAME})?(?P<value>{_SIGN}?⟦(?P<inside>[^⟦⟧]{{1,1000}}+)⟧{_FACTOR})")
_JOINT = (
    r"(?:\n(?:[-*]|\d[.)]|\([a-z]\)) |[\s$,;]|\\[][(),; ]|\\q?quad|\b(?:and|or)\b"
    r"|\\text\{ ?(?:and|or) ?\}){1,20}+"
)
_UNNAMED = re.sub(r"\?P<\w+>", "?:", _PART.pattern)
BOXES = re.compile(rf"{_UNNAMED}(?:{_JOINT}{_UNNAMED}){{0,20}}+")
"""Boxes side by side are the parts of one answer, or a hedge between two."""


def mark_boxes(text: str) -> str:
    """Braces nest to any depth, which no regular expression can follow."""
    # A string of brackets need not be balanced.
    text = re.sub(r"\\boxed\{([ ()\[\]{}<>\\]{1,200})\}", r"⟦\1⟧", text)
    parts: list[str] = []
    opened: list[int | None] = []
    position = 0
    for brace in _BRACE.finditer(text):
        parts += text[position : brace.start()], brace[0]
        position = brace.end()
        if brace["box"] or brace[0] == "{":
            opened.append(len(parts) - 1 if brace["box"] else None)
        elif brace[0] == "}" and opened and (box := opened.pop()) is not None:
            parts[box], parts[-1] = "⟦", "⟧"
    return "".join(parts) + text[position:]


def _parts(boxes: str) -> list[re.Match[str]]:
    parts = list(_PART.finditer(boxes))
    is_repeated = "\n" in boxes and len({part[0] for part in parts}) == 1
    return parts[:1] if is_repeated else parts


def _joint(boxes: str) -> str:
    between = _PART.sub("", boxes)
    return next((f" {word} " for word in ("or", "and") if word in between), ", ")


def boxed_answer(boxes: str) -> str:
    """What a match of `BOXES` says, with any sign or factor that touches a box."""
    parts = _parts(boxes)
    said = _joint(boxes).join(part[0 if parts[1:] else "value"] for part in parts)
    return " ".join(re.sub("[⟦⟧]", "", said).split())


def boxed_key(solution: str) -> str:
    """A solution's last boxes as written. By the data sets' convention, they hold all the key."""
    marked = re.sub(r"\\boxed\s([^$\n{⟦]{1,100}+)(?=\$)", r"⟦\1⟧", mark_boxes(solution))
    *_, last = "", *BOXES.findall(marked)
    if re.search(r"⟦|\\boxed", marked[marked.rfind(last) + len(last) :]):
        return ""  # The last box is empty or never closed.
    parts = _parts(last)
    names = {part["name"].strip("= ") for part in parts if part["name"]}
    # With no variable, "or" may join two forms of one value.
    joint = " or " if _joint(last) == " or " and not names else ", "
    return joint.join((p["name"] or "") * (len(names) > 1) + p["inside"].strip() for p in parts)
