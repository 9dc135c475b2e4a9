"""Compare answers that are words or symbols. Only what carries no meaning is ignored."""

import re
import tomllib
import unicodedata
from collections import Counter
from functools import lru_cache
from pathlib import Path

from graphs.parsing import plain_text

VOCABULARY = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text(encoding="utf-8"))

_LETTER = r"[^\W\d_]"
_TOKEN = re.compile(rf"{_LETTER}+|\d+(?:[.,:]\d+)*|\S")
_MEANINGLESS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=[a-z])[\u0300-\u036f]+", ""),
        (r"[$\u00ab\u00bb\u00bf\u00a1]|\\(?:left|right)\b\.?|\\(?=[{}])", ""),
        (r"([_^]) ?\{ ?(\w) ?\}", r"\1\2"),
        (r"^([\"'])(.+)\1\.?$", r"\2"),
        (r"^[(\[]([a-z ]{3,})[)\]]$", r"\1"),
        # An apostrophe, but not a prime: O'Brien, and not f'(x).
        (rf"(?<={_LETTER})'(?={_LETTER}{{2}}|[stmd]\b)|(?<={_LETTER}{{3}})'(?!\w)", ""),
        (r"(?<=\b[a-z])\.(?=[a-z]\b)", ""),
        # A hyphen, but not a minus sign: Jean-Paul, x-ray and COVID-19, and not x-y.
        (rf"(?<={_LETTER}{{2}})-(?={_LETTER}{{2}})|(?<=\w)-(?={_LETTER}{{3}})", " "),
        (rf"(?<={_LETTER}{{3}})-(?=\d)", " "),
        (rf"(?<={_LETTER}{{2}})(?:[,;:]|[!?]+(?!\S))", " "),
        (rf"(?<=[\w)\"])\.(?!\S)|[,;](?= {_LETTER}{{2}})", " "),
        (rf'(?<!\S)"(?={_LETTER})|(?<={_LETTER})"', " "),
    )
]
_PROSE_ENDING = re.compile(rf"^([^\\=]*{_LETTER}{{4}}[^\\=]*)!$")
_ARTICLES = ("a", "an", "the")
# Such as Co, CO, mW or CoCl2.
_SYMBOL = re.compile(r"[A-Za-z]{2}|(?=.*[A-Z].*[A-Z]|.*\d)(?:[A-Z][a-z]?\d*){1,6}")
_GENOTYPE = re.compile(r"(?i)(?:([a-z])\1[ ,/x\u00d7]*)+")
_ASKS_FOR_CASE = re.compile(
    r"(?i)genotype|(?:upper|lower|camel|title)[- ]?case|case[- ]sensitive"
    r"|\.(?:upper|lower|title|capitalize|swapcase)\("
)
_OPTION = re.compile(r"\(?([A-Za-z])\)?|\(?([A-Z])[).:] .+")
_OPPOSITES = [(set(one), set(other)) for one, other in VOCABULARY["opposites"]]
_HEDGES = {"but", "or", "however", "unless", "maybe", "if", "wait", "actually"}
_BRACKETS = re.compile(r"[()\[\]{}<> ]+")
ASKS_FOR_ORDER = re.compile(
    r"(?i)\b(?:sort|arrange|rank|alphabetical\w*|respectively|in (?!any )(?:\w+ )?order(?! to| for)"
    r"|(?:least|smallest|greatest|largest) to|(?:a|de)scending)\b"
)


@lru_cache(maxsize=4096)
def strip_markup(answer: str) -> str:
    """The answer is put in mid-line, where ">", "-" and "#" are not Markdown."""
    text = plain_text(f". {answer}", keep_notation=True).removeprefix(".")
    return " ".join(re.sub("[⟦⟧]", "", text).split()) or answer.strip()


@lru_cache(maxsize=4096)
def normalise(answer: str) -> str:
    """Without letter case, Latin accents, the punctuation of prose, or a leading article."""
    text = unicodedata.normalize("NFD", strip_markup(answer).casefold())
    for pattern, replacement in _MEANINGLESS:
        text = pattern.sub(replacement, text)
    text = unicodedata.normalize("NFC", _PROSE_ENDING.sub(r"\1", text))
    words = _TOKEN.findall(text)
    if len(words) > 1 and words[0] in _ARTICLES and words[1][1:].isalpha():
        words = words[1:]
    return _join_marks(words) or answer.strip()


def _join_marks(words: list[str]) -> str:
    """The vowel signs of many scripts do not count as letters in a regular expression."""
    spaces = ("" if unicodedata.category(word[0])[0] == "M" else " " for word in words)
    return "".join(map(str.__add__, spaces, words)).strip()


def word_form(answer: str, question: str) -> str:
    """Equal for two wordings that differ in nothing of meaning. "CO" is not "Co"."""
    text, said = strip_markup(answer).removesuffix("."), normalise(answer)
    if (option := _OPTION.fullmatch(text)) and option[1]:
        return option[1].lower()
    if _case_counts(text, question):
        return text
    has_inner_capital = re.fullmatch(r".[A-Z]|.*[a-z].*[A-Z].*", text)
    return text if has_inner_capital and _is_symbol(text) else said


def _case_counts(text: str, question: str) -> bool:
    is_asked = _ASKS_FOR_CASE.search(question) and not any(
        text.lower() in one | other for one, other in _OPPOSITES
    )
    return bool(is_asked or _GENOTYPE.fullmatch(text))


def _is_symbol(text: str) -> bool:
    return text.lower() not in ("no", "ok") and bool(_SYMBOL.fullmatch(text))


def same_words(answer: str, key: str, question: str) -> bool | None:
    """False only where no rewording could make them the same."""
    given, right = strip_markup(answer).removesuffix("."), strip_markup(key).removesuffix(".")
    said, wanted = normalise(answer), normalise(key)
    if said == wanted:
        has_case = not (given.islower() or right.islower())
        are_symbols = has_case and _is_symbol(given) and _is_symbol(right)
        return None if given != right and (are_symbols or _case_counts(right, question)) else True
    if (verdict := _same_label(given, wanted)) is not None:
        return verdict
    if _BRACKETS.fullmatch(said) and _BRACKETS.fullmatch(wanted):
        # An answer may repeat the brackets that it is asked to close.
        repeated = said.removesuffix(wanted).strip()
        return None if repeated != said and repeated in normalise(question) else False
    if re.fullmatch(r"[!-/:-@^|~]", given) and re.fullmatch(r"[!-/:-@^|~]", right):
        return False
    if ASKS_FOR_ORDER.search(question) and " " in said:
        words, listed = (re.findall(r"\w+", each) for each in (said, wanted))
        if words != listed and Counter(words) == Counter(listed):
            return False
    return None


def same_option(answer: str, key: str, question: str) -> bool | None:
    """For a key that is one letter. The answer may add the text of an option in the question."""
    given, right = (_OPTION.fullmatch(strip_markup(x).removesuffix(".")) for x in (answer, key))
    if not (given and right and right[1]):
        return None
    if given[2] and not re.search(rf"(?m)\({given[2]}\)|^{given[2]}[).:]", question):
        return None
    return (given[1] or given[2]).lower() == right[1].lower()


def _same_label(answer: str, key: str) -> bool | None:
    """For a key such as "yes". The answer may go on to explain, if it does not hedge."""
    label, *rest = re.split(r"[,.!;:] | - ", answer.casefold().rstrip("!"), maxsplit=1)
    later = set(re.findall(r"\w+", " ".join(rest)))
    for one, other in _OPPOSITES:
        if {label, key} <= one | other:
            own, opposite = (one, other) if label in one else (other, one)
            return None if later & (opposite | _HEDGES) else key in own
    return None
