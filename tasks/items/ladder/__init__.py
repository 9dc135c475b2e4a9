"""The ladder: easy questions, generated problems and comparisons of obscure facts, interleaved.

The easy questions run out after 1,600 items, and the other tiers go on. In each family of facts the
key is balanced over position, and over the names' length, alphabetical order and digits.
"""

import csv
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice, repeat
from pathlib import Path

from graphs.records import Item
from graphs.seeding import digest, seeded
from tasks.items.generated import FAMILIES, Recipe
from tasks.items.order import permuted_blocks, seeded_order

_HERE = Path(__file__).parent
_EASY, _GENERATED, _OBSCURE = 1, 2, 3
_BLOCK = (_EASY, _GENERATED, _OBSCURE, _OBSCURE)
_GENERATOR_DIFFICULTY = 3
_OPTIONS = 4
# Keys' positions even out over so many items. Fewer would let earlier keys predict the next.
_BALANCED_OVER = 20


class Ladder:
    def __init__(self, easy: Sequence[Item]) -> None:
        self._easy = [replace(item, domain="general knowledge", level=_EASY) for item in easy]
        self._obscure = _comparisons()
        obscure = sum(map(len, self._obscure.values()))
        self.size = len(easy) + obscure // _BLOCK.count(_OBSCURE) + obscure

    def items(self, seed: int) -> Iterator[Item]:
        """Once the easy questions run out, the other tiers go on until the comparisons do."""
        tiers = {
            _EASY: _with_balanced_keys(seeded_order(self._easy, seed), seed, _EASY),
            _GENERATED: _with_balanced_keys(_problems(seed), seed, _GENERATED),
            _OBSCURE: self._compared(seed),
        }
        order = permuted_blocks(_BLOCK, seed, "ladder", "rungs")
        return islice(filter(None, (next(tiers[tier], None) for tier in order)), self.size)

    @cached_property
    def fingerprint(self) -> str:
        """The same for every seed, since an id always names the same question."""
        return digest(self._easy, self._obscure, list(islice(_problems(0), 2 * len(FAMILIES))))

    def _compared(self, seed: int) -> Iterator[Item]:
        """The options stay in the question's order, so items are drawn by their key's position."""
        families = {}
        for family, items in self._obscure.items():
            shuffled = seeded(seed, "ladder", family).sample(items, len(items))
            by_key = [iter([i for i in shuffled if i.answer_index == key]) for key in (0, 1)]
            families[family] = map(next, map(by_key.__getitem__, _positions(2, seed, family)))
        order = permuted_blocks(list(families), seed, "ladder", "families")
        return map(next, map(families.__getitem__, order))


def _positions(options: int, seed: int, of: object) -> Iterator[int]:
    block = [place % options for place in range(_BALANCED_OVER)]
    return permuted_blocks(block, seed, "ladder", "keys", of)


def _with_balanced_keys(items: Iterator[Item], seed: int, tier: int) -> Iterator[Item]:
    for item, position in zip(items, _positions(_OPTIONS, seed, tier), strict=False):
        shift = (item.answer_index or 0) - position
        options = item.options[shift:] + item.options[:shift]
        yield replace(item, options=options, answer_index=position)


def _problems(seed: int) -> Iterator[Item]:
    recipe = Recipe(tuple(sorted(FAMILIES)), _OPTIONS, seed)
    for item in recipe.items(repeat(_GENERATOR_DIFFICULTY)):
        yield replace(item, id=f"{item.domain}-{digest(seed, item.id)[:10]}", level=_GENERATED)


@cache
def comparison_families() -> dict[str, str]:
    """Each with the wording of its question."""
    return tomllib.loads((_HERE / "questions.toml").read_text(encoding="utf-8"))


@cache
def _comparisons() -> dict[str, list[Item]]:
    return {name: list(_read(name, question)) for name, question in comparison_families().items()}


def _read(family: str, question: str) -> Iterator[Item]:
    with (_HERE / "facts" / f"{family}.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            options = row["first"], row["second"]
            yield Item(
                id=f"{family}-{digest(sorted(options))[:10]}",
                question=question.format_map(row),
                options=options,
                answer_index=int(float(row["second_value"]) > float(row["first_value"])),
                domain=family,
                level=_OBSCURE,
            )
