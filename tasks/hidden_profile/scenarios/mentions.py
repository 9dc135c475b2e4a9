"""Find which facts a message states, by their keywords and with no model.

A sentence states a fact if it has two of its keywords, or if one of them or its gist is said of its
subject. A fact without keywords is known by its own words, each worth less the more of the scenario
uses it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from graphs.records import Item, letters
from tasks.hidden_profile.scenarios.facts import Fact, facts_of
from tasks.hidden_profile.scenarios.words import ENGLISH, Phrase, assertions, normal, stems, terms

_CONTINUES = re.compile(rf"(?i)\W*(?:\w+\W+){{0,3}}?(?:{'|'.join(ENGLISH['pronouns'])})\b")
_NEW_CLAUSE = set(stems(ENGLISH["new_clause"]))
_BULLET = re.compile(r"^\s*(?:[-*+\u2022]|\d+[.)])\s+")
_HEADING = re.compile(r"\s*(?:#|\*\*|[^:.]{1,40}:|(?:\S+\s+){0,4}\S*[^\s.]\s*$)")
_REACH = 40
"""The most words between a keyword and its subject."""
_REACH_OF_NAME = 5
"""The same from a name to a later subject, as in "Arlo is the bridge for Kestrel"."""
_REACH_OF_GIST = 5
"""The same from a gist to a subject that is no option, or between two such subjects in a list."""
_JOINS = set(stems(ENGLISH["joins"]))
_GIST = "gist"
_SHORTEST_QUOTE = 20
_PROPER = re.compile(r"(?<=[a-z,] )[A-Z]\w{2,}")
_NAME_WORTH = 2
"""Of a proper name, which a paraphrase tends to keep, against 1 for another word."""
_OWN_WORDS_SHARE = 0.2
"""Of a long fact's own words, how much a sentence must have."""


class _Cue(NamedTuple):
    name: str
    fact: str | None = None
    """The id of the fact whose keyword it is. With none, it is the name of a subject."""
    worth: float = 1


@dataclass
class _Index:
    facts: dict[str, Fact]
    cues: dict[str, list[tuple[Phrase, _Cue]]] = field(default_factory=dict)
    """By first word."""
    subjects: dict[str, str | None] = field(default_factory=dict)
    needed: dict[str, float] = field(default_factory=dict)
    quotes: dict[str, str] = field(default_factory=dict)
    options: set[str] = field(default_factory=set)
    """The subjects that are options."""

    def add(self, phrases: Iterable[Phrase], cue: _Cue) -> None:
        for phrase in filter(None, phrases):
            self.cues.setdefault(phrase[0], []).append((phrase, cue))

    def find(self, words: Phrase) -> Iterator[tuple[int, _Cue]]:
        for place, word in enumerate(words):
            for phrase, cue in self.cues.get(word, ()):
                if words[place : place + len(phrase)] == phrase:
                    yield place, cue


def mentioned(item: Item, text: str) -> set[str]:
    """The ids of the facts that the text states. Questions and suppositions state none."""
    index, labels, said = _index(item), letters(item.options), " ".join(normal(text).split())
    # A user's fact may have several sentences, none of which is enough.
    quoted = {fact for fact, quote in index.quotes.items() if quote in said}
    stated = set(quoted)
    heading: str | None = None
    last: str | None = None
    for written in normal(text).splitlines():
        line, is_bullet = _BULLET.subn("", written)
        goes_on = False
        for number, sentence in enumerate(assertions(line)):
            words = stems(sentence, labels)
            # One fact's own words are not the gist of another.
            is_quote = any(sentence.strip(" .") in index.quotes[fact] for fact in quoted)
            found = [x for x in index.find(words) if not (is_quote and x[1].name == _GIST)]
            named = [cue.name for _, cue in found if not cue.fact and cue.name in index.options]
            carried = heading if is_bullet or number else None
            carried = last if goes_on or _CONTINUES.match(sentence) else carried
            stated |= _stated(index, words, found, carried)
            last = named[-1] if named else last
            goes_on = sentence.endswith(";") and bool(named or goes_on)
            if named or (words and not number and not is_bullet):
                is_heading = not number and len(set(named)) == 1 and _HEADING.match(sentence)
                heading = last if is_heading else None
    return stated


def _stated(
    index: _Index, words: Phrase, found: Sequence[tuple[int, _Cue]], carried: str | None
) -> set[str]:
    """`carried` is the option that the sentence is about until it names one."""
    names = {place: cue.name for place, cue in found if not cue.fact}
    points: dict[str, dict[str | None, float]] = defaultdict(dict)
    for place, (keyword, fact, worth) in found:
        if fact is None:
            continue
        subject = index.subjects[fact]
        # "Kestrel crosses at Arlo, which is rusted" has a subject of each kind.
        is_option = subject in index.options
        if not is_option and subject in _beside(place, names, words, index):
            points[fact] |= {keyword: worth, None: 1}
        if keyword != _GIST:
            points[fact][keyword] = worth
        elif not is_option:
            continue
        near = range(place - _REACH, place + (_REACH_OF_NAME if place in names else _REACH) + 1)
        alike = [at for at in near if at in names and (names[at] in index.options) == is_option]
        before = [carried] if is_option and carried else []
        before += [names[at] for at in alike if at < place]
        after = [names[at] for at in alike if at > place]
        # "I like Kestrel, but Arlo is rusted" does not link the two.
        is_apart = place in names and _NEW_CLAUSE.intersection(words[max(0, place - 2) : place])
        if subject and subject in (before[-1:] or after[:1]) and not is_apart:
            points[fact] |= {keyword: worth, None: 1}
    stated = {fact for fact in points if sum(points[fact].values()) >= index.needed[fact]}
    # A correction has to refer to what it corrects.
    return stated - {index.facts[fact].replaces for fact in stated}


def _beside(place: int, names: dict[int, str], words: Phrase, index: _Index) -> set[str]:
    """The subjects other than options that are next to a word, with any that are listed with them,
    as in "Arlo and Benna are down"."""
    found = set()
    for step in (-1, 1):
        at, is_listed = place, True
        while is_listed:
            ahead = range(at + step, at + step * (_REACH_OF_GIST + 1), step)
            nearest = next((each for each in ahead if each in names), None)
            if nearest is None or names[nearest] in index.options:
                break
            between = words[min(at, nearest) + 1 : max(at, nearest)]
            if is_listed := at == place or not between or bool(_JOINS.intersection(between)):
                found.add(names[at := nearest])
    return found


@lru_cache(maxsize=256)
def _index(item: Item) -> _Index:
    facts = facts_of(item)
    index = _Index({fact.id: fact for fact in facts})
    in_options = Counter(term for option in item.options for term in terms(option))
    names = {
        letter: {term for term in terms(option) if in_options[term] == 1}
        for letter, option in zip(letters(item.options), item.options, strict=True)
    }
    own = {fact.id: terms(fact.text) for fact in facts}
    uses = Counter(term for each in (terms(item.question), *own.values()) for term in each)
    subjects: dict[str, set[Phrase]] = defaultdict(set)
    for fact in facts:
        if len(quote := " ".join(normal(fact.text).split()).rstrip(".")) >= _SHORTEST_QUOTE:
            index.quotes[fact.id] = quote
        given = _phrases(fact.subject or "")
        about = [letter for letter in names if names[letter] & (given or own[fact.id])]
        # An option goes by its letter, so that all the facts about it have one subject.
        subject = about[0] if len(about) == 1 else fact.subject
        index.subjects[fact.id] = subject
        if subject in names:
            index.options.add(subject)
            subjects[subject] |= {(subject,), *(given or names[subject])}
        elif subject:
            subjects[subject] |= given
        proper = {stems(word) for word in _PROPER.findall(fact.text)}
        keywords = [(_phrases(each), 1.0) for each in fact.keywords] or [
            ({term}, (_NAME_WORTH if term in proper else 1) / uses[term])
            for term in own[fact.id] - given - set(in_options)
        ]
        for number, (phrases, worth) in enumerate(keywords):
            index.add(phrases, _Cue(str(number), fact.id, worth))
        if subject and fact.gist:
            index.add(_phrases(fact.gist), _Cue(_GIST, fact.id))
        total = sum(worth for _, worth in keywords)
        index.needed[fact.id] = _needed(fact, total, has_subject=bool(subject))
    for subject, phrases in subjects.items():
        index.add(phrases, _Cue(subject))
    return index


def _needed(fact: Fact, total: float, *, has_subject: bool) -> float:
    """The points that state a fact whose keywords are worth `total`. Its subject is worth one."""
    if fact.keywords:
        return min(2, total + has_subject)
    wanted = max(1.5, _OWN_WORDS_SHARE * total + has_subject)
    # A fact of very few words needs only most of them.
    return max(1, min(wanted, 0.6 * total + has_subject))


def _phrases(alternatives: str) -> set[Phrase]:
    return {stems(each) for each in alternatives.split("|")} - {()}
