"""A running study: enrol people, time their answers, and see them finish or withdraw."""

import asyncio
import json
import secrets
import sqlite3
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from arena.runner.item_columns import store_columns
from arena.runner.resuming import extend
from arena.store.writing import RunWriter
from arena.study.assignment import Part, in_order, questions_in
from arena.study.design import StudyPlan
from arena.study.pages import SUBMITTED, Page, PageSequence, Timing
from arena.study.participants import erase_answers, points_won
from arena.study.payment import bonus, money
from arena.study.roster import CSV_NAME, FILE_NAME, Participant, Roster, new_secret
from graphs.records import PARTICIPANT, PEOPLE, Plan
from tasks.errors import InputError
from tasks.parts.people import Values

# No characters that look alike, or that a spreadsheet could read as a number.
_CODE_LETTERS = "ABCDFGHJKLMNPQRSTUVWXYZ"
_CODE_LENGTH = 10
_PAUSE, _PAUSE_AFTER_FAILURE = 0.5, 5


class Study:
    """Without a `folder` it is a preview, whose store and roster are in memory."""

    def __init__(
        self,
        plan: StudyPlan,
        store: RunWriter,
        roster: Roster,
        practice: RunWriter,
        folder: Path | None,
    ) -> None:
        self.design, self.parts, self.folder = plan.design, plan.parts, folder
        self.progress = plan.experiment.progress
        roster.save_design(plan.design)
        self.cookie, self.secret = roster.cookie_and_secret(plan.design.name)
        self._store, self._roster = store, roster
        self._pages = PageSequence(plan, roster, store, practice)
        self._locks: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._erasing = asyncio.Lock()
        self._started = time.time()

    def find(self, **equal: object) -> list[Participant]:
        return self._roster.find(study=self.design.name, **equal)

    @asynccontextmanager
    async def locked(self, person: Participant) -> AsyncIterator[Participant]:
        """Their row as it now stands. Their requests may come from several tabs at once."""
        async with self._locks[person.id]:
            yield self._roster.find(id=person.id)[0]

    def questions_for(self, name: str) -> dict[Part, int]:
        """Fewer than usual, for somebody who has met some items in another study."""
        if not self._roster.find(name=name):
            return {part: part.questions for part in self.parts}
        assigned = self._assign(name, self._roster.count(self.design.name))
        return {p: questions_in(p.people, assigned[p]) for p in self.parts if assigned[p]}

    def _assign(self, name: str, number: int) -> dict[Part, list[Plan]]:
        met = [
            plan for each in self._roster.find(name=name) for plan in self._roster.plans(each.id)
        ]
        return {
            part: part.assign(name, number, met)
            for part in in_order(self.parts, number, self.design.seed)
        }

    def enrol(self, name: str, browser: str, parameters: Mapping[str, str]) -> None:
        # Scores know a person by one spelling.
        name = next((each.name for each in self._roster.find(name=name)), name)
        number = self._roster.count(self.design.name)
        self._roster.enrol(
            self.design.consent or "",
            [plan for plans in self._assign(name, number).values() for plan in plans],
            study=self.design.name,
            name=name,
            number=number,
            browser=browser,
            link=json.dumps(parameters),
        )
        self.add_to_run(self.find(name=name))
        self._announce(f"{name} has joined.")

    def add_to_run(self, people: list[Participant]) -> None:
        present = (each for each in people if not each.withdrawn)
        self._store.save_participants((p.name, t, p.parameters) for p in present for t in p.tasks)

    def readmit(self, person: Participant, browser: str) -> None:
        self._roster.update(person, browser=browser, readmit=new_secret())
        self._announce(f"{person.name} was readmitted.")

    async def page(self, person: Participant) -> Page | None:
        """`None` once they have withdrawn, or have finished and so have a code."""
        if person.finished or person.withdrawn:
            return None
        if not (page := await self._pages.current(person)):
            own = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
            self._roster.update(person, finished=time.time(), code=self.design.code or own)
            self._announce(f"{person.name} has finished.")
        return page

    def bonus(self, person: Participant) -> str | None:
        points = person.points
        if self.design.bonus_per_point and not person.withdrawn:
            points = points_won(self._store, self._roster.plans(person.id))
        earned = bonus(self.design, points)
        return None if earned is None else money(self.design, earned)

    def note_shown(self, person: Participant, page: Page) -> None:
        if person.showing != page.id:
            self._roster.update(person, showing=page.id, shown=time.time(), reloaded=0)
        elif not person.reloaded:
            self._roster.update(person, reloaded=1)

    async def answer(self, person: Participant, page: Page, values: Values) -> None:
        shown = person.shown if person.showing == page.id else None
        seconds = None if shown is None else round(time.time() - shown, 3)
        finish = f"{SUBMITTED} after a reload" if person.reloaded else SUBMITTED
        if shown is None or shown < self._started:
            finish = f"{SUBMITTED} after a restart"
        await self._pages.record(person, page, values, Timing(seconds, finish))
        # Whoever has given their last answer has finished, even if they never see their code.
        await self.page(person)

    async def withdraw(self, person: Participant) -> None:
        if not person.withdrawn:
            self._roster.update(person, withdrawn=time.time())
            await self.erase_withdrawn()

    async def erase_withdrawn(self) -> bool:
        """Also those whom `arena participants` has marked. Gives whether it could."""
        async with self._erasing:
            try:
                for each in self._roster.to_erase():
                    async with self.locked(each) as person:
                        await self._store.committed()
                        if self.folder:
                            await erase_answers(self.folder, self._roster, person)
                        else:
                            self._roster.erase(person)
                    self._announce(f"{person.name} has withdrawn, and their answers are erased.")
            except (OSError, InputError, sqlite3.Error) as error:
                self.progress.warn(f"Some answers are not yet erased, and that is retried. {error}")
                return False
        return True

    def write_csv(self) -> None:
        try:
            if self.folder:
                self._roster.write_csv(self.folder)
        except OSError as error:
            self.progress.warn(
                f"Cannot update {CSV_NAME}: {error}. Is it open elsewhere? Nothing is lost, and it "
                "is written again when the study stops."
            )

    def _announce(self, message: str) -> None:
        if self.folder:
            self.progress.note(message)
            self.write_csv()


@contextmanager
def open_preview(plan: StudyPlan) -> Iterator[Study]:
    with (
        RunWriter.in_memory() as store,
        RunWriter.in_memory() as practice,
        Roster.read(None) as roster,
    ):
        yield Study(plan, store, roster, practice, None)


@asynccontextmanager
async def open_study(plan: StudyPlan) -> AsyncIterator[Study]:
    experiment, folder = plan.experiment, plan.folder
    assert folder
    with RunWriter.create_or_resume(folder) as store, RunWriter.in_memory() as practice:
        store.sync_every_commit()
        # What holds only a study that nobody has joined may be made anew.
        is_new = store.is_new() or (
            store.manifest().agents.keys() == {PEOPLE}
            and not store.participants.has_anybody_joined()
        )
        manifest = experiment.manifest if is_new else extend(store, experiment, folder)[0]
        with Roster.open(folder) as roster:
            _require_everyone(plan, store, roster)
            study = Study(plan, store, roster, practice, folder)
            store.save_manifest(manifest)
            warn = experiment.progress.warn
            for name in plan.amended:
                warn(f"Recorded a change of the {name}. `arena participants --design` shows it.")
            store_columns(experiment.sources, manifest, store, experiment.redactor, warn)
            # A crash may have come between the writes to the roster and to the run.
            study.add_to_run(study.find())
            for person in study.find():
                if person.showing:
                    await study.page(person)
            study.write_csv()
            eraser = asyncio.create_task(_keep_erasing(study))
            try:
                yield study
            finally:
                eraser.cancel()
                study.write_csv()


async def _keep_erasing(study: Study) -> None:
    while True:
        is_erased = await study.erase_withdrawn()
        await asyncio.sleep(_PAUSE if is_erased else _PAUSE_AFTER_FAILURE)


def _require_everyone(plan: StudyPlan, store: RunWriter, roster: Roster) -> None:
    """Check that the roster has everyone, or a new participant could get another's episodes."""
    known = {(each.name, each.number) for each in roster.find(study=plan.design.name)}
    for task in plan.design.tasks:
        for episode in store.episodes(task=task, agent=PEOPLE):
            if (episode.plan.factors[PARTICIPANT], episode.plan.repeat) not in known:
                raise InputError(
                    f"The run in {plan.folder} has participants that its {FILE_NAME} lacks. "
                    "Put back the file that went with it, or choose another --out."
                )
