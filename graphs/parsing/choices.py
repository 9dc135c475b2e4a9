"""Tell which of a closed set of choices the words at one place name."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from graphs.parsing.cleaning import plain_text
from graphs.parsing.statements import BECOMES, pattern

HEDGE = (
    r"(?:still|now|actually|indeed|probably|definitely|certainly|clearly|most likely|likely"
    r"|therefore|thus|instead|in fact|again)"
)
_OPEN = r"""[ "'(\[{<⟦]{0,5}+"""
_CLOSE = r"""["')\]}>⟧]{0,3}+"""
CLAUSE_ENDS = pattern(rf"{_CLOSE} ?(?:$|[^\w ])")

_LEAD_IN = pattern(
    rf"(?:I (?:think|believe) (?:it is |it's )?)?(?:{HEDGE},? ){{0,2}}+{_OPEN}"
    rf"(?:(?:option|choice|letter|keep|same(?: as before)?|unchanged)[,:]? {_OPEN})?"
)
_ARTICLE = pattern(r"(?:the|an?) ")
_TEXT_GOES_ON = pattern(r"[\w+#]|['/^-]\w|[.,]\d")
_LETTER_GOES_ON = pattern(r"[\w+#]|-\w\w|'\w|\.\w\.")
# Words that can follow even the letters that are words themselves, "a" and "I".
_SAFE_CONNECTIVE = pattern(r" (?:because|since|with|or|is|confidence|belief|\d{1,3}%?$)(?!\w)")
_CONNECTIVE = pattern(
    r" (?:because|since|as|with|given|at|is|was|seems|and|or|but|which|though|although|instead"
    r"|despite|after|for|based|due|here|now|not|rather|over|anyway|remains|confidence|belief"
    r"|\d{1,3} ?%|\d{1,3}$)(?!\w)"
)
# "(C) because", but not "(C) for the first part and (D) for the second".
_ENCLOSED = re.compile(r"[)\]⟧](?![^.\n]{0,60}\b(?:and|or) \([A-Z]\))")
_GLOSS = pattern(rf"{_CLOSE} ?[.:=-]? ?{_OPEN}")
_JOINT = pattern(
    rf"{_CLOSE}(?:(?P<either>,? \(?(?:or|and/or) (?:(?:maybe|perhaps|possibly|else) )?| ?[/|] ?)"
    r"|,? (?:and|&) |, ?| ?[+-] ?| )"
)
_NEW_CLAUSE = pattern(r" (?!and |or )[a-z]+ ")
_DENIED = pattern(rf"{_CLOSE},? (?:is|was)(?: not\b|n't)")
_DISOWNED = pattern(
    rf"{_CLOSE},? (?:which )?(?:is|was)(?: (?:wrong|incorrect)(?! for )| a mistake|(?: not|n't)"
    r"(?: ?$|[.,!]| (?:correct|right|true|it|(?:the|my|an?) (?:\w+ )?(?:answer|option|choice))\b))"
)
# After "C." or "(C).", an option's text may be the subject of the next sentence.
_NEXT_SENTENCE = pattern(rf"{_CLOSE}(?:\. | - |: )")
_GLOSSED = pattern(r"\w[.:,)]{1,2} |\w [(-]")
_SENTENCE_GOES_ON = pattern(r",? \w")


class Match(NamedTuple):
    label: str | None
    """`None` where the words point to more than one choice."""
    end: int


class _Name(NamedTuple):
    text: str
    lowered: str
    label: str


@lru_cache(maxsize=4096)
def _comparable(option: str) -> str:
    return " ".join(plain_text(option).split()).rstrip(".")


class Choices:
    """A field's labels, each of which may also be named by its option's text."""

    def __init__(self, labels: Sequence[str], texts: Sequence[str]) -> None:
        self._labels = labels
        self._by_exact_text = dict(zip(texts, labels, strict=False))
        self._letters = {label for label in labels if len(label) == 1 and label.isalpha()}
        names = [(_comparable(text), label) for text, label in zip(texts, labels, strict=False)]
        bare = [(_ARTICLE.sub("", name, 1), label) for name, label in names if _ARTICLE.match(name)]
        taken = {name.lower() for name, _ in names}
        names += [(name, label) for name, label in bare if name.lower() not in taken]
        names += [(label, label) for label in labels if label not in self._letters]
        # Longest first, so that "carbon dioxide" is never read as "carbon".
        names.sort(key=lambda entry: -len(entry[0]))
        self._names = [_Name(name, name.lower(), label) for name, label in names if name]

    def named_by(self, value: str) -> str | None:
        """The choice that `value` as a whole stands for."""
        if value in self._labels:
            return value
        if value in self._by_exact_text:
            return self._by_exact_text[value]
        match = self.at(plain_text(value), 0)
        return match.label if match else None

    def text_of(self, label: str) -> str:
        return next((name.text for name in self._names if name.label == label), label)

    def at(self, text: str, position: int) -> Match | None:
        """The choice named at `position`, unless the next words add another or take it back."""
        match = self._single(text, position)
        if match is None or _DISOWNED.match(text, match.end):
            return None
        is_next_sentence = _NEXT_SENTENCE.search(text, position, match.end)
        if _DENIED.match(text, match.end) and not _GLOSSED.search(text, position, match.end):
            return None
        if arrow := BECOMES.match(text, match.end):
            match = self._single(text, arrow.end()) or match
        joint = _JOINT.match(text, match.end)
        other = self._single(text, joint.end()) if joint else None
        if not joint or not other or other.label == match.label:
            return match
        # Not rivals: the confidence in "C, 70", and the new subject in "C, and A is too hot".
        is_remark = is_next_sentence and _SENTENCE_GOES_ON.match(text, other.end)
        listed = not (
            text[joint.end()].isdigit() or is_remark or _NEW_CLAUSE.match(text, other.end)
        )
        numbers = text[match.end - 1].isdigit() and "and" in joint[0]
        return Match(None, other.end) if joint["either"] or listed or numbers else match

    def mentioned_in(self, sentence: str) -> set[str]:
        remaining, labels = sentence.lower(), set()
        for name in self._names:
            if name.lowered in remaining:
                word = rf"(?<!\w){re.escape(name.lowered)}(?!\w)"
                remaining, count = re.subn(word, " ", remaining)
                labels |= {name.label} if count else set()
        return labels

    def _single(self, text: str, position: int) -> Match | None:
        lead_in = _LEAD_IN.match(text, position)
        start = lead_in.end() if lead_in else position
        # An option's own text may begin like a lead-in.
        by_text = self._by_text(text, position) or self._by_text(text, start)
        by_letter = self._by_letter(text, start)
        if by_letter and (not by_text or by_text.end <= by_letter.end):
            return by_letter
        if not by_text and (article := _ARTICLE.match(text, start)):
            return self._by_text(text, article.end())
        return by_text

    def _by_text(self, text: str, start: int) -> Match | None:
        for name in self._names:
            end = start + len(name.text)
            words = text[start:end]
            if words.lower() != name.lowered or _TEXT_GOES_ON.match(text, end):
                continue
            if CLAUSE_ENDS.match(text, end) or _CONNECTIVE.match(text, end):
                alike = [other for other in self._names if other.lowered == name.lowered]
                if len(alike) > 1:
                    alike = [other for other in alike if other.text == words]
                return Match(alike[0].label if len(alike) == 1 else None, end)
        return None

    def _by_letter(self, text: str, start: int) -> Match | None:
        written, end = text[start : start + 1], start + 1
        letter = written.upper()
        if letter not in self._letters or _LETTER_GOES_ON.match(text, end):
            return None
        if named := self._text_after_letter(text, end):
            if named.label in (letter, None):
                return Match(letter, named.end)
            if re.match(r" [^\W\d]", text[end : end + 2]):
                return None if letter in "AI" else Match(None, named.end)
            is_remark = _NEXT_SENTENCE.match(text, end) and _SENTENCE_GOES_ON.match(text, named.end)
            if CLAUSE_ENDS.match(text, named.end) and not (
                is_remark or text.startswith("%", named.end)
            ):
                return Match(None, named.end)
        # Before a noun, "A" is an article, and "B" may begin "B vitamins".
        connective = _SAFE_CONNECTIVE if written in "aiI" else _CONNECTIVE
        stands_alone = CLAUSE_ENDS.match(text, end) or connective.match(text, end)
        is_enclosed = written == letter and _ENCLOSED.match(text, end)
        return Match(letter, end) if stands_alone or is_enclosed else None

    def _text_after_letter(self, text: str, end: int) -> Match | None:
        gloss = _GLOSS.match(text, end)
        # The text may itself begin with a sign or a bracket, so try each possible start.
        for start in range(end + 1, (gloss.end() if gloss else end) + 1):
            if named := self._by_text(text, start):
                return named
        return None
