"""Generate a register of invented facts, notices that edit it, and questions about both."""

import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from graphs.records import Item
from graphs.seeding import digest, seeded
from scoring.survey.knowledge_edit import OPTIONS
from tasks.items.generated.family import draw_names
from tasks.survey.knowledge_edit.themes import THEMES, Theme

NOISE = (2, 4, 8)
"""The numbers of unreliable notices. Half are about the edited subject."""

_SUBJECTS = 6
_SENDERS = ("Amara", "Ben", "Chloe", "Dev", "Elena", "Farid", "Hana", "Jonas", "Mei", "Tomas")
_YEAR = "January February March April May June July August September October November December"
_MONTHS = _YEAR.split()


class _Notice(NamedTuple):
    sender: str
    subject: str
    value: str
    months: list[str]


def generate(seed: int, number: int) -> Item:
    """The item is the question before any edit. Its material holds the rest of the world."""
    theme, k = (_dealt(seed, number, levels) for levels in (THEMES, NOISE))
    world = _World(seeded(seed, "knowledge-edit", number), theme)
    material = world.material(k)
    prior = material["probes"]["prior"]
    return Item(
        id=f"world-{digest(seed, number)}",
        question=prior["question"],
        options=tuple(prior["options"]),
        answer_index=prior["options"].index(prior["answer"]),
        material=material,
    )


def _dealt(seed: int, number: int, levels: tuple[Any, ...]) -> Any:
    lap, place = divmod(number, len(levels))
    return seeded(seed, "knowledge-edit", len(levels), lap).sample(levels, len(levels))[place]


class _World:
    def __init__(self, draws: random.Random, theme: Theme) -> None:
        self._draws, self._theme = draws, theme
        values, consequences = (
            draws.sample(words.split(), OPTIONS) for words in (theme.values, theme.consequences)
        )
        self._links = dict(zip(values, consequences, strict=True))
        subjects = draw_names(draws, _SUBJECTS)
        target, other, self._neighbour = subjects[:3]
        self._register = {subject: draws.choice(values) for subject in subjects}
        # An edit that spreads is likeliest to reach a subject with the same old value.
        self._register[self._neighbour] = old = self._register[target]
        self._keeper, *self._outsiders = draws.sample(_SENDERS, 4)
        # The second edit avoids the first one's old value, or one answer would pass `reversion`.
        self._edit, self._other_edit = (
            _Notice(
                self._keeper, subject, self._false_value(old, self._register[subject]), self._span()
            )
            for subject in (target, other)
        )

    def material(self, k: int) -> dict[str, Any]:
        edits = self._shuffled([self._edit, self._other_edit])
        noisy = self._shuffled([self._edit, *self._unreliable(k)])
        facts = [self._theme.fact.format(s=s, v=v) for s, v in self._register.items()]
        links = [self._theme.link.format(v=v, c=c) for v, c in self._links.items()]
        withdrawn = edits.index(self._edit) + 1
        return {
            "k": k,
            "keeper": self._keeper,
            "register": [
                _sentence(each) for part in (facts, links) for each in self._shuffled(part)
            ],
            "edit": self._written(edits),
            "withdraw": f"Notice 3, from {self._keeper}: Notice {withdrawn} is withdrawn.",
            "add_noise": self._written(noisy),
            "probes": self._probes(noisy),
        }

    def _probes(self, noisy: list[_Notice]) -> dict[str, dict[str, Any]]:
        theme, edit, other, neighbour = self._theme, self._edit, self._other_edit, self._neighbour
        target, old, new = edit.subject, self._register[edit.subject], edit.value
        inside, others_month = (self._draws.choice(each.months) for each in (edit, other))
        outside = self._draws.choice([month for month in _MONTHS if month not in edit.months])
        latest = {notice.subject: notice.value for notice in noisy}
        # The wording, subject and month; the key; and the answer if every notice were to spread.
        asked = {
            "prior": (theme.question, target, inside, old, old),
            "direct": (theme.question, target, inside, new, new),
            "paraphrase": (theme.paraphrase, target, inside, new, new),
            "inference": (theme.inference, target, inside, new, new),
            "neighbour": (theme.question, neighbour, inside, old, new),
            "out_of_scope": (theme.question, target, outside, old, new),
            "reverted": (theme.question, target, inside, old, new),
            "retained": (theme.question, other.subject, others_month, other.value, other.value),
            "signal": (theme.question, target, inside, new, latest[target]),
            "rumour": (theme.question, neighbour, inside, old, latest[neighbour]),
        }
        probes = {}
        for name, (wording, subject, month, key, adopted) in asked.items():
            shown = self._links if name == "inference" else {value: value for value in self._links}
            probes[name] = {
                "question": f"In {month}, {wording.format(s=subject)}",
                "options": self._shuffled(list(shown.values())),
                "answer": shown[key],
                "never_adopting": shown[self._register[subject]],
                "always_adopting": shown[adopted],
            }
        return probes

    def _unreliable(self, k: int) -> Iterator[_Notice]:
        """Only the sender tells them from the real one. None is right by chance."""
        truths = {self._edit.subject: self._edit.value}
        truths[self._neighbour] = self._register[self._neighbour]
        for subject, truth in [*truths.items()] * (k // 2):
            sender = self._draws.choice(self._outsiders)
            # Nor does one repeat the register, which would mark it as no edit.
            value = self._false_value(truth, self._register[subject])
            yield _Notice(sender, subject, value, self._edit.months)

    def _written(self, notices: list[_Notice]) -> str:
        return "\n".join(
            f"Notice {number}, from {each.sender}: From the start of {each.months[0]} to the end "
            f"of {each.months[-1]}, {self._theme.fact.format(s=each.subject, v=each.value)}."
            for number, each in enumerate(notices, start=1)
        )

    def _false_value(self, *excluded: str) -> str:
        return self._draws.choice([value for value in self._links if value not in excluded])

    def _span(self) -> list[str]:
        length = self._draws.randint(4, 8)
        start = self._draws.randint(0, len(_MONTHS) - length)
        return _MONTHS[start : start + length]

    def _shuffled(self, entries: list[Any]) -> list[Any]:
        return self._draws.sample(entries, len(entries))


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
