"""A study in progress: enrol people, show them their questions, and time their answers."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from arena.runner.resuming import extend
from arena.store.writing import RunWriter
from arena.study import listing
from arena.study.course import Course, Question
from arena.study.forms import as_reply
from arena.study.human_agent import Answer
from arena.study.preparing import LABEL, Design
from arena.study.roster import FILE_NAME, Participant, Roster, hashed, new_secret
from graphs.records import PARTICIPANT
from tasks.errors import InputError
from tasks.parts.people import Form, Values

# Without the characters that are taken for each other, or by a spreadsheet for a number.
_CODE_LETTERS = "ABCDFGHJKLMNPQRSTUVWXYZ"
_CODE_LENGTH = 10


class Study:
    def __init__(self, design: Design, store: RunWriter, roster: Roster) -> None:
        self.design, self.roster = design, roster
        self.cookie = roster.settle(design.dealer.pool, design.dealer.each)
        self.turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """A participant's requests take turns, whichever tabs they come from."""
        self._course = Course(design, store)
        self._started = time.time()

    def enrol(self, name: str, secret: str) -> bool:
        """Whether any item is left that this person has not met."""
        number = self.roster.count()
        plans = self.design.dealer.deal(name, number, self.roster.plans(name, in_other_tasks=True))
        if plans:
            self.roster.enrol(name, number, secret, self.design.consent, plans)
            self._tell(f"{name} has joined.")
        return bool(plans)

    def readmit(self, participant: Participant, secret: str) -> None:
        self.roster.update(participant.name, browser=hashed(secret), readmit=new_secret())
        self._tell(f"{participant.name} was readmitted.")

    async def question(self, participant: Participant) -> Question | None:
        """`None` once they have finished, by when they have a code."""
        if participant.finished:
            return None
        question = await self._course.next_question(self.roster.plans(participant.name))
        if question is None:
            own = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
            self.roster.update(participant.name, finished=time.time(), code=self.design.code or own)
            self._tell(f"{participant.name} has finished.")
        return question

    def note_shown(self, participant: Participant, question: Question) -> None:
        if participant.showing != question.id:
            self.roster.update(participant.name, showing=question.id, shown=time.time(), reloaded=0)
        elif not participant.reloaded:
            self.roster.update(participant.name, reloaded=1)

    async def answer(
        self, participant: Participant, question: Question, form: Form, values: Values
    ) -> None:
        shown = participant.shown if participant.showing == question.id else None
        seconds = None if shown is None else round(time.time() - shown, 3)
        finish = "submitted after a reload" if participant.reloaded else "submitted"
        if shown is None or shown < self._started:
            finish = "submitted after a restart"
        reply = as_reply(form, values, self.design.people.instructions, question.pause.earlier)
        answer = Answer(question.pause.slot, replace(reply, finish=finish), seconds)
        await self._course.answer(question, answer)

    def own_participants(self) -> list[Participant]:
        return [each for each in self.roster.everyone() if each.task == self.design.task.name]

    def write_listing(self) -> None:
        try:
            listing.write_listing(self.design.folder, self.roster.everyone())
        except OSError as error:
            self.design.experiment.progress.warn(
                f"Cannot update {listing.FILE_NAME}: {error}. Is it open elsewhere? Nothing is "
                "lost, and it is written again when the study stops."
            )

    def _tell(self, news: str) -> None:
        self.design.experiment.progress.note(news)
        self.write_listing()


@asynccontextmanager
async def opened(design: Design) -> AsyncIterator[Study]:
    experiment, folder, task = design.experiment, design.folder, design.task.name
    with RunWriter.create_or_resume(folder) as store:
        store.sync_every_commit()
        manifest = experiment.manifest if store.is_new() else extend(store, experiment, folder)[0]
        with Roster.open(folder, task) as roster:
            _require_everyone(design, store, roster)
            study = Study(design, store, roster)
            store.save_manifest(manifest)
            # A crash may have come between somebody's last answer and its consequences.
            for participant in study.own_participants():
                if participant.showing:
                    await study.question(participant)
            study.write_listing()
            try:
                yield study
            finally:
                study.write_listing()


def _require_everyone(design: Design, store: RunWriter, roster: Roster) -> None:
    """A newcomer would otherwise get the number, and so the episodes, of somebody else."""
    known = {(each.task, each.name, each.number) for each in roster.everyone()}
    for _, plan, _, _ in store.episodes(task=design.task.name, agent=LABEL):
        if (plan.task, plan.factors[PARTICIPANT], plan.repeat) not in known:
            raise InputError(
                f"The run in {design.folder} has participants that its {FILE_NAME} lacks. "
                "Put back the file that went with it, or choose another --out."
            )
