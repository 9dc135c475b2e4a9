"""Put the answer and confidence labels of other languages into English, for one reader to find."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from importlib.resources import files

from graphs.parsing.statements import pattern, starts_line

# In scripts with no spaces, a word may begin or end anywhere.
_SPACED = r"[a-z\u00c0-\u052f\u1e00-\u1eff]"
_LETTER = r"[(\[⟦]?(?-i:[A-Z])(?![a-z])"


def _any_of(words: Iterable[str]) -> str:
    longest_first = sorted(words, key=len, reverse=True)
    ends = (f"(?!{_SPACED})" * bool(re.match(_SPACED, word[-1])) for word in longest_first)
    return f"(?:{'|'.join(map(str.__add__, map(re.escape, longest_first), ends)) or '(?!)'})"


class _Language:
    def __init__(self, words: Mapping[str, list[str]]) -> None:
        self.labels = [*words["answer"], *words["confidence"], *words.get("correct", ())]
        self._words = words

    def _any(self, kind: str) -> str:
        return _any_of(self._words.get(kind, ()))

    @cached_property
    def _cue(self) -> re.Pattern[str]:
        final, ending = self._any("final"), self._any("endings")
        # As in Hindi and Turkish, whose verb comes after the value.
        no_verb = rf"(?= ?(?:{_LETTER}[)\]⟧]?|-?\d[\d.,/]{{0,30}}) ?(?:{ending}|\.?$))"
        denied = (
            rf" ?(?:{self._any('is')}|{self._any('not')}) ?[A-Z\d.]{{1,9}},? ?{self._any('but')}"
        )
        return pattern(
            rf"(?<!{_SPACED})(?P<supposed>{self._any('if')} ?)?(?:{final} ?){{0,2}}"
            rf"(?:(?P<answer>{self._any('answer')})|{self._any('confidence')})(?: ?{final})?"
            rf"(?:(?P<colon>(?P<quote>[\"']?) ?:|$)|{denied}| ?{self._any('is')}(?: ?:)?|{no_verb})"
            rf"(?: ?{self._any('option')}(?= ?{_LETTER}))? ?"
        )

    @cached_property
    def _end_of_value(self) -> re.Pattern[str]:
        return pattern(
            rf" ?{self._any('endings')}(?=[ .,!]|$)"
            rf"|(?:, ?|(?<=\S) |(?<=[A-Z\d])(?!{_SPACED}))(?P<because>{self._any('because')})"
        )

    @cached_property
    def _endorsement(self) -> re.Pattern[str]:
        return pattern(rf"{self._any('option')} ?((?-i:[A-Z])) ?{self._any('correct')}(?=[.,]|$)")

    def translate(self, text: str) -> str:
        # Where several options are called correct, the question may ask for the one that is not.
        is_sole = len(set(self._endorsement.findall(text))) == 1
        if is_sole and not any(cue["answer"] for cue in self._cue.finditer(text)):
            text = self._endorsement.sub(r" so \1 is correct", text)
        parts: list[str] = []
        position = 0
        for cue in self._cue.finditer(text):
            parts += self._after_cue(text[position : cue.start()], position), _in_english(cue)
            position = cue.end()
        return "".join(parts) + self._after_cue(text[position:], position)

    def _after_cue(self, words: str, position: int) -> str:
        if not position:
            return words
        line, newline, rest = words.partition("\n")
        # Turkish writes 80% as %80.
        line = re.sub(r"^% ?(\d[\d.,]{0,8}+)", r"\1%", line)
        line = self._end_of_value.sub(lambda end: " because " if end["because"] else "", line)
        return line + newline + rest


def _in_english(cue: re.Match[str]) -> str:
    label, text, start = "Answer" if cue["answer"] else "Confidence", cue.string, cue.start()
    if cue["quote"]:
        return f"{label}{cue['quote']}: "
    is_label = starts_line(text, start) or re.search(r"[.,;!%] ?$", text[max(0, start - 2) : start])
    space = " " if text[start - 1 : start].strip() else ""
    if cue["colon"] is not None and is_label:
        return f"{space}{label}:" + " " * (text[cue.end() : cue.end() + 1] != "\n")
    space += "if " * bool(cue["supposed"])
    # A label's word may be the whole answer, or end a line of prose.
    return cue[0] if cue["colon"] == "" else f"{space}{label.lower()} is "


@cache
def _languages() -> list[_Language]:
    table = files("graphs.parsing").joinpath("languages.toml").read_text(encoding="utf-8")
    return [_Language(words) for words in tomllib.loads(table).values()]


def with_english_labels(text: str) -> str:
    lowered = text.lower()
    for language in _languages():
        if any(label in lowered for label in language.labels):
            text = language.translate(text)
    return text
