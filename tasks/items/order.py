"""Order a bank and shuffle its options, so that a run can be extended."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from string import ascii_lowercase
from typing import TypeVar

from graphs.records import MAX_OPTIONS, Item, letters
from graphs.seeding import digest, seeded

T = TypeVar("T")

# A stored run resumes only if its options are shuffled alike, so these may grow only to cover
# items that shuffling gets wrong.
_POINTS_AT_OPTIONS = re.compile(
    r"(?i:\b(?:of|all) (?:the )?(?:above|below|preceding|foregoing)\b|\bthe above\b"
    r"|^\W*(?:both )?\(?[a-e]\)?(?:,? \(?[a-e]\)?)*,? (?:and|or|&) \(?[a-e]\)?(?: only)?\W*$)"
    r"|\b[A-E]\)?,? (?:and|or|nor|&) \(?[B-E]\b|\b(?i:options?|choices?|answers?) \(?[A-E]\b"
)
_POINTS_BY_POSITION = re.compile(
    r"^\W*(?:all|none|both|neither|either|any)(?: of)?(?: the| these| those)?"
    r"(?: two| three| four)?"
    r"(?: (?:options|choices|answers|statements))?(?: (?:listed|given|mentioned))?"
    r" (?:above|below|previous|following|aforementioned)"
    r"(?: (?:options|choices|answers|ones|statements|reasons))?"
    r"(?: (?:is|are) \w+)?\W*$"
    r"|\b(?:first|second|third|last|previous|preceding|above)(?: two| three)? (?:options|answers)\b"
    r"|^\W*(?:same as|as) above\W*$"
    r"|\b(?:todas|ninguna|nenhuma) (?:de las|las|das|as) anteriores\b|\boben genannten\b"
    r"|\bci-dessus\b|вышеперечисленн|^以上[都皆均全]",
    re.IGNORECASE,
)
_LABEL = r"\(?(?:[a-z]|\d\d?|[ivx]{2,4})\)?"
_NAMES_LABELS = re.compile(
    r"(?P<cue>(?:(?:both|neither|either|only|same as|options?|choices?|answers?) )*)"
    rf"(?P<labels>{_LABEL}(?:(?:,? (?:and|or|nor|&|but not|through) |, ?| ?\+ ?){_LABEL})*)"
    r"(?P<tail>(?: (?:only|both|above|(?:is|are)(?: both| all)? "
    r"(?:(?:in)?correct|true|false|right|wrong)))*)\.?"
)
_LABELLINGS: tuple[Sequence[str], ...] = (
    ascii_lowercase,
    [str(number) for number in range(1, MAX_OPTIONS + 1)],
    ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x"),
)
# A number that labels something, as in "(1)", "1. " or "statement 1", and not just any number.
_NUMBERED = re.compile(
    r"(?<![\w.])(\d\d?)(?:\)|[.:]\s(?=\D))|\b(?:statement|scenario|step) (\d\d?)\b"
)
_LETTER_MARK = re.compile(r"(?<![A-Za-z\d])([A-Za-z])[.):\]\uff0e\uff1a\u3001]\s*")
_LONGEST_REFERENCE = 100
_OPTION_IN_PROSE = re.compile(
    r"\b(?:options?|choices?|answers?)(?: is)? (?:\(?[B-H]\b|\(a\)|(?-i:A)\b|a\b(?! \w))"
    r"|\b(?:option|choice) #?\d|(?<!\w)\([a-h]\)"
    r"|\b(?:first|second|third|fourth|fifth|last)(?: two| three)? (?:option|choice|answer)",
    re.IGNORECASE,
)
# "I", and "A" where it opens a sentence as the article, are words.
_LONE_CAPITAL = re.compile(
    r"(?:^|[.!?:]\s+|\n)\W*A "
    r"(?!(?:is|was|and|or|has|does|can|cannot|must|would|fails|fits)\b)[^\W_]"
    r"|(?<![\w°.-])([A-HJ-Z])(?![\w-]|\.\w)"
)


def draw_items(items: Sequence[Item], seed: int, limit: int | None) -> list[Item]:
    return list(islice(seeded_order(items, seed), limit))


def seeded_order(items: Sequence[Item], seed: int) -> Iterator[Item]:
    """With their options shuffled alike for every task and agent."""
    ordered = sorted(items, key=lambda item: digest(seed, "order", item.id))
    return (_shuffled(item, seed) for item in ordered)


def permuted_blocks(block: Sequence[T], *seed: object) -> Iterator[T]:
    """The block without end, each time in a new order, so that any prefix is nearly balanced."""
    for number in count():
        yield from seeded(*seed, number).sample(block, len(block))


def content_of(item: Item) -> tuple[str, ...]:
    """The same for two copies of a question, whatever their ids and the order of their options."""
    key = item.key_text
    texts = (" ".join(text.split()) for text in (item.question, key, *sorted(item.options)))
    return *texts, *(digest(part) if part else "" for part in (item.material, item.context))


def distinct(items: Iterable[Item]) -> list[Item]:
    """The first copy of each. Copies are not independent, and would narrow every interval."""
    first: dict[tuple[str, ...], Item] = {}
    return [item for item in items if first.setdefault(content_of(item), item) is item]


def warn_of_copies(items: Sequence[Item], source: str) -> list[str]:
    copies = len(items) - len(distinct(items))
    warning = (
        f"{source}: {copies} of {len(items)} items repeat another, and a run leaves them out. "
        "To ask each question several times, use --repeats."
    )
    return [warning] if copies else []


def points_at_options(option: str) -> bool:
    """Whether an option refers to others."""
    option = " ".join(option.split())
    return bool(_POINTS_AT_OPTIONS.search(option) or _POINTS_BY_POSITION.search(option))


def _shuffled(item: Item, seed: int) -> Item:
    if item.answer_index is None or depends_on_order(item) or arguments_name_options(item):
        return item
    order = list(range(len(item.options)))
    seeded(seed, "options", item.id).shuffle(order)
    options = tuple(item.options[index] for index in order)
    return replace(item, options=options, answer_index=order.index(item.answer_index))


def depends_on_order(item: Item) -> bool:
    """Whether shuffling would change its meaning, as with "all of the above" or "A and B"."""
    return (
        any(map(points_at_options, item.options))
        or any(_names_other_options(item, place) for place in range(len(item.options)))
        or _has_own_letters(item)
    )


def arguments_name_options(item: Item) -> bool:
    """Whether an argument may say "so B" or "the last option", which a shuffle would make wrong."""
    if not (item.options and item.arguments):
        return False
    # A letter that the question or an option uses, as in "vitamin C", is taken to mean that.
    own = _LONE_CAPITAL.findall("\n".join([item.question, *item.options]))
    labels = set(letters(item.options)).difference(own)
    return any(
        _OPTION_IN_PROSE.search(text) or labels.intersection(_LONE_CAPITAL.findall(text))
        for text in item.arguments.values()
    )


def _names_other_options(item: Item, place: int) -> bool:
    """As "F and G" or "both 1 and 2" may, unless those are things in the question."""
    option = " ".join(item.options[place].split())
    cardinal = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", option.lower())
    found = len(option) < _LONGEST_REFERENCE and _NAMES_LABELS.fullmatch(cardinal)
    if not found:
        return False
    named = set(re.findall(r"\b(?!and|or|nor|but|not|through)\w+", found["labels"]))
    is_explicit = bool(re.search("same as|option|choice|answer", found["cue"]))
    is_bare = not (found["cue"] or found["tail"] or re.search("and|or|&", found["labels"]))
    is_one_letter = "only" in found["cue"] and "".join(named) in "abcde"
    is_unlikely = len(named) < 2 or (is_bare and not "".join(named).isalpha())
    if is_unlikely and not (is_explicit or is_one_letter):
        return False
    others = [other for other in range(len(item.options)) if other != place]
    if not any(named <= {labels[n] for n in others if n < len(labels)} for labels in _LABELLINGS):
        return False
    if is_explicit:
        return True
    # The options that it names are not themselves labels or numbers, as they are in "1", "2",
    # "1 and 2", and the question does not define the labels.
    plain = [text for text in item.options if not _NAMES_LABELS.fullmatch(text[:100].lower())]
    is_plain_number = option[0].isdigit() and not found["tail"]
    if is_plain_number and re.search(r"\d", "".join(plain)):
        return False
    text = " ".join([item.question, *plain]).lower()
    if "".join(named).isdigit() and not is_plain_number:
        numbered = set(map("".join, _NUMBERED.findall(text)))
        numbered |= {re.sub(r"(?i)only|[ ().]", "", each) for each in item.options}
        return not named <= numbered
    return len(plain) >= len(named) and not named <= set(re.findall(r"\w+", text))


def _has_own_letters(item: Item) -> bool:
    """Whether the question or the options themselves say which option has which letter."""
    labels = letters(item.options)
    named = re.findall(r"\b(?i:options?|choices?) \(?([A-Z])\b", item.question)
    if set(named) & set(labels) - {"I"}:
        return True
    pairs = list(zip(labels, item.options, strict=True))
    prefix = r"(?i)\(?{}(?:\)|[.:](?:\s|(?![A-Z]\.)))"
    if all(re.match(prefix.format(label), text) for label, text in pairs):
        return True
    marks = list(_LETTER_MARK.finditer(item.question))
    return all(
        any(
            mark[1].upper() == label
            and (text.strip("().").upper() == label or item.question.startswith(text, mark.end()))
            for mark in marks
        )
        for label, text in pairs
    )
