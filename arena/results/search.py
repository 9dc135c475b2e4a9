"""What a search looks through, what it matches, and the passage that shows the match.

A text is cut into tokens: words without case or accents, and single characters for signs and for
scripts that are written without spaces. A search matches where its tokens follow one another.
"""

import json
import re
import string
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from graphs.records import Item, Step, Transition, every_step

SIGNS = string.punctuation
_UNUSUAL = re.compile(r"[^ -~\n]+")
_ACCENT = re.compile("[\u0300-\u036f\ufe00-\ufe0f]")
_UNSPACED = re.compile("CJK|IDEOGRAPHIC|HIRAGANA|KATAKANA|HANGUL|THAI|LAO |KHMER|MYANMAR|TIBETAN")
_AS_TYPED = dict(zip("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----", strict=True))
_SHORTEST_PREFIX = 3
_BEFORE, _AFTER = 60, 140


@cache
def _folded(character: str) -> str:
    plain = unicodedata.normalize(
        "NFKD", unicodedata.normalize("NFKD", character).casefold()
    ).lower()
    return "".join(_spaced(_AS_TYPED.get(each, each)) for each in _ACCENT.sub("", plain))


def _spaced(character: str) -> str:
    kind = unicodedata.category(character)
    if kind == "Cf":
        return ""
    if kind in ("Cc", "Cs") or kind[0] == "Z":
        return " "
    is_in_a_word = kind[0] in "LMN" and not _UNSPACED.match(unicodedata.name(character, ""))
    return character if is_in_a_word else f" {character} "


def tokenized(text: str) -> str:
    """With white space between its tokens. It gives what `_folded` does, only faster."""
    for sign in SIGNS:
        text = text.replace(sign, f" {sign} ")
    return _UNUSUAL.sub(lambda found: "".join(map(_folded, found[0])), text).lower()


class Passage(NamedTuple):
    place: str
    """Such as "question" or "reasoning"."""
    text: str
    at: Transition | None = None

    @property
    def where(self) -> str:
        if self.at is None:
            return self.place
        is_anothers = self.at.role != "environment" and self.at.actor != self.at.agent
        return f"{self.place}{f' of {self.at.actor}' * is_anothers} at {self.at.node}"


class Snippet(NamedTuple):
    source: Passage
    before: str
    match: str
    after: str


class Phrase:
    """What somebody typed. Its last word may be the start of a longer one, unless it is short."""

    def __init__(self, typed: str) -> None:
        self.tokens = tokenized(typed).split()
        last = self.tokens[-1] if self.tokens else ""
        self.is_prefix = len(last) >= _SHORTEST_PREFIX and not last[-1].isdigit()
        end = "" if self.is_prefix else r"(?!\S)"
        joined = r"\s+".join(map(re.escape, self.tokens)) or "(?!)"
        self._pattern = re.compile(rf"(?<!\S){joined}{end}")

    def is_in(self, text: str) -> bool:
        return bool(self._pattern.search(tokenized(text)))

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and end of each match."""
        folded = list(map(_folded, text))
        ends = list(accumulate(map(len, folded)))
        for found in self._pattern.finditer("".join(folded)):
            end = bisect_left(ends, found.end()) + 1
            # An accent may be a character of its own.
            while end < len(text) and not folded[end]:
                end += 1
            yield bisect_right(ends, found.start()), end

    def snippet(self, passages: Iterable[Passage]) -> Snippet | None:
        """Around the first match, on one line."""
        for passage in (each for each in passages if self.is_in(each.text)):
            text = " ".join(passage.text.split())
            for start, end in self.spans(text):
                before, after = text[:start], text[end:]
                if len(before) > _BEFORE:
                    before = "…" + re.sub(r"^\S{,20} ", "", before[-_BEFORE:])
                if len(after) > _AFTER:
                    after = re.sub(r" \S{,20}$", "", after[:_AFTER]) + "…"
                return Snippet(passage, before, text[start:end], after)
        return None


phrase = lru_cache(maxsize=16)(Phrase)


def passages(item: Item, episode: Sequence[Transition]) -> Iterator[Passage]:
    """All that a search looks through, with what is most telling first."""
    if not episode:
        return
    yield Passage("question", item.question)
    yield from (Passage("option", option) for option in item.options)
    for t in episode:
        said = {"reply": t.reply, "reasoning": t.reasoning, "error": t.error}
        for place, text in said.items() if t.role != "environment" else ():
            yield from (Passage(place, each, t) for each in _texts(text or None))
    for t in episode:
        yield from (Passage("inner step", text, t) for text in _texts(contents(t.steps)))
    yield from (Passage("context", text) for text in _texts(item.context))
    prompted = set()
    for t in episode:
        if t.role == "environment":
            yield Passage("message", t.reply, t)
        # A member's later prompts quote all the others, and so grow with the group's square.
        elif t.agent == t.actor or not t.is_by_an_agent or (t.actor, t.sample) not in prompted:
            prompted.add((t.actor, t.sample))
            yield from (Passage("prompt", message["content"], t) for message in t.messages)


def mentions(value: Any, typed: str) -> bool:
    """Whether a text, or other JSON data, has a match."""
    return any(map(phrase(typed).is_in, _texts(value)))


def contents(steps: Sequence[Step]) -> list[Any]:
    """A step's kind, times and tokens are not what anybody looks for."""
    parts = ("name", "input", "output", "error")
    return [step.get(part) for step in every_step(steps) for part in parts]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from _texts(each)
    elif value is not None:
        yield (text := str(value))
        # JSON's escapes hide accented words, and the first word of each line.
        if "\\" in text and text.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                yield from _texts(json.loads(text))
