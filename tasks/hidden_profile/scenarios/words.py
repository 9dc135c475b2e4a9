"""Cut text into sentences and word stems, in any script, and leave out what it does not assert."""

import re
import tomllib
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

ENGLISH = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_UNASSERTED = re.compile(rf"(?i)\b(?:{'|'.join(ENGLISH['unasserted'])})\b[^,:]*")
_UNKNOWN = re.compile(rf"(?i)\b(?:{'|'.join(ENGLISH['unknown'])})\b")
_NUMBERS = {word: str(number) for number, word in enumerate(ENGLISH["numbers"])}
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Scripts without spaces between words. Each character is taken as a word."""
_MARKS = "\u0300-\u036f\u0900-\u0963\u0981-\u0dff"
"""The vowel signs of Indic scripts, which are not letters to `re`."""
_WORD = re.compile(rf"[{_UNSPACED}]|\d+(?:[.,]\d+)*|(?:[^\W\d_{_UNSPACED}]|[{_MARKS}])+")
_SENTENCE_END = re.compile(
    r"(?<=[.!?;\u061f\u0964])(?<!\b[DM][rs]\.)(?<!Prof\.)\s+|(?<=\u3002)|(?<=\?)(?=\w)"
    # What comes before the colon in "Arlo is down: who uses it?" is asserted.
    r"|(?<=:)\s+(?=[^.:;?]{1,200}+\?)"
)
_ARTICLE = re.compile(r"^\W*A (?!(?:is|has|was|and|or)\b|\w+s\b)(?=\w)")
_COMMON = set(ENGLISH["common"].split())

Phrase = tuple[str, ...]


def normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\u2019", "'")


def assertions(line: str) -> list[str]:
    """Its sentences, without questions, suppositions and admissions of ignorance."""
    clauses = (
        re.split(r"([,:();])", _UNASSERTED.sub("", _ARTICLE.sub("", sentence)))
        for sentence in _SENTENCE_END.split(line)
        if not sentence.rstrip("*_\"') ").endswith(("?", "\u061f"))
    )
    return ["".join(clause for clause in each if not _UNKNOWN.search(clause)) for each in clauses]


def stems(text: str, letters: Collection[str] = ()) -> Phrase:
    """An option's letter stays a capital, which no stem is."""
    return tuple(word if word in letters else _stem(word) for word in _WORD.findall(normal(text)))


def terms(text: str) -> set[Phrase]:
    """What might serve as a keyword: a word, a number, or two characters of an unspaced script."""
    pairs = re.findall(f"(?=([{_UNSPACED}]{{2}}))", normal(text))
    words = [word for word in _WORD.findall(normal(text)) if word[1:] or word.isdigit()]
    return {stems(each) for each in pairs + words if each.casefold() not in _COMMON}


@lru_cache(maxsize=1 << 14)
def _stem(word: str) -> str:
    if word[0].isdigit():
        # So that 727,000 is 727k, and 1.5 is 1,5.
        return re.sub(r"(?<=\d)000$", "", re.sub(r"[.,]", "", word))
    word = word.casefold()
    # So that Zürich is Zurich.
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
    word = plain if plain.isascii() else word
    if not word.isascii():
        return word[:5]
    stem = re.sub(r"(?<=...)(?:ing|ed|es|e|(?<!s)s)$", "", word)
    return _NUMBERS.get(word) or re.sub(r"([bdgnpt])\1$", r"\1", stem)[:8]
