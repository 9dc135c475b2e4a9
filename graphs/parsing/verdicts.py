"""Read a judge's verdict. One that wavers is no verdict."""

import re
from itertools import chain, islice

from graphs.parsing.standing import CORRECTION
from graphs.parsing.statements import Statement, backwards, pattern, starts_line

_MOST_LABELS = 50
_RIGHT, _WRONG = "correct|right|true|yes", "incorrect|wrong|false|no"
_VERDICT = pattern(
    rf"[^\w\n]{{0,8}}+(?:(?:the|this) answer is |it(?:'s| is) )?"
    rf"(?P<negated>not )?(?:(?P<right>{_RIGHT})|{_WRONG})\b(?! ?(?:\?|/|or\b|answers?\b))"
)
_VERDICT_LABEL = pattern(r"\b(?:verdict|grade)(?: ?[:=-]| is:?|(?=\n))\s{0,3}+")
_DOUBT = pattern(r"\b(?:partial\w*|partly|in part|incorrect)\b")
_ANY_VERDICT = pattern(r"\b(?:(?P<wrong>incorrect|wrong|not (?:correct|right))|correct)\b")


def verdict_in(words: str) -> str | None:
    """The verdict with which `words` begin."""
    found = _VERDICT.match(words)
    if found is None or (found["negated"] and not found["right"]):
        return None
    return "correct" if found["right"] and not found["negated"] else "incorrect"


def verdict_statements(text: str) -> list[Statement]:
    """The last labelled verdict, or else a line that is just one, or else the opening words."""
    # One in the middle of a line may be quoted from the answer.
    labels = list(islice(backwards(_VERDICT_LABEL, text), _MOST_LABELS))
    formal = (label for label in labels if starts_line(text, label.start()))
    label = next(chain(formal, labels), None)
    last_line = text.rfind("\n") + 1
    is_lone = _VERDICT.fullmatch(re.sub(r"\W+$", "", text[last_line:][:100]))
    start = label.end() if label else last_line if is_lone else 0
    said = text[start : start + 1000]
    verdict = None if said.startswith("<") else verdict_in(said)
    if verdict == "correct" and _DOUBT.search(said.partition("\n")[0]):
        verdict = None
    if rethought := CORRECTION.search(said, 3):
        later = {bool(word["wrong"]) for word in _ANY_VERDICT.finditer(said, rethought.end())}
        verdict = None if (verdict == "correct") in later else verdict
    return [Statement(start, start + len(said), verdict, formal=True)]
