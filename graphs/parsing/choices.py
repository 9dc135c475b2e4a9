"""Parse a multiple-choice answer.

`ChoiceMatcher` tells which choice the words at one position name. `choice_statements` finds the
positions: after a label, in prose, or on a line of their own.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from graphs.parsing.cleaning import plain_text
from graphs.parsing.statements import (
    ARROW,
    NO_ANSWER,
    Statement,
    allow_hypothetical,
    boxed_statement,
    is_own,
    label_pattern,
    last_first,
    most_recent,
    pattern,
    sentence_before,
    starts_line,
    withdrawal,
)

_OPEN = r"""[ "'(\[{<⟦]{0,5}+"""
_CLOSE = r"""["')\]}>⟧]{0,3}+"""
_CLAUSE_ENDS = pattern(rf"{_CLOSE} ?(?:$|[^\w ])")

_LEAD_IN = pattern(
    r"(?:I (?:think|believe) (?:it is |it's )?)?(?:{hedge},? ){0,2}+"
    rf"{_OPEN}(?:(?:option|choice|letter|keep|same(?: as before)?|unchanged)[,:]? {_OPEN})?"
)
_ARTICLE = pattern(r"(?:the|an?) ")
_TEXT_GOES_ON = pattern(r"[\w+#]|['/^-]\w|[.,]\d")
_LETTER_GOES_ON = pattern(r"[\w+#]|-\w\w|'\w|\.\w\.")
# Words that can follow even the letters that are words themselves, "a" and "I".
_SAFE_CONNECTIVE = pattern(r" (?:because|since|with|or|is|confidence|belief|\d{1,3}%?$)(?!\w)")
_CONNECTIVE = pattern(r" {after_choice}(?!\w)")
# "(C) because", but not "(C) for the first part and (D) for the second".
_ENCLOSED = re.compile(r"[)\]⟧](?![^.\n]{0,60}\b(?:and|or) \([A-Z]\))")
_BEFORE_OPTION_TEXT = pattern(rf"{_CLOSE} ?[.:=-]? ?{_OPEN}")
_CONJUNCTION = pattern(
    rf"{_CLOSE}(?:(?P<either>,? \(?(?:or|and/or) (?:(?:maybe|perhaps|possibly|else) )?| ?[/|] ?)"
    r"|,? (?:and|&) |, ?| ?[+-] ?| )"
)
_NEW_CLAUSE = pattern(r" (?!and |or )[a-z]+ ")
_DENIED = pattern(rf"{_CLOSE},? (?:is|was)(?: not\b|n't)")
_REJECTED = pattern(
    rf"{_CLOSE},? (?:which )?(?:is|was)(?: (?:wrong|incorrect)(?! for )| a mistake|(?: not|n't)"
    r"(?: ?$|[.,!]| (?:correct|right|true|it|(?:the|my|an?) (?:\w+ )?(?:answer|option|choice))\b))"
)
# After "C." or "(C).", an option's text may be the subject of the next sentence.
_NEXT_SENTENCE = pattern(rf"{_CLOSE}(?:\. | - |: )")
_WITH_TEXT = pattern(r"\w[.:,)]{1,2} |\w [(-]")
_SENTENCE_GOES_ON = pattern(r",? \w")


class ChoiceMatch(NamedTuple):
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


class ChoiceMatcher:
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

    def at(self, text: str, position: int) -> ChoiceMatch | None:
        """The choice named at `position`, unless the next words add another or take it back."""
        match = self._single(text, position)
        if match is None or _REJECTED.match(text, match.end):
            return None
        is_next_sentence = _NEXT_SENTENCE.search(text, position, match.end)
        if _DENIED.match(text, match.end) and not _WITH_TEXT.search(text, position, match.end):
            return None
        if arrow := ARROW.match(text, match.end):
            match = self._single(text, arrow.end()) or match
        conjunction = _CONJUNCTION.match(text, match.end)
        other = self._single(text, conjunction.end()) if conjunction else None
        if not conjunction or not other or other.label == match.label:
            return match
        # Only one choice is named in "C, 70" and in "C, and A is too hot".
        is_remark = is_next_sentence and _SENTENCE_GOES_ON.match(text, other.end)
        is_number = text[conjunction.end()].isdigit()
        listed = not (is_number or is_remark or _NEW_CLAUSE.match(text, other.end))
        numbers = text[match.end - 1].isdigit() and "and" in conjunction[0]
        return ChoiceMatch(None, other.end) if conjunction["either"] or listed or numbers else match

    def mentioned_in(self, sentence: str) -> set[str]:
        remaining, labels = sentence.lower(), set()
        for name in self._names:
            if name.lowered in remaining:
                word = rf"(?<!\w){re.escape(name.lowered)}(?!\w)"
                remaining, count = re.subn(word, " ", remaining)
                labels |= {name.label} if count else set()
        return labels

    def _single(self, text: str, position: int) -> ChoiceMatch | None:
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

    def _by_text(self, text: str, start: int) -> ChoiceMatch | None:
        for name in self._names:
            end = start + len(name.text)
            words = text[start:end]
            if words.lower() != name.lowered or _TEXT_GOES_ON.match(text, end):
                continue
            if _CLAUSE_ENDS.match(text, end) or _CONNECTIVE.match(text, end):
                alike = [other for other in self._names if other.lowered == name.lowered]
                if len(alike) > 1:
                    alike = [other for other in alike if other.text == words]
                return ChoiceMatch(alike[0].label if len(alike) == 1 else None, end)
        return None

    def _by_letter(self, text: str, start: int) -> ChoiceMatch | None:
        written, end = text[start : start + 1], start + 1
        letter = written.upper()
        if letter not in self._letters or _LETTER_GOES_ON.match(text, end):
            return None
        if named := self._text_after_letter(text, end):
            if named.label in (letter, None):
                return ChoiceMatch(letter, named.end)
            if re.match(r" [^\W\d]", text[end : end + 2]):
                return None if letter in "AI" else ChoiceMatch(None, named.end)
            is_remark = _NEXT_SENTENCE.match(text, end) and _SENTENCE_GOES_ON.match(text, named.end)
            is_percent = text.startswith("%", named.end)
            if _CLAUSE_ENDS.match(text, named.end) and not (is_remark or is_percent):
                return ChoiceMatch(None, named.end)
        # Before a noun, "A" is an article, and "B" may begin "B vitamins".
        connective = _SAFE_CONNECTIVE if written in "aiI" else _CONNECTIVE
        stands_alone = _CLAUSE_ENDS.match(text, end) or connective.match(text, end)
        is_enclosed = written == letter and _ENCLOSED.match(text, end)
        return ChoiceMatch(letter, end) if stands_alone or is_enclosed else None

    def _text_after_letter(self, text: str, end: int) -> ChoiceMatch | None:
        gap = _BEFORE_OPTION_TEXT.match(text, end)
        # The text may itself begin with a sign or a bracket, so try each possible start.
        for start in range(end + 1, (gap.end() if gap else end) + 1):
            if named := self._by_text(text, start):
                return named
        return None


# Where a reply picks a choice


_SEPARATOR = r"(?: ?[:=]\s{0,3}+| ?-+>? |\n{1,2}+)"
_PROSE_CUE = pattern(r"\b{before_choice}|(?=⟦)")
_ENDORSED = pattern(
    r" is (?:still |indeed )?(?:correct|right|(?:the|my) (?:\w{1,10} )?(?:answer|choice|option))"
    r"(?= ?$|[.,;!]| because| since| with| \()"
)
_PHRASE_START = pattern(r"(?s:.*)(?:^|[.,;:!] |\b(?:so|that|think|believe|but|therefore|thus) )")
_ABOUT_THE_ANSWER = pattern(r"(?:confidence|belief|probability|reason\w*) \w{2,4} (?:\w+ ){0,2}\Z")
_KEPT = pattern(r"\b(?:keep|keeping|maintain|by|with|final) (?:\w+ ){0,2}\Z")
_RATED = pattern(r" (?:\d|with|because|confidence)")
_NEGATION = pattern(
    r"\b(?:not|no|never|neither|nor|none|cannot|except|between|unsure|wrong|incorrect)\b|n't\b|\?"
)
_COPULA = pattern(r"\b(?:is|are|was|were|it's)(?: called)?(?: indeed)? ")
# Words in brackets, where a letter is expected.
_NOT_AN_OPTION = pattern(r"\((?!x\))[^()\n]{1,80}+\)\.?$")
_LINE = pattern(r"^[^\n]++")
_SHORT_REPLY = 300


def choice_statements(text: str, name: str, choices: ChoiceMatcher) -> list[Statement]:
    """The latest statements of the field `name`, in order."""
    statements = most_recent(_labelled(text, name, choices))
    if name == "answer":
        statements += most_recent(_in_prose(text, choices)) + most_recent(_endorsed(text, choices))
    if not any(statement.own for statement in statements):
        statements += _bare(text, choices)
    if not statements and len(text) <= _SHORT_REPLY:
        statements += _in_a_sentence(text, 0, len(text), choices)
    statements = sorted(allow_hypothetical(statements), key=lambda statement: statement.start)
    if name == "answer":
        statements += withdrawal(text, statements, choices.text_of)
    return statements


@cache
def _label_cue(name: str) -> re.Pattern[str]:
    return pattern(
        rf"(?<![a-z]){label_pattern(name)}(?: ?[(\[][^()\[\]\n]{{2,40}}+[)\]])?[\"']?"
        rf"(?:(?P<label>{_SEPARATOR})"
        r"|(?: to (?:the|this|your) question| here)?(?: {hedge})?"
        r" (?:is|remains|stays|(?:must|should|would|will|has to|seems to|appears to) be)\b"
        rf"(?:{_SEPARATOR}|,? ?(?:\.\.\. ?)?)"
        r"| (?:is|was) (?:correct|right): "
        r"|(?P<loose>(?: of|,)? ))"
    )


def _labelled(text: str, name: str, choices: ChoiceMatcher) -> Iterator[Statement]:
    for cue in last_first(_label_cue(name), text):
        start, value_start = cue.span()
        if match := choices.at(text, value_start):
            in_passing = cue["loose"] and not _is_a_pick(text, start, match.end)
            if not (in_passing or _ABOUT_THE_ANSWER.search(text[max(0, start - 40) : start])):
                labelled = bool(cue["label"]) and starts_line(text, start)
                yield Statement(start, match.end, match.label, is_own(text, start), labelled)
        elif cue["label"] and not _is_blank(text, value_start, name) and starts_line(text, start):
            line = text[value_start : value_start + _SHORT_REPLY].partition("\n")[0]
            found = _in_a_sentence(text, value_start, value_start + len(line), choices)
            # "Answer: changed on a second reading" is a remark. "Answer: no idea" withdraws.
            withdraws = ":" in cue["label"] and (line.count(" ") < 3 or _NEGATION.search(line))
            if found or withdraws:
                value = found[0].value if found else None
                yield Statement(start, value_start, value, is_own(text, start), labelled=True)
        elif not cue["label"] and _gives_none(text, value_start, has_verb=not cue["loose"]):
            concludes = sentence_before(text, start).endswith(("so the ", "therefore the "))
            yield Statement(start, value_start, None, is_own(text, start), labelled=concludes)


def _gives_none(text: str, position: int, *, has_verb: bool) -> bool:
    """As in "the answer is none of these" and "the answer cannot be determined"."""
    if has_verb:
        return bool(NO_ANSWER.match(text, position) or _NOT_AN_OPTION.match(text, position))
    return text.startswith("can", position) and bool(NO_ANSWER.match(text, position))


def _is_a_pick(text: str, start: int, end: int) -> bool:
    """With no colon or verb, "answer B" is a pick only at the start of a line or after "keep"."""
    heads_line = starts_line(text, start) and _CLAUSE_ENDS.match(text, end)
    return bool(heads_line or _KEPT.search(sentence_before(text, start)))


def _is_blank(text: str, position: int, name: str) -> bool:
    """A label with a placeholder or another label after it states nothing."""
    return text[position : position + 1] in "<" or bool(_label_cue(name).match(text, position))


def _in_prose(text: str, choices: ChoiceMatcher) -> Iterator[Statement]:
    for cue in last_first(_PROSE_CUE, text):
        match = choices.at(text, cue.end())
        # A box around a number may hold the confidence.
        if match and not sentence_before(text, cue.start()).rstrip(": \n").endswith("confidence"):
            if cue[0]:
                yield Statement(cue.start(), match.end, match.label, is_own(text, cue.start()))
            else:
                yield boxed_statement(text, cue.start(), match.end, match.label)
        elif not cue[0] and NO_ANSWER.match(text, cue.end() + 1):
            yield boxed_statement(text, cue.start(), cue.end(), None)


def _endorsed(text: str, choices: ChoiceMatcher) -> Iterator[Statement]:
    """As in "B is correct"."""
    for cue in last_first(_ENDORSED, text):
        window = max(0, cue.start() - 80)
        phrase = _PHRASE_START.match(text[window : cue.start()])
        start = window + (phrase.end() if phrase else 0)
        match = choices.at(text, start)
        if match and not text[match.end : cue.start()].strip(")]\"'"):
            yield Statement(start, cue.end(), match.label, is_own(text, start))


def _bare(text: str, choices: ChoiceMatcher) -> list[Statement]:
    """A line that is just a choice. Several different ones are a list, not an answer."""
    found: list[Statement] = []
    last_places = {line[0]: line.start() for line in _LINE.finditer(text)}
    for line, start in last_places.items():
        match = choices.at(text, start)
        if match is None or line.endswith(("?", ":")):
            continue
        alone = _CLAUSE_ENDS.match(text, match.end) or _RATED.match(text, match.end)
        # "A) Venus is too hot" discusses an option.
        discussed = re.match(r"[.):] [^\n.]{1,60} (?:is|are) ", text[match.end : match.end + 70])
        if alone and not discussed and is_own(text, start):
            if found and found[0].value != match.label:
                return []
            found.append(Statement(start, match.end, match.label))
    return found


def _in_a_sentence(text: str, start: int, end: int, choices: ChoiceMatcher) -> list[Statement]:
    """A plain assertion that ends on the only option mentioned: "The largest is Jupiter"."""
    passage = text[start:end]
    mentioned = choices.mentioned_in(passage)
    if len(mentioned) > 1 or _NEGATION.search(passage):
        return []
    for copula in _COPULA.finditer(re.split(r"\. |\n", passage)[0]):
        position = start + copula.end()
        match = choices.at(text, position)
        ends_sentence = match and text[match.end : match.end + 1] in ".!\n"
        # A lone letter after any other subject may be a symbol: "the unit of charge is C".
        if match and ends_sentence and (mentioned or copula[0].lower().startswith("it's")):
            return [Statement(position, match.end, match.label, is_own(text, position))]
    return []
