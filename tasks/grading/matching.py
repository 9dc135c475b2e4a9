"""Grade an open answer without a judge, where that can be done for certain."""

import re
import unicodedata

from graphs.reader import plain_text
from graphs.records import Item
from tasks.grading.numbers import read_quantity, same_quantity

# Punctuation goes, except where it carries meaning: -5, 1.5, 3/4, C++, A-, x<y.
_WORD = re.compile(r"(?:(?<!\w)-(?=\d))?(?:[^\W_]|(?<=\d)[.,/:](?=\d))+(?:-(?!\S))?|[+#%^<>=×]")  # noqa: RUF001
_LATIN_ACCENT = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
_ARTICLES = ("a", "an", "the")


def normalise(answer: str) -> str:
    """Without letter case, accents, punctuation, markup or a leading article."""
    text = _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", plain_text(answer).casefold()))
    text = re.sub(r"'|(?<=\b[a-z])\.(?=[a-z]\b)", "", unicodedata.normalize("NFC", text))
    # The vowel signs of many scripts are no letters to a regular expression.
    text = "".join(f"{ord(c):x}" if unicodedata.category(c)[0] == "M" else c for c in text)
    words = _WORD.findall(text)
    if len(words) > 1 and words[0] in _ARTICLES and words[1][0].isalpha():
        words = words[1:]
    return " ".join(words) or answer.strip()


def canonical(answer: str) -> str:
    """Equal for two ways of writing one answer."""
    quantity = read_quantity(answer)
    return str(quantity.value) if quantity else normalise(answer)


def match(answer: str, item: Item) -> bool | None:
    """Whether the answer is right, or `None` where that takes judgement."""
    said = normalise(answer)
    if said in map(normalise, item.answers):
        return True
    given, keys = read_quantity(answer), list(map(read_quantity, item.answers))
    verdicts = {same_quantity(given, key) if given and key else None for key in keys}
    if True in verdicts:
        return True
    if said in map(normalise, item.distractors):
        return False
    return False if verdicts == {False} else None
