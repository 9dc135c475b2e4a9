"""Put a layout into the words of a domain. `domains/README.md` describes the material."""

import random
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from graphs.records import Item
from graphs.seeding import seeded
from tasks.hidden_profile.scenarios.facts import Fact, material
from tasks.hidden_profile.scenarios.layout import CRITERIA, OPTIONS, Layout, Linked, draw_layout
from tasks.items.order import permuted_blocks

_FOLDER = Path(__file__).parent
DOMAINS = tuple(sorted(path.stem for path in (_FOLDER / "domains").glob("*.toml")))
_KEYWORD = re.compile(r"\[(([^]|]+)[^]]*)\]")
_RANGE = re.compile(r"<(\d+)-(\d+)>")
_SIDES = {1: "for", -1: "against"}


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))


def generated(domains: Sequence[str], seed: int) -> Iterator[Item]:
    """In each block of four, the key has every letter and every rank on the shared facts once."""
    ranks = permuted_blocks(range(OPTIONS), seed, "scenarios", "rank")
    places = permuted_blocks(range(OPTIONS), seed, "scenarios", "place")
    for number in count(1):
        for domain in seeded(seed, "scenarios", number).sample(domains, len(domains)):
            draws = seeded(seed, "scenarios", domain, number)
            yield _scenario(f"{domain}-{number}", domain, next(ranks), next(places), draws)


def _scenario(name: str, domain: str, key: int, place: int, draws: random.Random) -> Item:
    layout, words = draw_layout(key, draws), _read(f"domains/{domain}")
    writer = _Writer(draws.sample(words["options"], OPTIONS), draws)
    criteria = draws.sample(words["criteria"], CRITERIA)
    links = list(zip(draws.sample(words["links"], len(layout.linked)), layout.linked, strict=True))
    writer.add_findings(layout, criteria)
    for link, linked in links:
        writer.add_pairs(link, linked)
    options = [_option(each) for each in writer.names]
    shown = draws.sample(options[:key] + options[key + 1 :], OPTIONS - 1)
    shown.insert(place, options[key])
    merits = [*criteria, *(link for link, linked in links if not linked.is_requirement)]
    rules = [link["rule"] for link, linked in links if linked.is_requirement]
    question = _question(words, [each["name"] for each in merits], rules, draws)
    facts = draws.sample(writer.facts, len(writer.facts))
    held = material(facts, is_control=not key, decoy=options[0] if key else None)
    return Item(name, question, tuple(shown), place, domain, material=held)


def _question(
    words: dict[str, Any], merits: list[str], rules: list[str], draws: random.Random
) -> str:
    wording = _read("wording")
    *others, last = draws.sample(merits, len(merits))
    worded = zip(draws.sample(wording["rules"], len(rules)), rules, strict=True)
    method = [
        *(text.format(noun=words["noun"], rule=rule) for text, rule in worded),
        draws.choice(wording[words["kind"]]),
        draws.choice(wording["later"]),
    ]
    filled = " ".join(method).format(
        which=f"each {'remaining ' * bool(rules)}{words['noun']}",
        merits=f"{'; '.join(others)}; and {last}",
    )
    return f"{draws.choice(words['situations'])}\n\n{filled}\n\n{words['question']}"


def _plain(marked: str) -> str:
    return _KEYWORD.sub(r"\2", marked)


def _option(marked: str) -> str:
    text = _plain(marked)
    return text[0].upper() + text[1:]


def _keywords(marked: str) -> tuple[str, ...]:
    return tuple(found[1] for found in _KEYWORD.finditer(marked))


class _Writer:
    """Gathers one scenario's facts. No text or number is used twice, so each can be recognised."""

    def __init__(self, names: list[str], draws: random.Random) -> None:
        self.names, self.draws = names, draws
        self.facts: list[Fact] = []
        self.numbers: set[int] = set()

    def add_findings(self, layout: Layout, criteria: list[dict[str, Any]]) -> None:
        later = [f for f in layout.private if f._replace(sign=-f.sign) in layout.shared]
        overturned = [f._replace(sign=-f.sign) for f in later]
        others = [f for f in layout.shared + layout.private if f not in later + overturned]
        used: list[str] = []
        for finding in overturned + others:
            criterion, side = criteria[finding.criterion], _SIDES[finding.sign]
            texts = [text for text in criterion[side] if text not in used]
            used.append(texts[0] if finding in overturned else self.draws.choice(texts))
            name = self.names[finding.option]
            bearing: dict[str, Any] = {"option": _option(name), "weight": finding.sign}
            # Two facts on one criterion would have the same gist.
            gist = None if finding in overturned else criterion["gist"]
            fact = self._add(used[-1], name, finding in layout.shared, **bearing, gist=gist)
            if finding in overturned:
                bearing |= {"weight": -finding.sign, "replaces": fact.id}
                bearing["gist"] = _read("wording")["correction"]
                self._add(criterion[f"overturns_{side}"], name, **bearing)

    def add_pairs(self, link: dict[str, Any], linked: Linked) -> None:
        texts = {side: self.draws.sample(link[side], len(link[side])) for side in _SIDES.values()}
        for option, thing in enumerate(self.draws.sample(link["things"], OPTIONS)):
            name, sign = self.names[option], 1 if option in linked.passing else -1
            tie = self.draws.choice(link["ties"]).replace("{thing}", thing)
            self._add(
                texts[_SIDES[sign]].pop(),
                thing,
                needs=self._add(tie, name, topic=link["name"]).id,
                topic=link["name"],
                gist=link["gist"],
                option=_option(name),
                weight=0 if linked.is_requirement else sign,
                rules_out=linked.is_requirement and sign < 0,
            )

    def _add(self, template: str, name: str, is_shared: bool = False, **bearing: Any) -> Fact:
        marked = _RANGE.sub(self._number, template)
        text = _option(marked.replace("{}", _plain(name)))
        fact = Fact(f"f{len(self.facts) + 1}", text, is_shared, **bearing)
        fact = replace(fact, subject="|".join(_keywords(name)), keywords=_keywords(marked))
        self.facts.append(fact)
        return fact

    def _number(self, found: re.Match[str]) -> str:
        # A round number could be a stated confidence.
        possible = [n for n in range(int(found[1]), int(found[2]) + 1) if n % 5]
        number = self.draws.choice([n for n in possible if n not in self.numbers] or possible)
        self.numbers.add(number)
        return f"[{number:,}]"
