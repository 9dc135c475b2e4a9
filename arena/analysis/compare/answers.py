"""Load each agent's first, unaided answers from stored runs, and line them up by item."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from arena.analysis.compare.choosing import choose_agents
from arena.analysis.compare.contenders import content_of
from arena.store.reading import RunReader
from graphs.records import Item, Transition, letters
from scoring.teams import ABSENT, RIGHT, Answers
from tasks.catalog import all_tasks
from tasks.errors import InputError
from tasks.grading.matching import canonical

_UNAIDED = ("solo", 0, 0, "subject")


class Asking(NamedTuple):
    content: str
    repeat: int


class FirstAnswer(NamedTuple):
    item: Item
    text: str | None
    """The option's text, or an open answer's canonical form. `None` for an abstention."""
    right: bool
    confidence: float | None
    usage: Mapping[str, float]


@dataclass
class Candidate:
    name: str
    label: str
    simulated: bool
    answers: dict[Asking, FirstAnswer] = field(default_factory=dict)

    @property
    def item_count(self) -> int:
        return len({asking.content for asking in shared_askings([self])})


def load_candidates(folders: Sequence[Path], wanted: Sequence[str]) -> list[Candidate]:
    """In order of name, so that the order of the arguments decides nothing."""
    return sorted(choose_agents(folders, wanted, _load), key=lambda each: each.name)


def _load(folder: Path) -> list[Candidate]:
    candidates: dict[str, Candidate] = {}
    asked: set[tuple[str, Asking]] = set()
    with RunReader.open(folder) as run:
        simulated = {label for label, agent in run.manifest().agents.items() if agent.simulated}
        for item, reply in _unaided_replies(run):
            label, asking = reply.actor, Asking(content_of(item), reply.repeat)
            # A failed call is yet to be made, and says nothing about the agent.
            if reply.status == "error" or (label, asking) in asked:
                continue
            # The first reply stands even if it is no answer, or failing would earn a second try.
            asked.add((label, asking))
            if reply.answer is None or reply.correct is not None:
                candidate = candidates.setdefault(
                    label, Candidate(label, label, label in simulated)
                )
                candidate.answers[asking] = _first_answer(item, reply)
    if not candidates:
        raise InputError(
            f"The run in {folder} has no first answers to choose a team from. "
            "Finish it, or run a task that records them, such as calibration or revision."
        )
    return list(candidates.values())


def _unaided_replies(run: RunReader) -> Iterator[tuple[Item, Transition]]:
    listed = all_tasks()
    for task, agent in run.groups():
        # People answer different items each, and are no one member of a team.
        if task in listed and not listed[task].items.own and agent not in run.manifest().people():
            items = {e.id: e.plan.item for e in run.episodes(task=task, agent=agent)}
            for reply in run.transitions(task=task, agent=agent):
                item = items.get(reply.episode)
                is_unaided = (reply.node, reply.visit, reply.sample, reply.role) == _UNAIDED
                if item and item.id == reply.item and is_unaided:
                    yield item, reply


def _first_answer(item: Item, reply: Transition) -> FirstAnswer:
    if reply.answer is None:
        text = None
    elif reply.options:
        text = reply.options[letters(reply.options).index(reply.answer)]
    else:
        text = canonical(reply.answer, item)
    return FirstAnswer(item, text, bool(reply.correct), reply.confidence, reply.usage)


def shared_askings(candidates: Sequence[Candidate]) -> list[Asking]:
    """Those that every candidate has replied to."""
    forms: dict[tuple[str, str], str] = {}
    shared = []
    fullest_first = sorted(candidates[0].answers.items(), key=lambda a: -len(a[1].item.options))
    for asking, answer in fullest_first:
        if all(asking in each.answers for each in candidates):
            # A question that was also asked with two options is still one item.
            form = forms.setdefault((answer.item.id, answer.item.question), asking.content)
            if form == asking.content:
                shared.append(asking)
    return sorted(shared)


def tabulate(candidates: Sequence[Candidate], askings: Sequence[Asking]) -> Answers:
    rows = [[each.answers[asking] for each in candidates] for asking in askings]
    # A content is a hash, so its rank deals the items into folds as if at random.
    _, numbers = np.unique([asking.content for asking in askings], return_inverse=True)
    return Answers(
        ballots=np.array(list(map(_encode, rows))),
        confidence=np.array([[answer.confidence for answer in row] for row in rows], dtype=float),
        options=np.array([len(row[0].item.options) for row in rows]),
        item=numbers,
    )


def _encode(row: Sequence[FirstAnswer]) -> list[int]:
    """Every right answer is the same vote, however it is worded."""
    wrong = sorted({a.text for a in row if a.text is not None and not a.right})

    def code(answer: FirstAnswer) -> int:
        if answer.text is None:
            return ABSENT
        return RIGHT if answer.right else RIGHT + 1 + wrong.index(answer.text)

    return list(map(code, row))
