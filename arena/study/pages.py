"""Which page a participant sees next, and what becomes of their answer to it.

Each task has its instructions, a practice item, a comprehension check and then its items. Where
somebody is follows from what they have answered, so a reload or a restart changes nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from random import Random
from typing import Literal, NamedTuple

from arena.store.writing import RunWriter
from arena.study.assignment import Part, questions_in
from arena.study.design import StudyPlan
from arena.study.episodes import EpisodeReplayer
from arena.study.human_agent import Pending, Submission, as_reply
from arena.study.roster import Participant, Response, Roster
from graphs.records import Field, Plan
from graphs.seeding import digest, episode_id, seeded
from tasks.instructions import common
from tasks.parts.people import Entry, Form, Values

Kind = Literal["instructions", "practice", "comprehension", "ready", "question", "attention"]
Responses = Mapping[str, Response]

SUBMITTED = "submitted"
_TRIES = 2


class Step(NamedTuple):
    """A request of an episode, whose form may take several pages."""

    plan: Plan
    pending: Pending
    whole: Form
    pages: list[str]


@dataclass(frozen=True, kw_only=True)
class Page:
    kind: Kind
    id: str
    part: Part
    form: Form = field(default_factory=lambda: Form("", {}))
    step: Step | None = None
    key: Values | None = None
    """Of a check."""
    failed_tries: int = 0
    """At the comprehension check."""
    is_second_pass: bool = False
    place: tuple[int, int] = (1, 1)
    """The number of this question in its part or second pass, and of the last."""
    part_place: tuple[int, int] = (1, 1)
    progress: tuple[int, int] = (0, 1)
    """How many questions of the whole study are answered, and how many there are."""

    @property
    def has_failed(self) -> bool:
        return self.failed_tries >= _TRIES


class Timing(NamedTuple):
    seconds: float | None
    finish: str


class PageSequence:
    def __init__(
        self, plan: StudyPlan, roster: Roster, store: RunWriter, practice: RunWriter
    ) -> None:
        self._design, self._roster = plan.design, roster
        self._parts = {part.task.name: part for part in plan.parts}
        self._episodes, self._practice = (
            {part: EpisodeReplayer(plan.experiment, part, each) for part in plan.parts}
            for each in (store, practice)
        )
        self._plans = lru_cache(maxsize=1000)(self._read_plans)

    def _read_plans(self, participant: int) -> dict[Part, list[Plan]]:
        by_part: dict[Part, list[Plan]] = {}
        for plan in self._roster.plans(participant):
            by_part.setdefault(self._parts[plan.task], []).append(plan)
        return by_part

    async def current(self, person: Participant) -> Page | None:
        """`None` once all is answered."""
        assigned, responses = self._plans(person.id), self._roster.responses(person)
        sizes = [questions_in(part.people, plans) for part, plans in assigned.items()]
        for index, (part, plans) in enumerate(assigned.items()):
            page = await self._introduction(person, part, plans, responses)
            if page := page or await self._question(part, plans, responses):
                done = sum(sizes[:index]) + (page.place[0] - 1) * (page.kind == "question")
                done = sum(sizes[: index + 1]) if page.is_second_pass else done
                page = replace(
                    page, part_place=(index + 1, len(sizes)), progress=(done, sum(sizes))
                )
                return self._attention_check(person, page, responses) or page
        return None

    async def _introduction(
        self, person: Participant, part: Part, plans: Sequence[Plan], responses: Responses
    ) -> Page | None:
        if self._episodes[part].has_begun(plans[0]):
            return None
        name, size = part.task.name, questions_in(part.people, plans)
        page = Page(kind="instructions", id=f"{name} instructions", part=part, place=(1, size))
        if page.id not in responses:
            return page

        if f"{name} practice" not in responses:
            plan = part.practice(person.number)
            if pending := await self._practice[part].first_pass(plan):
                asked = _page_of(
                    part, plan, pending, responses, 0, part.people.questions_in(plan.item)
                )
                return replace(asked, kind="practice")
            self._roster.respond(person, f"{name} practice", Response("practice", None, {}))

        tries = [f"{name} comprehension {n}" for n in range(_TRIES)]
        made = [responses[each] for each in tries if each in responses]
        page = replace(page, failed_tries=sum(not each.passed for each in made))
        if page.failed_tries == len(made) < _TRIES:
            check = part.instructions.check
            choices = [check.right, *check.wrong]
            seeded(name, person.number).shuffle(choices)
            form = Form("", {"choice": _choice(check.question, choices)})
            key = {"choice": check.right}
            return replace(page, kind="comprehension", id=tries[len(made)], form=form, key=key)
        page = replace(page, kind="ready", id=f"{name} ready")
        return None if page.id in responses else page

    async def _question(
        self, part: Part, plans: Sequence[Plan], responses: Responses
    ) -> Page | None:
        episodes, people = self._episodes[part], part.people
        for index, plan in enumerate(plans):
            if pending := await episodes.first_pass(plan):
                before, total = questions_in(people, plans[:index]), questions_in(people, plans)
                return _page_of(part, plan, pending, responses, before, total)
        again = episodes.second_pass(plans)
        for index, plan in enumerate(again):
            if pending := await episodes.pending(plan):
                page = _page_of(part, plan, pending, responses, index, len(again))
                return replace(page, is_second_pass=True)
        await episodes.close(plans)
        return None

    def _attention_check(
        self, person: Participant, page: Page, responses: Responses
    ) -> Page | None:
        """They are evenly spaced, and come between two questions."""
        if page.kind != "question" or not page.step or page.step.pending.earlier:
            return None
        (done, total), count = page.progress, self._design.attention_checks
        for number in range(1, count + 1):
            name, is_due = f"attention {number}", done >= number * total // (count + 1)
            if is_due and name not in responses:
                form, key = _attention_form(seeded(name, person.number))
                return replace(page, kind="attention", id=name, form=form, key=key, step=None)
        return None

    async def record(self, person: Participant, page: Page, values: Values, timing: Timing) -> None:
        """It is durable when this returns."""
        body = {"values": values, **timing._asdict()}
        if not (step := page.step) or page.id != step.pages[-1]:
            passed = None if page.key is None else values == page.key
            # A wrong answer with a try left is no failure yet.
            if page.kind == "comprehension" and not passed and page.failed_tries + 1 < _TRIES:
                passed = None
            self._roster.respond(person, page.id, Response(page.kind, passed, body))
            return
        earlier = self._roster.responses(person) if step.pages[1:] else {}
        bodies = [*(earlier[each].body for each in step.pages[:-1]), body]
        values = {name: value for each in bodies for name, value in each["values"].items()}
        times = [each["seconds"] for each in bodies]
        finish = next((each["finish"] for each in bodies if each["finish"] != SUBMITTED), SUBMITTED)
        reply = as_reply(step.whole, values, page.part.instructions.text, step.pending.earlier)
        seconds = None if None in times else round(sum(times), 3)
        episodes = (self._practice if page.kind == "practice" else self._episodes)[page.part]
        await episodes.pending(
            step.plan, Submission(step.pending.slot, replace(reply, finish=finish), seconds)
        )


def _page_of(
    part: Part, plan: Plan, pending: Pending, responses: Responses, before: int, total: int
) -> Page:
    """The first page of the request that has no answer yet."""
    whole = part.people.form(pending.request)
    forms = whole.pages()
    ids = [digest(episode_id(plan), pending.slot, *[n] * (n > 0)) for n in range(len(forms))]
    index = next(n for n, each in enumerate(ids) if each not in responses)
    return Page(
        kind="question",
        id=ids[index],
        part=part,
        form=forms[index],
        step=Step(plan, pending, whole, ids),
        place=(before + sum(bool(each.entries) for each in forms[:index]) + 1, total),
    )


def _attention_form(draws: Random) -> tuple[Form, Values]:
    """With its key."""
    words, number = draws.sample(common().attention_words, 4), draws.randrange(11, 50, 2)
    word = draws.choice(words)
    entries = {
        "choice": _choice("The word", words),
        "number": Entry(Field("probability"), "The number"),
    }
    form = Form(common().attention.format(word=word, number=number), entries)
    return form, {"choice": word, "number": number / 100}


def _choice(label: str, choices: Sequence[str]) -> Entry:
    return Entry(Field("choice", choices=tuple(choices)), label, {each: each for each in choices})
