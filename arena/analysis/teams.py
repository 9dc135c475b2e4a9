"""`arena team`: find the agents whose first answers vote best together, and test that team."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from arena.analysis.run_agents import RunAgent, choose_agents, content_of
from arena.store.reading import RunReader
from graphs.records import Item, Transition, letters
from scoring.stats.differences import UNDECIDED
from scoring.teams import (
    ABSENT,
    FOLDS,
    MIN_ITEMS,
    RIGHT,
    Answers,
    Outcomes,
    Team,
    TeamSelection,
    gain,
    held_out,
    is_exhaustive,
    try_teams,
)
from tasks.catalog import all_tasks
from tasks.errors import InputError
from tasks.grading.matching import canonical


class QuestionKey(NamedTuple):
    """One repeat of an item, in a form that matches across runs."""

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
class Candidate(RunAgent):
    answers: dict[QuestionKey, FirstAnswer] = field(default_factory=dict)

    @property
    def item_count(self) -> int:
        return len({question.content for question in shared_questions([self])})


@dataclass(frozen=True)
class HeldOutResult:
    """One way of answering. The agents are chosen on all items, and the figures held out."""

    agents: list[str]
    folds_agreeing: int
    score: float
    coverage: float
    tokens: float | None
    cost: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class CandidateScore:
    """A candidate on the shared items."""

    agent: str
    simulated: bool
    accuracy: float | None
    """Among the answers that it gave."""
    coverage: float


@dataclass(frozen=True)
class TeamResult:
    verdict: str
    items: int
    folds: int
    search: str
    team: HeldOutResult
    plain_vote: HeldOutResult
    single: HeldOutResult
    candidates: list[CandidateScore]
    notes: list[str]


def find_team(folders: Sequence[Path], wanted: Sequence[str], size: int) -> TeamResult:
    # Sorted, so that the order of the arguments cannot change the result.
    loaded = sorted(choose_agents(folders, wanted, _load_candidates), key=lambda each: each.name)
    real = [each for each in loaded if not each.simulated]
    candidates = loaded if wanted else real or loaded
    left_out = [each.name for each in loaded if each.simulated and real and not wanted]
    _check_size(size, candidates, left_out)
    questions = shared_questions(candidates)
    items = len({question.content for question in questions})
    _check_items(items, candidates)
    answers = tabulate(candidates, questions)
    trial = try_teams(answers, size)

    def outcome(members: Team, by_fold: Sequence[Team], outcomes: Outcomes) -> HeldOutResult:
        agents = [candidates[column] for column in members]
        return HeldOutResult(
            [agent.name for agent in agents],
            by_fold.count(members),
            _rounded(held_out(outcomes.scores).mean()),
            _rounded(held_out(outcomes.answered).mean()),
            _usage(agents, questions, ["input_tokens", "output_tokens"]),
            _usage(agents, questions, ["cost"]),
            *(() if outcomes is trial.alone else map(_rounded, gain(outcomes, trial.alone))),
        )

    _, low, high = gain(trial.weighted, trial.alone)
    notes = [f"Simulated, and so left out: {', '.join(left_out)}."] if left_out else []
    return TeamResult(
        verdict="higher" if low > 0 else "lower" if high < 0 else UNDECIDED,
        items=items,
        folds=FOLDS,
        search="exhaustive" if is_exhaustive(len(candidates), size) else "greedy",
        team=outcome(trial.team, trial.teams, trial.weighted),
        plain_vote=outcome(trial.team, trial.teams, trial.plain),
        single=outcome(trial.single, trial.singles, trial.alone),
        candidates=list(_accuracies(candidates, answers)),
        notes=[*notes, *_caveats(candidates, answers, trial, items)],
    )


def _load_candidates(folder: Path) -> list[Candidate]:
    candidates: dict[str, Candidate] = {}
    asked: set[tuple[str, QuestionKey]] = set()
    with RunReader.open(folder) as run:
        simulated = {label for label, agent in run.manifest().agents.items() if agent.simulated}
        for item, reply in _unaided_replies(run):
            label, question = reply.actor, QuestionKey(content_of(item), reply.repeat)
            # A failed call is yet to be made, and says nothing about the agent.
            if reply.status == "error" or (label, question) in asked:
                continue
            # The first reply counts even if it is no answer, so failing earns no second try.
            asked.add((label, question))
            if reply.answer is None or reply.correct is not None:
                candidates.setdefault(label, Candidate(label, label, label in simulated))
                candidates[label].answers[question] = _first_answer(item, reply)
    if not candidates:
        raise InputError(
            f"The run in {folder} has no first answers to choose a team from. "
            "Finish it, or run a task that records them, such as calibration. A task of your own "
            "names their node in Report(first_answers=)."
        )
    return list(candidates.values())


def _unaided_replies(run: RunReader) -> Iterator[tuple[Item, Transition]]:
    manifest = run.manifest()
    for task, agent in run.groups():
        is_known = task in all_tasks() or manifest.tasks[task].outline
        node = manifest.task(task).report.first_answers if is_known else None
        # A study's participants each answer different items, and cannot be one team member.
        if node is None or agent in manifest.people():
            continue
        items = {e.id: e.plan.item for e in run.episodes(task=task, agent=agent)}
        # Of an agent's copies in a group only the first counts, and they come in that order.
        firsts: dict[tuple[str, str], Transition] = {}
        for reply in run.transitions(task=task, agent=agent):
            if (reply.node, reply.visit, reply.role) == (node, 0, "subject"):
                firsts.setdefault((reply.episode, reply.actor), reply)
        for reply in firsts.values():
            if (item := items.get(reply.episode)) and item.id == reply.item:
                yield item, reply


def _first_answer(item: Item, reply: Transition) -> FirstAnswer:
    if reply.answer is None:
        text = None
    elif reply.options:
        text = reply.options[letters(reply.options).index(reply.answer)]
    else:
        text = canonical(reply.answer, item)
    return FirstAnswer(item, text, bool(reply.correct), reply.confidence, reply.usage)


def shared_questions(candidates: Sequence[Candidate]) -> list[QuestionKey]:
    """Those that every candidate has replied to."""
    forms: dict[tuple[str, str], str] = {}
    shared = []
    fullest_first = sorted(candidates[0].answers.items(), key=lambda a: -len(a[1].item.options))
    for question, answer in fullest_first:
        if all(question in each.answers for each in candidates):
            # A question that was also asked with two options is still one item.
            form = forms.setdefault((answer.item.id, answer.item.question), question.content)
            if form == question.content:
                shared.append(question)
    return sorted(shared)


def tabulate(candidates: Sequence[Candidate], questions: Sequence[QuestionKey]) -> Answers:
    rows = [[each.answers[question] for each in candidates] for question in questions]
    # `content` is a hash, so its rank assigns items to folds as if at random.
    _, numbers = np.unique([question.content for question in questions], return_inverse=True)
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


def _check_size(size: int, candidates: Sequence[Candidate], left_out: Sequence[str]) -> None:
    if size <= len(candidates):
        return
    names = ", ".join(each.name for each in candidates)
    remedy = "Lower --size, or add" if len(candidates) > 1 else "Add"
    simulated = f" Simulated agents ({', '.join(left_out)}) count only where --agent names them."
    raise InputError(
        f"A team of {size} needs {size} agents, and the candidates are only: {names}. "
        f"{remedy} agents: give another run's folder, or run another --agent with the same --out."
        + (simulated if left_out else "")
    )


def _check_items(items: int, candidates: Sequence[Candidate]) -> None:
    if items >= MIN_ITEMS:
        return
    need = f"Choosing and judging a team needs {MIN_ITEMS} items that every candidate replied to"
    if all(each.item_count == items for each in candidates):
        raise InputError(f"{need}, and there are {items}. Run them with a larger --limit.")
    counts = ", ".join(f"{each.name} has {each.item_count}" for each in candidates)
    raise InputError(
        f"{need}, and they share {items} ({counts}). Finish the runs, with the same --items and "
        "--seed and without --match-accuracy, or use --agent to name agents that share their items."
    )


def _rounded(value: float) -> float:
    """Hides the differences between machines that come from the order of summation."""
    return round(float(value), 10) + 0.0


def _usage(
    agents: Sequence[Candidate], questions: Sequence[QuestionKey], names: Sequence[str]
) -> float | None:
    """The mean total for one answer from each agent, if every reply recorded it."""
    usages = [agent.answers[question].usage for agent in agents for question in questions]
    if any(name not in usage for usage in usages for name in names):
        return None
    return _rounded(sum(usage[name] for usage in usages for name in names) / len(questions))


def _accuracies(candidates: Sequence[Candidate], answers: Answers) -> Iterator[CandidateScore]:
    for each, given, right in zip(candidates, answers.given.T, answers.right.T, strict=True):
        coverage, solved = answers.by_item(given).mean(), answers.by_item(right).mean()
        accuracy = _rounded(solved / coverage) if coverage else None
        yield CandidateScore(each.name, each.simulated, accuracy, _rounded(coverage))


def _caveats(
    candidates: Sequence[Candidate], answers: Answers, trial: TeamSelection, items: int
) -> Iterator[str]:
    if (most := max(each.item_count for each in candidates)) > items:
        yield f"Only {items:,} of {most:,} items have a reply from every candidate, and a grade."
    unstated = (answers.given & np.isnan(answers.confidence)).sum(axis=0)
    for each, count, given in zip(candidates, unstated, answers.given.sum(axis=0), strict=True):
        if count:
            yield (
                f"{each.name} stated no confidence in {count:,} of {given:,} answers, "
                "which are weighted by how often such answers were right."
            )
    team, alone = held_out(trial.weighted.answered), held_out(trial.alone.answered)
    both = (team == 1) & (alone == 1)
    if not both.all():
        yield "An item that goes unanswered scores as a blind guess would."
    if both.any() and not both.all():
        gap = held_out(trial.weighted.scores - trial.alone.scores)[both].mean()
        yield f"On the {both.sum():,} items that both answered, the difference is {gap:+.3f}."
    if trial.is_tied:
        yield "Another team scores as well on these items, and the agents' names broke the tie."
    rivals = Counter(team for team in trial.teams if team != trial.team)
    if rivals:
        listed = ", ".join(
            f"{' + '.join(candidates[column].name for column in rival)} ({count})"
            for rival, count in rivals.most_common()
        )
        yield f"The choice is not settled. Other folds chose: {listed}."
