"""Two ways to make a question unanswerable: invent its names, or lose its words."""

import random
import re

LOST = "[lost]"

# Words that say nothing about a question's subject.
_GLUE = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be by did do does for from had has have how in into is it its many "
        "much of on or s that the their this to was were what when where which who whom whose with",
    )
)
_WORD = re.compile(r"\w+")
_WORD_OR_SYMBOL = re.compile(r"[^\s.,:;?!'\"“”()]+")
_NAME = re.compile(r"(?<=[ (\"“-])[A-ZÀ-Þ][^\W\d_]*[a-zß-ÿ][^\W\d_]*|(?<=[\"“])[a-zß-ÿ]+(?=[\"”])")
_ONE_SHORT_SENTENCE = re.compile(r"[^\d.,:;?!\n]{1,120}\?")
_LOST_RUN = re.compile(r"\0(?:[^\w\0]*\0)*")
# With more words than these beside its names, a question often says enough without them.
_MOST_CLUES = 2

_ONSETS: list[str] = re.findall(r"\w+", "b br d dr f g gr h k kr l m n p r s sk t th tr v z")
_VOWELS = "aeiou"
_ENDINGS: list[str] = re.findall(r"\w+", "sk th rn lv mb rq nd x lm sh ft rv")
_SHORTEST_NAME = 6


def _names(question: str) -> list[str]:
    return [name for name in _NAME.findall(question) if name.lower() not in _GLUE]


def hangs_on_names(question: str, options: tuple[str, ...]) -> bool:
    """Whether little is left of it without its names and quoted words."""
    # A first word has a capital anyway, so it could be a name that goes unnoticed.
    if not _ONE_SHORT_SENTENCE.fullmatch(question) or question.split()[0].lower() not in _GLUE:
        return False
    names = _names(question)
    clues = [w for w in _WORD.findall(question) if w not in names and w.lower() not in _GLUE]
    in_options = set(_WORD.findall(" ".join(options)))
    return bool(names) and len(clues) <= _MOST_CLUES and in_options.isdisjoint(names)


def with_invented_names(question: str, draws: random.Random) -> str:
    invented = {name: _invent(name, draws) for name in _names(question)}
    return _NAME.sub(lambda found: invented.get(found[0], found[0]), question)


def _invent(name: str, draws: random.Random) -> str:
    """About as long as the name, but never so short that it is likely to exist."""
    stem, ending = "", draws.choice(_ENDINGS)
    while len(stem + ending) < max(len(name) - 1, _SHORTEST_NAME):
        stem += draws.choice(_ONSETS) + draws.choice(_VOWELS)
    return (stem + ending).capitalize() if name[0].isupper() else stem + ending


def with_words_lost(question: str) -> str:
    """Every word, number and symbol that could tell what was asked is gone."""
    # A capital may be a name, as in "vitamin A".
    kept = _WORD_OR_SYMBOL.sub(
        lambda word: word[0] if (word[0] if word.start() else word[0].lower()) in _GLUE else "\0",
        question,
    )
    return _LOST_RUN.sub(LOST, kept) if "\0" in kept else LOST
