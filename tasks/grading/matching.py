"""Grade an open answer without a judge, where that can be done for certain.

Words, numbers and other mathematics each have a module that compares them. These functions may
wait for SymPy, so a node calls them in a thread.
"""

import asyncio
import re
from collections.abc import Iterable

from graphs.records import Item
from tasks.grading.mathematics import (
    DIGEST,
    any_true,
    notation,
    read_mathematics,
    same_value,
    value_form,
)
from tasks.grading.numbers import Quantity, is_rounded, read_quantity
from tasks.grading.words import normalise, same_option, same_words, strip_markup, word_form

# What simulated agents say where an item lists too few wrong answers.
_WILD_GUESS = re.compile(r"wild guess(?: \d+)?")
_NO_ANSWER = re.compile(r"i (?:dont|do not) know|(?:i have )?no idea")
_MAY_DECLINE = re.compile(
    r"\b(?:no(?= )|not|none|nobody|nothing|cannot|cant|dont|un\w+(?:able|own))\b"
)
_SIZE = re.compile(r"\d+(?: ?\u00d7 ?\d+)+")
# A sum or another form of the value, in brackets after it.
_WITH_PARENTHESIS = re.compile(
    r"(.*[^-+=/\u00d7,(]) \((?![^()]*\b(?:or|maybe)\b)((?:[^()]|\([^()]*\))+)\)"
)
_ROUGHLY = re.compile(r"^(?:[=≈~]|about|approx(?:\.|imately)?|i\.e\.,?) ?")
# An option's letter beside its value, as in the AMC's "(C) 12".
_LETTERED = re.compile(
    r"(?:\(([A-E])\)[ ~]*|([A-E])[).:] (?=-?[\d\\]))(?!.*\([A-E]\))(.+)|([^()]*\d\}?) \(([A-E])\)"
)


def match(answer: str, item: Item) -> bool | None:
    """Whether the answer is right, or `None` where that takes judgement."""
    # What is listed word for word takes precedence over an equivalent.
    for listed, is_right in ((item.answers, True), (item.distractors, False)):
        if strip_markup(answer) in map(strip_markup, listed):
            return is_right
    answer = _without_working(answer)
    verdict = any_true(_compare(answer, key, item.question) for key in item.answers)
    if verdict is not None and item.answers:
        return verdict
    if _is_listed_as_wrong(answer, item):
        return False
    may_decline = any(_MAY_DECLINE.search(normalise(key)) for key in item.answers)
    return False if _NO_ANSWER.fullmatch(normalise(answer)) and not may_decline else None


def are_the_same(one: str, other: str, item: Item) -> bool | None:
    """Whether two answers to `item` are one answer, or `None` where that takes judgement."""
    if canonical(one, item) == canonical(other, item):
        return True
    verdict = _compare(_without_working(one), _without_working(other), item.question)
    if verdict is not None:
        return verdict
    are_both_listed = _is_listed_as_wrong(one, item) and _is_listed_as_wrong(other, item)
    is_one_right = {match(one, item), match(other, item)} == {True, False}
    return False if are_both_listed or is_one_right else None


def canonical(answer: str, item: Item) -> str:
    """Equal for two ways of giving one answer. Every right answer is the same answer."""
    answer = item.key if match(answer, item) else _without_working(answer)
    answer = _letter_and_value(answer)[1]
    is_a_letter = same_option(answer, answer, "")
    value = None if is_a_letter else read_mathematics(answer)
    return word_form(answer, item.question) if value is None else value_form(value, item.question)


async def group(answers: Iterable[str | None], item: Item) -> dict[str | None, str]:
    """For each answer that was given, a readable name that it shares with those like it."""
    given = [answer for answer in answers if answer]
    if item.options:
        return {letter: letter for letter in given}
    forms = await asyncio.to_thread(lambda: {answer: canonical(answer, item) for answer in given})
    first = {form: answer for answer, form in reversed(forms.items())}
    return {x: first[form] if form.startswith(DIGEST) else form for x, form in forms.items()}


def _is_listed_as_wrong(answer: str, item: Item) -> bool:
    is_listed = any(_compare(answer, wrong, item.question) for wrong in item.distractors)
    return is_listed or bool(_WILD_GUESS.fullmatch(answer))


def _without_working(answer: str) -> str:
    """The 18 of "18 (9 * 2)"."""
    found = _WITH_PARENTHESIS.fullmatch(strip_markup(answer))
    value = read_mathematics(found[1]) if found else None
    if not found or not isinstance(value, Quantity):
        return answer
    words = _ROUGHLY.sub("", found[2])
    inner = read_mathematics(words) or read_mathematics(f"({words})")
    if inner is None:
        return found[1] if re.fullmatch(r"[^\\]*[=+*\u00d7\u00f7][^\\]*", words) else answer
    if same_value(inner, value, "") or (isinstance(inner, Quantity) and is_rounded(inner, value)):
        return words if value.step and not re.search(r"[.%]", words) else found[1]
    # In 2 (sin x + 1), the brackets hold a factor.
    return words if isinstance(inner, Quantity) and is_rounded(value, inner) else answer


def _letter_and_value(answer: str) -> tuple[str | None, str]:
    found = _LETTERED.fullmatch(strip_markup(answer))
    return (found[1] or found[2] or found[5], found[3] or found[4]) if found else (None, answer)


def _without_subject(answer: str, question: str) -> str:
    """The 81 of "m + n = 81", where the question asks for m + n."""
    subject, _, value = notation(answer).partition("=")
    if not value or len(subject := subject.replace(" ", "")) < 2:
        return answer
    asks = rf"(?i:find|compute|whatis|valueof){re.escape(subject)}(?:[.?,]|$)"
    return value.strip() if re.search(asks, notation(question).replace(" ", "")) else answer


def _compare(answer: str, other: str, question: str) -> bool | None:
    """Whether two answers are the same, or `None` where that takes judgement."""
    if notation(answer) == notation(other):
        return True
    if (verdict := same_option(answer, other, question)) is not None:
        return verdict
    (letter, answer), (right_letter, other) = map(_letter_and_value, (answer, other))
    if right_letter and re.fullmatch(r"\(?[A-E]\)?", strip_markup(answer)):
        return right_letter in strip_markup(answer)
    verdict = _compare_values(_without_subject(answer, question), other, question)
    scale = re.search(r"(?i)\b(?:how many|in) (thousand|[mb]illion)", question)
    if verdict is None and scale:
        verdict = _compare_values(answer.replace(f" {scale[1]}", ""), other, question) or None
    conflict = letter and right_letter and verdict != (letter == right_letter)
    if conflict or (verdict is False and _may_mean(answer, other, question)):
        return None
    return verdict


def _may_mean(answer: str, key: str, question: str) -> bool:
    """Whether the key may be meant: 42! may not be a factorial, nor 1969 (20) a product."""
    text = notation(answer)
    found = _WITH_PARENTHESIS.fullmatch(text)
    if found and isinstance(read_mathematics(f"({found[2]})"), Quantity):
        text = found[1]
    elif re.search(r"\b[a-z] ?(?:\\pi|π)", question) and text.endswith("\\pi"):
        # The question asks for the k of kπ.
        text = text.removesuffix("\\pi")
    else:
        text = re.sub(r"(?<=[\d}])!+$", "", text)
    return text != notation(answer) and _compare_values(text, key, question) is not False


def _compare_values(answer: str, other: str, question: str) -> bool | None:
    if notation(answer) == notation(other):
        return True
    key = read_mathematics(other)
    given = None if key is None else read_mathematics(answer)
    if given is None or key is None:
        return same_words(answer, other, question)
    verdict = same_value(given, key, question)
    if verdict:
        # 3 by 4 is not 2 by 6.
        are_sizes = all(_SIZE.fullmatch(notation(each)) for each in (answer, other))
        is_unclear = are_sizes or _repeats_the_question(answer, other, question)
        return None if is_unclear and normalise(answer) != normalise(other) else True
    return None if _is_ambiguous(answer, other) or _is_ambiguous(other, answer) else verdict


def _is_ambiguous(one: str, other: str) -> bool:
    """A logarithm with no base may be the natural one, and the e of 2e-1 may be Euler's."""
    return any(
        re.search(unclear, one) and re.search(hint, other) and not re.search(unclear, other)
        for unclear, hint in ((r"log(?! ?_)", r"ln|log|\d"), (r"\de[-+]\d", r"(?<![a-z])e\b"))
    )


def _repeats_the_question(answer: str, key: str, question: str) -> bool:
    """What is to be computed or factored equals the key too."""
    said, right = (re.sub(r"[ {}]", "", notation(each)) for each in (answer, key))
    if said == right or read_quantity(notation(answer)) or not re.search(r".[-+^!(\\\u00d7]", said):
        return False
    asked = re.sub(r"[ {}]", "", notation(question))
    return said in asked and right not in asked
